#include <algorithm>
#include <array>

#include "base/check.h"
#include "kernels/gemm.h"
#include "kernels/target.h"
#include "runtime/steps/epilogue.h"
#include "runtime/steps/panels.h"
#include "runtime/steps/product.h"
#include "runtime/upcoming.h"

namespace tercel::runtime {
namespace {

// The weights for so much of the depth stay in cache while all rows pass them. Each such block has a row of biases.
constexpr int64_t kMaxBlockDepth = 256;
constexpr int64_t kFewRows = 24;
// At this pace, memory keeps up and the arithmetic never waits for it.
constexpr int64_t kMultiplyAddsPerFetchedByte = 6;

class FloatProduct final : public Product {
 public:
  FloatProduct(const ProductShape& shape, Activation activation)
      : kernels_(kernels::gemm_kernels()),
        shape_(shape),
        activation_(activation),
        panels_(cut_into_panels(shape.groups, shape.columns, kernels_.max_vectors)),
        blocks_(cut_into_blocks(shape.runs, kMaxBlockDepth)) {}

  int64_t panels() const override { return std::ssize(panels_); }
  int64_t packed_bytes() const override { return 4 * packed_size(); }
  std::string layout_name() const override { return text("float panels in ", shape_.groups); }

  double nanoseconds(int64_t rows) const override {
    constexpr double kVectorsPerNanosecond = 4;
    const auto vectors = static_cast<double>(packed_size()) / static_cast<double>(kernels::float_lanes());
    return static_cast<double>(rows) * vectors / kVectorsPerNanosecond +
           nanoseconds_to_move(packed_bytes() + 4 * rows * shape_.columns);
  }

  void pack(const WeightOrder& order, const std::byte* weights, const void* bias, int64_t index,
            std::byte* packed) const override {
    const Panel& panel = panels_[index];
    std::array<const float*, kernels::kMaxPanelColumns> storage{};
    const std::span columns(storage.data(), panel.columns);
    for (int64_t n = 0; n < panel.columns; ++n) {
      columns[n] = reinterpret_cast<const float*>(weights) + order.column_start(panel.first_column + n);
    }

    float* target = reinterpret_cast<float*>(packed) + panel.width_before * packed_rows();
    for (const DepthBlock& block : blocks_) {
      std::fill_n(target, panel.width, 0.0F);
      if (bias != nullptr && block.depth.begin == 0) {
        std::copy_n(static_cast<const float*>(bias) + panel.first_column, panel.columns, target);
      }
      kernels_.pack(columns, block.depth.size(), order.depth_stride, target + panel.width);
      for (const float*& column : columns) column += block.depth.size() * order.depth_stride;
      target += (1 + block.depth.size()) * panel.width;
    }
  }

  void multiply(const Operands& operands, Interval panels) const override {
    auto* const c = reinterpret_cast<float*>(operands.c);
    const auto* const residual = reinterpret_cast<const float*>(operands.residual);
    const auto* const packed = reinterpret_cast<const float*>(operands.packed);
    const float* weights = packed + panels_[panels.begin].width_before * packed_rows();
    kernels::Gemm gemm{.a = operands.a, .c_stride = shape_.result_stride};
    // Large weights arrive from memory. With small ones, it is the next block of results that is worth fetching.
    const bool streams_weights = shape_.result_stride != shape_.columns ||
                                 packed_bytes() > kernels::second_level_cache() / 4 || operands.a.count < kFewRows;

    const float* next_results = (residual != nullptr ? residual : c) + operands.a.count * shape_.result_stride;
    // Fetching another thread's results would take them away while it writes them.
    const int64_t results_per_call =
        std::min(operands.a.count, operands.rows_left) * shape_.columns / (panels.size() * std::ssize(blocks_));
    for (const Panel& panel : std::span(panels_).subspan(panels.begin, panels.size())) {
      gemm.a.data = static_cast<const float*>(operands.a.data) + panel.group * shape_.group_stride;
      gemm.columns = panel.columns;
      gemm.c = c + panel.first_column;
      gemm.addend = residual != nullptr ? residual + panel.first_column : nullptr;
      for (const DepthBlock& block : blocks_) {
        const Activation activation = &block == &blocks_.back() ? activation_ : Activation{};
        const int64_t size = (1 + block.depth.size()) * panel.width;
        gemm.a.runs = block.runs;
        gemm.panel = weights;
        gemm.low = activation.low;
        gemm.high = activation.high;
        weights += size;
        if (operands.upcoming != nullptr) {
          gemm.upcoming = operands.upcoming->take(operands.a.count * size / kMultiplyAddsPerFetchedByte);
        } else {
          gemm.upcoming =
              std::as_bytes(streams_weights ? std::span(weights, std::min(weights + size, packed + packed_size()))
                                            : std::span(next_results, results_per_call));
        }
        next_results += results_per_call;
        kernels_.multiply(gemm);
        gemm.addend = gemm.c;
      }
    }
    const int64_t first = panels_[panels.begin].first_column;
    const Panel& last = panels_[panels.end - 1];
    activation_.apply_function(c + first, operands.a.count, last.first_column + last.columns - first,
                               shape_.result_stride);
  }

 private:
  int64_t packed_rows() const { return blocks_.back().depth.end + std::ssize(blocks_); }
  int64_t packed_size() const { return (panels_.back().width_before + panels_.back().width) * packed_rows(); }

  kernels::GemmKernels kernels_;
  ProductShape shape_;
  Activation activation_;
  std::vector<Panel> panels_;
  std::vector<DepthBlock> blocks_;
};

}  // namespace

std::optional<Arithmetic> float_arithmetic(const Binding& binding, const plan::Group& group) {
  const std::optional<Activation> activation = Activation::of(group);
  if (!activation || binding.operand(0).dtype() != DType::kFloat32) return std::nullopt;
  return Arithmetic{{},
                    [=, &binding](const ProductShape& shape) {
                      const std::shared_ptr<const Product> narrow = narrow_float_product(binding, shape, *activation);
                      return narrow ? narrow : std::make_shared<FloatProduct>(shape, *activation);
                    },
                    true};
}

}  // namespace tercel::runtime
