#include "base/shape.h"

#include <numeric>

#include "base/check.h"

namespace tercel {

void check_rank(size_t rank) {
  if (rank > kMaxRank) fail(ErrorKind::kLimitExceeded, "a tensor has ", rank, " dimensions; the limit is ", kMaxRank);
}

Shape::Shape(std::span<const int64_t> values) : rank_(static_cast<int>(values.size())) {
  check_rank(values.size());
  std::copy(values.begin(), values.end(), begin());
}

Shape Shape::filled(int rank, int64_t value) {
  check_rank(rank);
  Shape shape;
  shape.rank_ = rank;
  std::fill(shape.begin(), shape.end(), value);
  return shape;
}

void Shape::push_back(int64_t value) {
  check_rank(size() + 1);
  values_[rank_++] = value;
}

int64_t element_count(const Shape& shape) {
  // The limit also binds the other axes of an empty tensor, whose strides must not overflow either.
  int64_t count = 1;
  bool empty = false;
  for (const int64_t size : shape) {
    require(size >= 0, "the shape ", shape, " has a negative size");
    empty |= size == 0;
    if (__builtin_mul_overflow(count, std::max<int64_t>(size, 1), &count) || count > kMaxElements) {
      fail(ErrorKind::kLimitExceeded, "a tensor of shape ", shape, " has more than 2^40 elements");
    }
  }
  return empty ? 0 : count;
}

Shape strides_of(const Shape& shape) {
  Shape strides = Shape::filled(shape.rank(), 1);
  for (int axis = shape.rank() - 2; axis >= 0; --axis) strides[axis] = strides[axis + 1] * shape[axis + 1];
  return strides;
}

Shape broadcast_strides(const Shape& shape, int rank) {
  const Shape dense = strides_of(shape);
  Shape strides = Shape::filled(rank, 0);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] != 1) strides[rank - shape.rank() + axis] = dense[axis];
  }
  return strides;
}

void check_axis(int64_t axis, int rank) {
  require(axis >= 0 && axis < rank, "axis ", axis, " is out of range for ", rank, " dimensions");
}

int normalize_axis(int64_t axis, int rank) {
  if (axis < 0 && axis >= -rank) axis += rank;
  check_axis(axis, rank);
  return static_cast<int>(axis);
}

AxisSplit split_at(const Shape& shape, int axis) {
  return {element_count(shape.slice(0, axis)), shape[axis], element_count(shape.slice(axis + 1, shape.rank()))};
}

Shape identity_permutation(int rank) {
  Shape permutation = Shape::filled(rank, 0);
  std::iota(permutation.begin(), permutation.end(), 0);
  return permutation;
}

Shape inverse_permutation(const Shape& permutation) {
  Shape inverse = permutation;
  for (int axis = 0; axis < permutation.rank(); ++axis) inverse[permutation[axis]] = axis;
  return inverse;
}

bool is_identity(const Shape& permutation) { return permutation == identity_permutation(permutation.rank()); }

}  // namespace tercel
