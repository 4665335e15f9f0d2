# add_compiled_model(<name> HALIDE_TARGET <target> SCHEDULE tuned|naive PIPELINES <pipeline>...)
#
# Makes the libraries <name>_static and <name>_shared, and the program <name>_example. Building them takes a Python
# that has Halide (`pip install halide`): set Python_EXECUTABLE if it isn't the usual one. Using them takes neither.
function(add_compiled_model name)
  cmake_parse_arguments(PARSE_ARGV 1 model "" "HALIDE_TARGET;SCHEDULE" PIPELINES)
  set(source ${CMAKE_CURRENT_SOURCE_DIR})
  set(generated ${CMAKE_CURRENT_BINARY_DIR}/pipelines)

  # Importing Halide would take longer than all the rest of this.
  find_program(Python_EXECUTABLE python3 REQUIRED)
  execute_process(
    COMMAND ${Python_EXECUTABLE} -c "import importlib.util as u, os; print(os.path.dirname(u.find_spec('halide').origin))"
    OUTPUT_VARIABLE halide OUTPUT_STRIP_TRAILING_WHITESPACE RESULT_VARIABLE failed ERROR_QUIET)
  if(failed)
    message(FATAL_ERROR "${Python_EXECUTABLE} has no Halide: install it with pip, or set Python_EXECUTABLE")
  endif()

  set(objects runtime ${model_PIPELINES})
  list(TRANSFORM objects PREPEND ${generated}/)
  list(TRANSFORM objects APPEND .o)
  file(GLOB_RECURSE generators ${source}/generators/*.py)
  add_custom_command(
    OUTPUT ${objects}
    COMMAND ${Python_EXECUTABLE} -B ${source}/pipelines.py --target ${model_HALIDE_TARGET} --schedule ${model_SCHEDULE}
            --prefix ${name} --output ${generated}
    DEPENDS ${source}/pipelines.py ${generators}
    COMMENT "Compiling the pipelines for ${model_HALIDE_TARGET}"
    USES_TERMINAL VERBATIM)
  # Only one target may run the command.
  add_custom_target(${name}_pipelines DEPENDS ${objects})

  # Without exceptions and the like, a C program links the result as it is.
  add_library(${name}_driver OBJECT ${source}/driver.cc)
  target_compile_options(${name}_driver PRIVATE -O2 -ffp-contract=off -fno-exceptions -fno-rtti -fno-threadsafe-statics
                                                -fvisibility=hidden -Xassembler -I${source})
  target_include_directories(${name}_driver SYSTEM PRIVATE ${halide}/include)
  set_target_properties(${name}_driver PROPERTIES CXX_STANDARD 20 POSITION_INDEPENDENT_CODE ON)
  set_source_files_properties(${source}/driver.cc PROPERTIES OBJECT_DEPENDS ${source}/weights.bin)

  add_library(${name}_static STATIC $<TARGET_OBJECTS:${name}_driver> ${objects})
  add_library(${name}_shared SHARED $<TARGET_OBJECTS:${name}_driver> ${objects})
  foreach(library ${name}_static ${name}_shared)
    add_dependencies(${library} ${name}_pipelines)
    set_target_properties(${library} PROPERTIES OUTPUT_NAME ${name} LINKER_LANGUAGE C)
    target_include_directories(${library} INTERFACE ${source})
    target_link_libraries(${library} PUBLIC m pthread ${CMAKE_DL_LIBS})
  endforeach()
  file(WRITE ${generated}/exports.map "{ global: ${name}_run; ${name}_run_arrays; ${name}_layout; local: *; };\n")
  # Halide's threads stay, so their code has to as well.
  target_link_options(${name}_shared PRIVATE
    -Xlinker --version-script=${generated}/exports.map -Wl,--no-undefined -Wl,-z,nodelete)

  add_executable(${name}_example ${source}/example.c)
  set_target_properties(${name}_example PROPERTIES C_STANDARD 11 OUTPUT_NAME example)
  target_link_libraries(${name}_example PRIVATE ${name}_static)
endfunction()
