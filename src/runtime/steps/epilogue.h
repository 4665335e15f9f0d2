#pragma once

#include <limits>
#include <optional>
#include <string>

#include "kernels/elementwise.h"
#include "plan/groups.h"

namespace tercel::runtime {

// A unary operator as kernels apply it. They clamp in registers; any other function follows on results that are still
// in cache.
struct Activation {
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
  kernels::UnaryKernel function = nullptr;
  float alpha = 0;
  float beta = 0;

  // Nothing if there is no kernel for it.
  static std::optional<Activation> of(const ir::Unary& op);
  static std::optional<Activation> of(const plan::Group& group);
  // Even a clamp is a function here.
  static std::optional<Activation> as_function(const ir::Unary& op);

  void apply_function(float* y, int64_t rows, int64_t columns, int64_t stride) const {
    if (function == nullptr) return;
    if (columns == stride) return function(y, y, rows * columns, alpha, beta);
    for (int64_t row = 0; row < rows; ++row, y += stride) function(y, y, columns, alpha, beta);
  }
};

// " + add + clamp"
std::string epilogue_text(const plan::Group& group);

}  // namespace tercel::runtime
