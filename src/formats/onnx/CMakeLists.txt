target_link_libraries(tercel_formats PRIVATE tercel_dep::protozero)
target_sources(tercel_formats PRIVATE
  ops/recurrent.cc
  ops/attention.cc ops/loss.cc ops/region.cc ops/sample.cc
  context.cc lowering.cc order.cc proto.cc quantized.cc reader.cc scope.cc tensors.cc
  ops/algebra.cc ops/gguf.cc ops/indexing.cc ops/packing.cc ops/inputs.cc ops/random.cc ops/signal.cc
  ops/activation.cc ops/elementwise.cc ops/linear.cc ops/movement.cc ops/normalize.cc ops/pool.cc ops/product.cc
  ops/quantization.cc ops/reduce.cc ops/resize.cc ops/shape.cc ops/window.cc)
target_sources(tercel_formats PRIVATE
  functions.cc graph_reader.cc precision.cc storage.cc ops/control.cc ops/custom.cc)
