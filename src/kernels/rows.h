#pragma once

#include <cstdint>
#include <span>

namespace tercel::kernels {

// Consecutive elements of a row, counted from the row's start.
struct Run {
  int64_t offset;
  int64_t length;
};

// The left operand of a matrix product, described in place. For a convolution, a row is the window of one result:
// a run for each line of taps. So there is no im2col. Strides count elements.
struct Rows {
  const void* data;
  int64_t count;
  // Row i starts at (i / per_line) * line_stride + (i % per_line) * stride.
  int64_t stride;
  int64_t per_line;
  int64_t line_stride;
  std::span<const Run> runs;
  int64_t first = 0;  // The rows are [first, first + count).
};

// Visits the starts of the rows in order.
template <class T>
class RowCursor {
 public:
  explicit RowCursor(const Rows& rows)
      : start_(static_cast<const T*>(rows.data) + rows.first / rows.per_line * rows.line_stride +
               rows.first % rows.per_line * rows.stride),
        stride_(rows.stride),
        per_line_(rows.per_line),
        line_skip_(rows.line_stride - rows.per_line * rows.stride),
        left_in_line_(rows.per_line - rows.first % rows.per_line) {}

  [[gnu::always_inline]] const T* next() {
    const T* const start = start_;
    start_ += stride_;
    if (--left_in_line_ == 0) {
      start_ += line_skip_;
      left_in_line_ = per_line_;
    }
    return start;
  }

  template <int kCount>
  [[gnu::always_inline]] void next(const T* (&starts)[kCount]) {
    if (left_in_line_ > kCount) [[likely]] {
      for (int i = 0; i < kCount; ++i) starts[i] = start_ + i * stride_;
      start_ += kCount * stride_;
      left_in_line_ -= kCount;
    } else {
      RowCursor local = *this;
      for (const T*& start : starts) start = local.next();
      *this = local;
    }
  }

 private:
  const T* start_;
  int64_t stride_;
  int64_t per_line_;
  int64_t line_skip_;
  int64_t left_in_line_;
};

}  // namespace tercel::kernels
