#pragma once

#include <vector>

#include "kernels/gemm.h"
#include "runtime/steps/epilogue.h"
#include "runtime/steps/panels.h"
#include "runtime/steps/weights.h"

namespace tercel::runtime {

// Rows times packed float32 weights: the heart of convolutions and matrix products. Each group of columns reads its
// own part of the rows, `group_stride` elements after the one before.
class FloatProduct {
 public:
  FloatProduct(std::span<const kernels::Run> runs, int64_t columns, Activation activation, int64_t groups = 1,
               int64_t group_stride = 0);

  int64_t panels() const { return std::ssize(panels_); }
  // The floats of one packed matrix.
  int64_t packed_size() const { return (panels_.back().width_before + panels_.back().width) * packed_rows(); }
  double nanoseconds(int64_t rows) const;
  WeightLayout layout(WeightOrder order) const;

  // `c` and `residual` are dense matrices with a row for each of `a`.
  void multiply(kernels::Rows a, const float* packed, Interval panels, float* c, const float* residual) const;

 private:
  // A part of the depth whose weights stay in cache while all rows pass them. Each has a row of biases.
  struct DepthBlock {
    Interval depth;
    std::vector<kernels::Run> runs;
  };

  int64_t packed_rows() const { return depth_ + std::ssize(blocks_); }
  void pack(const WeightOrder& order, const float* weights, const float* bias, const Panel& panel, float* target) const;

  const kernels::GemmKernels* kernels_;
  int64_t depth_ = 0;
  int64_t columns_;
  int64_t group_stride_;
  Activation activation_;
  std::vector<Panel> panels_;
  std::vector<DepthBlock> blocks_;
};

}  // namespace tercel::runtime
