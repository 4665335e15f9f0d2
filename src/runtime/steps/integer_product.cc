// With quads, the input counts as kQuadInput and the weights as int8, whatever they are: a shift of 128 goes into their
// zero points. What is then left of the weights' zero point is multiplied by the sum of each row. Pairs are wide enough
// to hold centred weights.
#include <algorithm>
#include <cstring>

#include "base/check.h"
#include "kernels/integer_gemm.h"
#include "kernels/target.h"
#include "runtime/steps/integer_factors.h"
#include "runtime/steps/product.h"

namespace tercel::runtime {
namespace {

using kernels::Factors;

struct IntegerSettings {
  Factors factors;
  Staging staging;
  DType weight_type;
  ir::IntegerFactors zeros;
  std::optional<Requantizer> requantizer;  // Without one, the result is the sums.
};

// Columns whose sums are requantized together, a few rows at a time so that they stay in the first-level cache.
struct Span {
  int64_t group;
  int64_t first_column;  // Counted over all groups.
  int64_t columns;
  int64_t width_before;
};

// Moves consecutive bytes, less an `offset` of 0 or 128, to the lanes below `lane`. Returns their sum.
int64_t pack_quads(const std::byte* weights, int64_t quads, int32_t offset, int32_t* lane, int64_t width) {
  constexpr uint32_t kTopBits = 0x80808080;
  constexpr uint32_t kEvenBytes = 0x00FF00FF;
  int64_t sum = 0;
  for (int64_t i = 0; i < quads; ++i) {
    uint32_t bits = 0;
    std::memcpy(&bits, weights + 4 * i, sizeof(bits));
    if (offset != 0) bits ^= kTopBits;
    lane[(i + 1) * width] = static_cast<int32_t>(bits);
    const uint32_t pairs = ((bits ^ kTopBits) & kEvenBytes) + ((bits ^ kTopBits) >> 8 & kEvenBytes);
    sum += (pairs & 0xFFFF) + (pairs >> 16);
  }
  return sum + 4 * quads * (offset - 128);
}

class IntegerProduct final : public Product {
 public:
  IntegerProduct(const ProductShape& shape, IntegerSettings settings)
      : shape_(shape), settings_(std::move(settings)), kernel_(kernels::integer_gemm_kernel(settings_.factors)) {
    for (const kernels::Run& run : shape.runs) panel_rows_ += divide_up(run.length, settings_.staging.granule);
    if (has_quads()) row_sum_factor_ = stored_offset(0) - settings_.zeros.weight_zero(0);

    constexpr int64_t kWidestWhole = 192;
    constexpr int64_t kSpanColumns = 128;
    const int64_t per_group = shape.columns / shape.groups;
    const int64_t step = per_group <= kWidestWhole ? per_group : kSpanColumns;
    for (int64_t group = 0; group < shape.groups; ++group) {
      for (int64_t first = 0; first < per_group; first += step) {
        spans_.push_back({group, group * per_group + first, std::min(step, per_group - first), width_});
        width_ += round_up(spans_.back().columns, kernels::float_lanes());
      }
    }
    block_rows_ = std::min(kSums / step / kTileRows * kTileRows, kernels::IntegerGemm::kMaxRows);
  }

  int64_t panels() const override { return std::ssize(spans_); }
  int64_t packed_bytes() const override { return 4 * width_ * panel_rows_; }
  int64_t scratch_bytes() const override { return 4 * kSums; }

  double nanoseconds(int64_t rows) const override {
    constexpr double kVectorsPerNanosecond = 4;
    constexpr int64_t kStepsToRequantize = 8;
    const int64_t steps = width_ / kernels::float_lanes() * (panel_rows_ + kStepsToRequantize);
    return static_cast<double>(rows) * static_cast<double>(steps) / kVectorsPerNanosecond +
           nanoseconds_to_move(packed_bytes());
  }

  std::string layout_name() const override {
    // How the depth is cut into runs depends on the input's size, and matters only where it leaves gaps.
    std::vector<int64_t> gaps;
    int64_t depth = 0;
    for (const kernels::Run& run : shape_.runs) {
      depth += run.length;
      if (run.length % settings_.staging.granule != 0) gaps.push_back(depth);
    }
    return text(has_quads() ? "quads" : "pairs", " in ", shape_.groups, " gaps ", gaps, " zeros ",
                settings_.staging.padding, settings_.zeros.weight_zeros);
  }

  void pack(const WeightOrder& order, const std::byte* weights, const void* bias, int64_t index,
            std::byte* packed) const override {
    const Span& span = spans_[index];
    const int64_t span_width = round_up(span.columns, kernels::float_lanes());
    int32_t* const panels = reinterpret_cast<int32_t*>(packed) + span.width_before * panel_rows_;
    std::fill_n(panels, span_width * panel_rows_, 0);
    for (int64_t n = 0; n < span.columns; ++n) {
      const int64_t panel_start = n / kernel_.panel_width * kernel_.panel_width;
      const int64_t width = std::min(kernel_.panel_width, span_width - panel_start);
      const int64_t channel = span.first_column + n;
      int32_t* const lane = panels + panel_start * panel_rows_ + n - panel_start;
      const std::byte* const column = weights + order.column_start(channel);
      const int64_t sum = has_quads() ? pack_column<int8_t>(column, order.depth_stride, channel, lane, width)
                                      : pack_column<int16_t>(column, order.depth_stride, channel, lane, width);
      *lane = folded_bias(bias, channel, settings_.staging.padding, sum);
    }
  }

