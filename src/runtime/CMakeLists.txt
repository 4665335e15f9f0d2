tercel_layer(runtime USES kernels passes plan SOURCES
  binding.cc executor.cc memory_map.cc program.cc weight_cache.cc workers.cc
  steps/binary.cc
  steps/binders.cc
  steps/cast.cc
  steps/gather.cc
  steps/fixed_softmax.cc
  steps/integer_bilinear.cc
  steps/lrn.cc
  steps/movement.cc
  steps/moves.cc
  steps/pool.cc
  steps/reduce.cc
  steps/conv.cc
  steps/conv_transpose.cc
  steps/depthwise.cc
  steps/depthwise_lines.cc
  steps/epilogue.cc
  steps/float_product.cc
  steps/matmul.cc
  steps/band.cc
  steps/integer_depthwise.cc
  steps/integer_factors.cc
  steps/integer_product.cc
  steps/product.cc
  steps/tiling.cc
  steps/weights.cc
  steps/windows.cc
  steps/reference.cc
  steps/requantizer.cc
  steps/resize.cc
  steps/softmax.cc
  steps/transpose.cc
  steps/unary.cc
)
target_link_libraries(tercel_runtime PRIVATE Threads::Threads)
