#include <cmath>

#include "unit/kernels/random_window.h"

namespace tercel::test {
namespace {

using namespace ir;

// Small images would stay out of chains.
void chain_everything(Trial& t) {
  t.chooser = runtime::Chooser([band = t.random.between(0, 3)](const runtime::Choice& choice) {
    if (choice.kind == "chain") return int64_t{1};
    if (choice.kind == "chain band") return choice.candidates[band % choice.candidates.size()];
    return choice.pick;
  });
}

// Keeps the size of the values, so that the tolerance means the same after every layer.
ValueId convolve(Trial& t, ValueId x, Conv conv, const Shape& weight_shape) {
  const double gain = 1 / std::sqrt(element_count(weight_shape) / weight_shape[0]);
  Tensor weights = t.random.tensor(t.b[x].dtype(), weight_shape);
  if (weights.dtype() == DType::kFloat32) {
    for (float& weight : weights.mutable_values<float>()) weight *= static_cast<float>(gain);
    return t.b.add(conv, {x, t.b.constant(weights)});
  }
  conv.integers = IntegerFactors{.x_zero = 3, .weight_zeros = {0}};
  const Rescale rescale{.multipliers = {gain / 70}, .output_zero = 3, .low = -128, .high = 127};
  return t.b.add(Requantize{DType::kInt8, rescale}, {t.b.add(conv, {x, t.b.constant(weights)})});
}

ValueId random_layer(Trial& t, ValueId x) {
  const Shape shape = t.b[x].type.shape();
  const int64_t channels = shape[3];
  if (shape[1] < 8 || t.random.between(0, 3) == 0) return convolve(t, x, {}, {t.random.between(2, 20), 1, 1, channels});

  const int64_t taps = t.random.pick({1, 2, 3, 3, 4});
  const int64_t pad = t.random.pick({0, 1, 1, 5});
  Window window{{t.random.pick({1, 1, 1, 2, 3}), 1}, {t.random.pick({1, 1, 2}), 1}, Padding::kExplicit};
  const int64_t kind = t.random.between(0, 2);
  if (kind == 0) return t.b.add(Pool{Pool::Kind::kMax, {taps, 1}, window}, {x});
  window.pads_before = window.pads_after = {pad, 0};
  return kind == 1 ? convolve(t, x, {window, channels}, {channels, taps, 1, 1})
                   : convolve(t, x, {window}, {t.random.between(2, 20), taps, 1, channels});
}

TEST(Chain, MatchesTheReferenceForAnyLayersAndBand) {
  for (int seed = 0; seed < 200; ++seed) {
    Trial t(seed);
    chain_everything(t);
    const DType dtype = t.random.pick({DType::kFloat32, DType::kFloat32, DType::kInt8});
    const Shape shape{t.random.pick({1, 2}), t.random.between(8, 60), t.random.between(2, 12), t.random.between(2, 4)};
    ValueId x = t.random.coin() ? t.input(shape, dtype)
                                : transpose(t.b, t.input(permute(shape, {0, 3, 1, 2}), dtype), {0, 2, 3, 1});
    for (int64_t layers = t.random.between(2, 7); layers > 0; --layers) x = random_layer(t, x);
    ASSERT_TRUE(t.matches(x, " > "));
  }
}

}  // namespace
}  // namespace tercel::test
