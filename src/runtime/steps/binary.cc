// Operators whose operands broadcast.
#include "kernels/binary.h"

#include <cstring>
#include <functional>
#include <limits>
#include <numeric>

#include "base/strided.h"
#include "kernels/quantize.h"
#include "kernels/target.h"
#include "runtime/steps/binders.h"
#include "runtime/steps/byte_function.h"
#include "runtime/steps/elementwise.h"

namespace tercel::runtime {
namespace {

using kernels::ElementwiseBlock;

constexpr size_t kMostOperands = 3;
using BlockFunction = std::function<void(const ElementwiseBlock&)>;
using Loop = StridedLoop<kMostOperands>;

// An activation follows after this many elements, while they are in the first-level cache.
constexpr int64_t kChunk = 4096;

Loop loop_over_operands(const Binding& binding) {
  const int rank = binding.result().rank();
  std::array<Shape, kMostOperands> strides;
  for (size_t i = 0; i < kMostOperands; ++i) {
    strides[i] = broadcast_strides(binding.has_operand(i) ? binding.operand(i).type.shape() : Shape(), rank);
  }
  return {binding.result().type.shape(), strides};
}

// Walks a result as blocks, which are the last two axes that remain when neighbours are merged.
class BroadcastStep {
 public:
  BroadcastStep(Binding& binding, BlockFunction kernel)
      : kernel_(std::move(kernel)),
        blocks_(loop_over_operands(binding)),
        size_(binding.result().type.size()),
        result_(binding.result_slot()),
        result_width_(static_cast<int64_t>(size_of(binding.result().dtype()))),
        operand_count_(binding.head().inputs.size()) {
    for (size_t i = 0; i < operand_count_; ++i) {
      operands_[i] = binding.operand_slot(i);
      widths_[i] = static_cast<int64_t>(size_of(binding.operand(i).dtype()));
    }
    split_off_block();
    choose_tiling();
    fuse(binding.group().activation);
  }

  int64_t scratch_bytes() const { return static_cast<int64_t>(operand_count_) * tile_bytes(); }
  double nanoseconds() const { return activation_.nanoseconds(); }

  void operator()(const Task& task) const {
    const Interval part = elements_of(task, size_);
    const int64_t block_size = shape_.rows * shape_.length;
    const Interval touched = {part.begin / block_size, divide_up(part.end, block_size)};
    int64_t start = touched.begin * block_size;
    blocks_.for_rows(touched, [&](const Loop::Offsets& offsets) {
      ElementwiseBlock block = shape_;
      for (size_t i = 0; i < operand_count_; ++i) {
        block.operands[i].data = task.at(operands_[i]) + offsets[i] * widths_[i];
      }
      block.result = task.at(result_) + start * result_width_;
      run_elements(block, std::max<int64_t>(part.begin - start, 0), std::min(part.end - start, block_size), task);
      start += block_size;
    });
  }

