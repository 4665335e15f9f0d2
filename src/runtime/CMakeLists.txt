tercel_layer(runtime USES kernels passes plan SOURCES
  binding.cc chains.cc cpus.cc executor.cc memory_map.cc program.cc weight_cache.cc workers.cc
  steps/binary.cc
  steps/binders.cc
  steps/broadcast.cc
  steps/byte_function.cc
  steps/cast.cc
  steps/gather.cc
  steps/fixed_softmax.cc
  steps/integer_bilinear.cc
  steps/attention.cc
  steps/layer_norm.cc
  steps/lrn.cc
  steps/movement.cc
  steps/moves.cc
  steps/narrow_product.cc
  steps/pool.cc
  steps/recurrent.cc
  steps/reduce.cc
  steps/conv.cc
  steps/conv_transpose.cc
  steps/depthwise.cc
  steps/depthwise_lines.cc
  steps/epilogue.cc
  steps/expression.cc
  steps/float_product.cc
  steps/matmul.cc
  steps/band.cc
  steps/integer_depthwise.cc
  steps/integer_factors.cc
  steps/integer_product.cc
  steps/integer_winograd.cc
  steps/product.cc
  steps/tiling.cc
  steps/weights.cc
  steps/wide_product.cc
  steps/windows.cc
  steps/winograd.cc
  steps/reference.cc
  steps/requantize.cc
  steps/requantizer.cc
  steps/resize.cc
  steps/scatter.cc
  steps/softmax.cc
  steps/table.cc
  steps/transpose.cc
)
target_link_libraries(tercel_runtime PRIVATE Threads::Threads)

# The compiler inlines less in a large file, and these steps are where a run spends its time.
set_target_properties(tercel_runtime PROPERTIES UNITY_BUILD ${TERCEL_LINT})
if(NOT TERCEL_LINT)
  target_precompile_headers(tercel_runtime PRIVATE <algorithm> <cmath> <numeric> <base/check.h> <runtime/binding.h>)
endif()
