#pragma once

#include <optional>
#include <utility>

#include "runtime/binding.h"
#include "runtime/steps/weights.h"

namespace tercel::runtime {

// A batch of matrix products. Where all have the same right operand, they are one product with all their rows.
struct MatMulShape {
  int64_t rows = 1;
  int64_t depth = 1;
  int64_t columns = 1;
  bool transpose_b = false;
  int64_t b_matrices = 1;
  Shape batch;
  Shape a_strides;  // In matrices.
  Shape b_strides;

  // Nothing unless the group's head is a matrix product of some depth.
  static std::optional<MatMulShape> of(const Binding& binding);

  int64_t products() const { return element_count(batch); }
  // Which matrix of each operand a product takes.
  std::pair<int64_t, int64_t> operands_of(int64_t product) const;
  WeightOrder weight_order() const;
};

}  // namespace tercel::runtime
