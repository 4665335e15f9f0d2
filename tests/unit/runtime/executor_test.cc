#include <gmock/gmock.h>

#include "base/check.h"
#include "base/tensor_access.h"
#include "ir/compose.h"
#include "unit/runtime/runner.h"

namespace tercel::test {
namespace {

using namespace ir;

Graph open_convolution(Random& random) {
  Builder b;
  const ValueId x = b.input("x", {DType::kFloat32, {Dim::symbol("n"), Dim::unknown(), Dim::unknown(), 8}});
  const ValueId weights = cast(b, b.constant(random.tensor(DType::kFloat16, {8, 3, 3, 8})), DType::kFloat32);
  const ValueId y = b.add(Conv{{.dilations = {2, 1}, .padding = Padding::kSameUpper}}, {x, weights});
  b.output("y", binary(b, BinaryKind::kMul, y, b.constant(random.tensor(DType::kFloat32, {8}))));
  return std::move(b).finish();
}

TEST(Executor, PacksOnceForAllShapesAndSessions) {
  Random random(1);
  const Graph graph = open_convolution(random);
  Prepared model{graph};
  Runner first(model, 1);
  Runner second(model, 2);
  // More shapes than a session keeps plans for, twice over.
  for (int64_t i = 0; i < 600; ++i) {
    const Tensor x = random.tensor(DType::kFloat32, {i % 2 + 1, i % 300 / 20 + 1, i % 20 / 2 + 1, 8});
    ASSERT_TRUE(first.agrees({x}));
    ASSERT_TRUE(second.agrees({x}));
  }
  EXPECT_EQ(model.weights.packings(), 1);
}

// Winograd's forms pay from some number of pixels on, and each has weights of its own.
TEST(Executor, PacksOnceForAllBatches) {
  Random random(7);
  Builder b;
  const ValueId x = b.input("x", {DType::kFloat32, {Dim::symbol("n"), 4, 4, 64}});
  const ValueId weights = b.constant(random.tensor(DType::kFloat32, {64, 3, 3, 64}));
  b.output("y", b.add(Conv{{.padding = Padding::kSameUpper}}, {x, weights}));
  Prepared model{b.graph()};
  Runner runner(model, 1);
  for (const int64_t batch : {1, 2, 30})
    EXPECT_TRUE(runner.agrees({random.tensor(DType::kFloat32, {batch, 4, 4, 64})}));
  EXPECT_EQ(model.weights.packings(), 1);
}

TEST(Executor, NeverOverwritesAResultThatIsHeld) {
  Random random(2);
  Prepared model{open_convolution(random)};
  Runner executor(model, 1);
  std::vector<std::pair<Tensor, Tensor>> held;
  for (int i = 0; i < 5; ++i) {
    const Tensor result = executor.run(std::vector{random.tensor(DType::kFloat32, {1, 4, 4, 8})})[0];
    held.emplace_back(result, copy_of(result));
  }
  for (const auto& [result, copy] : held) EXPECT_TRUE(is_close(result, copy, 0));
}

TEST(Executor, TakesItsOwnResultsAsInputs) {
  Random random(3);
  const Graph graph = open_convolution(random);
  Prepared model{graph};
  Runner executor(model, 1);
  const std::vector<Tensor>& results = executor.run(std::vector{random.tensor(DType::kFloat32, {1, 4, 4, 8})});
  for (int i = 0; i < 4; ++i) {
    const Tensor expected = interpret(graph, results)[0];
    EXPECT_TRUE(is_close(executor.run(results)[0], expected, 1e-5));
  }
}

TEST(Executor, GivesEveryKindOfOutput) {
  Random random(4);
  Builder b;
  const ValueId x = b.input("x", {DType::kFloat32, {4, 30}});
  const ValueId y = unary(b, UnaryKind::kExp, x);
  for (const ValueId value :
       {x, slice(b, y, 0, 1, 2), reshape(b, y, {120}), y, y, slice(b, y, 0, 0, 0), b.integers({1, 2})}) {
    b.output("", value);
  }
  Prepared model{b.graph()};
  Runner executor(model, 1);
  for (int i = 0; i < 3; ++i) EXPECT_TRUE(executor.agrees({random.tensor(DType::kFloat32, {4, 30})}));
}

TEST(Executor, FollowsShapesThatDependOnData) {
  Random random(5);
  Builder b;
  const ValueId x = b.input("x", {DType::kFloat32, {100}});
  const auto up_to_greatest = [&](ValueId from) {
    const ValueId end = binary_scalar(b, BinaryKind::kAdd, b.add(ArgReduce{}, {from}), 1);
    return b.add(Slice{}, {from, b.integers({0}), end, b.integers({0})});
  };
  b.output("y", up_to_greatest(unary(b, UnaryKind::kNeg, up_to_greatest(x))));
  Prepared model{b.graph()};
  Runner executor(model, 1);
  for (int i = 0; i < 100; ++i) ASSERT_TRUE(executor.agrees({random.tensor(DType::kFloat32, {100})}));
}

TEST(Executor, NamesTheOperatorThatFailsAndStaysUsable) {
  Random random(6);
  Builder b;
  const ValueId index = b.input("index", {DType::kInt64, {1}});
  b.set_origin("Lookup 'words'");
  b.output("y", b.add(Gather{}, {b.constant(random.tensor(DType::kFloat32, {5, 3})), index}));
  Prepared model{b.graph()};
  Runner executor(model, 2);
  EXPECT_THAT([&] { executor.run(std::vector{Tensor::of<int64_t>({1}, {5})}); },
              ::testing::ThrowsMessage<Error>(::testing::StartsWith("Lookup 'words': ")));
  EXPECT_TRUE(executor.agrees({Tensor::of<int64_t>({1}, {4})}));
}

}  // namespace
}  // namespace tercel::test
