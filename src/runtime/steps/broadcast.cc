#include "runtime/steps/broadcast.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "kernels/target.h"

namespace tercel::runtime {
namespace {

using Loop = StridedLoop<BroadcastKernel::kMostOperands>;

Loop loop_over_operands(const Binding& binding, const ir::Node& node) {
  const Shape result = binding[node.output()].type.shape();
  std::array<Shape, BroadcastKernel::kMostOperands> strides;
  for (size_t i = 0; i < strides.size(); ++i) {
    strides[i] =
        broadcast_strides(i < node.inputs.size() ? binding[node.inputs[i]].type.shape() : Shape(), result.rank());
  }
  return {result, strides};
}

}  // namespace

BroadcastKernel::BroadcastKernel(const Binding& binding, const ir::Node& node, BlockFunction function,
                                 const Activation& clamp)
    : kernel_(std::move(function)),
      blocks_(loop_over_operands(binding, node)),
      shape_{.low = clamp.low, .high = clamp.high},
      result_width_(static_cast<int64_t>(size_of(binding[node.output()].dtype()))),
      operand_count_(node.inputs.size()) {
  for (size_t i = 0; i < operand_count_; ++i)
    widths_[i] = static_cast<int64_t>(size_of(binding[node.inputs[i]].dtype()));
  split_off_block();
  choose_tiling();
}

void BroadcastKernel::operator()(const Operands& operands, std::byte* result, Interval elements,
                                 std::byte* scratch) const {
  const int64_t block_size = shape_.rows * shape_.length;
  const Interval touched = {elements.begin / block_size, divide_up(elements.end, block_size)};
  int64_t start = touched.begin * block_size;
  blocks_.for_rows(touched, [&](const Loop::Offsets& offsets) {
    Block block = shape_;
    for (size_t i = 0; i < operand_count_; ++i) block.operands[i].data = operands[i] + offsets[i] * widths_[i];
    block.result = result + start * result_width_;
    run_elements(block, std::max<int64_t>(elements.begin - start, 0), std::min(elements.end - start, block_size),
                 scratch);
    start += block_size;
  });
}

// Leaves `blocks_` with one row for each block.
void BroadcastKernel::split_off_block() {
  shape_.length = blocks_.row_length();
  for (size_t i = 0; i < operand_count_; ++i) shape_.operands[i].step = blocks_.step(i);
  shape_.rows = 1;
  const int rank = blocks_.shape.rank();
  if (rank == 1) return;
  blocks_.shape = blocks_.shape.slice(0, rank - 1);
  shape_.rows = blocks_.row_length();
  for (size_t i = 0; i < operand_count_; ++i) shape_.operands[i].row_stride = blocks_.strides[i][rank - 2];
}

// Short rows run several at a time, as one row of whole vectors, with copies of the rows that don't change.
void BroadcastKernel::choose_tiling() {
  constexpr int64_t kShortRow = 64;
  constexpr int64_t kLongRow = 192;
  const int64_t length = shape_.length;
  const auto can_join = [&](const Block::Operand& operand) {
    return operand.row_stride == 0 || (operand.step == 1 && operand.row_stride == length);
  };
  if (length >= kShortRow || !std::all_of(shape_.operands.begin(), shape_.operands.end(), can_join)) return;
  if (std::ranges::max(widths_) == 1) return;  // A ByteFunction joins rows by itself.
  const int64_t period = std::lcm(length, kernels::float_lanes());
  tile_rows_ = round_up(kLongRow, period) / length;
}

BroadcastKernel::Block BroadcastKernel::part_of(Block block, int64_t row, int64_t column, int64_t rows,
                                                int64_t length) const {
  for (size_t i = 0; i < operand_count_; ++i) {
    Block::Operand& operand = block.operands[i];
    const int64_t offset = row * operand.row_stride + column * operand.step;
    operand.data = static_cast<const std::byte*>(operand.data) + offset * widths_[i];
  }
  block.result = static_cast<std::byte*>(block.result) + (row * block.length + column) * result_width_;
  block.rows = rows;
  block.length = length;
  return block;
}

// The elements [begin, end) of a block, as whole rows where it can.
void BroadcastKernel::run_elements(const Block& block, int64_t begin, int64_t end, std::byte* scratch) const {
  while (begin < end) {
    const int64_t column = begin % block.length;
    const int64_t length = std::min(block.length - column, end - begin);
    const int64_t rows = length == block.length ? (end - begin) / length : 1;
    const Block part = part_of(block, begin / block.length, column, rows, length);
    if (tile_rows_ > 0 && rows >= 2 * tile_rows_) {
      run_tiled(part, scratch);
    } else {
      kernel_(part);
    }
    begin += rows * length;
  }
}

void BroadcastKernel::run_tiled(Block block, std::byte* tile) const {
  const int64_t left_over = block.rows % tile_rows_ * block.length;
  block.rows /= tile_rows_;
  block.length *= tile_rows_;
  for (size_t i = 0; i < operand_count_; ++i, tile += tile_bytes()) {
    Block::Operand& operand = block.operands[i];
    operand.row_stride *= tile_rows_;
    if (operand.row_stride != 0 || operand.step == 0) continue;
    const int64_t bytes = block.length * widths_[i];
    int64_t filled = shape_.length * widths_[i];
    std::memcpy(tile, operand.data, filled);
    for (; filled < bytes; filled *= 2) std::memcpy(tile + filled, tile, std::min(filled, bytes - filled));
    operand.data = tile;
  }
  kernel_(block);
  if (left_over > 0) kernel_(part_of(block, block.rows, 0, 1, left_over));
}

}  // namespace tercel::runtime
