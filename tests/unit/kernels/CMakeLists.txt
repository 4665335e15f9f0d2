tercel_unit_test(kernels EACH_TARGET USES tercel_runtime SOURCES
  trial.cc
)
