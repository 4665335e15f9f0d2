#pragma once

#include <optional>
#include <vector>

#include "base/rescale.h"
#include "kernels/requantize.h"

namespace tercel::runtime {

// How many pixels of `channels` to treat as one, so that chunks of four vectors are well filled.
int64_t pixels_per_period(int64_t channels);

// A Rescale to 8 bits as the kernels want it, less its input zero point and left shift.
class Requantizer {
 public:
  // Nothing if no kernel has that arithmetic.
  static std::optional<Requantizer> of(const Rescale& rescale, DType to, int64_t channels);

  // Its columns repeat the channels for a period, and a chunk beyond.
  kernels::Requantization parameters() const;
  int64_t period() const { return period_; }
  // Puts the columns of each chunk in the order in which its four vectors narrow.
  void use_block_order();

  // Some columns of a matrix. `sums` and `y` point at the first of them.
  void apply(const int32_t* sums, int64_t sums_stride, uint8_t* y, int64_t rows, int64_t first_column,
             int64_t columns) const;

 private:
  kernels::Requantization parameters_{};
  kernels::RequantizeKernel kernel_ = nullptr;
  int64_t channels_ = 0;
  int64_t period_ = 0;
  std::vector<int32_t> mantissas_;
  std::vector<int32_t> exponents_;
};

// The column of a chunk that lane `index` of its four vectors has, if they are to narrow without a permutation.
int64_t column_in_block_order(int64_t index, int64_t lanes);

}  // namespace tercel::runtime
