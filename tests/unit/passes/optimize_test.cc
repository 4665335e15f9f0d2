#include "unit/passes/fixture.h"

namespace tercel::test {
namespace {

using namespace ir;  // NOLINT(google-build-using-namespace)
using enum BinaryKind;
using ::testing::ElementsAre;

using ::testing::HasSubstr;

using Optimize = PassTest;

TEST_F(Optimize, DropsDeadCodeButNoInput) {
  conv(input({1, 2, 2, 3}));
  EXPECT_THAT(optimized(tanh(input({3}))), ElementsAre("tanh"));
  EXPECT_EQ(result.inputs.size(), 2);
  EXPECT_EQ(result.values.size(), 3);
}

TEST_F(Optimize, KeepsNamesAndOrigins) {
  b.set_origin("the convolution");
  const ValueId sums = conv_channels_first(input({1, 3, 2, 2}));
  b.set_origin("the normalisation");
  const ValueId scaled = with(kMul, sums, 2);
  b.name(scaled, "scaled");
  optimized(scaled);
  EXPECT_EQ(result.nodes[1].origin, "the convolution");
  EXPECT_EQ(result[result.nodes[1].output()].name, "scaled");
}

TEST_F(Optimize, TakesAVeryDeepGraph) {
  ValueId x = input({2, 3});
  for (int i = 0; i < 50'000; ++i) x = tanh(swap_last_axes(b, x));
  EXPECT_EQ(passes::optimize(finish({x})).nodes.size(), 50'000);
}

using Specialize = PassTest;

TEST_F(Specialize, FoldsWhatTheShapesDecide) {
  const Graph open = passes::optimize(finish({flatten(b, input({batch, Dim::symbol("length"), 2}), 1)}));
  const Graph fixed = specialized_for(open, inputs_for(open, random, 5));
  ASSERT_EQ(fixed.nodes.size(), 1);
  EXPECT_EQ(to_text(fixed[fixed.outputs[0].value].type), "float32[5,10]");
}

TEST_F(Specialize, PinsAKnownInput) {
  const ValueId x = input({6});
  const Graph open = passes::optimize(finish({b.add(Reshape{}, {x, input({2}, DType::kInt64)})}));
  const Tensor shape = Tensor::of<int64_t>({2}, {3, 2});
  const Graph fixed = passes::specialize(open, {{{.type = open[x].type}, {.type = type_of(shape), .known = shape}}});
  EXPECT_EQ(fixed.inputs.size(), 2);
  EXPECT_EQ(to_text(fixed[fixed.outputs[0].value].type), "float32[3,2]");
}

TEST_F(Specialize, KeepsTheIdentityOfWeights) {
  // Only a fixed image size would let the dense layer's weights take over the transpose.
  const ValueId image = with(kMul, conv_channels_first(input({1, 3, Dim::symbol("height"), Dim::symbol("width")})), 2);
  const Graph open = passes::optimize(finish({b.add(MatMul{}, {flatten(b, image, 1), weights({36, 5})})}));
  const auto weights_of = [](const Graph& graph) {
    std::vector<Constant::Ptr> all;
    for (const Node& node : graph.nodes) {
      if (node.op.is<Conv, MatMul>()) all.push_back(graph[node.input(1)].constant);
    }
    return all;
  };
  EXPECT_EQ(weights_of(specialized_for(open, inputs_for(open, random, 3))), weights_of(open));
}

TEST_F(Specialize, NamesTheOperatorThatRefusesAShape) {
  b.set_origin("Add 'sum'");
  const Graph open = passes::optimize(finish({binary(b, kAdd, input({batch}), weights({4}))}));
  EXPECT_THAT([&] { specialized_for(open, inputs_for(open, random, 3)); },
              ::testing::ThrowsMessage<Error>(HasSubstr("Add 'sum': the shapes [3] and [4]")));
}

}  // namespace
}  // namespace tercel::test
