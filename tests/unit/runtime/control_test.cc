#include "ir/ops/control.h"

#include <gmock/gmock.h>

#include "base/check.h"
#include "ir/compose.h"
#include "ir/nested.h"
#include "unit/runtime/runner.h"

namespace tercel::test {
namespace {

using namespace ir;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

Tensor flag(bool value) { return Tensor::of<bool>({}, {value}); }
Tensor count(int64_t value) { return Tensor::of<int64_t>({}, {value}); }
std::vector<float> floats_of(const Tensor& tensor) { return to_vector<float>(tensor); }

TEST(If, TakesTheBranchOfEachRunAndPacksItsWeightsOnce) {
  Random random(1);
  Builder b;
  const ValueId condition = b.input("condition", {DType::kBool});
  const ValueId x = b.input("x", {DType::kFloat32, {Dim::symbol("n"), 20}});
  const ValueId weights = cast(b, b.constant(random.tensor(DType::kFloat16, {20, 7})), DType::kFloat32);
  const ValueIds y = add_if(
      b, condition,
      [&](Nested& n) {
        return n.b.add_node(MatMul{}, {n.capture(x), n.capture(weights)});
      },
      [&](Nested& n) { return ValueIds{n.capture(x)}; });
  b.output("y", unary(b, UnaryKind::kTanh, y[0]));
  EXPECT_EQ(to_text(b[y[0]].dims()), "[n,?]");

  Prepared model{b.graph()};
  Runner runner(model, 2);
  for (int i = 0; i < 8; ++i) EXPECT_TRUE(runner.agrees({flag(i % 3 == 0), random.tensor(DType::kFloat32, {i, 20})}));
  EXPECT_EQ(model.weights.packings(), 1);
}

TEST(If, VanishesOnceShapesDecideIt) {
  Builder b;
  const ValueId x = b.input("x", {DType::kFloat32, {Dim::unknown()}});
  const auto applying = [&](UnaryKind kind) {
    return [=](Nested& n) { return ValueIds{unary(n.b, kind, n.capture(x))}; };
  };
  const ValueId is_short = binary_scalar(b, BinaryKind::kLess, sizes_of(b, x, 0, 1), 3);
  b.output("y", add_if(b, is_short, applying(UnaryKind::kNeg), applying(UnaryKind::kAbs))[0]);

  const Value two{.type = {DType::kFloat32, {2}}};
  const Graph special = passes::specialize(passes::optimize(b.graph()), {&two, 1});
  ASSERT_EQ(special.nodes.size(), 1);
  EXPECT_EQ(special.nodes[0].op.describe(), "neg");
}

// Doubles a list until it has eight elements, and stacks its sums.
Graph growing_loop() {
  Builder b;
  const ValueId trips = b.input("trips", {DType::kInt64});
  const ValueId x = b.input("x", {DType::kFloat32, {1}});
  const ValueIds results =
      add_loop(b, trips, kNoValue, {x}, [&](Nested& n, ValueId /*iteration*/, const ValueIds& carried) {
        const ValueId next = concat(n.b, {carried[0], binary(n.b, BinaryKind::kAdd, carried[0], n.capture(x))});
        const ValueId is_short = binary_scalar(n.b, BinaryKind::kLess, sizes_of(n.b, next, 0, 1), 8);
        return LoopStep{is_short, {next}, {reduce(n.b, Reduce::Kind::kSum, next, Shape{0}, false)}};
      });
  for (const ValueId id : results) b.output("", id);
  return std::move(b).finish();
}

TEST(Loop, CarriesAGrowingValueAndStacksItems) {
  Prepared model{growing_loop()};
  Runner runner(model, 1);
  const Tensor one = Tensor::of<float>({1}, {1});
  const std::vector<Tensor> results = runner.run(std::vector{count(100), one});
  EXPECT_THAT(floats_of(results[0]), ElementsAre(1, 2, 2, 3, 2, 3, 3, 4));
  EXPECT_THAT(floats_of(results[1]), ElementsAre(3, 8, 20));
  for (const int64_t trips : {2, 0, -1, 1, 5}) EXPECT_TRUE(runner.agrees({count(trips), one}));
}

Graph with_custom(const CustomOperator& function) {
  Builder b;
  const ValueId x = b.input("x", {DType::kFloat32, {2}});
  b.set_origin("Mine 'node'");
  const Custom op{"Mine", function, {{"times", int64_t{3}}}, {{DType::kFloat32, Dims(1)}}, 3};
  b.output("y", unary(b, UnaryKind::kNeg, b.add(op, {kNoValue, x})));
  return std::move(b).finish();
}

TEST(Custom, SeesItsOperandsAndDecidesItsShape) {
  Prepared model{with_custom([](std::span<const Tensor> inputs, const Attributes& attributes) {
    EXPECT_TRUE(inputs.size() == 3 && !inputs[0] && !inputs[2]);
    const int64_t times = std::get<int64_t>(attributes.at("times"));
    return std::vector{Tensor::of({times}, std::vector(times, inputs[1].values<float>()[1]))};
  })};
  Runner runner(model, 1);
  EXPECT_THAT(floats_of(runner.run(std::vector{Tensor::of<float>({2}, {4, 5})})[0]), ElementsAre(-5, -5, -5));
}

TEST(Custom, MustGiveWhatTheModelDeclares) {
  Prepared model{with_custom([](std::span<const Tensor>, const Attributes&) { return std::vector{count(1)}; })};
  Runner runner(model, 1);
  EXPECT_THAT([&] { runner.run(std::vector{Tensor(DType::kFloat32, {2})}); },
              ::testing::ThrowsMessage<Error>(HasSubstr("Mine 'node': expected float32[?] as result 0, got int64[]")));
}

}  // namespace
}  // namespace tercel::test
