tercel_unit_test(kernels EACH_TARGET USES tercel_runtime SOURCES
  binary_test.cc
  cast_test.cc
  fixed_softmax_test.cc
  integer_bilinear_test.cc
  lrn_test.cc
  movement_test.cc
  pool_test.cc
  quantized_test.cc
  reduce_test.cc
  resize_test.cc
  softmax_test.cc
  transpose_test.cc
  integer_linear_test.cc
  linear_test.cc
  trial.cc
  unary_test.cc
)
