# tercel_unit_test(<name> [EACH_TARGET] USES <library>... SOURCES <file>...)
#
# A GoogleTest program. With EACH_TARGET it runs once for each instruction set, and skips those that the CPU lacks.
function(tercel_unit_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test EACH_TARGET "" "USES;SOURCES")
  add_executable(${name}_test ${test_SOURCES})
  target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name}_test PRIVATE ${test_USES} GTest::gmock GTest::gtest_main)
  if(NOT test_EACH_TARGET)
    add_test(NAME ${name} COMMAND ${name}_test)
    return()
  endif()
  foreach(target IN LISTS TERCEL_SIMD_TARGETS)
    add_test(NAME ${name}.${target} COMMAND ${name}_test)
    set_tests_properties(${name}.${target} PROPERTIES
      ENVIRONMENT TERCEL_SIMD=${target} SKIP_REGULAR_EXPRESSION "this CPU lacks ${target}")
  endforeach()
endfunction()

# Test code gains nothing from the optimiser, and is slow to compile with it.
add_compile_options(-O0)

file(GLOB suites CONFIGURE_DEPENDS unit/*/CMakeLists.txt)
foreach(suite IN LISTS suites)
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
