set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Only the kernels gain from -O3, and ask for it themselves; elsewhere it costs build time and size.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

# A fused multiply-add is always written out, so that rounding doesn't depend on the compiler's choice.
add_compile_options(-ffp-contract=off -Wall -Wextra -Wshadow -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC 12 reports an impossible overlap in `"literal" + std::string` (its bug 105329), and impossible frees
  # in inlined vectors. On Arm it notes each call that GCC 9 would have compiled differently.
  add_compile_options(-Wno-restrict -Wno-free-nonheap-object -Wno-psabi)
endif()
if(TERCEL_WERROR)
  add_compile_options(-Werror)
endif()
if(TERCEL_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
endif()
