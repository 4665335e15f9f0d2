#include "kernels/integer_depthwise.h"

#include <algorithm>
#include <cstring>

#include "base/check.h"
#include "kernels/staging.h"
#include "kernels/target.h"
#include "runtime/steps/binders.h"
#include "runtime/steps/depthwise_lines.h"
#include "runtime/steps/epilogue.h"
#include "runtime/steps/integer_factors.h"
#include "runtime/steps/weights.h"

namespace tercel::runtime {
namespace {

using kernels::Factors;

// Lines of the input as the kernel wants them: as `wanted`, padded, and with the pixels of each phase of the stride
// together, so that the inputs for one tap of a line of results are consecutive.
class PhasedLines {
 public:
  PhasedLines(const ConvShape& shape, DType dtype, int32_t zero, DType wanted)
      : vertical_(shape.vertical),
        horizontal_(shape.horizontal),
        channels_(shape.output_channels),
        flip_(dtype == wanted ? 0 : 0x80),
        padding_(static_cast<int16_t>(zero - range_of(dtype).low + range_of(wanted).low)),
        pixels_(divide_up(covered(horizontal_), horizontal_.stride)),
        line_bytes_(round_up(element_count({phases(), pixels_, channels_}), kCacheLine)) {
    element_count({covered(vertical_), line_bytes_});  // Throws if the padding is absurd.
  }

  int16_t padding() const { return padding_; }
  int64_t bytes_between_results() const { return vertical_.stride * line_bytes_; }
  int64_t scratch_bytes(int64_t lines) const { return input_lines(lines) * line_bytes_ + int64_t{kCacheLine}; }

  std::vector<int64_t> tap_offsets() const {
    std::vector<int64_t> offsets;
    for (int64_t y = 0; y < vertical_.extent(); y += vertical_.dilation) {
      for (int64_t x = 0; x < horizontal_.extent(); x += horizontal_.dilation) {
        offsets.push_back(y * line_bytes_ + (x % horizontal_.stride * pixels_ + x / horizontal_.stride) * channels_);
      }
    }
    return offsets;
  }

  // Copies the input under `lines` of the result.
  void copy(const InputLines& image, Interval lines, uint8_t* scratch) const {
    const int64_t top = vertical_.source(lines.begin, 0);
    for (int64_t phase = 0; phase < phases(); ++phase) {
      // The phase's pixels are like the taps of one wide window.
      const ir::WindowAxis window{.input = horizontal_.input,
                                  .taps = pixels_,
                                  .dilation = horizontal_.stride,
                                  .pad_before = horizontal_.pad_before - phase};
      const Interval inside = taps_inside(window, 0);
      uint8_t* target = scratch + phase * pixels_ * channels_;
      for (int64_t y = top; y < top + input_lines(lines.size()); ++y, target += line_bytes_) {
        if (y < 0 || y >= vertical_.input || inside.size() == 0) {
          pad(target, {0, pixels_});
          continue;
        }
        pad(target, {0, inside.begin});
        gather_(image.at<uint8_t>(y) + window.source(0, inside.begin) * channels_, horizontal_.stride * channels_,
                target + inside.begin * channels_, inside.size(), channels_, flip_);
        pad(target, {inside.end, pixels_});
      }
    }
  }

 private:
  int64_t phases() const { return std::min(horizontal_.stride, horizontal_.extent()); }
  int64_t input_lines(int64_t lines) const { return (lines - 1) * vertical_.stride + vertical_.extent(); }
  void pad(uint8_t* line, Interval pixels) const {
    if (pixels.size() > 0) std::memset(line + pixels.begin * channels_, padding_, pixels.size() * channels_);
  }

