#include "base/check.h"
#include "unit/passes/fixture.h"

namespace tercel::test {
namespace {

using namespace ir;  // NOLINT(google-build-using-namespace)
using enum BinaryKind;
using enum DType;
using ::testing::ElementsAre;
using ::testing::StartsWith;

class QuantizedTest : public PassTest {
 protected:
  ValueId dequantize(ValueId x, double scale = 0.05, int zero = 3) {
    return b.add(Dequantize{}, {x, b.scalar(kFloat32, scale), b.scalar(b[x].dtype(), zero)});
  }
  ValueId quantize(ValueId x, double scale = 0.05, int zero = 3, DType to = kInt8) {
    return b.add(Quantize{to}, {x, b.scalar(kFloat32, scale), b.scalar(to, zero)});
  }
  ValueId reals(Dims dims = {40, 50}, double scale = 0.05) { return dequantize(input(std::move(dims), kInt8), scale); }

  ValueId integer_conv(ValueId x, int32_t zero = 3) {
    const ValueId filters = b.constant(random.tensor(kInt8, {4, 1, 1, b[x].dims().back().number()}));
    const ValueId sums = b.add(Conv{.integers = IntegerFactors{.x_zero = zero}}, {x, filters});
    return b.add(Requantize{kInt8, {.multipliers = {0.01, 0.002, 0.004, 0.003}, .low = -128, .high = 127}}, {sums});
  }

