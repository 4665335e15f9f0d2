// Random numbers, fresh in each run. They have TFLite's distributions, but not its sequences.
#include "ir/ops/random.h"

#include <bit>
#include <limits>

#include "formats/tflite/lowering.h"
#include "formats/tflite/ops/axes.h"
#include "ir/ops/cumulative.h"

namespace tercel::formats::tflite {
namespace {

using namespace ir;
using enum schema::Builtin;
using enum BinaryKind;
using enum plain::Distribution;

// Operators with the same seeds draw alike. Those without are told apart by their place in the file.
ValueId draw(Context& c, Random::Distribution distribution, ValueId shape) {
  const auto& options = c.options<schema::RandomOptions>();
  const bool is_seeded = options.seed() != 0 || options.seed2() != 0;
  const int64_t place =
      reinterpret_cast<const char*>(&c.op()) - reinterpret_cast<const char*>(&c.scope.reading.file.main_subgraph());
  const ValueId stream = c.b.integers({options.seed2(), is_seeded ? 0 : place});
  const ValueId counters = concat(c.b, {stream, reshape(c.b, c.run_counter(), {1})});
  return c.b.add(Random{distribution, std::bit_cast<uint64_t>(options.seed())}, {shape, counters});
}

// Draws are cut to the 24 bits of a float32, so that none is rounded up to 1.
ValueId lower_random_uniform(Context& c) {
  Builder& b = c.b;
  const ValueId steps = unary(b, UnaryKind::kFloor, binary_scalar(b, kMul, draw(c, kUniform, c.list_input(0)), 0x1p24));
  return cast(b, binary_scalar(b, kMul, steps, 0x1p-24), DType::kFloat32);
}

ValueId lower_random_standard_normal(Context& c) {
  return cast(c.b, draw(c, kNormal, c.list_input(0)), DType::kFloat32);
}

// (logits [batch, classes], the number of samples). Each sample is the first class at which the cumulative probability
// passes a uniform draw. A class whose logit is not finite is never drawn.
ValueId lower_multinomial(Context& c) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  Builder& b = c.b;
  const ValueId given = cast(b, c.input_of_rank(0, 2), DType::kFloat64);
  const ValueId is_finite = binary_scalar(b, kLess, unary(b, UnaryKind::kAbs, given), kInfinity);
  const ValueId logits = b.add(Select{}, {is_finite, given, b.scalar(DType::kFloat64, -kInfinity)});
  const ValueId possible = reduce(b, Reduce::Kind::kMax, is_finite, Shape{1}, true);
  const ValueId odds = b.add(Softmax{.axis = 1}, {c.expect(logits, possible, "a row has no finite logit")});
  const ValueId cumulative = b.add(Cumulative{}, {odds, b.integers({1})});

  const ValueId count = reshape(b, cast(b, c.non_negative(c.input(1), "the number of samples"), DType::kInt64), {1});
  const ValueId draws = draw(c, kUniform, concat(b, {sizes_of(b, given, 0, 1), count}));
  const ValueId marks = binary(b, kMul, draws, reduce(b, Reduce::Kind::kMax, cumulative, Shape{1}, true));
  const ValueId passes = b.add(Binary{kLess}, {with_rank(b, marks, 3), unsqueeze(b, cumulative, Shape{1})});
  const ValueId first = b.add(ArgReduce{ArgReduce::Kind::kMax, 2}, {cast(b, passes, DType::kUInt8)});
  return cast(b, squeeze(b, first, Shape{2}), c.output_dtype());
}

constexpr Lowering kRandomLowerings[] = {
    {MULTINOMIAL, 2, lower_multinomial},
    {RANDOM_STANDARD_NORMAL, 1, lower_random_standard_normal, Elements::kFloat},
    {RANDOM_UNIFORM, 1, lower_random_uniform, Elements::kFloat},
};

}  // namespace

Lowerings random_lowerings() { return kRandomLowerings; }

}  // namespace tercel::formats::tflite
