#include "ir/ops/resize.h"

#include <cmath>
#include <cstring>

#include "base/check.h"

namespace tercel::ir {
namespace {

float source_coordinate(const Resize& op, float position, float input, float output, float given_scale) {
  const float scale = given_scale > 0 ? given_scale : output / input;
  const auto unscale = [&](float x) { return op.multiply_by_step ? x * (input / output) : x / scale; };
  switch (op.coordinates) {
    using enum Resize::Coordinates;
    case kAsymmetric: return unscale(position);
    case kAlignCorners:
      if (output == 1) return 0;
      return op.multiply_by_step ? position * ((input - 1) / (output - 1)) : position * (input - 1) / (output - 1);
    case kHalfPixel: return unscale(position + 0.5F) - 0.5F;
    case kHalfPixelOrZero: return output == 1 ? 0 : unscale(position + 0.5F) - 0.5F;
    case kHalfPixelSymmetric: return input / 2 * (1 - output / (scale * input)) + unscale(position + 0.5F) - 0.5F;
    case kPixelCenter: return unscale(position + 0.5F);
  }
  return 0;
}

double round_coordinate(Resize::Rounding rounding, double x) {
  switch (rounding) {
    using enum Resize::Rounding;
    case kFloor: return std::floor(x);
    case kCeil: return std::ceil(x);
    case kHalfDown: return std::ceil(x - 0.5);
    case kHalfUp: return std::floor(x + 0.5);
  }
  return x;
}

Dim scaled_size(const Dim& input, float scale) {
  require(scale > 0 && std::isfinite(scale), "can't resize by a scale of ", scale);
  if (scale == 1 || !input.is_number()) return scale == 1 ? input : Dim::unknown();
  return static_cast<int64_t>(std::min(static_cast<float>(input.number()) * scale, 0x1p62F));
}

// The samples of every position along every axis; none for an axis that is left as it is.
using Samples = std::array<std::span<Resize::Sample>, kMaxRank>;

double interpolate(const double* x, const Shape& strides, const Samples& samples, const Shape& position, int axis) {
  if (axis == position.rank()) return *x;
  const auto at = [&](int64_t index) {
    return interpolate(x + index * strides[axis], strides, samples, position, axis + 1);
  };
  if (samples[axis].empty()) return at(position[axis]);
  const auto [low, high, weight] = samples[axis][position[axis]];
  return weight == 0 ? at(low) : at(low) * (1.0 - weight) + at(high) * weight;
}

}  // namespace

std::string Resize::describe() const {
  constexpr std::array kCoordinateNames = {"asymmetric",         "align_corners",        "half_pixel",
                                           "half_pixel_or_zero", "half_pixel_symmetric", "pixel_center"};
  constexpr std::array kRoundings = {"floor", "ceil", "half_down", "half_up"};
  return text("resize axes=", axes, " ", kCoordinateNames[static_cast<int>(coordinates)], " ",
              mode == Mode::kLinear ? "linear" : kRoundings[static_cast<int>(rounding)]);
}

TensorType Resize::infer(const Operands& in) const {
  in.expect_at_most(3);
  TensorType type = in[0].type;
  require(in.has(1) != in.has(2), "expected either sizes or scales");
  if (mode == Mode::kLinear && !is_float(type.dtype)) unsupported("linear resizing of ", type.dtype);
  const Value& list = in[in.has(1) ? 1 : 2];
  require(list.rank() == 1 && list.dims()[0].may_be(axes.rank()), "expected ", axes.rank(), " sizes or scales, got ",
          list.type);
  require(in.has(1) || is_float(list.dtype()), "expected float scales, got ", list.type);

  for (int i = 0; i < axes.rank(); ++i) {
    require(axes[i] >= 0 && axes[i] < type.rank() && std::count(axes.begin(), axes.end(), axes[i]) == 1, "the axes ",
            axes, " don't suit an input of shape ", in[0].dims());
    const Dim& input = in[0].dims()[axes[i]];
    Dim& size = type.dims[axes[i]];
    size = in.has(1) ? list.elements()[i] : list.known ? scaled_size(input, to_vector<float>(list.known)[i]) : Dim();
    require(!input.is(0) || size.may_be(0), "can't resize an empty axis to ", size);
  }
  return type;
}

Resize::Sample Resize::sample(int64_t position, int64_t input, int64_t output, float scale) const {
  if (input == output && (scale == 0 || scale == 1)) return {position, position, 0};
  const double x = source_coordinate(*this, static_cast<float>(position), static_cast<float>(input),
                                     static_cast<float>(output), scale);
  const double inside = std::clamp(x, 0.0, static_cast<double>(input - 1));
  const auto low = static_cast<int64_t>(mode == Mode::kNearest ? round_coordinate(rounding, inside) : inside);
  if (mode == Mode::kNearest) return {low, low, 0};
  return {low, std::min(low + 1, input - 1), static_cast<float>(inside - static_cast<double>(low))};
}

void Resize::evaluate(Call& call) const {
  const View& x = call.input(0);
  const View& result = call.output();
  const auto scales = call.read<float>(2);
  Samples samples;
  for (int i = 0; i < axes.rank(); ++i) {
    const int64_t output = result.shape[axes[i]];
    samples[axes[i]] = call.temporary<Sample>(output);
    for (int64_t position = 0; position < output; ++position) {
      samples[axes[i]][position] = sample(position, x.shape[axes[i]], output, scales.empty() ? 0 : scales[i]);
    }
  }

  const Shape strides = strides_of(x.shape);
  int64_t next = 0;
  if (mode == Mode::kNearest) {
    for_each_position(result.shape, [&](Shape position) {
      for (const int64_t axis : axes) position[axis] = samples[axis][position[axis]].low;
      std::memcpy(result.at(next++), x.at(offset_of(position, strides)), x.element_size());
    });
    return;
  }
  const double* values = call.read<double>(0).data();
  const auto resized = call.write<double>();
  for_each_position(result.shape, [&](const Shape& position) {
    resized[next++] = interpolate(values, strides, samples, position, 0);
  });
}

}  // namespace tercel::ir
