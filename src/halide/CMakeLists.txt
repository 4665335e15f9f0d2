tercel_layer(halide USES passes plan SOURCES
  driver.cc
  pipeline.cc
  program.cc
  project.cc
  source_text.cc
  target.cc
  translation.cc
  ops/checks.cc
  ops/control.cc
  ops/elementwise.cc
  ops/fixed_reductions.cc
  ops/plain.cc
  ops/recurrent.cc
  ops/movement.cc
  ops/factors.cc
  ops/products.cc
  ops/quantized.cc
  ops/reductions.cc
  ops/resampling.cc
)

# What every compiled project has, whatever its model.
file(GLOB_RECURSE common_files CONFIGURE_DEPENDS project/*.cmake project/*.h project/*.py)
file(GLOB plain_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/ir/plain/*.h)
list(APPEND common_files ${plain_files})
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/common_files.cc)
add_custom_command(
  OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/project "-DFILES=${common_files}" -DOUTPUT=${embedded}
          -P ${PROJECT_SOURCE_DIR}/cmake/EmbedFiles.cmake
  DEPENDS ${common_files} ${PROJECT_SOURCE_DIR}/cmake/EmbedFiles.cmake
  COMMENT "Embedding the Halide generators"
  VERBATIM)
set_source_files_properties(${embedded} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_sources(tercel_halide PRIVATE ${embedded})
