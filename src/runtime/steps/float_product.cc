#include "runtime/steps/float_product.h"

#include <algorithm>
#include <array>

#include "base/check.h"
#include "kernels/target.h"

namespace tercel::runtime {
namespace {

constexpr int64_t kMaxBlockDepth = 256;

}  // namespace

FloatProduct::FloatProduct(std::span<const kernels::Run> runs, int64_t columns, Activation activation, int64_t groups,
                           int64_t group_stride)
    : kernels_(&kernels::gemm_kernels()),
      columns_(columns),
      group_stride_(group_stride),
      activation_(activation),
      panels_(cut_into_panels(groups, columns / groups, kernels::float_lanes(), kernels_->max_vectors)) {
  for (const kernels::Run& run : runs) depth_ += run.length;
  const int64_t count = divide_up(depth_, kMaxBlockDepth);
  const kernels::Run* next = runs.data();
  kernels::Run rest{0, 0};
  for (int64_t i = 0; i < count; ++i) {
    DepthBlock& block = blocks_.emplace_back(DepthBlock{even_part(depth_, count, i)});
    for (int64_t missing = block.depth.size(); missing > 0;) {
      if (rest.length == 0) rest = *next++;
      const int64_t length = std::min(missing, rest.length);
      block.runs.push_back({rest.offset, length});
      rest = {rest.offset + length, rest.length - length};
      missing -= length;
    }
  }
}

double FloatProduct::nanoseconds(int64_t rows) const {
  constexpr double kVectorsPerNanosecond = 4;
  const auto vectors = static_cast<double>(packed_size()) / static_cast<double>(kernels::float_lanes());
  return static_cast<double>(rows) * vectors / kVectorsPerNanosecond +
         nanoseconds_to_move(4 * (packed_size() + rows * columns_));
}

WeightLayout FloatProduct::layout(WeightOrder order) const {
  return {text("float panels by ", order.name, " in ", panels_.back().group + 1),
          checked_mul(order.matrices, packed_size() * int64_t{sizeof(float)}), order.matrices * panels(),
          [product = *this, order](const void* weights, const void* bias, Interval parts, std::byte* target) {
            for (int64_t part = parts.begin; part < parts.end; ++part) {
              const int64_t matrix = part / product.panels();
              product.pack(order, static_cast<const float*>(weights) + matrix * product.depth_ * product.columns_,
                           order.with_bias ? static_cast<const float*>(bias) : nullptr,
                           product.panels_[part % product.panels()],
                           reinterpret_cast<float*>(target) + matrix * product.packed_size());
            }
          }};
}

void FloatProduct::pack(const WeightOrder& order, const float* weights, const float* bias, const Panel& panel,
                        float* target) const {
  std::array<const float*, kernels::kMaxPanelColumns> storage{};
  const std::span columns(storage.data(), panel.columns);
  for (int64_t n = 0; n < panel.columns; ++n) columns[n] = weights + order.column_start(panel.first_column + n);

  target += panel.width_before * packed_rows();
  for (const DepthBlock& block : blocks_) {
    std::fill_n(target, panel.width, 0.0F);
    if (bias != nullptr && block.depth.begin == 0) std::copy_n(bias + panel.first_column, panel.columns, target);
    kernels_->pack(columns, block.depth.size(), order.depth_stride, target + panel.width);
    for (const float*& column : columns) column += block.depth.size() * order.depth_stride;
    target += (1 + block.depth.size()) * panel.width;
  }
}

void FloatProduct::multiply(kernels::Rows a, const float* packed, Interval panels, float* c,
                            const float* residual) const {
  const auto* const rows = static_cast<const float*>(a.data);
  const float* const end = packed + packed_size();
  const float* weights = packed + panels_[panels.begin].width_before * packed_rows();
  kernels::Gemm gemm{.a = a, .c_stride = columns_};
  for (const Panel& panel : std::span(panels_).subspan(panels.begin, panels.size())) {
    gemm.a.data = rows + panel.group * group_stride_;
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
      gemm.upcoming = {weights, std::min(weights + size, end)};
      kernels_->multiply(gemm);
      gemm.addend = gemm.c;
    }
  }
  const int64_t first = panels_[panels.begin].first_column;
  const Panel& last = panels_[panels.end - 1];
  activation_.apply_function(c + first, a.count, last.first_column + last.columns - first, columns_);
}

}  // namespace tercel::runtime
