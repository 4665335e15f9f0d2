tercel_layer(formats USES ir SOURCES
  common/branches.cc common/fixed_arithmetic.cc common/movement.cc common/positions.cc common/reals.cc common/shapes.cc
  common/spectrum.cc common/taps.cc common/term.cc common/windows.cc
  external_files.cc formats.cc mistakes.cc operator_names.cc recurrence.cc refusals.cc)
target_link_libraries(tercel_formats PRIVATE tercel_dep::FlatBuffers)
# The readers are the library's largest part, and most of their code runs once or never.
target_compile_options(tercel_formats PRIVATE $<$<CONFIG:Release>:-Os>)

set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
target_include_directories(tercel_formats SYSTEM PRIVATE ${generated})
add_custom_target(tercel_schemas)
add_dependencies(tercel_formats tercel_schemas)

# Generates the accessors for these .fbs files of the present folder, to be included as "<format>/<name>_generated.h".
function(tercel_schema format)
  list(TRANSFORM ARGN REPLACE "(.+)" "${CMAKE_CURRENT_SOURCE_DIR}/\\1.fbs" OUTPUT_VARIABLE files)
  list(TRANSFORM ARGN REPLACE "(.+)" "${generated}/${format}/\\1_generated.h" OUTPUT_VARIABLE headers)
  add_custom_command(
    OUTPUT ${headers}
    COMMAND ${FLATC} --cpp --scoped-enums -o ${generated}/${format} ${files}
    DEPENDS ${files}
    COMMENT "Generating the accessors for ${format}"
    VERBATIM)
  add_custom_target(tercel_${format}_schema DEPENDS ${headers})
  add_dependencies(tercel_schemas tercel_${format}_schema)
endfunction()

add_subdirectory(mnn)
add_subdirectory(onnx)
add_subdirectory(tflite)
if(TERCEL_TOOLS)
  add_subdirectory(writing)
endif()
