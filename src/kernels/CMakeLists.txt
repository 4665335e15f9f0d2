tercel_layer(kernels USES base SOURCES
  arg_columns.cc
  binary.cc
  byte_binary.cc
  byte_reduce.cc
  cast.cc
  copy.cc
  fixed_softmax.cc
  integer_bilinear.cc
  layer_norm.cc
  lrn.cc
  pool.cc
  quantize.cc
  recurrent.cc
  reduce.cc
  requantize.cc
  resize.cc
  softmax.cc
  accumulate.cc
  depthwise.cc
  dots.cc
  gemm.cc
  integer_depthwise.cc
  integer_gemm.cc
  integer_winograd.cc
  staging.cc
  table.cc
  target.cc
  transpose.cc
  unary.cc
  winograd.cc
)
target_link_libraries(tercel_kernels PRIVATE hwy::hwy)
# Highway has each file include itself once for each target.
set_target_properties(tercel_kernels PROPERTIES UNITY_BUILD OFF)
if(TERCEL_FUZZ)
  # Counting their branches would slow every run, and teach the fuzzer little.
  target_compile_options(tercel_kernels PRIVATE -fno-sanitize=fuzzer-no-link)
endif()
if(TERCEL_LEAST_SIMD)
  target_compile_definitions(tercel_kernels PRIVATE TERCEL_LEAST_SIMD)
endif()
if(NOT TERCEL_SANITIZE)
  target_compile_options(tercel_kernels PRIVATE $<$<CONFIG:Release>:-O3>)
endif()

# The least target is the baseline, so that Highway compiles nothing below it.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_compile_options(tercel_kernels PRIVATE -msse4.2)
  set(TERCEL_SIMD_TARGETS sse4 avx2 avx512 avx512vnni CACHE INTERNAL "")
else()
  # Highway 1.0.3 marks its NEON functions +crypto, and GCC inlines them only into code that has it too. No kernel uses
  # those instructions, so CPUs without them are fine.
  target_compile_options(tercel_kernels PRIVATE -march=armv8-a+crypto)
  set(TERCEL_SIMD_TARGETS neon neondot CACHE INTERNAL "")
endif()
