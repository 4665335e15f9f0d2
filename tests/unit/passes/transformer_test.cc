#include <cmath>

#include "unit/passes/fixture.h"

namespace tercel::test {
namespace {

using namespace ir;
using enum BinaryKind;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

class Transformer : public PassTest {
 protected:
  ValueId mul(ValueId x, ValueId y) { return binary(b, kMul, x, y); }
  ValueId erf(ValueId x) { return unary(b, UnaryKind::kErf, x); }
  ValueId mean(ValueId x, const Shape& axes = {-1}) { return reduce(b, Reduce::Kind::kMean, x, axes, true); }
  ValueId centred(ValueId x, const Shape& axes = {-1}) { return binary(b, kSub, x, mean(x, axes)); }
  ValueId variance(ValueId d, const Shape& axes = {-1}) { return with(kAdd, mean(mul(d, d), axes), 0.25); }
  ValueId over_deviation(ValueId d, ValueId of) { return binary(b, kDiv, d, unary(b, UnaryKind::kSqrt, of)); }
};

TEST_F(Transformer, RecognisesGeluHoweverItIsBracketed) {
  ValueId x = input({batch, 9});
  EXPECT_THAT(optimized(with(kMul, mul(x, with(kAdd, erf(with(kDiv, x, std::sqrt(2))), 1)), 0.5)), ElementsAre("gelu"));
  x = input({batch, 9});
  EXPECT_THAT(optimized(mul(with(kAdd, erf(with(kMul, x, 0.707107)), 1), with(kMul, x, 0.5))), ElementsAre("gelu"));
  x = input({batch, 9});
  const ValueId complement = binary(b, kSub, b.scalar(DType::kFloat32, 1), erf(with(kMul, x, -std::sqrt(0.5))));
  EXPECT_THAT(optimized(mul(x, with(kMul, complement, 0.5))), ElementsAre("gelu"));
  x = input({batch, 9});
  const ValueId cubic = with(kMul, binary(b, kAdd, x, with(kMul, with(kPow, x, 3), 0.044715)), 0.7978845608);
  EXPECT_THAT(optimized(mul(with(kMul, x, 0.5), with(kAdd, tanh(cubic), 1))), ElementsAre("gelu_tanh"));
}

TEST_F(Transformer, LeavesWhatOnlyResemblesGelu) {
  ValueId x = input({9});
  EXPECT_THAT(optimized(mul(x, with(kAdd, erf(with(kMul, x, 0.7)), 1))), Not(Contains("gelu")));
  x = input({9});
  EXPECT_THAT(optimized(mul(x, with(kSub, erf(with(kMul, x, std::sqrt(0.5))), 1))), Not(Contains("gelu")));
  x = input({9});
  EXPECT_THAT(optimized(mul(input({9}), with(kAdd, erf(with(kMul, x, std::sqrt(0.5))), 1))), Not(Contains("gelu")));
}

TEST_F(Transformer, RecognisesNormalisationsWithTheirParameters) {
  ValueId d = centred(input({batch, 3, 8}), {1, 2});
  ValueId y = binary(b, kAdd, mul(over_deviation(d, variance(d, {2, 1})), weights({3, 8})), weights({1, 3, 8}));
  EXPECT_THAT(optimized(y), ElementsAre("layer_norm axis=1 epsilon=0.25"));

  d = input({batch, 8});
  EXPECT_THAT(optimized(mul(weights({8}), mul(d, unary(b, UnaryKind::kRsqrt, variance(d))))),
              ElementsAre("rms_norm axis=1 epsilon=0.25"));

  const ValueId x = input({batch, 8});
  const ValueId k = mul(unary(b, UnaryKind::kRsqrt, variance(centred(x))), weights({8}));
  y = binary(b, kAdd, mul(x, k), binary(b, kSub, weights({8}), mul(mean(x), k)));
  EXPECT_THAT(optimized(y), ElementsAre("layer_norm axis=1 epsilon=0.25"));
}

TEST_F(Transformer, UndressesADenseLayerSoThatItsResidualFollowsIt) {
  const ValueId x = input({2, 5, 8});
  const ValueId y = conv_channels_first(reshape(b, x, {-1, 8, 1, 1}), 8);
  EXPECT_THAT(optimized(binary(b, kAdd, reshape(b, y, {-1, 5, 8}), x)), ElementsAre(HasSubstr("matmul"), "add"));
}

TEST_F(Transformer, LeavesWhatOnlyResemblesADenseLayer) {
  EXPECT_THAT(optimized(conv(reshape(b, input({6, 8}), {3, 2, 1, 8}))), Contains(HasSubstr("conv")));
  const Conv padded{.window = {.pads_before = {1, 0}, .pads_after = {0, 0}}};
  const ValueId pixels = reshape(b, input({6, 8}), {6, 1, 1, 8});
  EXPECT_THAT(optimized(b.add(padded, {pixels, weights({4, 1, 1, 8})})), Contains(HasSubstr("conv")));
  const ValueId y = b.add(MatMul{}, {input({6, 8}), weights({8, 4})});
  EXPECT_THAT(optimized(reshape(b, y, {4, 6})), ElementsAre("matmul", "reshape"));
}

TEST_F(Transformer, UnflattensASoftmaxOnlyIfItsRowsAreTheSame) {
  const auto through = [&](const Shape& rows, int axis) {
    return optimized(reshape(b, b.add(Softmax{.axis = axis}, {reshape(b, input({2, 3, 4}), rows)}), {2, 3, 4}));
  };
  EXPECT_THAT(through({6, 4}, 1), ElementsAre("softmax axis=2"));
  EXPECT_THAT(through({6, 4}, 0), Contains("reshape"));
  EXPECT_THAT(through({2, 12}, 1), Contains("reshape"));
}

TEST_F(Transformer, LeavesOtherAxesAndParameters) {
  ValueId d = centred(input({4, 4}), {0});
  EXPECT_THAT(optimized(over_deviation(d, variance(d, {0}))), Not(Contains(HasSubstr("norm"))));
  d = centred(input({4, 4}), {0});
  EXPECT_THAT(optimized(over_deviation(d, variance(d))), ElementsAre("reduce_mean", "sub", HasSubstr("rms_norm")));
  d = centred(input({4, 4}));
  EXPECT_THAT(optimized(mul(over_deviation(d, variance(d)), weights({4, 1}))),
              ElementsAre(HasSubstr("layer_norm"), "mul"));
}

}  // namespace
}  // namespace tercel::test
