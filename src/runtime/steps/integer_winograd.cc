// Winograd's 3x3 convolution of 8-bit numbers, where the target multiplies pairs of int16 anyway. The transformed
// inputs are within 4 * 255 and the weights within 9 * 255, so they are pairs too. Nothing is rounded: the results are
// those of the plain way, wherever the tiles begin.
#include "kernels/integer_winograd.h"

#include <algorithm>
#include <cstring>

#include "base/check.h"
#include "kernels/integer_gemm.h"
#include "kernels/target.h"
#include "runtime/steps/binders.h"
#include "runtime/steps/integer_factors.h"
#include "runtime/steps/product.h"
#include "runtime/steps/runs.h"

namespace tercel::runtime {
namespace {

constexpr int64_t kPoints = kernels::IntegerWinogradKernels::kPoints;
constexpr int64_t kColumns = 64;                // In a panel.
constexpr int64_t kTiles = 24;                  // In a block. Every height of the product's own tiles divides it.
constexpr int64_t kMostTiles = kTiles * 3 / 2;  // A short rest joins the block before it.

// The times of both ways for one image, in that of a vector multiply-add. So every batch has the same packed weights.
constexpr int64_t kRowsToFetchWeights = 2;

double plain_cost(const ConvShape& shape) {
  const int64_t rows = shape.vertical.output * shape.horizontal.output + kRowsToFetchWeights;
  const int64_t vectors = divide_up(shape.output_channels, kernels::float_lanes());
  return static_cast<double>(rows) * static_cast<double>(vectors * divide_up(shape.depth(), 2));
}

double winograd_cost(const ConvShape& shape) {
  constexpr int64_t kPerTransformedPoint = 3;
  constexpr int64_t kPerCall = 80;
  const int64_t tiles = divide_up(shape.vertical.output, 2) * divide_up(shape.horizontal.output, 2);
  const int64_t outputs = divide_up(shape.output_channels, kernels::float_lanes());
  const int64_t inputs = divide_up(shape.input_channels, kernels::IntegerWinogradKernels::kLeastInputChannels);
  const int64_t per_row = outputs * divide_up(shape.input_channels, 2) + (inputs + outputs) * kPerTransformedPoint;
  const int64_t calls = divide_up(tiles, kTiles) * divide_up(shape.output_channels, kColumns);
  return kPoints * (static_cast<double>(tiles + kRowsToFetchWeights) * static_cast<double>(per_row) +
                    static_cast<double>(calls * kPerCall));
}

// Its rows are the windows of whole lines. A packed panel has the biases, and then a matrix for each point.
class IntegerWinograd final : public Product {
 public:
  IntegerWinograd(const ConvShape& shape, DType weight_type, ir::IntegerFactors zeros,
                  std::optional<Requantizer> requantizer)
      : inputs_(shape.input_channels),
        outputs_(shape.output_channels),
        cost_per_pixel_(winograd_cost(shape) / static_cast<double>(shape.vertical.output * shape.horizontal.output)),
        weight_type_(weight_type),
        zeros_(std::move(zeros)),
        requantizer_(std::move(requantizer)) {}

  int64_t panels() const override { return divide_up(outputs_, kColumns); }
  int64_t packed_bytes() const override { return 4 * round_up(outputs_, lanes_) * packed_rows(); }
  int64_t scratch_bytes() const override {
    constexpr int64_t kStripSums = 2 * 2 * kMostTiles * kColumns;
    return 2 * kPoints * input_plane() + 4 * (kPoints * product_plane() + kStripSums);
  }
  double nanoseconds(int64_t rows) const override {
    constexpr double kVectorsPerNanosecond = 4;
    return static_cast<double>(rows) * cost_per_pixel_ / kVectorsPerNanosecond + nanoseconds_to_move(packed_bytes());
  }
  std::string layout_name() const override { return text("winograd pairs zeros ", zeros_.x_zero, zeros_.weight_zeros); }

