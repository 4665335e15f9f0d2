// Attention a head at a time, and within it a block of queries at a time: the scores never leave the cache.
#include <algorithm>
#include <array>

#include "base/check.h"
#include "base/process.h"
#include "kernels/binary.h"
#include "kernels/gemm.h"
#include "kernels/softmax.h"
#include "kernels/target.h"
#include "runtime/steps/binders.h"
#include "runtime/steps/epilogue.h"

namespace tercel::runtime {
namespace {

// A batch of matrices, broadcast to the result's.
struct Operand {
  Slot slot;
  Shape strides;

  Operand(Slot memory, const Shape& shape, const Shape& own_strides, int rank)
      : slot(memory), strides(Shape::filled(rank, 0)) {
    for (int axis = 0; axis < shape.rank(); ++axis)
      strides[rank - shape.rank() + axis] = shape[axis] == 1 ? 0 : own_strides[axis];
  }

  int64_t row_stride() const { return strides.end()[-2]; }
  int64_t column_stride() const { return strides.back(); }
  float* matrix(const Task& task, const Shape& head) const { return task.at<float>(slot) + offset_of(head, strides); }
};

// A right operand that is packed into scratch memory.
class Panels {
 public:
  Panels(int64_t depth, int64_t columns) : row_{0, depth}, columns_(columns) {}

  int64_t size() const { return checked_mul(round_up(columns_, kernels::float_lanes()), 1 + row_.length); }

  void pack(const float* matrix, const Operand& layout, float* packed) const {
    std::array<const float*, kernels::kMaxPanelColumns> columns{};
    for (int64_t first = 0; first < columns_; first += width_) {
      const int64_t count = std::min(width_, columns_ - first);
      const int64_t padded = round_up(count, kernels::float_lanes());
      for (int64_t n = 0; n < count; ++n) columns[n] = matrix + (first + n) * layout.column_stride();
      float* const panel = packed + first * (1 + row_.length);
      std::fill_n(panel, padded, 0.0F);
      kernels_.pack(std::span(columns).first(count), row_.length, layout.row_stride(), panel + padded);
    }
  }

  void multiply(const float* a, int64_t a_stride, int64_t rows, const float* packed, float* c, int64_t c_stride) const {
    for (int64_t first = 0; first < columns_; first += width_) {
      kernels_.multiply({{a, rows, a_stride, rows, 0, {&row_, 1}},
                         packed + first * (1 + row_.length),
                         std::min(width_, columns_ - first),
                         c + first,
                         nullptr,
                         c_stride,
                         Activation().low,
                         Activation().high});
    }
  }

 private:
  kernels::GemmKernels kernels_ = kernels::gemm_kernels();
  int64_t width_ = kernels_.max_vectors * kernels::float_lanes();
  kernels::Run row_;
  int64_t columns_;
};

Shape position_of(int64_t index, const Shape& shape) {
  Shape position = shape;
  for (int axis = shape.rank() - 1; axis >= 0; index /= shape[axis--]) position[axis] = index % shape[axis];
  return position;
}

}  // namespace

bool bind_attention(Binding& binding) {
  if (!binding.group().attention) return false;
  const plan::Attention& attention = *binding.group().attention;
  const Shape& shape = attention.result.shape;
  const int rank = shape.rank();
  const auto operand = [&](const plan::Attention::Matrices& m) {
    return Operand(binding.slot_of(m.id), m.shape, m.strides, rank);
  };
  const Shape mask_shape = attention.mask != ir::kNoValue ? binding[attention.mask].type.shape() : Shape();
  const Operand queries = operand(attention.queries);
  const Operand keys = operand(attention.keys);
  const Operand values = operand(attention.values);
  const Operand mask = operand({attention.mask, mask_shape, strides_of(mask_shape)});
  const Operand result = operand(attention.result);

  constexpr int64_t kBlockRows = 24;
  const Shape batch = shape.slice(0, rank - 2);
  const int64_t rows = shape[rank - 2];
  const int64_t length = attention.keys.shape.back();
  const Panels key_panels(attention.queries.shape.back(), length);
  const Panels value_panels(length, shape.back());
  const int64_t panels_size = key_panels.size() + value_panels.size();
  const int64_t scores_size = round_up(kBlockRows * length, kernels::float_lanes());
  const int64_t blocks = divide_up(rows, kBlockRows);
  const int64_t all_blocks = element_count(batch) * blocks;

  const auto run = [=, scale = attention.scale, add = kernels::binary_kernel(BinaryKind::kAdd),
                    multiply = kernels::binary_kernel(BinaryKind::kMul), softmax = kernels::softmax_kernel(false),
                    whole = Activation()](const Task& task) {
    auto* const packed_keys = reinterpret_cast<float*>(task.scratch);
    float* const packed_values = packed_keys + key_panels.size();
    const Interval share = task.share_of(all_blocks);
    for (int64_t block = share.begin; block < share.end; ++block) {
      Interrupter::poll();
      float* scores = packed_keys + panels_size;
      float* spare = scores + scores_size;
      const Shape head = position_of(block / blocks, batch);
      const int64_t first = block % blocks * kBlockRows;
      const int64_t count = std::min(kBlockRows, rows - first);
      if (block == share.begin || first == 0) {
        key_panels.pack(keys.matrix(task, head), keys, packed_values);
        multiply({{{{packed_values, 0, 1}, {&scale, 0, 0}}}, packed_keys, 1, key_panels.size(), whole.low, whole.high});
        value_panels.pack(values.matrix(task, head), values, packed_values);
      }
      key_panels.multiply(queries.matrix(task, head) + first * queries.row_stride(), queries.row_stride(), count,
                          packed_keys, scores, length);
      if (mask.slot) {
        const float* const mask_rows = mask.matrix(task, head) + first * mask.row_stride();
        add({{{{scores, length, 1}, {mask_rows, mask.row_stride(), mask.column_stride()}}},
             spare,
             count,
             length,
             whole.low,
             whole.high});
        std::swap(scores, spare);
      }
      softmax(scores, spare, count, length, 1, 1);
      value_panels.multiply(spare, length, count, packed_values,
                            result.matrix(task, head) + first * result.row_stride(), result.row_stride());
    }
  };
  constexpr double kProductsPerNanosecond = 32;
  const double nanoseconds =
      static_cast<double>(all_blocks * kBlockRows) * static_cast<double>(panels_size) / kProductsPerNanosecond;
  // The keys pass through the place of the values before they are scaled.
  const int64_t scratch = key_panels.size() + std::max(key_panels.size(), value_panels.size() + 2 * scores_size);
  const int64_t parts = std::min(all_blocks, round_up(element_count(batch), binding.threads()));
  binding.emit({"attention", binding.tasks_for(parts, nanoseconds), 4 * scratch, run});
  return true;
}

}  // namespace tercel::runtime
