#include "cases.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "base/text.h"
#include "ir/compose.h"

namespace tercel::bench {
namespace {

using enum DType;

// No kernel's time depends on the values, as long as they are normal numbers.
Tensor some_weights(DType dtype, const Shape& shape) {
  Tensor weights(dtype, shape);
  if (dtype == kFloat32) std::ranges::fill(weights.mutable_values<float>(), 0.01F);
  if (dtype == kInt8) std::ranges::fill(weights.mutable_values<int8_t>(), 3);
  return weights;
}

ir::ValueId add_layer(ir::Builder& b, ir::ValueId x, const Layer& layer) {
  const DType dtype = b[x].dtype();
  const int64_t inputs = b[x].type.shape().back();
  const int64_t groups = layer.channels == 0 ? inputs : 1;
  const Shape weights{layer.channels == 0 ? inputs : layer.channels, layer.taps, layer.taps, inputs / groups};
  ir::Conv conv{{.strides = {layer.stride, layer.stride}, .padding = ir::Padding::kSameUpper}, groups};
  if (dtype == kInt8) conv.integers = ir::IntegerFactors{.x_zero = -128};
  const ir::ValueId y = b.add(conv, {x, b.constant(some_weights(dtype, weights))});
  if (dtype == kFloat32) return y;
  return b.add(
      ir::Requantize{
          kInt8,
          {.arithmetic = Rescale::Arithmetic::kFixedRoundingTwice, .multipliers = {0.001}, .low = -128, .high = 127}},
      {y});
}

void add_common_cases(std::vector<Case>& cases) {
  const auto image = [&](DType dtype, int64_t side, int64_t channels, std::vector<Layer> layers) {
    cases.push_back({dtype, side, side, channels, std::move(layers)});
  };
  const auto matrix = [&](DType dtype, int64_t rows, int64_t depth, int64_t columns) {
    cases.push_back({dtype, rows, 1, depth, {{1, columns}}});
  };
  for (const DType dtype : {kFloat32, kInt8}) {
    image(dtype, 224, 3, {{3, 32, 2}});
    for (const int64_t side : {56, 28, 14, 7}) {
      const int64_t channels = 64 * 56 / side;
      image(dtype, side, channels, {{3, channels}});
      image(dtype, side, channels, {{1, 4 * channels}});
      image(dtype, side, 4 * channels, {{1, channels}});
    }
    for (const int64_t side : {32, 16, 8}) image(dtype, side, 512 / side, {{3, 512 / side}});
    image(dtype, 28, 128, {{3, 128, 2}});
    image(dtype, 112, 16, {{1, 96}, {3, 0, 2}, {1, 24}});
    image(dtype, 56, 24, {{1, 144}, {3}, {1, 24}});
    image(dtype, 14, 96, {{1, 576}, {3}, {1, 96}});
    for (const int64_t side : {24, 12, 6}) image(dtype, side, 384 / side, {{3}, {1, 384 / side}, {3}, {1, 384 / side}});
    matrix(dtype, 1, 640, 128);
    matrix(dtype, 1, 1280, 1000);
    for (const int64_t rows : {4, 16, 32}) matrix(dtype, rows, 768, 768);
    matrix(dtype, 128, 384, 1536);
    matrix(dtype, 128, 1536, 384);
  }
  image(kFloat32, 55, 16, {{3, 64}});
  image(kFloat32, 13, 64, {{3, 256}});
  image(kFloat32, 13, 144, {{3, 288}});
  image(kFloat32, 6, 192, {{3, 384}});
  image(kFloat32, 27, 32, {{5, 96}});
  image(kFloat32, 6, 48, {{5, 128}});
  for (const int64_t channels : {8, 16, 24, 64}) {
    for (const int64_t columns : {1, 4}) image(kFloat32, 40, channels, {{1, columns}});
  }
  image(kFloat32, 64, 3, {{3, 3}});
  image(kFloat32, 64, 32, {{3, 2}});
}

void add_random_cases(std::vector<Case>& cases) {
  constexpr int kCount = 36;
  std::mt19937_64 engine(1);  // NOLINT(*-random-generator-seed)
  // Evenly on a logarithmic scale, and without the standard's distributions, which differ between libraries.
  const auto between = [&](double low, double high) -> int64_t {
    return std::llround(low * std::pow(high / low, static_cast<double>(engine() >> 11) * 0x1p-53));
  };
  for (int made = 0; made < kCount;) {
    const int64_t taps = made % 2 == 0 ? 1 : made % 8 == 7 ? 5 : 3;
    const Case c{
        made % 3 == 2 ? kInt8 : kFloat32, between(4, 128), between(4, 128), between(4, 768), {{taps, between(2, 768)}}};
    const int64_t multiply_adds = c.height * c.width * c.channels * taps * taps * c.layers[0].channels;
    if (multiply_adds < 100'000 || multiply_adds > 100'000'000) continue;
    cases.push_back(c);
    ++made;
  }
}

}  // namespace

std::string Case::name() const {
  std::string name = text(dtype, " ", height, "x", width, "x", channels);
  for (const Layer& layer : layers) {
    name += text(" ", layer.taps, "x", layer.taps, layer.stride > 1 ? text("s", layer.stride) : "", ":",
                 layer.channels > 0 ? text(layer.channels) : "dw");
  }
  return name;
}

ir::Graph Case::graph() const {
  ir::Builder b;
  ir::ValueId x = b.input("x", ir::type_of(Tensor(dtype, Shape{1, height, width, channels})));
  for (const Layer& layer : layers) x = add_layer(b, x, layer);
  b.output("y", x);
  return std::move(b).finish();
}

std::vector<Case> all_cases() {
  std::vector<Case> cases;
  add_common_cases(cases);
  add_random_cases(cases);
  return cases;
}

}  // namespace tercel::bench
