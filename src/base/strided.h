// Walking several strided tensors of one shape together.
#pragma once

#include <array>
#include <cstddef>

#include "base/arithmetic.h"
#include "base/shape.h"

namespace tercel {

// The positions of a shape as rows that are as long as N sets of strides allow: axes of size one are dropped, and
// neighbours that are contiguous in every tensor are merged. There is always at least one axis.
template <size_t N>
struct StridedLoop {
  using Offsets = std::array<int64_t, N>;

  Shape shape;
  std::array<Shape, N> strides;

  StridedLoop(const Shape& full_shape, const std::array<Shape, N>& full_strides) {
    for (int axis = 0; axis < full_shape.rank(); ++axis) {
      const int64_t size = full_shape[axis];
      if (size == 1) continue;
      bool merges = !shape.empty();
      for (size_t t = 0; t < N && merges; ++t) merges = strides[t].back() == full_strides[t][axis] * size;
      if (!merges) add_axis();
      shape.back() *= size;
      for (size_t t = 0; t < N; ++t) strides[t].back() = full_strides[t][axis];
    }
    if (shape.empty()) add_axis();
  }

  int64_t row_length() const { return shape.back(); }
  int64_t rows() const { return row_length() == 0 ? 0 : element_count(shape.slice(0, shape.rank() - 1)); }
  // The distance between neighbours in a row of tensor `t`.
  int64_t step(size_t t) const { return strides[t].back(); }

  // Calls `visit(offsets)` with the start of each of these rows in every tensor.
  template <class Visit>
  void for_rows(Interval range, Visit&& visit) const {
    if (range.size() <= 0) return;
    const int outer = shape.rank() - 1;
    std::array<int64_t, kMaxRank> position{};
    Offsets offsets{};
    const auto move = [&](int axis, int64_t distance) {
      position[axis] += distance;
      for (size_t t = 0; t < N; ++t) offsets[t] += distance * strides[t][axis];
    };
    for (int64_t axis = outer - 1, rest = range.begin; rest > 0; rest /= shape[axis--]) move(axis, rest % shape[axis]);
    for (int64_t row = range.begin; row < range.end; ++row) {
      visit(static_cast<const Offsets&>(offsets));
      for (int axis = outer - 1; axis >= 0; --axis) {
        move(axis, 1);
        if (position[axis] < shape[axis]) break;
        move(axis, -shape[axis]);
      }
    }
  }

  template <class Visit>
  void for_each_row(Visit&& visit) const {
    for_rows({0, rows()}, visit);
  }

 private:
  void add_axis() {
    shape.push_back(1);
    for (Shape& tensor_strides : strides) tensor_strides.push_back(1);
  }
};

// Copies a range of the rows of a loop over {source, target}, whose strides count elements of `element_size` bytes.
void copy_rows(const StridedLoop<2>& loop, Interval rows, const void* source, void* target, size_t element_size);

inline void copy_strided(const StridedLoop<2>& loop, const void* source, void* target, size_t element_size) {
  copy_rows(loop, {0, loop.rows()}, source, target, element_size);
}

}  // namespace tercel
