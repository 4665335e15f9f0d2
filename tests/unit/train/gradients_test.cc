// Each gradient runs on the fast kernels, and is held against finite differences of the reference kernels in float64.
#include "train/gradients.h"

#include <gmock/gmock.h>

#include <numeric>

#include "formats/common/term.h"
#include "ir/ops/cumulative.h"
#include "ir/ops/layer_norm.h"
#include "ir/ops/recurrent.h"
#include "ir/ops/scatter.h"
#include "train/ops.h"
#include "unit/runtime/runner.h"

namespace tercel::test {
namespace {

using namespace ir;
using formats::Term;
using Terms = std::vector<Term>;
using Function = std::function<ValueId(Builder& b, const Terms& x)>;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Tensor as(DType dtype, const Tensor& tensor) {
  Tensor result(dtype, tensor.shape());
  convert(tensor.dtype(), tensor.data(), dtype, result.mutable_data(), tensor.size());
  return result;
}

// The function's results with random weights, so that no two of them count alike.
Graph weighted(const Function& function, const std::vector<Shape>& shapes, DType dtype) {
  Builder b;
  Terms x;
  for (const Shape& shape : shapes) x.emplace_back(b, b.input("", {dtype, to_dims(shape)}));
  const Term y(b, function(b, x));
  b.output("", y * y.with(b.constant(as(dtype, Random(7).tensor(DType::kFloat32, y.value().type.shape())))));
  return std::move(b).finish();
}

void check(const std::vector<Shape>& shapes, const Function& function, uint64_t seed = 1) {
  constexpr double kStep = 1e-6;
  constexpr size_t kMostProbes = 24;
  Random random(seed);
  std::vector<Tensor> narrow;
  std::vector<Tensor> wide;
  for (const Shape& shape : shapes)
    wide.push_back(as(DType::kFloat64, narrow.emplace_back(random.tensor(DType::kFloat32, shape))));
  std::vector<size_t> all(shapes.size());
  std::iota(all.begin(), all.end(), 0);

  Prepared backward{train::differentiate(weighted(function, shapes, DType::kFloat32), all)};
  Runner runner(backward, 2);
  EXPECT_TRUE(runner.agrees(narrow));
  const std::vector<Tensor> gradients = runner.run(narrow);

  const Graph forward = weighted(function, shapes, DType::kFloat64);
  const auto total = [&] {
    const std::vector<double> terms = to_vector<double>(interpret(forward, wide)[0]);
    return std::accumulate(terms.begin(), terms.end(), 0.0);
  };
  for (const size_t input : all) {
    ASSERT_EQ(Shape(gradients[1 + input].shape()), shapes[input]);
    const std::span<double> elements = wide[input].mutable_values<double>();
    for (size_t probe = 0; probe < std::min(kMostProbes, elements.size()); ++probe) {
      const size_t i = elements.size() <= kMostProbes ? probe : random.between(0, std::ssize(elements) - 1);
      const double middle = std::exchange(elements[i], elements[i] + kStep);
      const double above = total();
      elements[i] = middle - kStep;
      const double slope = (above - total()) / (2 * kStep);
      elements[i] = middle;
      ASSERT_NEAR(gradients[1 + input].values<float>()[i], slope, 1e-4 * (1 + std::abs(slope)))
          << "element " << i << " of input " << input << " in\n"
          << to_text(forward);
    }
  }
}

Function applying(const Op& op) {
  return [op](Builder& b, const Terms& x) { return b.add(op, {x.begin(), x.end()}); };
}

TEST(Gradients, OfEachUnaryFunction) {
  using enum UnaryKind;
  for (int kind = 0; kind < static_cast<int>(kNot); ++kind) {
    const auto function = static_cast<UnaryKind>(kind);
    const auto is_among = [&](std::initializer_list<UnaryKind> kinds) {
      return std::ranges::count(kinds, function) > 0;
    };
    const double shift = is_among({kReciprocal, kSqrt, kRsqrt, kLog, kAcosh}) ? 2.5 : 0;
    const double scale = shift > 0 || is_among({kAsin, kAcos, kAtanh, kTan}) ? 0.9 : 4;
    check({{24}}, [&](Builder& b, const Terms& x) {
      return unary(b, function, x[0] * scale + shift, 0.3, function == kClamp ? 2 : 0.5);
    });
  }
  check({{24}}, applying(Unary{kClamp, 0, kInfinity}));
  check({{24}}, applying(Unary{kLeakyRelu, -0.5}));
}

TEST(Gradients, OfEachBinaryFunctionWithBroadcasting) {
  for (int kind = 0; kind <= static_cast<int>(BinaryKind::kAtan2); ++kind) {
    const auto function = static_cast<BinaryKind>(kind);
    check({{2, 1, 4}, {3, 1}}, [&](Builder& /*b*/, const Terms& x) {
      return (function == BinaryKind::kPow ? x[0] + 1.5 : x[0]).apply(function, x[1]);
    });
  }
  check({{3, 4}, {4}}, [](Builder& /*b*/, const Terms& x) { return where(x[0] < 0.0, x[0] * x[0], x[1]); });
}

TEST(Gradients, OfReductions) {
  using enum Reduce::Kind;
  for (const Reduce::Kind kind : {kSum, kMean, kProduct, kMax, kMin}) {
    for (const Shape& axes : {Shape{1}, Shape{0, -1}})
      check({{2, 3, 4}}, [&](Builder& /*b*/, const Terms& x) { return x[0].reduce(kind, axes); });
  }
  // One factor is zero, and then two are.
  check({{2, 3}}, [](Builder& b, const Terms& x) {
    const Term mask = x[0].with(b.constant(Tensor::of<float>({2, 3}, {0, 1, 1, 0, 0, 1}))).to(x[0].dtype());
    return (x[0] * mask).reduce(kProduct, {1});
  });
  for (const bool flag : {false, true}) {
    check({{3, 5}}, [&](Builder& b, const Terms& x) {
      return b.add(Cumulative{.exclusive = flag, .reverse = !flag}, {x[0], b.integers({1})});
    });
  }
}

TEST(Gradients, OfNormalisations) {
  for (const bool flag : {false, true}) {
    check({{2, 4, 3}}, applying(Softmax{flag ? 1 : 2, 1.5F, flag}));
    check({{2, 3, 4}, {12}, {12}}, applying(LayerNorm{1, 1e-3F, flag}));
  }
  check({{1, 2, 2, 6}}, applying(Lrn{1, 2, 1.5F, 0.7F, 0.75F}));
}

TEST(Gradients, OfMatrixProducts) {
  check({{2, 3, 4}, {4, 5}, {5}}, applying(MatMul{}));
  check({{3, 4}, {5, 4}, {5}}, applying(MatMul{true}));
  check({{2, 1, 3, 4}, {3, 4, 5}}, applying(MatMul{}));
  check({{3, 4}, {2, 5, 4}}, applying(MatMul{true}));
}

Window random_window(Random& random, int rank, int64_t most_padding) {
  Window window{.padding =
                    random.pick({Padding::kExplicit, Padding::kExplicit, Padding::kSameUpper, Padding::kSameLower})};
  for (int axis = 0; axis < rank; ++axis) {
    window.strides.push_back(random.pick({1, 1, 2, 3}));
    window.dilations.push_back(random.pick({1, 1, 2}));
    window.pads_before.push_back(random.between(0, most_padding));
    window.pads_after.push_back(random.between(0, most_padding));
  }
  return window;
}

Shape random_shape(Random& random, int64_t first, int rank, int64_t least, int64_t most, int64_t last) {
  Shape shape{first};
  for (int axis = 0; axis < rank; ++axis) shape.push_back(random.between(least, most));
  shape.push_back(last);
  return shape;
}

TEST(Gradients, OfConvolutions) {
  for (uint64_t seed = 0; seed < 80; ++seed) {
    Random random(seed);
    const int rank = random.pick({1, 2, 2, 2, 3});
    const int64_t groups = random.pick({1, 1, 3});
    const int64_t depth = random.between(1, 2);
    const int64_t filters = groups * random.between(1, 2);
    const Window window = random_window(random, rank, 2);
    const Shape x = random_shape(random, 2, rank, 5, rank < 3 ? 8 : 5, groups * depth);
    check({x, random_shape(random, filters, rank, 1, 3, depth), {filters}},
          applying(seed % 3 > 0 ? Op(Conv{window, groups}) : Op(ConvTranspose{window, groups})), seed);
  }
}

TEST(Gradients, OfPooling) {
  for (uint64_t seed = 0; seed < 30; ++seed) {
    Random random(seed);
    const int rank = random.between(1, 2);
    Window window = random_window(random, rank, 1);
    window.ceil_mode = random.coin();
    const Pool pool{random.pick({Pool::Kind::kMax, Pool::Kind::kAverage}),
                    spatial(random_shape(random, 1, rank, 2, 3, 1)), window, random.coin()};
    check({random_shape(random, 2, rank, 5, 8, 9)}, applying(pool), seed);
  }
}

TEST(Gradients, OfMovement) {
  const auto with_lists = [](const Op& op, const std::vector<Shape>& lists) {
    check({{3, 4, 2}}, [&](Builder& b, const Terms& x) {
      ValueIds operands{x[0]};
      for (const Shape& list : lists) operands.push_back(b.integers(list));
      return b.add(op, operands);
    });
  };
  with_lists(Reshape{}, {{6, -1}});
  with_lists(Transpose{{2, 0, 1}}, {});
  with_lists(Broadcast{}, {{2, 1, 4, 2}});
  with_lists(Slice{}, {{1, -3}, {9, -1}, {0, 1}});
  with_lists(Slice{}, {{-1}, {-9}, {1}, {-2}});
  with_lists(Gather{0}, {{2, -1, 0}});
  with_lists(Gather{1}, {{3, 3, 0}});
  with_lists(GatherNd{}, {{1, -2}});
  for (int mode = 0; mode <= static_cast<int>(Pad::Mode::kWrap); ++mode)
    with_lists(Pad{static_cast<Pad::Mode>(mode)}, {{1, -1, 0, 2, 2, 1}});
  with_lists(Resize{{0, 1}}, {{5, 3}});
  with_lists(Resize{{0, 1}, Resize::Mode::kLinear, Resize::Coordinates::kHalfPixel}, {{7, 3}});
  check({{2, 3}, {}}, [](Builder& b, const Terms& x) { return b.add(Pad{}, {x[0], b.integers({1, 0, 0, 2}), x[1]}); });
  check({{2, 3}, {2, 1}}, [](Builder& b, const Terms& x) { return concat(b, {x[0], x[1], x[0]}, 1); });
  for (const auto reduction : {ScatterNd::Reduction::kNone, ScatterNd::Reduction::kAdd}) {
    check({{4, 3}, {2, 3}}, [&](Builder& b, const Terms& x) {
      return b.add(ScatterNd{reduction}, {x[0], reshape(b, b.integers({3, 1}), {2, 1}), x[1]});
    });
  }
}

TEST(Gradients, OfAnUnusedInputAreZero) {
  check({{3}, {2}}, [](Builder& /*b*/, const Terms& x) { return x[0] * x[0]; });
}

Graph cross_entropy(const Shape& shape, const Shape& labels) {
  Builder b;
  const ValueId logits = b.input("", {DType::kFloat32, to_dims(shape)});
  b.output("", b.add(train::SparseCrossEntropy{}, {logits, b.integers(labels)}));
  return train::differentiate(b.graph(), std::array<size_t, 1>{0});
}

TEST(CrossEntropy, IsTheNegatedLogSoftmaxAtTheLabel) {
  const Tensor logits = Random(3).tensor(DType::kFloat32, {3, 5});
  const auto by_formula = [](Builder& b, const Terms& x) {
    return x[0].with(b.add(Softmax{1, 1, true}, {x[0]})).gather(b.integers({4, 0, 2}), 1, 1).apply(UnaryKind::kNeg);
  };
  check({{3, 5}}, by_formula);
  Builder b;
  b.output("", by_formula(b, {{b, b.input("", type_of(logits))}}));
  const std::vector<Tensor> expected =
      interpret(train::differentiate(b.graph(), std::array<size_t, 1>{0}), {&logits, 1});
  const std::vector<Tensor> actual = interpret(cross_entropy({3, 5}, {4, 0, 2}), {&logits, 1});
  EXPECT_TRUE(is_close(actual[0], expected[0], 1e-6));
  EXPECT_TRUE(is_close(actual[1], expected[1], 1e-6));
}

TEST(CrossEntropy, NeitherOverflowsNorLosesASmallLoss) {
  const Tensor logits = Tensor::of<float>({2, 2}, {1e30F, -1e30F, 40, 0});
  const std::vector<Tensor> results = interpret(cross_entropy({2, 2}, {1, 0}), {&logits, 1});
  EXPECT_THAT(to_vector<float>(results[0]), testing::ElementsAre(2e30F, testing::FloatEq(std::exp(-40.0F))));
  EXPECT_THAT(to_vector<float>(results[1]), testing::ElementsAre(1, -1, 0, testing::FloatEq(std::exp(-40.0F))));
}

TEST(CrossEntropy, NamesALabelOutOfRange) {
  const Tensor logits(DType::kFloat32, {1, 2});
  EXPECT_THAT(
      [&] {
        interpret(cross_entropy({1, 2}, {2}), {&logits, 1});
      },
      testing::ThrowsMessage<Error>(testing::HasSubstr("the label 2 is outside the 2 classes")));
}

TEST(Gradients, ThatAreMissingAreNamed) {
  Builder b;
  const ValueId x = b.input("", {DType::kFloat32, {2, 1, 3}});
  b.set_origin("RNN 'memory'");
  const ValueId y = b.add(Recurrent{Cell::kTanh}, {x, b.constant(Tensor(DType::kFloat32, {3, 3})), kNoValue,
                                                   b.constant(Tensor(DType::kFloat32, {1, 3}))});
  b.set_origin("QuantizeLinear 'round'");
  const ValueIds parameters{b.scalar(DType::kFloat32, 1), b.scalar(DType::kInt8, 0)};
  b.output("",
           b.add(Dequantize{}, {b.add(Quantize{}, {y, parameters[0], parameters[1]}), parameters[0], parameters[1]}));
  EXPECT_THAT(
      [&] { train::differentiate(b.graph(), std::array<size_t, 1>{0}); },
      testing::ThrowsMessage<Error>(testing::ContainsRegex("no gradient: QuantizeLinear 'round'.*, RNN 'memory'")));
}

}  // namespace
}  // namespace tercel::test
