#include "ir/ops/quantized.h"

#include <cmath>

#include "runtime/steps/byte_function.h"
#include "unit/kernels/trial.h"
#include "unit/kernels/wide_floats.h"

namespace tercel::test {
namespace {

using enum BinaryKind;
using enum Rescale::Arithmetic;

DType byte_type(Random& random) { return random.pick({DType::kInt8, DType::kUInt8}); }

int32_t value_of(Random& random, DType dtype) {
  const auto [low, high] = range_of(dtype);
  return random.pick({low, high, static_cast<int32_t>(random.between(low, high)), (low + high + 1) / 2});
}

// Between 2^low and 2^high. Some are so simple that they make exact ties.
double scale_between(Random& random, int low, int high) {
  const double mantissa = 1 + static_cast<double>(random.between(0, (1LL << 40) - 1)) * 0x1p-40;
  return std::ldexp(random.pick({1.0, 1.5, mantissa, mantissa, mantissa}),
                    static_cast<int>(random.between(low, high - 1)));
}

Rescale rescale_to(Random& random, DType to, std::vector<double> multipliers) {
  const auto [low, high] = range_of(to);
  Rescale rescale{.multipliers = std::move(multipliers), .output_zero = value_of(random, to), .low = low, .high = high};
  if (random.between(0, 2) == 0) rescale.low = random.coin() ? rescale.output_zero : value_of(random, to);
  if (random.between(0, 3) == 0) rescale.high = static_cast<int32_t>(random.between(rescale.low, high));
  return rescale;
}

// Both operands are brought to half the greater scale, with 20 more bits.
ir::FixedBinary fixed_sum(Random& random, BinaryKind kind, DType dtype, double a, double b, double result) {
  const double common = 2 * std::max(a, b);
  const auto operand = [&](double scale) {
    return Rescale{.multipliers = {scale / common}, .input_zero = value_of(random, dtype), .left_shift = 20};
  };
  return {kind, dtype, operand(a), operand(b), rescale_to(random, dtype, {common / result * 0x1p-20})};
}

ir::Op random_binary(Random& random, DType a, DType b) {
  const BinaryKind kind = random.pick({kAdd, kAdd, kSub, kMul});
  const DType to = byte_type(random);
  const int64_t form = random.between(0, 5);
  const auto scale = [&] { return scale_between(random, -6, -2); };
  if (form == 0 && a == b) return ir::Binary{random.pick({kMax, kMin})};
  if (form <= 2) {
    const auto affine = [&](DType dtype) {
      return ir::QuantizedBinary::Affine{static_cast<float>(scale()), value_of(random, dtype)};
    };
    const Rescale result = rescale_to(random, to, {1});
    const Ties ties = random.pick({Ties::kAway, Ties::kToEven});
    return ir::QuantizedBinary{kind, to, affine(a), affine(b), affine(to), ties, {result.low, result.high}};
  }
  if (kind != kMul && a == b) return fixed_sum(random, kind, a, scale(), scale(), scale());
  const auto operand = [&](DType dtype) {
    return Rescale{.multipliers = {random.coin() ? 1 : scale_between(random, -2, 2)},
                   .input_zero = value_of(random, dtype)};
  };
  return ir::FixedBinary{kind, to, operand(a), operand(b), rescale_to(random, to, {scale_between(random, -9, 1)})};
}

Tensor all_bytes(DType dtype, const Shape& shape) {
  Tensor x(dtype, shape);
  for (size_t i = 0; i < x.size(); ++i) static_cast<uint8_t*>(x.mutable_data())[i] = static_cast<uint8_t>(i);
  return x;
}

TEST(ByteBinary, IsExactForAllPairs) {
  for (int seed = 0; seed < 80; ++seed) {
    Trial t(seed);
    const DType a = byte_type(t.random);
    const DType b = seed % 4 == 0 ? byte_type(t.random) : a;
    const ir::ValueIds operands = {t.input(all_bytes(a, {256, 1})), t.input(all_bytes(b, {256}))};
    ASSERT_TRUE(t.matches(t.b.add(random_binary(t.random, a, b), operands), "byte"));
  }
}

TEST(ByteBinary, Broadcasts) {
  for (int seed = 0; seed < 200; ++seed) {
    Trial t(seed);
    const DType dtype = byte_type(t.random);
    const Shape shape = {t.random.between(1, 3), t.random.between(1, seed % 8 == 0 ? 600 : 20),
                         t.random.between(1, 99)};
    Shape other = shape;
    for (int64_t& size : other) size = t.random.coin() ? size : 1;
    ir::ValueIds operands = {t.input(shape, dtype), t.input(other, dtype)};
    if (t.random.coin()) std::swap(operands[0], operands[1]);
    ASSERT_TRUE(t.matches(t.b.add(random_binary(t.random, dtype, dtype), operands), "byte"));
  }
}

TEST(ByteBinary, BroadcastsOverLongRows) {
  int seed = 0;
  for (const Shape& other : {Shape{}, Shape{3, 1}, Shape{9001}, Shape{3, 9001}}) {
    Trial t(++seed);
    const ir::ValueIds operands = {t.input({3, 9001}, DType::kInt8), t.input(other, DType::kInt8)};
    ASSERT_TRUE(t.matches(t.b.add(fixed_sum(t.random, kSub, DType::kInt8, 0.31, 0.23, 0.47), operands), "linear"));
  }
}

TEST(ByteBinary, FindsALinearFormulaForMostResidualSums) {
  Random random(0);
  const auto scale = [&] { return static_cast<double>(random.between(1'000'000, 3'000'000)); };
  int found = 0;
  for (int i = 0; i < 200; ++i) {
    const DType dtype = byte_type(random);
    const ir::FixedBinary sum = fixed_sum(random, kAdd, dtype, scale(), scale(), scale());
    const auto function = runtime::ByteFunction::of(sum, dtype, dtype, 1 << 16);
    found += function && function->is_linear() ? 1 : 0;
  }
  EXPECT_GE(found, 180);
}

TEST(Table, LooksUpEntriesOfAnySize) {
  int seed = 0;
  for (const DType from : {DType::kInt8, DType::kUInt8, DType::kInt16, DType::kUInt16}) {
    for (const DType to : {DType::kInt8, DType::kInt16, DType::kFloat32, DType::kInt64}) {
      for (const int64_t size : {1, 77, 40'001}) {
        Trial t(++seed);
        const ir::Table table{t.random.tensor(to, {int64_t{1} << (8 * size_of(from))})};
        ASSERT_TRUE(t.matches(t.b.add(table, {t.input({size}, from)}), "table", 0));
      }
    }
  }
}

TEST(Table, StandsInForFunctionsOfAByte) {
  for (int seed = 0; seed < 40; ++seed) {
    Trial t(seed);
    const DType from = byte_type(t.random);
    const DType to = byte_type(t.random);
    const ir::ValueId x = t.input(all_bytes(from, {t.random.between(256, 400)}));
    ir::Requantize op{to, rescale_to(t.random, to, {seed % 3 == 0 ? 1 : scale_between(t.random, 1, 3)})};
    op.rescale.input_zero = op.rescale.output_zero - range_of(to).low + range_of(from).low;
    if (seed % 3 == 1) {
      ASSERT_TRUE(t.matches(unary(t.b, UnaryKind::kClamp, x, seed - 20, 100), "byte clamp"));
    } else {
      ASSERT_TRUE(t.matches(t.b.add(op, {x}), seed % 3 == 0 ? "byte clamp" : ""));
    }
  }
}

TEST(Quantize, RoundsSaturatesAndComesBack) {
  for (int seed = 0; seed < 300; ++seed) {
    Trial t(seed);
    const DType dtype = t.random.pick({DType::kInt8, DType::kUInt8, DType::kInt16, DType::kUInt16});
    const Shape shape = {t.random.between(1, seed % 10 == 0 ? 900 : 9), t.random.between(1, 70)};
    const Shape each = t.random.pick({Shape{}, Shape{}, Shape{shape[1]}, Shape{shape[0], 1}});
    Tensor scales(DType::kFloat32, each);
    for (float& scale : std::span(static_cast<float*>(scales.mutable_data()), scales.size())) {
      scale = static_cast<float>(scale_between(t.random, -2, 2));
    }
    const ir::ValueId scale = t.random.coin() ? t.input(scales) : t.b.constant(scales);
    const ir::ValueId zero = t.input(each, dtype);
    if (seed % 3 == 0) {
      ASSERT_TRUE(t.matches(t.b.add(ir::Dequantize{}, {t.input(shape, dtype), scale, zero}), "dequantize", 0));
      continue;
    }
    Tensor x = wide_floats(t.random, shape, t.random.pick({3.0F, 200.0F, 1e5F, 1e12F}), 3);
    for (float& value : std::span(static_cast<float*>(x.mutable_data()), x.size())) {
      const float tie = std::round(value * 4) / 4;
      value = t.random.pick({value, tie, std::nextafter(tie, 0.0F)});
    }
    const ir::Quantize op{dtype, t.random.pick({Ties::kAway, Ties::kToEven})};
    ASSERT_TRUE(t.matches(t.b.add(op, {t.input(x), scale, zero}), "quantize"));
  }
}

// Mostly sums that come out at or next to a tie, within reach of a byte.
int32_t hard_sum(Random& random, double multiplier) {
  const double tie = (static_cast<double>(random.between(-260, 260)) + 0.5) / multiplier;
  const auto near =
      static_cast<int32_t>(std::clamp<double>(tie + static_cast<double>(random.between(-2, 2)), INT32_MIN, INT32_MAX));
  const auto any = static_cast<int32_t>(random.between(INT32_MIN, INT32_MAX));
  return random.pick({near, near, near, near, any, random.pick({INT32_MIN, INT32_MAX, 0, -1, 1})});
}

TEST(Requantize, IsExactInEachArithmetic) {
  for (int seed = 0; seed < 600; ++seed) {
    Trial t(seed);
    const Shape shape = {t.random.between(1, seed % 20 == 0 ? 500 : 12), t.random.between(1, 150)};
    const auto [low, high] = t.random.pick({std::pair(-40, -1), {-12, -1}, {-12, -1}, {-3, 4}, {-40, 31}});
    std::vector<double> multipliers(t.random.coin() ? 1 : shape[1]);
    for (double& multiplier : multipliers) multiplier = scale_between(t.random, low, high);
    Tensor x(DType::kInt32, shape);
    for (size_t i = 0; i < x.size(); ++i) {
      static_cast<int32_t*>(x.mutable_data())[i] = hard_sum(t.random, multipliers[i % multipliers.size()]);
    }
    const DType to = byte_type(t.random);
    ir::Requantize op{to, rescale_to(t.random, to, multipliers)};
    op.rescale.arithmetic = t.random.pick({kFixedRoundingTwice, kFixedRoundingTwice, kFloatTiesToEven, kFloatTiesAway});
    if (op.rescale.arithmetic == kFixedRoundingTwice && seed % 5 == 0) {
      op.rescale.input_zero = static_cast<int32_t>(t.random.between(-999, 999));
      op.rescale.left_shift = seed % 3;
    }
    ASSERT_TRUE(t.matches(t.b.add(op, {t.input(x)}), "requantize"));
  }
}

}  // namespace
}  // namespace tercel::test
