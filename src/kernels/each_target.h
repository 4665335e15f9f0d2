// Compiles the including file once for each instruction set. A kernel's source has this form:
//
//   #include "kernels/scale.h"
//
//   #define HWY_TARGET_INCLUDE "kernels/scale.cc"
//   #include "kernels/each_target.h"
//   #include "kernels/simd-inl.h"
//
//   HWY_BEFORE_NAMESPACE();
//   namespace tercel::kernels::HWY_NAMESPACE {
//   void scale(...) { ... }
//   }
//   HWY_AFTER_NAMESPACE();
//
//   #if HWY_ONCE
//   namespace tercel::kernels {
//   ScaleKernel scale_kernel() { return TERCEL_DISPATCH(scale); }
//   }
//   #endif
//
// The runtime asks for function pointers once, when it binds a step.
#ifndef TERCEL_KERNELS_EACH_TARGET_H_
#define TERCEL_KERNELS_EACH_TARGET_H_

#include "kernels/target.h"

#define HWY_DISABLE_PCLMUL_AES

// TERCEL_DISPATCH(expression) evaluates it in the namespace of the active target.
// A linter would read the same source for every target, so one is enough for it.
#if defined(__x86_64__) && !defined(TERCEL_LEAST_SIMD) && !defined(__clang_analyzer__)
#define HWY_DISABLED_TARGETS (~(HWY_SSE4 | HWY_AVX2 | HWY_AVX3))
#define HWY_COMPILE_ALL_ATTAINABLE
#define TERCEL_DISPATCH(...)                                \
  (active_target() >= Target::kAvx512 ? N_AVX3::__VA_ARGS__ \
   : active_target() == Target::kAvx2 ? N_AVX2::__VA_ARGS__ \
                                      : N_SSE4::__VA_ARGS__)
#else
#define HWY_COMPILE_ONLY_STATIC
#define TERCEL_DISPATCH(...) (HWY_NAMESPACE::__VA_ARGS__)
#endif

#include <hwy/foreach_target.h>

#endif  // TERCEL_KERNELS_EACH_TARGET_H_
