// Whole graphs: the validator, the printer, uses and constants.
#include <array>

#include "base/check.h"
#include "failure.h"
#include "ir/compose.h"

namespace tercel::ir {
namespace {

using testing::ElementsAre;

// %2 = matmul(%0, %1), %4 = mul(%2, %3), %5 = relu(%4), %7 = reshape(%5, %6)
Graph sample_graph() {
  Builder b;
  const ValueId x = b.input("x", {DType::kFloat32, {Dim::symbol("n"), 3}});
  b.set_origin("dense");
  const ValueId product =
      b.add(MatMul{.transpose_b = true}, {x, b.constant(Tensor(DType::kFloat32, {4, 3})), kNoValue});
  b.name(product, "two\nlines");
  const ValueId scaled = binary_scalar(b, BinaryKind::kMul, product, 0.5);
  const ValueId relu = unary(b, UnaryKind::kClamp, scaled, 0, std::numeric_limits<double>::infinity());
  b.output("y", reshape(b, relu, {-1, 2}));
  b.output("product", product);
  return std::move(b).finish();
}

TEST(Printer, ListsOneNodeALine) {
  EXPECT_EQ(to_text(sample_graph()), R"(%0: float32[n,3] = input 'x'
%2: float32[n,4] = matmul transpose_b (%0, const float32[4,3])  # two\x0alines
%4: float32[n,4] = mul (%2, 0.5)
%5: float32[n,4] = relu (%4)
%7: float32[?,2] = reshape (%5, [-1,2])
output 'y' = %7
output 'product' = %2
)");
}

TEST(Uses, CountOutputsToo) {
  const Graph graph = sample_graph();
  const Uses uses(graph);
  EXPECT_EQ(uses.producer(0), nullptr);
  EXPECT_EQ(uses.producer(4), &graph.nodes[1]);
  EXPECT_EQ(uses.only_reader(4), &graph.nodes[2]);
  EXPECT_EQ(uses.count(2), 2);
  EXPECT_EQ(uses.only_reader(2), nullptr);
  EXPECT_EQ(uses.only_reader(7), nullptr);
}

TEST(Validator, AcceptsWhatABuilderMakes) { EXPECT_NO_THROW(validate(sample_graph())); }

void expect_refusal(void (*damage)(Graph&), const std::string& words) {
  Graph graph = sample_graph();
  damage(graph);
  EXPECT_THAT([&] { validate(graph); }, fails(words));
}

TEST(Validator, RefusesBrokenLinks) {
  expect_refusal([](Graph& g) { std::swap(g.nodes[1], g.nodes[2]); }, "dense: %4 is used before it is defined");
  expect_refusal([](Graph& g) { g.nodes[1].inputs[0] = 99; }, "%99 is used before");
  expect_refusal([](Graph& g) { g.nodes[2].outputs[0] = 4; }, "%4 is defined twice");
  expect_refusal([](Graph& g) { g.inputs.push_back({"weights", 1}); }, "%1 is defined twice");
  expect_refusal([](Graph& g) { g.inputs[0].value = 99; }, "is no value of the graph");
  expect_refusal([](Graph& g) { g.nodes.pop_back(); }, "%7 is used before");
}

TEST(Validator, RefusesWrongTypesAndCounts) {
  expect_refusal([](Graph& g) { g.values[5].type.dims[0] = 1; }, "%5 is float32[1,4] but should be float32[n,4]");
  expect_refusal([](Graph& g) { g.values[1].type.dtype = DType::kInt8; }, "%1 is int8[4,3] but should be float32[4,3]");
  expect_refusal([](Graph& g) { g.nodes[0].op = MatMul{}; }, "can't multiply");
  expect_refusal([](Graph& g) { g.nodes[1].inputs.pop_back(); }, "operand 1 is missing");
  expect_refusal([](Graph& g) { g.nodes[1].outputs.clear(); }, "expected 1 results, got 0");
}

// Passes its operand on, and counts how often.
struct Counted {
  int* evaluations;

  std::string describe() const { return "counted"; }
  TensorType infer(const Operands& in) const { return in[0].type; }
  void evaluate(Call& call) const {
    ++*evaluations;
    std::ranges::copy(call.read<float>(0), call.write<float>().begin());
  }
};

Constant::Ptr matrix() { return Constant::stored(Tensor::of<float>({2, 3}, {1, 2, 3, 4, 5, 6})); }

std::vector<float> elements_of(const Constant::Ptr& constant) { return to_vector<float>(constant->load()); }

TEST(Constant, DerivedElementsAreComputedOnDemandAndNotKept) {
  int evaluations = 0;
  const auto counted = Constant::derived(matrix()->type(), Counted{&evaluations}, {matrix()});
  const auto turned = Constant::derived({DType::kFloat32, {3, 2}}, Transpose{{1, 0}}, {counted});
  EXPECT_EQ(evaluations, 0);
  EXPECT_THAT(elements_of(turned), ElementsAre(1, 4, 2, 5, 3, 6));
  turned->load();
  EXPECT_EQ(evaluations, 2);
}

TEST(Constant, AReshapeSharesItsOperandsElements) {
  const auto source = matrix();
  const auto shape = Constant::stored(Tensor::of<int64_t>({1}, {6}));
  const Tensor flat = Constant::derived({DType::kFloat32, {6}}, Reshape{}, {source, shape})->load();
  EXPECT_EQ(flat.data(), source->load().data());
  EXPECT_EQ(flat.shape().size(), 1);
}

TEST(Constant, ARecipeThatDoublesAtEachStepStaysCheap) {
  constexpr int kSteps = 100;
  int evaluations = 0;
  auto constant = matrix();
  for (int step = 0; step < kSteps; ++step) {
    const auto counted = Constant::derived(constant->type(), Counted{&evaluations}, {constant});
    constant = Constant::derived(constant->type(), Binary{BinaryKind::kMax}, {counted, counted});
    ASSERT_LT(evaluations, 32 * kSteps);
  }
  EXPECT_EQ(elements_of(constant), elements_of(matrix()));
}

TEST(Constant, StoredBytesMayBeMisaligned) {
  alignas(4) static constexpr std::array<uint8_t, 5> kBytes = {0, 0, 0, 0xC0, 0x3F};
  const Bytes bytes{std::as_bytes(std::span(kBytes)).subspan(1)};
  const Tensor tensor = Constant::stored({DType::kFloat32, {}}, bytes)->load();
  EXPECT_EQ(reinterpret_cast<uintptr_t>(tensor.data()) % alignof(float), 0);
  EXPECT_EQ(tensor.values<float>()[0], 1.5F);
}

}  // namespace
}  // namespace tercel::ir
