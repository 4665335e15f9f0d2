// What is known of shapes and small contents before a run.
#include "base/check.h"
#include "failure.h"
#include "ir/compose.h"

namespace tercel::ir {
namespace {

using enum BinaryKind;

class Inference : public testing::Test {
 protected:
  ValueId input(Dims dims, DType dtype = DType::kFloat32) { return b.input("", {dtype, std::move(dims)}); }
  ValueId shape_of(Dims dims) { return b.add(ShapeOf{}, {input(std::move(dims))}); }
  std::string dims(ValueId id) const { return tercel::text(b[id].dims()); }
  std::string elements(ValueId id) const { return tercel::text(b[id].elements()); }

  Builder b;
  const Dim n = Dim::symbol("n");
  const Dim m = Dim::symbol("m");
  const Dim open = Dim::unknown();
};

TEST_F(Inference, AnUnknownIsNotItself) {
  EXPECT_TRUE(n.is(Dim::symbol("n")));
  EXPECT_FALSE(n.is(m));
  EXPECT_FALSE(open.is(open));
  EXPECT_TRUE(open.may_be(n) && n.may_be(m) && n.may_be(3));
}

TEST_F(Inference, BroadcastKeepsWhatIsCertain) {
  EXPECT_EQ(dims(binary(b, kAdd, input({n, 1, n, n, 4, open}), input({1, m, n, m, m, 1}))), "[n,m,n,?,4,?]");
}

TEST_F(Inference, ConcatLearnsFromEveryPart) {
  EXPECT_EQ(dims(concat(b, {input({open, n, 2}), input({m, 5, 3})}, 2)), "[m,5,5]");
  EXPECT_EQ(dims(concat(b, {input({n}), input({n})})), "[?]");
}

TEST_F(Inference, WindowKeepsASymbolOnlyIfItKeepsTheSize) {
  const ValueIds operands = {input({n, m, m, 3}), input({8, 3, 3, 3})};
  EXPECT_EQ(dims(b.add(Conv{{.strides = {1, 2}, .padding = Padding::kSameUpper}}, operands)), "[n,m,?,8]");
  EXPECT_EQ(dims(b.add(Conv{{.pads_before = {2, 1}, .pads_after = {0, 0}}}, operands)), "[n,m,?,8]");
}

TEST_F(Inference, MatMulAndSliceKeepSymbols) {
  EXPECT_EQ(dims(b.add(MatMul{}, {input({n, 1, m, open}), input({3, 4, 5})})), "[n,3,m,5]");
  EXPECT_EQ(dims(slice(b, input({n}), 0, 0, INT64_MAX)), "[n]");
  EXPECT_EQ(dims(slice(b, input({n}), 0, 0, 5)), "[?]");
}

TEST_F(Inference, ReshapeCancelsSymbols) {
  const ValueId x = input({n, 3, 4});
  EXPECT_EQ(dims(reshape_to(b, x, {sizes_of(b, x, 0, 1), b.integers({-1})})), "[n,12]");
  EXPECT_EQ(dims(reshape(b, x, {-1, 12})), "[n,12]");
  EXPECT_EQ(dims(reshape(b, x, {-1, 6})), "[?,6]");
  EXPECT_EQ(dims(squeeze(b, unsqueeze(b, x, Shape{0, -1}), Shape{0})), "[n,3,4,1]");
}

TEST_F(Inference, PartlyKnownListsMove) {
  const ValueId shape = shape_of({n, 3, open});
  EXPECT_EQ(elements(concat(b, {pick(b, shape, Shape{2, 0}), b.integers({7}), slice(b, shape, 0, 1, 2)})), "[?,n,7,3]");
  EXPECT_EQ(elements(b.add(Gather{}, {shape, input({1}, DType::kInt64)})), "[?]");
  EXPECT_FALSE(b[shape].known);
  EXPECT_EQ(b[pick(b, shape, Shape{1})].scalar(), 3);
}

TEST_F(Inference, PartlyKnownListsTakeArithmetic) {
  const ValueId shape = shape_of({n, m, 6});
  EXPECT_EQ(elements(binary(b, kMul, shape, b.integers({1, 2, 2}))), "[n,?,12]");
  EXPECT_EQ(elements(binary(b, kSub, b.integers({0}), shape)), "[?,?,-6]");
}

TEST_F(Inference, NarrowingWrapsAsInARun) {
  const ValueId narrow = cast(b, shape_of({n, (int64_t{1} << 32) + 5}), DType::kInt32);
  EXPECT_EQ(elements(narrow), "[n,5]");
  EXPECT_EQ(elements(binary_scalar(b, kMul, narrow, 1 << 30)), "[?,1073741824]");
  EXPECT_EQ(elements(cast(b, cast(b, narrow, DType::kFloat32), DType::kInt64)), "[?,?]");
}

TEST_F(Inference, AnExpectationHidesNothing) {
  EXPECT_EQ(elements(b.add(Expect{"no"}, {shape_of({n, 3}), input({}, DType::kBool)})), "[n,3]");
}

TEST_F(Inference, OnlySmallResultsAreComputed) {
  const auto filled = [&](int64_t size) { return b.add(Broadcast{}, {b.integers({1}), b.integers({size})}); };
  EXPECT_TRUE(b[filled(kMaxTrackedElements)].known);
  EXPECT_FALSE(b[filled(kMaxTrackedElements + 1)].known);
  EXPECT_THAT([&] { filled(kMaxElements + 1); }, fails("2^40", ErrorKind::kLimitExceeded));
}

TEST_F(Inference, ARankMustBeKnown) {
  const ValueIds operands = {input({4}), input({n}, DType::kInt64)};
  EXPECT_THAT([&] { b.add(Reshape{}, operands); }, fails("fixed length", ErrorKind::kUnsupported));
}

}  // namespace
}  // namespace tercel::ir
