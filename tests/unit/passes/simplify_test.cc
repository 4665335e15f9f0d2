#include "unit/passes/fixture.h"

namespace tercel::test {
namespace {

using namespace ir;  // NOLINT(google-build-using-namespace)
using enum BinaryKind;
using ::testing::ElementsAre;

using ::testing::IsEmpty;

using Simplify = PassTest;

TEST_F(Simplify, RemovesOperatorsThatDoNothing) {
  ValueId x = input({batch, 4, 6});
  x = b.add(Reshape{}, {x, b.add(ShapeOf{}, {x})});
  x = slice(b, slice(b, x, 0, 0, INT64_MAX), -1, -6, 6);
  x = b.add(Pad{}, {x, b.integers({0, 0, 0, 0, 0, 0})});
  x = b.add(Concat{1}, {b.add(Cast{DType::kFloat32}, {x})});
  x = b.add(Broadcast{}, {x, b.integers({1, 6})});
  x = b.add(Resize{{1, 2}}, {x, b.integers({4, 6})});
  x = with(kDiv, with(kSub, with(kMul, with(kAdd, x, 0), 1), 0), 1);
  EXPECT_THAT(optimized(x), IsEmpty());
}

TEST_F(Simplify, KeepsWhatOnlyLooksIdle) {
  const ValueId backwards =
      b.add(Slice{}, {input({4}), b.integers({-1}), b.integers({-9}), b.integers({0}), b.integers({-1})});
  EXPECT_THAT(optimized(backwards), ElementsAre("slice"));
  EXPECT_THAT(optimized(b.add(Pad{}, {input({4}), b.integers({1, -1})})), ElementsAre("pad"));
  EXPECT_THAT(optimized(binary(b, kAdd, input({4}), b.constant(Tensor(DType::kFloat32, {2, 1})))), ElementsAre("add"));
  EXPECT_THAT(optimized(b.add(Broadcast{}, {input({batch}), b.integers({3})})), ElementsAre("broadcast"));
  const ValueId stretched =
      b.add(Resize{{0}, Resize::Mode::kLinear}, {input({4}), kNoValue, b.constant(Tensor::of<float>({1}, {1.2F}))});
  EXPECT_EQ(optimized(stretched).size(), 1);
}

TEST_F(Simplify, ResizesOnlyTheAxesThatChange) {
  const ValueId scales = b.constant(Tensor::of<float>({4}, {1, 1, 2, 2}));
  EXPECT_THAT(optimized(b.add(Resize{{0, 1, 2, 3}}, {input({batch, 2, 3, 4}), kNoValue, scales})),
              ElementsAre("resize axes=[2,3] asymmetric floor"));
}

TEST_F(Simplify, MergesReshapesAndWritesOutTheirShape) {
  EXPECT_THAT(optimized(flatten(b, unsqueeze(b, input({batch, 4, 6}), Shape{1}), 1)), ElementsAre("reshape"));
  EXPECT_EQ(result[result.nodes[0].input(1)].integers(), (std::vector<int64_t>{-1, 24}));
}

TEST_F(Simplify, KeepsAReshapeThatChecksASize) {
  const Graph graph = passes::optimize(finish({reshape(b, reshape(b, input({batch}), {-1, 2}), {-1})}));
  EXPECT_THROW(interpret(graph, inputs_for(graph, random, 3)), Error);
}

TEST_F(Simplify, PutsAConstantSecondWhereTheOrderIsFree) {
  optimized(binary(b, kMul, weights({4}), input({4})));
  EXPECT_TRUE(result[result.nodes[0].input(1)].constant);
  optimized(binary(b, kSub, weights({4}), input({4})));
  EXPECT_TRUE(result[result.nodes[0].input(0)].constant);
}

TEST_F(Simplify, TurnsAPoolOverTheWholeImageIntoAMean) {
  const auto pool = [&](Pool::Kind kind, const Window& window) {
    return optimized(b.add(Pool{kind, {3, 5}, window, true}, {input({batch, 3, 5, 2})}));
  };
  EXPECT_THAT(pool(Pool::Kind::kAverage, {}), ElementsAre("reduce_mean"));
  EXPECT_NE(pool(Pool::Kind::kAverage, {.strides = {3, 5}, .pads_before = {1, 1}})[0], "reduce_mean");
  EXPECT_NE(pool(Pool::Kind::kAverage, {.padding = Padding::kSameUpper})[0], "reduce_mean");
  const Pool overhanging{Pool::Kind::kAverage, {4, 6}, {.pads_after = {1, 1}}};
  EXPECT_THAT(optimized(b.add(overhanging, {input({1, 3, 5, 2})})), ElementsAre("reduce_mean"));
  EXPECT_NE(pool(Pool::Kind::kMax, {})[0], "reduce_mean");
}

class Activations : public PassTest {
 protected:
  // Wide enough to reach every piece of a function, and with NaN among the values.
  ValueId signal() { return with(kPow, unary(b, UnaryKind::kLog, with(kAdd, input({200}), 0.9)), 3); }
  ValueId relu6_of_x_plus_3(ValueId x) { return with(kMin, with(kMax, with(kAdd, x, 3), 0), 6); }

