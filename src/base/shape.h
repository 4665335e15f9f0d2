#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>

#include "tercel/tensor.h"

namespace tercel {

inline constexpr int kMaxRank = 12;

// No tensor has more elements, so that products of sizes, strides and element widths stay far from overflow.
inline constexpr int64_t kMaxElements = int64_t{1} << 40;

// Throws if a tensor can't have this many axes.
void check_rank(size_t rank);

// One integer per axis: sizes, strides, a position or a permutation. Held inline, so that kernels may make one while
// they run.
class Shape {
 public:
  Shape() = default;
  Shape(std::span<const int64_t> values);  // NOLINT(google-explicit-constructor)
  Shape(std::initializer_list<int64_t> values) : Shape(std::span(values)) {}
  static Shape filled(int rank, int64_t value);

  int rank() const { return rank_; }
  size_t size() const { return rank_; }
  bool empty() const { return rank_ == 0; }

  int64_t& operator[](int64_t axis) { return values_[axis]; }
  int64_t operator[](int64_t axis) const { return values_[axis]; }
  int64_t& back() { return values_[rank_ - 1]; }
  int64_t back() const { return values_[rank_ - 1]; }
  int64_t* begin() { return values_.data(); }
  int64_t* end() { return begin() + rank_; }
  const int64_t* begin() const { return values_.data(); }
  const int64_t* end() const { return begin() + rank_; }

  void push_back(int64_t value);
  // The axes [first, last).
  Shape slice(int first, int last) const { return std::span<const int64_t>(begin() + first, begin() + last); }

  friend bool operator==(const Shape& a, const Shape& b) { return std::equal(a.begin(), a.end(), b.begin(), b.end()); }

 private:
  std::array<int64_t, kMaxRank> values_{};
  int rank_ = 0;
};

// The product of the sizes. Throws for a negative size or more than kMaxElements.
int64_t element_count(const Shape& shape);

// Row-major strides, in elements.
Shape strides_of(const Shape& shape);

// The strides that read a dense tensor of `shape` as if it were broadcast to `rank` axes.
Shape broadcast_strides(const Shape& shape, int rank);

// `axis` counted from the front. Throws unless it is in [-rank, rank).
int normalize_axis(int64_t axis, int rank);

// Throws unless `axis` is in [0, rank).
void check_axis(int64_t axis, int rank);

// A shape seen from one axis.
struct AxisSplit {
  int64_t outer;
  int64_t size;
  int64_t inner;

  // A line is the `size` elements that differ only along the axis.
  int64_t lines() const { return outer * inner; }
  int64_t offset(int64_t line, int64_t index) const { return (line / inner * size + index) * inner + line % inner; }
};
AxisSplit split_at(const Shape& shape, int axis);

// In a permutation, entry i is the old axis that becomes axis i.
Shape identity_permutation(int rank);
Shape inverse_permutation(const Shape& permutation);
bool is_identity(const Shape& permutation);

template <class Sequence>
Sequence permute(const Sequence& items, const Shape& permutation) {
  Sequence result = items;
  for (int i = 0; i < permutation.rank(); ++i) result[i] = items[permutation[i]];
  return result;
}

inline int64_t offset_of(const Shape& position, const Shape& strides) {
  int64_t offset = 0;
  for (int axis = 0; axis < position.rank(); ++axis) offset += position[axis] * strides[axis];
  return offset;
}

// Calls `visit(position)` for every position in `shape`, in row-major order.
template <class Visit>
void for_each_position(const Shape& shape, Visit&& visit) {
  Shape position = Shape::filled(shape.rank(), 0);
  for (int64_t left = element_count(shape); left > 0; --left) {
    visit(static_cast<const Shape&>(position));
    for (int axis = shape.rank() - 1; axis >= 0 && ++position[axis] == shape[axis]; --axis) position[axis] = 0;
  }
}

}  // namespace tercel
