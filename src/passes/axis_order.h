// The algebra of axis orders. A tensor that is *held in* an order is stored as transpose(tensor, order).
#pragma once

#include <optional>

#include "base/shape.h"
#include "ir/type.h"

namespace tercel::passes {

// The permutation that takes a tensor held in order `from` to order `to`.
inline Shape reordering(const Shape& from, const Shape& to) { return permute(inverse_permutation(from), to); }

// The order of the same tensor once axes of size 1 are put in front of it, up to `rank`.
Shape with_leading_axes(const Shape& order, int rank);
ir::Dims with_leading_axes(const ir::Dims& dims, int rank);

// The order of what is left when `axis` is taken out.
Shape without_axis(const Shape& order, int axis);

// Whether transposing does more than move axes of size 1.
bool moves_data(const ir::Dims& dims, const Shape& permutation);

// A reshape seen as splitting its operand's axes into factors, and merging neighbouring factors into the result's axes.
// Factors are numbered from the outermost, and none has size 1. An open size is written -1.
class Regrouping {
 public:
  // Nothing if the shapes don't split alike, are empty or have several open dimensions.
  static std::optional<Regrouping> between(const ir::Dims& from, const ir::Dims& to);

  const Shape& factor_sizes() const { return factor_sizes_; }
  const Shape& result_sizes() const { return result_sizes_; }
  // The axis of the result that a factor is part of.
  int64_t result_axis(int64_t factor) const { return result_axes_[factor]; }

  // The factors in the sequence in which they are stored, when the operand or the result is held in `order`.
  Shape operand_factors(const Shape& order) const;
  Shape result_factors(const Shape& order) const;

  // The order in which the result is held if no element moves, where there is one.
  std::optional<Shape> carried_order(const Shape& operand_order) const;

 private:
  Shape factor_sizes_;
  Shape result_sizes_;
  Shape operand_axes_;
  Shape result_axes_;
};

}  // namespace tercel::passes
