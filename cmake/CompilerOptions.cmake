set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Most of the time for a small file goes into the standard library's headers and templates. So names in anonymous
# namespaces have to be unique in their target, which the linter's one batch checks for every way to divide them.
set(CMAKE_UNITY_BUILD ${TERCEL_UNITY})
if(TERCEL_LINT)
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
else()
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 16)
endif()

# Only the kernels gain from -O3, and ask for it themselves; elsewhere it costs build time and size.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

# A fused multiply-add is always written out, so that rounding doesn't depend on the compiler's choice.
add_compile_options(-ffp-contract=off -Wall -Wextra -Wshadow -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC 12 reports an impossible overlap in `"literal" + std::string` (its bug 105329), and impossible frees
  # in inlined vectors. On Arm it notes each call that GCC 9 would have compiled differently. It takes the files of
  # a batch for headers, whose classes should have no members of local types.
  add_compile_options(-Wno-restrict -Wno-free-nonheap-object -Wno-psabi -Wno-subobject-linkage)
endif()
if(TERCEL_WERROR)
  add_compile_options(-Werror)
endif()
if(TERCEL_SANITIZE)
  add_compile_options(-fsanitize=${TERCEL_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${TERCEL_SANITIZE})
endif()
if(TERCEL_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()
