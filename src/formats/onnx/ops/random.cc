// Random operators. Their draws differ from run to run, and start over with a new session or a reset.
#include "ir/ops/random.h"

#include <bit>

#include "formats/onnx/lowering.h"
#include "formats/onnx/ops/arithmetic.h"
#include "formats/onnx/ops/inputs.h"
#include "formats/onnx/tensors.h"
#include "ir/ops/cumulative.h"

namespace tercel::formats::onnx {
namespace {

using namespace ir;
using enum BinaryKind;
using enum plain::Distribution;

// For a node without a seed: one that differs from every other node's, and is the same each time the file is read.
uint64_t own_seed(const Context& c) {
  uint64_t seed = c.b.graph().values.size();
  for (const char letter : c.b.origin()) seed = seed * 257 + static_cast<uint8_t>(letter);
  return seed;
}

std::optional<uint64_t> given_seed(Context& c) {
  const auto seed = c.optional_attribute<float>("seed");
  return seed ? std::optional<uint64_t>(std::bit_cast<uint32_t>(*seed)) : std::nullopt;
}

ValueId draw(Context& c, Random::Distribution distribution, ValueId shape, std::optional<uint64_t> seed) {
  return c.b.add(Random{distribution, seed.value_or(own_seed(c))}, {shape, c.run_counter()});
}

DType result_type(Context& c, DType fallback) {
  const auto dtype = c.optional_attribute<int64_t>("dtype");
  return dtype ? to_dtype(*dtype) : fallback;
}

ValueId uniform(Context& c, ValueId shape, DType dtype) {
  const double low = c.real("low", 0);
  const double high = c.real("high", 1);
  const ValueId spread = scaled(c.b, draw(c, kUniform, shape, given_seed(c)), high - low);
  const ValueId y = cast(c.b, binary_scalar(c.b, kAdd, spread, low), dtype);
  // Rounding may reach the upper bound, which is excluded.
  return c.b.add(Select{}, {binary_scalar(c.b, kEqual, y, high), c.b.scalar(dtype, low), y});
}

ValueId normal(Context& c, ValueId shape, DType dtype) {
  const ValueId spread = scaled(c.b, draw(c, kNormal, shape, given_seed(c)), c.real("scale", 1));
  return cast(c.b, binary_scalar(c.b, kAdd, spread, c.real("mean", 0)), dtype);
}

DType float_result_type(Context& c, DType fallback) {
  const DType dtype = result_type(c, fallback);
  require(is_float(dtype), "expected a float type for the result, got ", dtype);
  return dtype;
}

template <auto kSample>
ValueId lower_random(Context& c) {
  return kSample(c, c.b.integers(c.attribute<Integers>("shape")), float_result_type(c, DType::kFloat32));
}

template <auto kSample>
ValueId lower_random_like(Context& c) {
  const ValueId x = c.input(0);
  return kSample(c, shape_of(c.b, x), float_result_type(c, c.b[x].dtype()));
}

ValueId lower_bernoulli(Context& c) {
  const ValueId p = c.float_input(0);
  const ValueId u = draw(c, kUniform, shape_of(c.b, p), given_seed(c));
  return cast(c.b, binary(c.b, kLess, u, cast(c.b, p, DType::kFloat64)), result_type(c, c.b[p].dtype()));
}

// A sample is the number of classes whose running total of weights doesn't exceed a uniform draw.
ValueId lower_multinomial(Context& c) {
  Builder& b = c.b;
  const ValueId logits = cast(b, c.float_input(0), DType::kFloat64);
  require(b[logits].rank() == 2, "expected the shape [batch, classes], got ", b[logits].dims());
  const ValueId greatest = reduce(b, Reduce::Kind::kMax, logits, Shape{1}, true);
  const ValueId weights = unary(b, UnaryKind::kExp, binary(b, kSub, logits, greatest));
  const ValueId totals = b.add(Cumulative{}, {weights, b.integers({1})});
  const ValueId whole = at_least(b, b.add(Gather{.axis = 1}, {totals, b.integers({-1})}), 0, "the sum of the weights");
  const ValueId shape = concat(b, {axis_size(b, logits, 0), b.integers({c.integer("sample_size", 1)})});
  const ValueId marks = binary(b, kMul, draw(c, kUniform, shape, given_seed(c)), whole);
  const ValueId passed = b.add(Binary{kLessEqual}, {unsqueeze(b, totals, Shape{1}), unsqueeze(b, marks, Shape{2})});
  return reduce(b, Reduce::Kind::kSum, cast(b, passed, result_type(c, DType::kInt32)), Shape{2}, false);
}

ValueIds drop_at_random(Context& c, ValueId x) {
  Builder& b = c.b;
  const ValueId asked = c.has_input(1) ? number_input(c, 1, DType::kFloat64) : b.scalar(DType::kFloat64, 0.5);
  const ValueId training = number_input(c, 2, DType::kBool);
  ValueId ratio = reshape(b, b.add(Select{}, {training, asked, b.scalar(DType::kFloat64, 0)}), {});
  const ValueId is_in_range = binary_scalar(b, kEqual, unary(b, UnaryKind::kFloor, ratio), 0);
  ratio = provided(b, ratio, is_in_range, "the ratio must be in [0, 1)");
  const ValueId kept =
      binary(b, kLessEqual, ratio, draw(c, kUniform, shape_of(b, x), c.optional_attribute<int64_t>("seed")));
  const ValueId gain = unary(b, UnaryKind::kReciprocal, binary(b, kSub, b.scalar(DType::kFloat64, 1), ratio));
  const ValueId y = in_full_precision(b, x, [&](ValueId wide) {
    const DType dtype = b[wide].dtype();
    return binary(b, kMul, wide, b.add(Select{}, {kept, cast(b, gain, dtype), b.scalar(dtype, 0)}));
  });
  return {y, kept};
}

// Outside training nothing is dropped, and the mask says so.
ValueIds lower_dropout(Context& c) {
  if (c.has_input(2) && c.b[c.input(2)].scalar() != 0.0) return drop_at_random(c, c.float_input(0));
  const ValueId x = c.input(0);
  c.ignore({"ratio", "seed"});
  c.ignore_input(1);
  if (!c.has_output(1)) return {x};
  const ValueId kept = c.b.scalar(c.opset < 10 ? c.b[x].dtype() : DType::kBool, 1);
  return {x, c.b.add(Broadcast{}, {kept, shape_of(c.b, x)})};
}

constexpr Lowering kRandomLowerings[] = {
    {"Bernoulli", lower_bernoulli},
    {"Dropout", lower_dropout, 7},
    {"Multinomial", lower_multinomial},
    {"RandomNormal", lower_random<normal>},
    {"RandomNormalLike", lower_random_like<normal>},
    {"RandomUniform", lower_random<uniform>},
    {"RandomUniformLike", lower_random_like<uniform>},
};

}  // namespace

Lowerings random_lowerings() { return kRandomLowerings; }

}  // namespace tercel::formats::onnx
