cmake_minimum_required(VERSION 3.22)
project(Tercel VERSION 0.1.0 DESCRIPTION "A CPU inference engine" LANGUAGES CXX)

option(TERCEL_CLI "Build the tercel command and the examples" ${PROJECT_IS_TOP_LEVEL})
option(TERCEL_PYTHON "Build the Python module" OFF)
option(TERCEL_TESTS "Build the C++ tests" OFF)
option(TERCEL_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(TERCEL_WERROR "Treat warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(CompilerOptions)
include(Dependencies)
include(Layers)

add_subdirectory(src)
if(TERCEL_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
