#include "tercel/limits.h"
#include "unit/passes/fixture.h"

namespace tercel::test {
namespace {

using namespace ir;  // NOLINT(google-build-using-namespace)
using enum BinaryKind;
using ::testing::ElementsAre;

using ::testing::IsEmpty;

using FoldConstants = PassTest;

TEST_F(FoldConstants, ShapeArithmeticLeavesNoNode) {
  EXPECT_THAT(optimized(size_product(b, tanh(input({batch, 4, 6})), 1, 3)), IsEmpty());
  EXPECT_EQ(result[result.outputs[0].value].scalar(), 24);
}

TEST_F(FoldConstants, WeightsAreDerived) {
  const ValueId derived = tanh(swap_last_axes(b, weights({20, 30})));
  EXPECT_THAT(optimized(b.add(MatMul{}, {input({2, 30}), derived})), ElementsAre("matmul"));
}

TEST_F(FoldConstants, LargeOnesAreNotComputed) {
  const int64_t usual = limits().at("tensor_bytes");
  set_limit("tensor_bytes", INT64_MAX);
  const ValueId terabytes = b.add(Broadcast{}, {weights({1}), b.integers({1 << 20, 1 << 19})});
  const Graph graph = passes::optimize(finish({with(kMul, b.add(MatMul{}, {input({1, 1 << 20}), terabytes}), 2)}));
  set_limit("tensor_bytes", usual);
  EXPECT_EQ(graph.nodes.size(), 1);
}

using FoldAffine = PassTest;

TEST_F(FoldAffine, IntoEveryKindOfWeights) {
  const auto normalized = [&](const Op& op, const Dims& x, const Shape& shape, bool has_bias) {
    ValueId y = b.add(op, {input(x), weights(shape), has_bias ? weights({4}) : kNoValue});
    y = binary(b, kSub, binary(b, kMul, weights({1, 4}), y), weights({4}));
    return optimized(with(kAdd, with(kDiv, y, 3), 1));
  };
  for (const bool has_bias : {false, true}) {
    EXPECT_THAT(normalized(Conv{.groups = 2}, {batch, 5, 5, 6}, {4, 3, 3, 3}, has_bias), ElementsAre("conv groups=2"));
    EXPECT_THAT(normalized(ConvTranspose{}, {1, 5, 3}, {4, 2, 3}, has_bias), ElementsAre("conv_transpose"));
    EXPECT_THAT(normalized(MatMul{}, {2, 5, 4}, {2, 4, 4}, has_bias), ElementsAre("matmul"));
    EXPECT_THAT(normalized(MatMul{true}, {batch, 4}, {4, 4}, has_bias), ElementsAre("matmul transpose_b"));
  }
}

TEST_F(FoldAffine, ThroughAReshapeThatKeepsTheChannels) {
  const auto shifted = [&](const Shape& shape) {
    return optimized(binary(b, kAdd, reshape(b, conv(input({batch, 2, 4, 3})), shape), weights({shape.back()})));
  };
  EXPECT_THAT(shifted({-1, 4}), ElementsAre("conv", "reshape"));
  EXPECT_THAT(shifted({-1, 8}), ElementsAre("conv", "reshape", "add"));
}

TEST_F(FoldAffine, AScaleOfTheInputButNoShift) {
  EXPECT_THAT(optimized(conv(with(kDiv, input({1, 2, 2, 3}), 255))), ElementsAre("conv"));
  EXPECT_THAT(optimized(conv(with(kSub, input({1, 2, 2, 3}), 127))), ElementsAre("sub", "conv"));
}

TEST_F(FoldAffine, NotWhereTheAnswerWouldChange) {
  const auto image = [&](int64_t filters) { return conv(input({1, 4, 4, 3}), filters); };
  const ValueId shared = image(4);
  EXPECT_THAT(optimized({with(kMul, shared, 2), shared}), ElementsAre("conv", "mul"));
  EXPECT_THAT(optimized(binary(b, kMul, image(4), weights({4, 1}))), ElementsAre("conv", "mul"));
  EXPECT_THAT(optimized(binary(b, kMul, image(1), weights({4}))), ElementsAre("conv", "mul"));
  EXPECT_THAT(optimized(binary(b, kAdd, image(4), weights({1, 1, 1, 1, 4}))), ElementsAre("conv", "add"));
  EXPECT_THAT(optimized(binary(b, kDiv, weights({4}), image(4))), ElementsAre("conv", "div"));
  EXPECT_THAT(optimized(with(kDiv, image(4), 0)), ElementsAre("conv", "div"));
  EXPECT_THAT(optimized(with(kMul, image(4), INFINITY)), ElementsAre("conv", "mul"));
  const ValueId integers = b.constant(random.tensor(DType::kInt32, {3, 3}));
  EXPECT_THAT(optimized(with(kDiv, b.add(MatMul{}, {input({2, 3}, DType::kInt32), integers}), 7)),
              ElementsAre("matmul", "div"));
}

TEST_F(FoldAffine, StepsCollapse) {
  ValueId x = input({batch, 4, 3});
  for (const BinaryKind kind : {kSub, kMul, kAdd, kDiv, kMul, kAdd}) x = binary(b, kind, x, weights({4, 1}));
  EXPECT_THAT(optimized(x), ElementsAre("mul", "add"));
  EXPECT_THAT(optimized(with(kDiv, with(kSub, input({4}), 127), 128)), ElementsAre("sub", "div"));
  EXPECT_THAT(optimized(with(kMul, with(kMul, input({4}), 1e30), 1e30)), ElementsAre("mul", "mul"));
  EXPECT_THAT(optimized(with(kMul, with(kDiv, input({4}, DType::kInt32), 3), 3)), ElementsAre("div", "mul"));
}

class FoldPadding : public PassTest {
 protected:
  ValueId padded(const Shape& pads = {0, 1, 2, 0, 0, 0, 1, 0}, Pad::Mode mode = Pad::Mode::kConstant,
                 double value = 0) {
    return b.add(Pad{mode}, {input({batch, 5, 5, 2}), b.integers(pads), b.scalar(DType::kFloat32, value)});
  }
};

TEST_F(FoldPadding, IntoAConvolution) {
  EXPECT_THAT(optimized(conv(padded())), ElementsAre("conv pads=[1,2][0,1]"));
  const Conv same{{.strides = {2, 2}, .padding = Padding::kSameUpper}};
  EXPECT_THAT(optimized(b.add(same, {padded(), weights({1, 3, 3, 2})})),
              ElementsAre("conv strides=[2,2] pads=[1,2][1,2]"));
}

TEST_F(FoldPadding, OnlyZerosAroundTheImage) {
  const Shape around{0, 1, 1, 0, 0, 1, 1, 0};
  EXPECT_THAT(optimized(conv(padded(around, Pad::Mode::kEdge))), ElementsAre("pad edge", "conv"));
  EXPECT_THAT(optimized(conv(padded(around, Pad::Mode::kConstant, 1))), ElementsAre("pad", "conv"));
  EXPECT_THAT(optimized(conv(padded({0, 1, 1, 0, 0, 1, 1, 1}))), ElementsAre("pad", "conv"));
  EXPECT_THAT(optimized(conv(padded({0, 1, -1, 0, 0, 1, 1, 0}))), ElementsAre("pad", "conv"));
}

TEST_F(FoldPadding, IntoAnAverageThatCountsIt) {
  const auto pooled = [&](const Pool& pool) { return optimized(b.add(pool, {padded()})); };
  constexpr auto kAverage = Pool::Kind::kAverage;
  EXPECT_THAT(pooled({kAverage, {2, 2}}), ElementsAre("average_pool taps=[2,2] pads=[1,2][0,1] count_padding"));
  EXPECT_EQ(pooled({kAverage, {2, 2}, {.pads_after = {1, 1}}, true}).size(), 1);
  EXPECT_EQ(pooled({kAverage, {2, 2}, {.pads_after = {1, 1}}, false})[0], "pad");
  EXPECT_EQ(pooled({kAverage, {1, 1}, {.strides = {7, 7}, .ceil_mode = true}})[0], "pad");
  EXPECT_EQ(pooled({Pool::Kind::kMax, {2, 2}})[0], "pad");
}

}  // namespace
}  // namespace tercel::test
