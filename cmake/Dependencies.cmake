# Finds what the build needs, and names every missing package in one message.

set(missing "")

# Checks the variable `found`, and notes the package under its upstream and Debian names if that is false.
macro(need found name debian_package)
  if(NOT ${found})
    string(APPEND missing "\n  ${name} (Debian and Ubuntu: ${debian_package})")
  endif()
endmacro()

# For libraries without a usable CMake package: defines the target `tercel_dep::<name>` from a header and a library.
macro(need_library name debian_package header)
  find_path(${name}_INCLUDE_DIR ${header})
  set(${name}_FOUND ${${name}_INCLUDE_DIR})
  add_library(tercel_dep::${name} INTERFACE IMPORTED)
  target_include_directories(tercel_dep::${name} INTERFACE ${${name}_INCLUDE_DIR})
  foreach(library IN ITEMS ${ARGN})
    find_library(${name}_LIBRARY ${library})
    target_link_libraries(tercel_dep::${name} INTERFACE ${${name}_LIBRARY})
    if(NOT ${name}_LIBRARY)
      set(${name}_FOUND FALSE)
    endif()
  endforeach()
  need(${name}_FOUND ${name} ${debian_package})
endmacro()

find_package(Threads REQUIRED)
find_package(hwy 1.0.3 CONFIG QUIET)
need(hwy_FOUND "Highway 1.0.3 or later" libhwy-dev)
need_library(protozero libprotozero-dev protozero/pbf_reader.hpp)
need_library(FlatBuffers libflatbuffers-dev flatbuffers/flatbuffers.h)
find_program(FLATC flatc)
need(FLATC "flatc, the FlatBuffers compiler" flatbuffers-compiler)

if(TERCEL_CLI)
  find_package(CLI11 2.1 CONFIG QUIET)
  need(CLI11_FOUND "CLI11 2.1 or later" libcli11-dev)
  find_package(fmt 8 CONFIG QUIET)
  need(fmt_FOUND "{fmt} 8 or later" libfmt-dev)
  find_package(nlohmann_json 3.9 CONFIG QUIET)
  need(nlohmann_json_FOUND "nlohmann/json 3.9 or later" nlohmann-json3-dev)
endif()

if(TERCEL_TOOLS)
  # Debian's CMake package for libzip fails unless libzip's tools are installed too.
  need_library(libzip libzip-dev zip.h zip)
  find_package(JPEG QUIET)
  need(JPEG_FOUND libjpeg-turbo libjpeg-dev)
  find_package(PNG 1.6.31 QUIET)
  need(PNG_FOUND "libpng 1.6.31 or later" libpng-dev)
  find_package(ZLIB QUIET)
  need(ZLIB_FOUND zlib zlib1g-dev)
  find_package(Iconv QUIET)
  need(Iconv_FOUND iconv libc6-dev)
endif()

if(TERCEL_PYTHON)
  find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module OPTIONAL_COMPONENTS NumPy)
  need(Python_FOUND "Python 3.11 or later, with its headers" python3-dev)
  if(Python_FOUND)
    execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                    OUTPUT_VARIABLE nanobind_hint OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
    find_package(nanobind CONFIG QUIET HINTS ${nanobind_hint})
    if(NOT nanobind_FOUND OR NOT Python_NumPy_FOUND)
      string(APPEND missing "\n  nanobind and NumPy (${Python_EXECUTABLE} -m pip install -r python/requirements.txt)")
    endif()
  endif()
endif()

if(TERCEL_TESTS)
  find_package(GTest QUIET)
  need(GTest_FOUND GoogleTest "libgtest-dev and libgmock-dev")
endif()

if(missing)
  message(FATAL_ERROR "Tercel needs these packages, which were not found:${missing}\n"
                      "Install them, or add their prefix to CMAKE_PREFIX_PATH.")
endif()