 private:
  // Leaves `blocks_` with one row for each block.
  void split_off_block() {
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
  void choose_tiling() {
    constexpr int64_t kShortRow = 64;
    constexpr int64_t kLongRow = 192;
    const int64_t length = shape_.length;
    const auto can_join = [&](const ElementwiseBlock::Operand& operand) {
      return operand.row_stride == 0 || (operand.step == 1 && operand.row_stride == length);
    };
    if (length >= kShortRow || !std::all_of(shape_.operands.begin(), shape_.operands.end(), can_join)) return;
    if (std::ranges::max(widths_) == 1) return;  // A ByteFunction joins rows by itself.
    const int64_t period = std::lcm(length, kernels::float_lanes());
    tile_rows_ = round_up(kLongRow, period) / length;
  }

  int64_t tile_bytes() const { return tile_rows_ * shape_.length * int64_t{sizeof(float)}; }

  void fuse(const std::optional<ir::Unary>& activation) {
    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    const bool clamps = activation && activation->kind == UnaryKind::kClamp;
    shape_.low = static_cast<float>(clamps ? activation->alpha : -kInfinity);
    shape_.high = static_cast<float>(clamps ? activation->beta : kInfinity);
    if (activation && !clamps) activation_ = UnaryFunction(*activation);
  }

  ElementwiseBlock part_of(ElementwiseBlock block, int64_t row, int64_t column, int64_t rows, int64_t length) const {
    for (size_t i = 0; i < operand_count_; ++i) {
      ElementwiseBlock::Operand& operand = block.operands[i];
      const int64_t offset = row * operand.row_stride + column * operand.step;
      operand.data = static_cast<const std::byte*>(operand.data) + offset * widths_[i];
    }
    block.result = static_cast<std::byte*>(block.result) + (row * block.length + column) * result_width_;
    block.rows = rows;
    block.length = length;
    return block;
  }

  // The elements [begin, end) of a block, as whole rows where it can.
  void run_elements(const ElementwiseBlock& block, int64_t begin, int64_t end, const Task& task) const {
    while (begin < end) {
      const int64_t column = begin % block.length;
      const int64_t most = activation_ ? std::min(end - begin, kChunk) : end - begin;
      const int64_t length = std::min(block.length - column, most);
      const int64_t rows = length == block.length ? most / length : 1;
      const ElementwiseBlock part = part_of(block, begin / block.length, column, rows, length);
      if (tile_rows_ > 0 && rows >= 2 * tile_rows_) {
        run_tiled(part, task.scratch);
      } else {
        kernel_(part);
      }
      if (activation_) activation_(static_cast<float*>(part.result), static_cast<float*>(part.result), rows * length);
      begin += rows * length;
    }
  }

  void run_tiled(ElementwiseBlock block, std::byte* tile) const {
    const int64_t left_over = block.rows % tile_rows_ * block.length;
    block.rows /= tile_rows_;
    block.length *= tile_rows_;
    for (size_t i = 0; i < operand_count_; ++i, tile += tile_bytes()) {
      ElementwiseBlock::Operand& operand = block.operands[i];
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

  BlockFunction kernel_;
  UnaryFunction activation_;
  Loop blocks_;
  ElementwiseBlock shape_;  // Of every block, without the addresses.
  int64_t tile_rows_ = 0;
  int64_t size_;
  Slot result_;
  int64_t result_width_;
  size_t operand_count_;
  std::array<Slot, kMostOperands> operands_;
  std::array<int64_t, kMostOperands> widths_{};
};

std::string name_of(const plan::Group& group) {
  return group.head().op.describe() + (group.activation ? " + " + group.activation->describe() : "");
}

// Given the bytes moved and the time spent on arithmetic for each element of the result.
void emit_blocks(Binding& binding, std::string name, BlockFunction function, size_t bytes, double nanoseconds) {
  const BroadcastStep step(binding, std::move(function));
  binding.emit({.kernel = std::move(name),
                .tasks = elementwise_tasks(binding, bytes, nanoseconds + step.nanoseconds()),
                .scratch_bytes = step.scratch_bytes(),
                .run = step});
}

bool bind_blocks(Binding& binding, kernels::BlockKernel kernel) {
  if (kernel == nullptr) return false;
  emit_blocks(binding, name_of(binding.group()), kernel, 3 * sizeof(float), 0);
  return true;
}

bool bind_power(Binding& binding) {
  const std::optional<double> exponent = binding.operand(1).scalar();
  const kernels::UnaryKernel kernel = exponent ? kernels::power_kernel(*exponent) : nullptr;
  if (kernel == nullptr) return false;
  const auto& fused = binding.group().activation;
  const UnaryFunction activation = fused ? UnaryFunction(*fused) : UnaryFunction();
  const int64_t size = binding.result().type.size();
  binding.emit({.kernel = name_of(binding.group()),
                .tasks = elementwise_tasks(binding, 2 * sizeof(float), activation.nanoseconds()),
                .run = [=, x = binding.operand_slot(0), y = binding.result_slot()](const Task& task) {
                  const Interval part = elements_of(task, size);
                  for (int64_t i = part.begin; i < part.end; i += kChunk) {
                    const int64_t count = std::min(kChunk, part.end - i);
                    float* const chunk = task.at<float>(y) + i;
                    kernel(task.at<float>(x) + i, chunk, count, 0, 0);
                    if (activation) activation(chunk, chunk, count);
                  }
                }});
  return true;
}

}  // namespace

bool bind_binary(Binding& binding) {
  const auto* const op = binding.head().op.as<ir::Binary>();
  if (op != nullptr && binding.operand(0).dtype() == DType::kInt32)
    return bind_blocks(binding, kernels::int32_binary_kernel(op->kind));
  if (op == nullptr || binding.operand(0).dtype() != DType::kFloat32) return false;
  const auto& activation = binding.group().activation;
  if (activation && !UnaryFunction(*activation)) return false;
  return op->kind == BinaryKind::kPow ? bind_power(binding) : bind_blocks(binding, kernels::binary_kernel(op->kind));
}

bool bind_byte_binary(Binding& binding) {
  const ir::Op& op = binding.head().op;
  if (!op.is<ir::FixedBinary, ir::QuantizedBinary, ir::Binary>()) return false;
  const std::optional<ByteFunction> function =
      ByteFunction::of(op, binding.operand(0).dtype(), binding.operand(1).dtype(), binding.result().type.size());
  if (!function) return false;
  emit_blocks(binding, function->name(), *function, 3, function->nanoseconds());
  return true;
}

bool bind_quantization(Binding& binding) {
  const auto* const quantize = binding.head().op.as<ir::Quantize>();
  if (quantize == nullptr && !binding.head().op.is<ir::Dequantize>()) return false;
  if (binding.operand(1).dtype() != DType::kFloat32) return false;
  return bind_blocks(binding, quantize != nullptr ? kernels::quantize_kernel(quantize->to, quantize->ties)
                                                  : kernels::dequantize_kernel(binding.operand(0).dtype()));
}

bool bind_select(Binding& binding) {
  if (!binding.head().op.is<ir::Select>() || size_of(binding.result().dtype()) != sizeof(uint32_t)) return false;
  return bind_blocks(binding, kernels::select_kernel());
}

}  // namespace tercel::runtime