  void pack(const WeightOrder& order, const std::byte* weights, const void* bias, int64_t index,
            std::byte* packed) const override {
    const Interval columns = columns_of(index);
    const int64_t width = round_up(columns.size(), lanes_);
    int32_t* const biases = reinterpret_cast<int32_t*>(packed) + columns.begin * packed_rows();
    std::fill_n(biases, width * packed_rows(), 0);
    const uint8_t flip = weight_type_ == DType::kInt8 ? 0x80 : 0;
    std::vector<int16_t> points(kPoints * depth());
    for (int64_t n = 0; n < columns.size(); ++n) {
      const int64_t channel = columns.begin + n;
      const int32_t sum = transforms_.transform_weights(
          reinterpret_cast<const uint8_t*>(weights) + order.column_start(channel), inputs_, flip,
          static_cast<int16_t>(zeros_.weight_zero(channel) + flip), points.data(), depth());
      biases[n] = folded_bias(bias, channel, zeros_.x_zero, sum);

      const int64_t first = n / gemm_.panel_width * gemm_.panel_width;
      const int64_t stride = std::min(gemm_.panel_width, width - first);
      for (int64_t point = 0; point < kPoints; ++point) {
        int32_t* lane = biases + width + (point * width + first) * matrix_rows() + n - first;
        for (int64_t k = 0; k < depth(); k += 2) std::memcpy(lane += stride, &points[point * depth() + k], 4);
      }
    }
  }

  void multiply(const Operands& operands, Interval panels) const override {
    const kernels::Rows& a = operands.a;
    const int64_t tiles = divide_up(a.count / a.per_line, 2) * divide_up(a.per_line, 2);
    auto* const planes = reinterpret_cast<int16_t*>(operands.scratch);
    for (Interval block{0, 0}; block.end < tiles;) {
      block = {block.end, tiles - block.end <= kMostTiles ? tiles : block.end + kTiles};
      for_each_strip(a, block, [&](int64_t tile, int64_t top, int64_t left, int64_t height, int64_t width) {
        transforms_.transform_input({height, width, inputs_, inputs_, a.line_stride, input_plane(), depth()},
                                    static_cast<const int16_t*>(a.data) + top * a.line_stride + left * inputs_,
                                    planes + tile * depth());
      });
      for (int64_t panel = panels.begin; panel < panels.end; ++panel) finish(operands, block, columns_of(panel));
    }
  }

 private:
  // Calls `visit(its first tile in the block, top, left, height, width)` for each strip of results under the block.
  template <class Visit>
  static void for_each_strip(const kernels::Rows& a, Interval block, const Visit& visit) {
    const int64_t lines = a.count / a.per_line;
    int64_t done = 0;
    for_each_group(block, divide_up(a.per_line, 2), [&](int64_t line, Interval tiles) {
      visit(done, 2 * line, 2 * tiles.begin, std::min<int64_t>(lines - 2 * line, 2),
            std::min(2 * tiles.end, a.per_line) - 2 * tiles.begin);
      done += tiles.size();
    });
  }

  // From the transformed input of a block to some columns of its results.
  void finish(const Operands& operands, Interval block, Interval columns) const {
    const auto* const planes = reinterpret_cast<const int16_t*>(operands.scratch);
    auto* const products = reinterpret_cast<int32_t*>(operands.scratch + 2 * kPoints * input_plane());
    const int32_t* const biases = reinterpret_cast<const int32_t*>(operands.packed) + columns.begin * packed_rows();
    const int64_t count = columns.size();
    const int64_t row = round_up(count, lanes_);
    const kernels::Run run{0, inputs_};
    for (int64_t point = 0; point < kPoints; ++point) {
      gemm_.multiply({.a = {planes + point * input_plane(), block.size(), depth(), block.size(), 0, {&run, 1}},
                      .panels = biases + row + point * row * matrix_rows(),
                      .panel_rows = matrix_rows(),
                      .columns = row,
                      .sums = products + point * product_plane(),
                      .sums_stride = row});
    }

    const int64_t line = operands.a.per_line * outputs_;
    for_each_strip(operands.a, block, [&](int64_t tile, int64_t top, int64_t left, int64_t height, int64_t width) {
      const int64_t corner = top * line + left * outputs_ + columns.begin;
      const auto transform = [&](int32_t* sums, int64_t pixel_stride, int64_t line_stride) {
        transforms_.transform_output({height, width, count, pixel_stride, line_stride, product_plane(), row},
                                     products + tile * row, biases, sums);
      };
      if (!requantizer_) return transform(reinterpret_cast<int32_t*>(operands.c) + corner, outputs_, line);
      int32_t* const sums = products + kPoints * product_plane();
      transform(sums, count, width * count);
      for (int64_t y = 0; y < height; ++y) {
        requantizer_->apply(sums + y * width * count, count, reinterpret_cast<uint8_t*>(operands.c) + corner + y * line,
                            width, columns.begin, count);
      }
    });
  }