  decltype(kernels::StagingKernels::gather_rows) gather_ = kernels::staging_kernels().gather_rows;
  ir::WindowAxis vertical_;
  ir::WindowAxis horizontal_;
  int64_t channels_;
  uint8_t flip_;
  int16_t padding_;
  int64_t pixels_;  // In one phase of a line.
  int64_t line_bytes_;
};

WeightLayout weight_layout(const ConvShape& shape, const ir::IntegerFactors& zeros, DType type, int16_t x_zero,
                           int64_t taps_per_lane, int64_t period) {
  const int64_t lanes = kernels::float_lanes();
  const int64_t chunk = 4 * lanes;
  const int64_t rows = 1 + divide_up(shape.taps(), taps_per_lane);
  const auto pack = [=, taps = shape.taps(), channels = shape.output_channels](const void* weights, const void* bias,
                                                                               Interval chunks, std::byte* target) {
    const int64_t bits = 32 / taps_per_lane;
    for (int64_t i = chunks.begin * chunk; i < chunks.end * chunk; ++i) {
      const int64_t channel = (i / chunk * chunk + column_in_block_order(i % chunk, lanes)) % channels;
      uint32_t* const lane = reinterpret_cast<uint32_t*>(target) + i / chunk * chunk * rows + i % chunk;
      int64_t sum = 0;
      for (int64_t row = 1, tap = 0; row < rows; ++row) {
        lane[row * chunk] = 0;
        for (int64_t shift = 0; shift < 32 && tap < taps; shift += bits, ++tap) {
          const int32_t weight = weight_value(static_cast<const std::byte*>(weights)[channel * taps + tap], type) -
                                 zeros.weight_zero(channel);
          lane[row * chunk] |= (weight & ((1U << bits) - 1)) << shift;
          sum += weight;
        }
      }
      *lane = folded_bias(bias, channel, x_zero, sum);
    }
  };
  const int64_t chunks = divide_up(period, chunk);
  return {text("integer depthwise by ", taps_per_lane, " zeros ", x_zero, zeros.weight_zeros),
          4 * chunks * chunk * rows, chunks, pack};
}

// Only weights that are centred on zero as int8 fit in a quad.
bool suits_quads(const ir::IntegerFactors& zeros, DType weight_type) {
  return has_one_weight_zero(zeros) && zeros.weight_zero(0) == range_of(weight_type).low + 128;
}

}  // namespace

bool bind_integer_depthwise(Binding& binding) {
  const std::optional<ConvShape> found = ConvShape::of(binding);
  if (!found || !found->is_depthwise() || binding.group().requantize == nullptr) return false;
  const ConvShape shape = found->with_longest_lines();
  const ir::IntegerFactors* const zeros = fast_integer_factors(binding);
  if (zeros == nullptr || size_of(binding.operand(0).dtype()) != 1) return false;
  std::optional<Requantizer> requantizer = fused_requantizer(binding.group(), shape.output_channels);
  if (!requantizer) return false;
  requantizer->use_block_order();

  const DType weight_type = binding.operand(1).dtype();
  const kernels::Scaling scaling = requantizer->parameters().scaling;
  const bool has_quads =
      suits_quads(*zeros, weight_type) && kernels::integer_depthwise_kernel(Factors::kQuads, scaling) != nullptr;
  const auto kernel = kernels::integer_depthwise_kernel(has_quads ? Factors::kQuads : Factors::kPairs, scaling);
  const int64_t taps_per_lane = has_quads ? 4 : 2;
  const PhasedLines input(shape, binding.operand(0).dtype(), zeros->x_zero,
                          has_quads ? kernels::kQuadInput : DType::kUInt8);
  std::vector<int64_t> taps = input.tap_offsets();
  taps.resize(round_up(shape.taps(), taps_per_lane), taps.back());

  constexpr int64_t kCachedBytes = 24 << 10;
  const int64_t height = shape.vertical.output;
  const int64_t halo = (shape.vertical.extent() - 1) / shape.vertical.stride;
  const int64_t block_lines =
      std::min(round_up(std::max({kCachedBytes / input.bytes_between_results(), 4 * halo, int64_t{1}}), 2), height);

  const WeightLayout layout =
      weight_layout(shape, *zeros, weight_type, input.padding(), taps_per_lane, requantizer->period());
  const auto run = [=, weights = bind_weights(binding, layout)](const Task& task, const LineKernel::Band& band) {
    auto* const scratch = reinterpret_cast<uint8_t*>(task.scratch);
    for (int64_t first = band.lines.begin; first < band.lines.end; first += block_lines) {
      const int64_t lines = std::min(block_lines, band.lines.end - first);
      input.copy(band.x, {first, first + lines}, scratch);
      kernel({scratch, input.bytes_between_results(), taps, lines, shape.output_line(), requantizer->period(),
              task.at<int32_t>(weights), requantizer->parameters(),
              reinterpret_cast<uint8_t*>(band.y) + first * shape.output_line()});
    }
  };
  emit_depthwise(binding, shape,
                 {.weight_bytes = layout.bytes, .scratch_bytes = input.scratch_bytes(block_lines), .run = run},
                 block_lines);
  return true;
}

}  // namespace tercel::runtime