  // One layer of a QDQ graph, from channels-first integers to the same.
  ValueId random_layer(ValueId integers, const ValueIds& earlier) {
    const auto scale = [&] { return random.pick({0.05, 0.05, 0.013}); };
    const auto partner = [&] {
      const ValueId other = earlier[random.between(0, std::ssize(earlier) - 1)];
      return dequantize(same_dims(b[other].dims(), b[integers].dims()) ? other : integers, scale());
    };
    ValueId x = dequantize(integers, scale());
    for (int64_t steps = random.between(1, 3); steps > 0; --steps) {
      const bool has_own_shape = same_dims(b[x].dims(), b[integers].dims());
      switch (random.between(has_own_shape ? 0 : 3, 11)) {
        case 0: x = binary(b, random.pick({kAdd, kSub, kMul}), x, partner()); break;
        case 1: x = concat(b, {x, partner()}, static_cast<int>(random.between(1, 3))); break;
        case 2: return to_channels_first(b, integer_conv(to_channels_last(b, integers)));
        case 3: x = binary(b, kSub, dequantize(b.constant(random.tensor(kUInt8, {1, 1}))), x); break;
        case 4: x = unary(b, UnaryKind::kClamp, x, 0, 2); break;
        case 5: x = tanh(x); break;
        case 6: x = b.add(Pad{}, {x, b.integers({0, 0, 1, 0, 0, 0, 0, 1})}); break;
        case 7: x = to_channels_first(b, b.add(Pool{.taps = {1, 2}}, {to_channels_last(b, x)})); break;
        case 8: x = b.add(Resize{{2}}, {x, b.integers({5})}); break;
        case 9: x = slice(b, x, 1, 0, 2); break;
        case 10: x = transpose(b, x, {0, 3, 2, 1}); break;
        default: return quantize(with(kMul, x, 0.7), scale());
      }
    }
    return quantize(x, scale(), 3, random.pick({kInt8, kInt8, kUInt8}));
  }
};

TEST_F(QuantizedTest, ChainsBecomeTables) {
  EXPECT_THAT(optimized(quantize(with(kMul, with(kAdd, with(kMul, reals(), 0.3), 0.1), 3))), ElementsAre("table"));
  const ValueId x = input({40, 50}, kUInt8);
  const ValueId gate = dequantize(quantize(tanh(dequantize(x)), 0.01), 0.01);
  EXPECT_THAT(optimized(quantize(binary(b, kMul, dequantize(x), gate))), ElementsAre("table"));
  EXPECT_THAT(optimized(with(kMul, tanh(reals()), 2)), ElementsAre("table"));
  EXPECT_THAT(optimized(with(kMul, reals(), 2)), ElementsAre("dequantize", "mul"));
  const FixedBinary add{.result = {.multipliers = {0.4}, .low = -128, .high = 127}};
  EXPECT_THAT(optimized(b.add(add, {input({99}, kInt8), b.scalar(kInt8, 7)})), ElementsAre("table"));
}

TEST_F(QuantizedTest, IdentitiesVanish) {
  EXPECT_THAT(optimized(quantize(reals())), ElementsAre());
  EXPECT_THAT(optimized(quantize(dequantize(input({9}, kInt16)), 0.05, 3, kInt16)), ElementsAre());
}

TEST_F(QuantizedTest, AClampJoinsTheRescaling) {
  const ValueId x = dequantize(integer_conv(input({1, 5, 5, 3}, kInt8)));
  EXPECT_THAT(optimized(quantize(unary(b, UnaryKind::kClamp, x, 0, 2))),
              ElementsAre(StartsWith("conv"), ::testing::HasSubstr("in 3..43")));
}

TEST_F(QuantizedTest, ArithmeticStaysOnIntegers) {
  const ValueId sum = binary(b, kAdd, reals(), reals({50}, 0.02));
  EXPECT_THAT(optimized(quantize(unary(b, UnaryKind::kClamp, sum, 0, 2))), ElementsAre(StartsWith("quantized_add")));
  for (const int64_t size : {4, 100}) {
    const ValueId stored = dequantize(b.constant(random.tensor(kInt8, {size})));
    EXPECT_THAT(optimized(quantize(binary(b, kMul, reals({7, size}), stored))),
                ElementsAre(StartsWith("quantized_mul")));
  }
}

TEST_F(QuantizedTest, MovementStaysOnIntegers) {
  EXPECT_THAT(optimized(quantize(b.add(Pool{.taps = {2, 2}}, {reals({1, 5, 5, 3})}), 0.1)),
              ElementsAre(StartsWith("max_pool"), "table"));
  EXPECT_THAT(optimized(quantize(concat(b, {reals(), reals({3, 50}, 0.02)}))),
              ElementsAre("table", StartsWith("concat")));
  EXPECT_THAT(optimized(b.add(ShapeOf{}, {reals({batch, 2})})), ElementsAre("shape_of"));
}

TEST_F(QuantizedTest, OnlyPaddingByTheZeroPointIsFolded) {
  const auto padded = [&] {
    return quantize(b.add(Pad{}, {reals({1, 5, 5, 3}), b.integers({0, 1, 1, 0, 0, 1, 1, 0})}));
  };
  EXPECT_THAT(optimized(integer_conv(padded())), ElementsAre(StartsWith("conv"), StartsWith("requantize")));
  EXPECT_THAT(optimized(integer_conv(padded(), 0)), ::testing::Contains(StartsWith("pad")));
}

TEST_F(QuantizedTest, RandomGraphsKeepEveryBit) {
  for (int round = 0; round < 400 && !HasFailure(); ++round) {
    ValueIds values{input({round % 3 == 0 ? batch : Dim(1), 3, 4, 5}, kInt8)};
    for (int64_t layers = random.between(1, 6); layers > 0; --layers) {
      try {
        values.push_back(random_layer(values.back(), values));
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the layer doesn't suit the shape.
      }
    }
    const Graph graph = finish({values.back(), values[random.between(0, std::ssize(values) - 1)]});
    const std::vector<Tensor> inputs = inputs_for(graph, random, 2);
    const Graph rewritten = passes::optimize(graph);
    expect_same_answers(rewritten, graph, inputs);
    expect_same_answers(specialized_for(rewritten, inputs), graph, inputs);
  }
}

}  // namespace
}  // namespace tercel::test
