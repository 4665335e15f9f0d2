#include "unit/passes/fixture.h"

namespace tercel::test {
namespace {

using namespace ir;  // NOLINT(google-build-using-namespace)
using enum BinaryKind;
using ::testing::ElementsAre;

constexpr const char* kToLast = "transpose [0,2,3,1]";
constexpr const char* kToFirst = "transpose [0,3,1,2]";

class SinkTransposes : public PassTest {
 protected:
  // The channels-first view of a convolution's result: [images, 6, 5, 7].
  ValueId features(const Dim& images = 2) { return to_channels_first(b, conv(input({images, 5, 7, 3}), 6)); }

  // What is left between the first convolution and one that reads `x`.
  Lines between_convolutions(ValueId x) {
    const Lines lines = optimized(conv(to_channels_last(b, x)));
    return {lines.begin() + 1, lines.end() - 1};
  }
};

TEST_F(SinkTransposes, LeavesOneAtEachEndOfANetwork) {
  const ValueId x = tanh(conv_channels_first(input({batch, 3, 5, 7})));
  const ValueId normalized = binary(b, kMul, conv_channels_first(x), weights({4, 1, 1}));
  EXPECT_THAT(optimized(tanh(binary(b, kAdd, normalized, x))),
              ElementsAre(kToLast, "conv", "tanh", "conv", "add", "tanh", kToFirst));
}

TEST_F(SinkTransposes, ThroughOperatorsWithAxes) {
  ValueId x = features();
  EXPECT_THAT(between_convolutions(b.add(Concat{1}, {x, weights({2, 2, 5, 7}), x})), ElementsAre("concat axis=3"));
  EXPECT_THAT(between_convolutions(slice(b, features(), -3, 1, 4)), ElementsAre("slice"));
  EXPECT_THAT(between_convolutions(b.add(Pad{}, {features(), b.integers({0, 1, 2, 3, 1, 0, 0, 1})})),
              ElementsAre("pad"));
  EXPECT_THAT(between_convolutions(reduce(b, Reduce::Kind::kMax, features(), Shape{2}, true)),
              ElementsAre("reduce_max"));
  EXPECT_THAT(between_convolutions(cast(b, b.add(ArgReduce{.axis = 1}, {features()}), DType::kFloat32)),
              ElementsAre("arg_max axis=3", "cast to=float32"));
  EXPECT_THAT(between_convolutions(b.add(Softmax{1}, {features()})), ElementsAre("softmax axis=3"));
  EXPECT_THAT(between_convolutions(b.add(Resize{{2, 3}}, {features(), b.integers({10, 9})})),
              ElementsAre("resize axes=[1,2] asymmetric floor"));
  EXPECT_THAT(between_convolutions(b.add(Gather{1}, {features(), b.integers({5, 0})})), ElementsAre("gather axis=3"));
  EXPECT_THAT(between_convolutions(b.add(Broadcast{}, {features(1), b.integers({3, 1, 1, 1})})),
              ElementsAre("broadcast"));
}

TEST_F(SinkTransposes, AdaptsOperandsOfLowerRank) {
  ValueId x = features();
  const ValueId is_small = binary(b, kLess, x, weights({5, 1}));
  EXPECT_THAT(between_convolutions(b.add(Select{}, {is_small, x, weights({6, 1, 7})})), ElementsAre("less", "select"));
  x = features();
  EXPECT_THAT(between_convolutions(binary(b, kMul, x, input({6, 1, 1}))), ElementsAre("reshape", "mul"));
}

TEST_F(SinkTransposes, ThroughIndexingAndShapeOf) {
  const ValueId plane = b.add(Gather{1}, {features(), b.scalar(DType::kInt64, 2)});
  EXPECT_THAT(optimized(plane), ElementsAre("conv", "gather axis=3"));
  EXPECT_THAT(optimized(b.add(ShapeOf{}, {features(batch)})), ElementsAre("conv", "shape_of", "gather axis=0"));
}

TEST_F(SinkTransposes, SqueezeAndExcitationNeedsNoReshape) {
  const ValueId x = features(batch);
  const ValueId mean = reduce(b, Reduce::Kind::kMean, x, Shape{2, 3}, true);
  const ValueId gate = tanh(conv_channels_first(tanh(conv_channels_first(mean)), 6));
  EXPECT_THAT(between_convolutions(binary(b, kMul, x, gate)),
              ElementsAre("reduce_mean", "conv", "tanh", "conv", "tanh", "mul"));
}

TEST_F(SinkTransposes, AChannelShuffleStaysWithinEachPixel) {
  for (const Dim& images : {Dim(1), batch}) {
    const ValueId groups = reshape(b, features(images), {-1, 2, 3, 5, 7});
    const Lines lines = between_convolutions(reshape(b, transpose(b, groups, {0, 2, 1, 3, 4}), {-1, 6, 5, 7}));
    EXPECT_THAT(lines,
                ElementsAre("reshape", images.is(1) ? "transpose [0,1,3,2]" : "transpose [0,1,2,4,3]", "reshape"));
  }
}

TEST_F(SinkTransposes, ADetectorsHeadHasNone) {
  EXPECT_THAT(optimized(reshape(b, to_channels_last(b, features()), {2, -1, 2})), ElementsAre("conv", "reshape"));
  EXPECT_THAT(optimized(swap_last_axes(b, reshape(b, features(batch), {-1, 6, 35}))), ElementsAre("conv", "reshape"));
}

TEST_F(SinkTransposes, AFlattenGoesIntoTheDenseWeights) {
  EXPECT_THAT(optimized(b.add(MatMul{}, {flatten(b, features(batch), 1), weights({210, 3})})),
              ElementsAre("conv", "reshape", "matmul"));
  EXPECT_THAT(optimized(b.add(MatMul{true}, {flatten(b, features(1), 1), weights({3, 210})})),
              ElementsAre("conv", "reshape", "matmul transpose_b"));
  const ValueId shared = flatten(b, features(), 1);
  EXPECT_THAT(optimized({b.add(MatMul{}, {shared, weights({210, 3})}), shared}),
              ElementsAre("conv", kToFirst, "reshape", "matmul"));
  EXPECT_THAT(optimized(b.add(MatMul{}, {flatten(b, features(), 2), weights({35, 3})})),
              ElementsAre("conv", kToFirst, "reshape", "matmul"));
}

TEST_F(SinkTransposes, IntoTheSecondFactorOfAProduct) {
  const ValueId x = input({2, 3, 4});
  EXPECT_THAT(optimized(b.add(MatMul{}, {x, swap_last_axes(b, x)})), ElementsAre("matmul transpose_b"));
}

TEST_F(SinkTransposes, ASoftmaxKeepsTheLastAxisIfThatCostsNothing) {
  EXPECT_THAT(optimized(b.add(Softmax{3}, {features()})), ElementsAre("conv", kToFirst, "softmax axis=3"));
  EXPECT_THAT(optimized(b.add(Softmax{1}, {features()})), ElementsAre("conv", "softmax axis=3", kToFirst));
}

TEST_F(SinkTransposes, MovingOnlyAxesOfOneIsAReshape) {
  EXPECT_THAT(optimized(to_channels_last(b, input({batch, 1, 5, 7}))), ElementsAre("reshape"));
  EXPECT_THAT(optimized(to_channels_last(b, input({1, batch, 5, 7}))), ElementsAre(kToLast));
}

TEST_F(SinkTransposes, NeverMultipliesOrEnlargesOne) {
  ValueId x = features();
  EXPECT_THAT(optimized({tanh(x), with(kPow, x, 2), x}), ElementsAre("conv", kToFirst, "tanh", "pow"));
  x = input({2, 3});
  EXPECT_THAT(optimized({swap_last_axes(b, x), swap_last_axes(b, x)}), ElementsAre("transpose [1,0]"));
  EXPECT_EQ(optimized(b.add(Resize{{2, 3}}, {features(), b.integers({10, 14})}))[1], kToFirst);
  x = features();
  EXPECT_THAT(optimized(binary(b, kAdd, x, input({2, 6, 5, 7}))), ElementsAre("conv", kToFirst, "add"));
}

}  // namespace
}  // namespace tercel::test
