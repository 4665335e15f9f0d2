#include "ir/ops/integer_bilinear.h"

#include <algorithm>
#include <cmath>

#include "base/check.h"

namespace tercel::ir {
namespace {

using enum Resize::Coordinates;

constexpr int64_t kOne = 1 << IntegerBilinear::kFractionBits;

// In the order of their sum: down the low column, then down the high one.
using Corners = std::array<int32_t, 4>;

int32_t blend_floats(const Corners& corners, float down, float right) {
  const auto term = [&](int i) {
    return static_cast<float>(corners[i]) * (i % 2 == 0 ? 1 - down : down) * (i < 2 ? 1 - right : right);
  };
  return static_cast<int32_t>(std::floor(term(0) + term(1) + term(2) + term(3) + 0.5F));
}

int32_t blend_exactly(const Corners& corners, double down, double right) {
  const double low = corners[0] + (corners[1] - corners[0]) * down;
  const double high = corners[2] + (corners[3] - corners[2]) * down;
  return static_cast<int32_t>(std::lround(low + (high - low) * right));
}

}  // namespace

std::string IntegerBilinear::describe() const {
  return text("integer_bilinear ", arithmetic == Arithmetic::kFixed ? "fixed" : "float",
              coordinates == kAlignCorners ? " align_corners" : "", coordinates == kHalfPixel ? " half_pixel" : "");
}

TensorType IntegerBilinear::infer(const Operands& in) const {
  in.expect_at_most(2);
  const DType dtype = in[0].dtype();
  const bool suits =
      dtype == DType::kUInt8 || (arithmetic == Arithmetic::kFixed && (dtype == DType::kInt8 || dtype == DType::kInt16));
  if (!suits || coordinates > kHalfPixel) unsupported(describe(), " of ", dtype);
  require(in[0].rank() == 4, "expected images, got the shape ", in[0].dims());
  return Resize{.axes = {1, 2}}.infer(in);
}

Resize::Sample IntegerBilinear::sample(int64_t position, int64_t input, int64_t output) const {
  const int64_t ends = coordinates == kAlignCorners && output > 1 ? 1 : 0;
  double x = 0;
  if (arithmetic == Arithmetic::kFloat) {
    const float step = static_cast<float>(input - ends) / static_cast<float>(output - ends);
    const auto at = static_cast<float>(position);
    x = coordinates == kHalfPixel ? (at + 0.5F) * step - 0.5F : at * step;
  } else {
    const int64_t step = (kOne * (input - ends) + (output - ends) / 2) / (output - ends);
    const int64_t start = coordinates == kHalfPixel ? step / 2 - kOne / 2 : 0;
    x = static_cast<double>(start + position * step) / kOne;
  }
  const auto inside = [&](double index) { return std::clamp<int64_t>(static_cast<int64_t>(index), 0, input - 1); };
  const int64_t low = inside(std::floor(x));
  return {low, inside(std::ceil(x)), static_cast<float>(x - static_cast<double>(low))};
}

void IntegerBilinear::evaluate(Call& call) const {
  const Shape& from = call.input(0).shape;
  const Shape& to = call.output().shape;
  const int64_t channels = from[3];
  const int32_t* const x = call.read<int32_t>(0).data();
  int32_t* y = call.write<int32_t>().data();
  for_each_position({to[0], to[1], to[2]}, [&](const Shape& position) {
    const Resize::Sample row = sample(position[1], from[1], to[1]);
    const Resize::Sample column = sample(position[2], from[2], to[2]);
    for (int64_t c = 0; c < channels; ++c) {
      const auto at = [&](int64_t i, int64_t j) {
        return x[((position[0] * from[1] + i) * from[2] + j) * channels + c];
      };
      const Corners corners = {at(row.low, column.low), at(row.high, column.low), at(row.low, column.high),
                               at(row.high, column.high)};
      *y++ = arithmetic == Arithmetic::kFloat ? blend_floats(corners, row.weight, column.weight)
                                              : blend_exactly(corners, row.weight, column.weight);
    }
  });
}

}  // namespace tercel::ir
