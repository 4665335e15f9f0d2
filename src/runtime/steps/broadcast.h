#pragma once

#include <array>
#include <functional>

#include "base/strided.h"
#include "kernels/binary.h"
#include "runtime/binding.h"
#include "runtime/steps/epilogue.h"

namespace tercel::runtime {

// Computes any stretch of the result of a node whose operands broadcast. It walks the result as blocks, which are the
// last two axes that remain when neighbours are merged.
class BroadcastKernel {
 public:
  static constexpr size_t kMostOperands = 3;
  using BlockFunction = std::function<void(const kernels::ElementwiseBlock&)>;
  using Operands = std::array<const std::byte*, kMostOperands>;

  // Float arithmetic clamps its results to the bounds of `clamp`.
  BroadcastKernel(const Binding& binding, const ir::Node& node, BlockFunction function, const Activation& clamp = {});

  int64_t scratch_bytes() const { return static_cast<int64_t>(operand_count_) * tile_bytes(); }

  // The pointers are those of element 0, but only the elements that are needed have to exist.
  void operator()(const Operands& operands, std::byte* result, Interval elements, std::byte* scratch) const;

 private:
  using Block = kernels::ElementwiseBlock;

  void split_off_block();
  void choose_tiling();
  int64_t tile_bytes() const { return tile_rows_ * shape_.length * int64_t{sizeof(float)}; }
  Block part_of(Block block, int64_t row, int64_t column, int64_t rows, int64_t length) const;
  void run_elements(const Block& block, int64_t begin, int64_t end, std::byte* scratch) const;
  void run_tiled(Block block, std::byte* tile) const;

  BlockFunction kernel_;
  StridedLoop<kMostOperands> blocks_;
  Block shape_;  // Of every block, without the addresses.
  int64_t tile_rows_ = 0;
  int64_t result_width_;
  size_t operand_count_;
  std::array<int64_t, kMostOperands> widths_{};
};

}  // namespace tercel::runtime
