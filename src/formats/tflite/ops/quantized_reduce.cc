// Reductions and normalisations of quantized tensors.
#include <algorithm>
#include <cmath>

#include "formats/tflite/ops/axes.h"
#include "formats/tflite/ops/knots.h"
#include "formats/tflite/ops/quantized.h"
#include "ir/ops/fixed_reduce.h"
#include "ir/ops/fixed_softmax.h"

namespace tercel::formats::tflite::quantized {

using namespace ir;

namespace {

// TFLite has these operators for one scale of the result only.
void expect_result(Context& c, int exponent, int32_t zero) {
  const Affine y = c.output_affine();
  if (exponent_of(y.scale) != exponent || y.zero != zero) {
    unsupported("a result that lacks the scale 1/", 1 << -exponent, " or the zero point ", zero);
  }
}

// The exponentials are interpolated over [-10, 0].
ShortSoftmax short_softmax(float scale, float beta) {
  constexpr double kSteps = 65535;
  const auto knots = knots_of([](double x) { return std::exp(x); }, 10 / kSteps, 32767, 2 / kSteps);
  ShortSoftmax op{.reciprocals = knots_of([](double x) { return 1 / (1 + x); }, 1 / kSteps, -32768, 2 / kSteps)};
  const double multiplier = std::min(scale * beta / (10 / kSteps), kSteps);
  const FixedPoint factor = FixedPoint::of(multiplier);
  op.exponentials.assign(65536, knots[0]);
  for (int32_t distance = 0; distance <= kSteps && distance * multiplier <= 2 * kSteps; ++distance) {
    const int32_t x = std::max(multiply_rounding_twice(-distance, factor) + 32767, -32768);
    op.exponentials[distance] = interpolate_knots(knots, static_cast<int16_t>(x));
  }
  return op;
}

ValueId axes_of(Context& c) { return c.b[c.input(0)].rank() == 0 ? c.b.integers({}) : c.input(1); }

ValueId drop_axes(Context& c, ValueId x) {
  if (c.options<schema::ReducerOptions>().keep_dims() || c.b[x].rank() == 0) return x;
  return without_axes(c, x, 1);
}

ValueId sum_or_mean(Context& c, bool is_mean) {
  Builder& b = c.b;
  const DType dtype = input_dtype(c);
  const Affine from = c.input_affine(0);
  const Affine y = c.output_affine();
  const ValueId x = c.input(0);
  const ValueId sums = b.add(Reduce{Reduce::Kind::kSum}, {cast(b, x, DType::kInt32), axes_of(c)});
  const ValueId results = binary_scalar(b, BinaryKind::kMax, size_product(b, sums, 0, b[x].rank()), 1);
  const ValueId count = binary(b, BinaryKind::kDiv, size_product(b, x, 0, b[x].rank()), results);
  const RescaleSums op{dtype, is_mean, double{from.scale} / y.scale, from.zero, y.zero};
  return drop_axes(c, b.add(op, {sums, count}));
}

}  // namespace

ValueId sum(Context& c) { return sum_or_mean(c, false); }

ValueId mean(Context& c) { return sum_or_mean(c, true); }

ValueId product(Context& c) {
  const Affine x = c.input_affine(0);
  const Affine y = c.output_affine();
  return drop_axes(c, c.b.add(FixedProduct{x.scale, x.zero, y.scale, y.zero}, {c.input(0), axes_of(c)}));
}

ValueId softmax(Context& c) {
  const float scale = c.input_affine(0).scale;
  const float beta = c.options<schema::SoftmaxOptions>().beta();
  if (!std::isfinite(beta) || beta < 0) unsupported("quantized tensors and a beta of ", beta);
  if (input_dtype(c) != DType::kInt16) {
    return c.b.add(FixedSoftmax{c.output_dtype(), exponentials_of(scale, beta).exponentials}, {c.input(0)});
  }
  expect_result(c, -15, 0);
  return c.b.add(short_softmax(scale, beta), {c.input(0)});
}

ValueId log_softmax(Context& c) {
  expect_result(c, -4, range_of(input_dtype(c, 8)).high);
  return c.b.add(exponentials_of(c.input_affine(0).scale, 1), {c.input(0)});
}

ValueId l2_normalization(Context& c) {
  const bool is_unsigned = input_dtype(c, 8) == DType::kUInt8;
  expect_result(c, -FixedL2Normalize::kLengthBits, is_unsigned ? 128 : 0);
  const schema::Activation activation = c.options<schema::L2NormOptions>().fused_activation_function();
  if (activation != schema::Activation::NONE) unsupported("quantized tensors and the fused activation ", activation);
  const FixedL2Normalize op{c.input_affine(0).zero, is_unsigned ? FixedL2Normalize::kLengthBits : 0};
  return c.b.add(op, {c.input(0)});
}

}  // namespace tercel::formats::tflite::quantized
