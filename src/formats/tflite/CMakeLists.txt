set(schemas metadata model operators tensors)
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
list(TRANSFORM schemas REPLACE "(.+)" "${CMAKE_CURRENT_SOURCE_DIR}/\\1.fbs" OUTPUT_VARIABLE schema_files)
list(TRANSFORM schemas REPLACE "(.+)" "${generated}/tflite/\\1_generated.h" OUTPUT_VARIABLE schema_headers)
add_custom_command(
  OUTPUT ${schema_headers}
  COMMAND ${FLATC} --cpp --scoped-enums -o ${generated}/tflite ${schema_files}
  DEPENDS ${schema_files}
  COMMENT "Generating the TFLite accessors"
  VERBATIM)
add_custom_target(tercel_tflite_schema DEPENDS ${schema_headers})

add_dependencies(tercel_formats tercel_tflite_schema)
target_include_directories(tercel_formats SYSTEM PRIVATE ${generated})
target_link_libraries(tercel_formats PRIVATE tercel_dep::FlatBuffers)
target_sources(tercel_formats PRIVATE
  context.cc file.cc lowering.cc quantization.cc reader.cc tensors.cc
  encodings.cc ops/hybrid.cc ops/product.cc
  ops/quantized_arithmetic.cc ops/quantized_functions.cc ops/quantized_reduce.cc
  ops/elementwise.cc ops/linear.cc ops/movement.cc ops/reduce.cc ops/shape.cc ops/slice.cc ops/spatial.cc)
target_sources(tercel_formats PRIVATE entries.cc flex_map.cc scope.cc state.cc subgraph.cc
  ops/control.cc ops/custom.cc ops/variables.cc)
target_sources(tercel_formats PRIVATE metadata.cc ops/detection.cc)
target_sources(tercel_formats PRIVATE ops/axes.cc ops/circle.cc ops/complex.cc ops/scatter.cc ops/search.cc
  ops/random.cc ops/unpooling.cc)
target_sources(tercel_formats PRIVATE ops/circle.cc)
target_sources(tercel_formats PRIVATE ops/layer.cc ops/lstm.cc ops/lstm_integer.cc ops/rnn.cc ops/short_activations.cc)