  Lines after_signal(ValueId output) {
    const Lines lines = optimized(output);
    return {lines.begin() + 3, lines.end()};
  }
};

TEST_F(Activations, BoundsBecomeOneClamp) {
  EXPECT_THAT(after_signal(with(kMin, with(kMax, signal(), -1), 0.25)), ElementsAre("clamp(-1,0.25)"));
  EXPECT_THAT(after_signal(with(kMin, with(kMax, signal(), 2), 1)), ElementsAre("clamp(1,1)"));
  EXPECT_THAT(after_signal(with(kMax, signal(), NAN)), ElementsAre("max"));
  EXPECT_THAT(optimized(with(kMax, input({9}, DType::kInt64), 5)), ElementsAre("max"));
}

TEST_F(Activations, PReluWithOneSlopeIsLeaky) {
  EXPECT_THAT(after_signal(with(kPRelu, signal(), 0.5)), ElementsAre("leaky_relu(0.5)"));
  EXPECT_THAT(optimized(binary(b, kPRelu, input({4}), weights({4}))), ElementsAre("prelu"));
  EXPECT_THAT(optimized(binary(b, kPRelu, input({4}), weights({1, 1}))), ElementsAre("prelu"));
}

TEST_F(Activations, Silu) {
  ValueId x = signal();
  EXPECT_THAT(after_signal(binary(b, kMul, unary(b, UnaryKind::kSigmoid, x), x)), ElementsAre("silu"));
  x = signal();
  EXPECT_THAT(after_signal(binary(b, kMul, x, unary(b, UnaryKind::kSigmoid, tanh(x)))),
              ElementsAre("tanh", "sigmoid", "mul"));
}

TEST_F(Activations, HardSigmoid) {
  const auto is_hard_sigmoid = ElementsAre(::testing::StartsWith("hard_sigmoid"));
  EXPECT_THAT(after_signal(with(kMul, relu6_of_x_plus_3(signal()), 1.0 / 6)), is_hard_sigmoid);
  EXPECT_THAT(after_signal(with(kDiv, relu6_of_x_plus_3(signal()), 6)), is_hard_sigmoid);
  EXPECT_THAT(after_signal(unary(b, UnaryKind::kClamp, with(kAdd, with(kMul, signal(), 0.2), 0.5), 0, 1)),
              is_hard_sigmoid);
  EXPECT_THAT(after_signal(with(kDiv, relu6_of_x_plus_3(signal()), 5)), ElementsAre("add", "clamp(0,6)", "div"));
}

TEST_F(Activations, HardSwishInEveryAssociation) {
  for (const bool divides : {false, true}) {
    const auto sixth = [&](ValueId x) { return divides ? with(kDiv, x, 6) : with(kMul, x, 1.0 / 6); };
    ValueId x = signal();
    EXPECT_THAT(after_signal(binary(b, kMul, x, sixth(relu6_of_x_plus_3(x)))), ElementsAre("hard_swish"));
    x = signal();
    EXPECT_THAT(after_signal(sixth(binary(b, kMul, relu6_of_x_plus_3(x), x))), ElementsAre("hard_swish"));
    x = signal();
    EXPECT_THAT(after_signal(binary(b, kMul, sixth(x), relu6_of_x_plus_3(x))), ElementsAre("hard_swish"));
  }
}

TEST_F(Activations, AnotherGateIsNoHardSwish) {
  const ValueId x = signal();
  EXPECT_EQ(after_signal(binary(b, kMul, x, unary(b, UnaryKind::kHardSigmoid, x, 0.2, 0.5))).back(), "mul");
}

}  // namespace
}  // namespace tercel::test
