#include "formats/common/shapes.h"

namespace tercel::formats {

using namespace ir;
using enum BinaryKind;

ValueId strides_for(Builder& b, ValueId sizes) {
  ValueIds strides(b[sizes].elements().size(), b.integers({1}));
  for (int64_t axis = std::ssize(strides) - 1; axis > 0; --axis) {
    strides[axis - 1] = binary(b, kMul, strides[axis], pick(b, sizes, Shape{axis}));
  }
  return strides.empty() ? sizes : concat(b, strides);
}

ValueId offsets(Builder& b, ValueId sizes, ValueId strides) {
  const auto rank = static_cast<int>(b[sizes].elements().size());
  ValueId sum = b.scalar(DType::kInt64, 0);
  for (int axis = 0; axis < rank; ++axis) {
    const ValueId steps = count_up(b, pick(b, sizes, Shape{axis}));
    sum = binary(b, kAdd, sum, with_rank(b, binary(b, kMul, steps, pick(b, strides, Shape{axis})), rank - axis));
  }
  return sum;
}

ValueId with_rank(Builder& b, ValueId x, int rank) {
  check_rank(rank);
  return b[x].rank() >= rank ? x : unsqueeze(b, x, identity_permutation(rank).slice(b[x].rank(), rank));
}

ValueId diagonal_numbers(Builder& b, ValueId x) {
  const int rank = b[x].rank();
  require(rank >= 2, "expected a matrix, got the shape ", b[x].dims());
  return b.add(Binary{kSub}, {coordinates(b, x, rank - 1), coordinates(b, x, rank - 2)});
}

ValueId non_negative(Builder& b, ValueId x, std::string_view what) {
  require(is_integer(b[x].dtype()), "expected an integer as ", what, ", got ", b[x].dtype());
  const ValueId zero = b.scalar(b[x].dtype(), 0);
  return provided(b, x, binary(b, kLessEqual, zero, x), text(what, " is negative"));
}

ValueId drop_ones(Builder& b, ValueId x) {
  // The rank must be known now, so an open axis is taken to stay.
  Shape axes;
  Shape open_axes;
  for (int axis = 0; axis < b[x].rank(); ++axis) {
    if (b[x].dims()[axis].is(1)) axes.push_back(axis);
    if (!b[x].dims()[axis].is_number()) open_axes.push_back(axis);
  }
  if (open_axes.empty()) return squeeze(b, x, axes);
  const ValueId is_one = binary_scalar(b, kEqual, pick(b, b.add(ShapeOf{}, {x}), open_axes), 1);
  const Expect stays{"without a list of axes, an open dimension of size 1 is not supported"};
  return squeeze(b, b.add(stays, {x, unary(b, UnaryKind::kNot, is_one)}), axes);
}

}  // namespace tercel::formats
