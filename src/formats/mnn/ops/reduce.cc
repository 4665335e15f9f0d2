// Operators that sum, search or accumulate along axes.

#include "formats/mnn/lowering.h"
#include "ir/ops/cumulative.h"
#include "ir/ops/determinant.h"
#include "ir/ops/top_k.h"

namespace tercel::formats::mnn {
namespace {

using namespace ir;

int known_axis(Context& c, size_t index) {
  const std::vector<int64_t> axes = c.known_integers(index, "an axis");
  require(axes.size() == 1, "expected one axis, got ", axes);
  return normalize_axis(axes[0], c.b[c.input(0)].rank());
}

// The list in the table comes first, then the second input. With neither, all axes are meant.
ValueId reduced_axes(Context& c, const schema::ReductionParam& table) {
  const int rank = c.b[c.input(0)].rank();
  if (items(table.axes()).size() > 0 && rank > 0) return c.b.integers(to_integers(table.axes()));
  return c.has_input(1) && rank > 0 ? c.list_input(1) : c.b.integers(identity_permutation(rank));
}

// MNN never applies the table's coefficient, and its converter writes 0 there.
ValueId reduction(Context& c) {
  Builder& b = c.b;
  const auto& table = c.parameters<schema::ReductionParam>();
  const ValueId x = c.input(0);
  const ValueId axes = reduced_axes(c, table);
  const auto over = [&](Reduce::Kind kind, ValueId terms) {
    const ValueId y = b.add(Reduce{kind}, {terms, axes});
    if (table.keep_dims()) return y;
    const auto dropped = b[axes].integers();
    if (!dropped) unsupported("dropped axes that only a run decides");
    return squeeze(b, y, *dropped);
  };
  switch (table.kind()) {
    using enum schema::ReductionKind;
    case SUM: return over(Reduce::Kind::kSum, x);
    case ASUM: return over(Reduce::Kind::kSum, unary(b, UnaryKind::kAbs, x));
    case SUMSQ: return over(Reduce::Kind::kSum, binary(b, BinaryKind::kMul, x, x));
    case MEAN: return over(Reduce::Kind::kMean, x);
    case MAXIMUM: return over(Reduce::Kind::kMax, x);
    case MINIMUM: return over(Reduce::Kind::kMin, x);
    case PROD: return over(Reduce::Kind::kProduct, x);
    case ANY:
      return cast(b, over(Reduce::Kind::kMax, binary(b, BinaryKind::kLess, b.scalar(b[x].dtype(), 0), x)),
                  b[x].dtype());
    case ALL: return cast(b, over(Reduce::Kind::kMin, cast(b, x, DType::kBool)), b[x].dtype());
    default: unsupported("kind ", static_cast<int>(table.kind()));
  }
}

ValueIds moments(Context& c) {
  Builder& b = c.b;
  const auto& table = c.parameters<schema::MomentsParam>();
  const ValueId x = c.input(0);
  const Shape all = identity_permutation(b[x].rank());
  const std::vector axes = table.axes() != nullptr ? to_integers(table.axes()) : std::vector(all.begin(), all.end());
  const ValueId mean = reduce(b, Reduce::Kind::kMean, x, axes, true);
  const ValueId centred = binary(b, BinaryKind::kSub, x, mean);
  const bool keep_dims = table.keep_dims() && table.axes() != nullptr;
  return {keep_dims ? mean : squeeze(b, mean, axes),
          reduce(b, Reduce::Kind::kMean, binary(b, BinaryKind::kMul, centred, centred), axes, keep_dims)};
}

// Caffe's layer: the best `top_k` indices as floats, and then perhaps their values.
ValueId best_of_blob(Context& c, const schema::ArgMax& table, bool greatest) {
  constexpr int kWholeSample = 10000;
  Builder& b = c.b;
  ValueId x = c.input_of_rank(0, 4);
  require(table.top_k() >= 1, "expected a positive topK, got ", table.top_k());
  int axis = table.axis();
  if (axis == kWholeSample) {
    x = unsqueeze(b, flatten(b, x, 1), Shape{1, 3});
    axis = 2;
  } else if (axis == 0) {  // From before the table had an axis: the last that is longer than 1.
    for (axis = 3; axis > 1 && b[x].dims()[axis].is(1);) --axis;
    if (axis > 1 && !b[x].dims()[axis].is_number()) unsupported("an axis that only a run decides");
  }
  axis = normalize_axis(axis, 4);
  const ValueIds best = b.add_node(TopK{axis, greatest}, {x, b.integers({table.top_k()})});
  const DType dtype = b[x].dtype();
  ValueIds parts{cast(b, best[TopK::kIndices], dtype)};
  if (table.out_max_value() != 0) parts.push_back(best[TopK::kValues]);
  if (table.softmax_threshold() != 0) {
    const ValueId chance = unary(b, UnaryKind::kReciprocal, cast(b, sizes_of(b, x, axis, axis + 1), dtype));
    const ValueId counts = binary(b, BinaryKind::kLessEqual, chance, best[TopK::kValues]);
    for (ValueId& part : parts) part = b.add(Select{}, {counts, part, b.scalar(dtype, 0)});
  }
  return concat(b, parts, table.axis() == kWholeSample ? 1 : axis);
}

ValueId arg_extreme(Context& c) {
  const auto& table = c.parameters<schema::ArgMax>();
  const bool greatest = c.op.type() == schema::OpType::ArgMax;
  if (c.layout(0) == Layout::NC4HW4) return best_of_blob(c, table, greatest);
  const ValueId x = c.input(0);
  const int axis = normalize_axis(table.axis(), c.b[x].rank());
  const ValueId best = c.b.add(ArgReduce{greatest ? ArgReduce::Kind::kMax : ArgReduce::Kind::kMin, axis}, {x});
  return cast(c.b, squeeze(c.b, best, Shape{axis}), DType::kInt32);
}

// The result is sorted, whether or not the table asks for it.
Operands top_k(Context& c) {
  const ValueId x = c.input(0);
  const int axis = c.has_input(2) ? known_axis(c, 2) : normalize_axis(-1, c.b[x].rank());
  const ValueIds best =
      c.b.add_node(TopK{axis, c.parameters_or_defaults<schema::TopKV2>().largest()}, {x, c.list_input(1)});
  return {{best[TopK::kValues], c.layout(0)}, {cast(c.b, best[TopK::kIndices], DType::kInt32), c.layout(1)}};
}

ValueId cumulative_sum(Context& c) {
  const auto& table = c.parameters_or_defaults<schema::CumSum>();
  return c.b.add(Cumulative{Cumulative::Kind::kSum, table.exclusive(), table.reverse()}, {c.input(0), c.list_input(1)});
}

ValueId cumulative_product(Context& c) {
  return c.b.add(Cumulative{Cumulative::Kind::kProduct},
                 {c.input(0), c.b.integers({c.parameters<schema::Axis>().axis()})});
}

Operand cosine_similarity(Context& c) {
  constexpr double kEpsilon = 1e-8;
  Builder& b = c.b;
  const Shape axis{known_axis(c, 2)};
  const auto dot = [&](size_t i, size_t j) {
    return reduce(b, Reduce::Kind::kSum, b.add(Binary{BinaryKind::kMul}, {c.input(i), c.input(j)}), axis, false);
  };
  const ValueId squares =
      binary_scalar(b, BinaryKind::kAdd, b.add(Binary{BinaryKind::kMul}, {dot(0, 0), dot(1, 1)}), kEpsilon);
  return {b.add(Binary{BinaryKind::kDiv}, {dot(0, 1), unary(b, UnaryKind::kSqrt, squares)}), Layout::NCHW};
}

ValueId determinant(Context& c) { return c.b.add(Determinant{}, {c.input(0)}); }

using Type = schema::OpType;

constexpr Lowering kReduceLowerings[] = {
    {Type::Reduction, reduction},
    {Type::Moments, moments},
    {Type::ArgMax, arg_extreme},
    {Type::ArgMin, arg_extreme},
    {Type::TopKV2, top_k},
    {Type::CumSum, cumulative_sum},
    {Type::CumProd, cumulative_product},
    {Type::CosineSimilarity, cosine_similarity},
    {Type::Det, determinant},
};

}  // namespace

Lowerings reduce_lowerings() { return kReduceLowerings; }

}  // namespace tercel::formats::mnn
