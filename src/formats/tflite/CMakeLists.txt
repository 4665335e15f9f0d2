tercel_schema(tflite metadata model operators tensors)

target_sources(tercel_formats PRIVATE
  context.cc encodings.cc entries.cc file.cc flex_map.cc lowering.cc metadata.cc portable.cc quantization.cc reader.cc
  scope.cc state.cc subgraph.cc tensor_tables.cc tensors.cc
  ops/axes.cc ops/circle.cc ops/complex.cc ops/control.cc ops/custom.cc ops/detection.cc ops/elementwise.cc
  ops/hybrid.cc ops/layer.cc ops/linear.cc ops/lstm.cc ops/lstm_integer.cc ops/movement.cc ops/product.cc
  ops/quantized_arithmetic.cc ops/quantized_functions.cc ops/quantized_reduce.cc ops/random.cc ops/reduce.cc
  ops/rnn.cc ops/scatter.cc ops/search.cc ops/shape.cc ops/short_activations.cc ops/slice.cc ops/spatial.cc
  ops/unpooling.cc ops/variables.cc
)
# It configures FlatBuffers in its own way.
set_source_files_properties(flex_map.cc TARGET_DIRECTORY tercel_formats PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