  void multiply(const Operands& operands, Interval spans) const override {
    const std::optional<Requantizer>& requantizer = settings_.requantizer;
    kernels::IntegerGemm gemm{.a = operands.a, .panel_rows = panel_rows_, .row_sum_factor = row_sum_factor_};
    gemm.a.runs = shape_.runs;
    for (const Span& span : std::span(spans_).subspan(spans.begin, spans.size())) {
      gemm.a.data = static_cast<const std::byte*>(operands.a.data) +
                    span.group * shape_.group_stride * settings_.staging.staged_size;
      gemm.panels = reinterpret_cast<const int32_t*>(operands.packed) + span.width_before * panel_rows_;
      gemm.columns = span.columns;
      gemm.sums_stride = requantizer ? span.columns : shape_.columns;
      for (int64_t row = 0; row < operands.a.count; row += block_rows_) {
        const int64_t offset = row * shape_.columns + span.first_column;
        gemm.a.first = operands.a.first + row;
        gemm.a.count = std::min(block_rows_, operands.a.count - row);
        gemm.sums = requantizer ? reinterpret_cast<int32_t*>(operands.scratch)
                                : reinterpret_cast<int32_t*>(operands.c) + offset;
        kernel_.multiply(gemm);
        if (!requantizer) continue;
        requantizer->apply(gemm.sums, gemm.sums_stride, reinterpret_cast<uint8_t*>(operands.c) + offset, gemm.a.count,
                           span.first_column, span.columns);
      }
    }
  }

 private:
  static constexpr int64_t kTileRows = 24;  // Every tile's height divides it.
  static constexpr int64_t kSums = kTileRows * 192;

  bool has_quads() const { return settings_.factors == Factors::kQuads; }

  // What is taken off a weight as it is packed.
  int32_t stored_offset(int64_t channel) const {
    if (!has_quads()) return settings_.zeros.weight_zero(channel);
    return settings_.weight_type == DType::kUInt8 ? 128 : 0;
  }

  // Writes the lanes below `lane`, and returns the sum of the centred weights.
  template <class Stored>
  int64_t pack_column(const std::byte* weight, int64_t stride, int64_t channel, int32_t* lane, int64_t width) const {
    constexpr int64_t kPerLane = sizeof(int32_t) / sizeof(Stored);
    const DType type = settings_.weight_type;
    const int32_t offset = stored_offset(channel);
    int64_t sum = 0;
    for (const kernels::Run& run : shape_.runs) {
      int64_t k = 0;
      if (kPerLane == 4 && stride == 1) {
        k = run.length / 4 * 4;
        sum += pack_quads(weight, k / 4, offset, lane, width);
        weight += k;
        lane += k / 4 * width;
      }
      for (; k < run.length; k += kPerLane) {
        uint32_t bits = 0;
        for (int64_t i = 0; i < kPerLane && k + i < run.length; ++i, weight += stride) {
          const int32_t value = weight_value(*weight, type);
          bits |= uint32_t{static_cast<std::make_unsigned_t<Stored>>(value - offset)} << (8 * sizeof(Stored) * i);
          sum += value;
        }
        *(lane += width) = static_cast<int32_t>(bits);
      }
      sum -= run.length * settings_.zeros.weight_zero(channel);
    }
    return sum;
  }

  ProductShape shape_;
  IntegerSettings settings_;
  kernels::IntegerGemmKernel kernel_;
  std::vector<Span> spans_;
  int64_t panel_rows_ = 1;
  int64_t width_ = 0;
  int64_t block_rows_ = 0;
  int32_t row_sum_factor_ = 0;
};

}  // namespace

std::optional<Arithmetic> integer_arithmetic(const Binding& binding, const plan::Group& group) {
  const ir::IntegerFactors* const zeros = fast_integer_factors(binding);
  if (zeros == nullptr) return std::nullopt;
  std::optional<Requantizer> requantizer;
  if (group.requantize != nullptr) {
    requantizer = fused_requantizer(group, binding.result().type.shape().back());
    if (!requantizer) return std::nullopt;
  }

  const DType x = binding.operand(0).dtype();
  const ir::TensorType& result = binding.result().type;
  const Factors factors = best_factors(x, *zeros, result.size() / result.shape().back());
  const IntegerSettings settings{factors, staging_for(factors, x, zeros->x_zero), binding.operand(1).dtype(), *zeros,
                                 std::move(requantizer)};
  const Arithmetic narrow{settings.staging,
                          [=](const ProductShape& shape) { return std::make_shared<IntegerProduct>(shape, settings); }};
  return zeros->sums == DType::kInt64 ? with_wide_sums(narrow) : narrow;
}

}  // namespace tercel::runtime