  Interval columns_of(int64_t panel) const { return {panel * kColumns, std::min((panel + 1) * kColumns, outputs_)}; }
  int64_t depth() const { return round_up(inputs_, 2); }
  int64_t matrix_rows() const { return 1 + depth() / 2; }
  int64_t packed_rows() const { return 1 + kPoints * matrix_rows(); }
  // An odd number of cache lines, so that the planes don't all fall into the same sets.
  int64_t input_plane() const { return round_up(kMostTiles * depth(), 64) + 32; }
  int64_t product_plane() const {
    return round_up(kMostTiles * std::min(kColumns, round_up(outputs_, lanes_)), 32) + 16;
  }

  kernels::IntegerWinogradKernels transforms_ = kernels::integer_winograd_kernels();
  kernels::IntegerGemmKernel gemm_ = kernels::integer_gemm_kernel(kernels::Factors::kPairs);
  int64_t lanes_ = kernels::float_lanes();
  int64_t inputs_;
  int64_t outputs_;
  double cost_per_pixel_;
  DType weight_type_;
  ir::IntegerFactors zeros_;
  std::optional<Requantizer> requantizer_;
};

bool suits_tiles(const ConvShape& shape) {
  const auto suits = [](const ir::WindowAxis& a) { return a.taps == 3 && a.stride == 1 && a.dilation == 1; };
  return suits(shape.vertical) && suits(shape.horizontal) && shape.groups == 1 &&
         shape.input_channels >= kernels::IntegerWinogradKernels::kLeastInputChannels;
}

// The products add up to four times the sum of raw inputs times centred weights, modulo 2^32. The sum can be had back
// if that fits an int32, whatever has wrapped on the way.
bool is_exact(int64_t depth, DType x, DType weights, const ir::IntegerFactors& zeros) {
  const auto largest = [](DType dtype, int64_t least_zero, int64_t greatest_zero) {
    return std::max<int64_t>(range_of(dtype).high - least_zero, greatest_zero - range_of(dtype).low);
  };
  const auto [least, greatest] = std::ranges::minmax(zeros.weight_zeros);
  return depth <= INT32_MAX / (4 * largest(x, 0, 0) * largest(weights, least, greatest));
}

}  // namespace

bool bind_integer_winograd(Binding& binding) {
  const std::optional<ConvShape> shape = ConvShape::of(binding);
  const ir::IntegerFactors* const zeros = shape && suits_tiles(*shape) ? fast_integer_factors(binding) : nullptr;
  const auto is_fixed = [&](size_t operand) {
    return !binding.has_operand(operand) || binding.operand(operand).constant;
  };
  if (zeros == nullptr || !is_fixed(1) || !is_fixed(2)) return false;  // Packing is too slow for every run.
  const DType x = binding.operand(0).dtype();
  const DType weights = binding.operand(1).dtype();
  if (size_of(x) != 1 || zeros->sums != DType::kInt32 || !is_exact(shape->depth(), x, weights, *zeros)) return false;
  const plan::Group& group = binding.group();
  std::optional<Requantizer> requantizer;
  if (group.requantize != nullptr) requantizer = fused_requantizer(group, shape->output_channels);
  if (group.requantize != nullptr && !requantizer) return false;

  // Quads multiply twice as many numbers at a time, which leaves nothing to gain. The plain way has tiles of side 1.
  using enum kernels::Factors;
  const bool pays =
      best_factors(x, *zeros, shape->output_pixels()) == kPairs && winograd_cost(*shape) < plain_cost(*shape);
  if (binding.choose("integer winograd tile", pays ? 2 : 1, {1, 2}) == 1) return false;

  std::shared_ptr<const Product> product =
      std::make_shared<IntegerWinograd>(*shape, weights, *zeros, std::move(requantizer));
  emit_product(binding, {staging_for(kPairs, x, zeros->x_zero), [=](const ProductShape& /*shape*/) { return product; }},
               {"conv winograd " + to_text(*shape) + " by 2" + epilogue_text(group), *shape,
                WeightOrder::by_columns(shape->depth())});
  return true;
}

}  // namespace tercel::runtime
