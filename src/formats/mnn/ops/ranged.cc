#include "formats/mnn/ops/ranged.h"

#include "formats/mnn/lowering.h"
#include "ir/ops/expect.h"
#include "ir/ops/ranged.h"

namespace tercel::formats::mnn {
namespace ranged {
namespace {

using namespace ir;
using enum BinaryKind;
using enum DType;
using enum plain::RangeFormula;

struct Ends {
  ValueId min;
  ValueId max;
};

ValueId bound(Context& c, size_t index) {
  const ValueId x = c.input(index);
  require(c.b[x].dtype() == kFloat32, "expected the end of a range in input ", index, ", got ", c.b[x].type);
  return c.b[x].rank() == 0 ? x : reshape(c.b, x, {});
}

Ends range_at(Context& c, size_t index) { return {bound(c, index), bound(c, index + 1)}; }

Ends derive(Builder& b, const DeriveRange& op, const ValueIds& bounds) {
  const ValueIds results = b.add_node(op, bounds);
  return {results[0], results[1]};
}

ValueId to_reals(Builder& b, RangeFormula formula, ValueId x, Ends range) {
  return b.add(FromRanged{formula}, {x, range.min, range.max});
}

ValueId to_integers(Builder& b, const ToRanged& op, ValueId x, Ends range) {
  return b.add(op, {x, range.min, range.max});
}

ValueId integer_for(Builder& b, double real, DType dtype, Ends range, bool unbounded = false) {
  return to_integers(b, {dtype, kOnGridInDouble, Ties::kAway, unbounded}, b.scalar(kFloat32, real), range);
}

ValueId moved(Builder& b, RangeFormula formula, ValueId x, Ends from, DType dtype, Ends to) {
  return to_integers(b, {dtype, formula}, to_reals(b, formula, x, from), to);
}

Ends hull(Builder& b, Ends first, Ends second) {
  return {binary(b, kMin, first.min, second.min), binary(b, kMax, first.max, second.max)};
}

// The range around zero that holds `range` `times` over.
Ends symmetric(Builder& b, Ends range, double times) {
  const ValueId reach = binary(b, kMax, unary(b, UnaryKind::kNeg, range.min), range.max);
  const ValueId max = binary_scalar(b, kMul, reach, times);
  return {unary(b, UnaryKind::kNeg, max), max};
}

Ends extremes(Builder& b, ValueId x) {
  const ValueId flat = reshape(b, x, {-1});
  return {reduce(b, Reduce::Kind::kMin, flat, Shape{0}, false), reduce(b, Reduce::Kind::kMax, flat, Shape{0}, false)};
}

RangeFormula formula_of(schema::QuantizeMode mode) {
  switch (mode) {
    case schema::QuantizeMode::MIN_COMBINED: return kFromMinimum;
    case schema::QuantizeMode::MIN_FIRST: return kOnGrid;
    case schema::QuantizeMode::SCALED: return kSymmetric;
  }
  unsupported("the mode ", static_cast<int>(mode));
}

void expect_bytes(const Builder& b, ValueId x) {
  require(is_integer(b[x].dtype()) && size_of(b[x].dtype()) == 1, "expected integers of 8 bits, got ", b[x].dtype());
}

// A zero point that the kernels can take as an attribute.
std::optional<int32_t> fixed_zero(const Builder& b, ValueId zero, DType dtype) {
  const std::optional<double> value = b[zero].scalar();
  if (!value || *value < range_of(dtype).low || *value > range_of(dtype).high) return std::nullopt;
  return static_cast<int32_t>(*value);
}

// The sums and their range. The weights' first axis is the result's channels. Zero points that only a run decides
// leave the weights in 8 bits and x in 16, which the fast kernels still take.
template <class Product>
ValueIds ranged_product(Context& c, Product product, ValueId x, ValueId weights, bool is_grouped) {
  Builder& b = c.b;
  expect_bytes(b, x);
  expect_bytes(b, weights);
  require(c.input_count() >= 5, "expected the ranges of both factors");
  const Ends x_range = range_at(c, c.input_count() - 4);
  const Ends weight_range = range_at(c, c.input_count() - 2);
  const ValueId x_zero = integer_for(b, 0, b[x].dtype(), x_range, true);
  const ValueId weight_zero = integer_for(b, 0, b[weights].dtype(), weight_range, true);

  product.integers.emplace();
  if (const auto zero = fixed_zero(b, x_zero, b[x].dtype())) {
    product.integers->x_zero = *zero;
  } else {
    constexpr double kReach = 32767 - 255;
    const ValueId fits = binary_scalar(b, kLessEqual, unary(b, UnaryKind::kAbs, x_zero), kReach);
    const ValueId checked = b.add(Expect{"the range of a factor lies too far from zero"}, {x_zero, fits});
    const ValueId wide = cast(b, x, kInt32);
    x = cast(b, binary(b, kSub, wide, checked), kInt16);
  }
  const std::optional<int32_t> zero = fixed_zero(b, weight_zero, b[weights].dtype());
  product.integers->weight_zeros = {zero.value_or(0)};
  ValueId sums = b.add(product, {x, weights});
  if (!zero) {
    // x (w - zero) = x w - zero (x 1)
    const ValueId filters = is_grouped ? sizes_of(b, weights, 0, 1) : b.integers({1});
    const ValueId shape = concat(b, {filters, sizes_of(b, weights, 1, b[weights].rank())});
    const ValueId totals = b.add(product, {x, b.add(Broadcast{}, {b.scalar(b[weights].dtype(), 1), shape})});
    sums = binary(b, kSub, sums, binary(b, kMul, totals, weight_zero));
  }
  const Ends range =
      derive(b, {DeriveRange::Rule::kProduct}, {x_range.min, x_range.max, weight_range.min, weight_range.max});
  return {sums, range.min, range.max};
}

ValueIds matmul(Context& c) {
  const auto& table = c.parameters<schema::QuantizedMatMul>();
  ValueId x = c.input_of_rank(0, 2);
  ValueId weights = c.input_of_rank(1, 2);
  if (table.transpose_a()) x = swap_last_axes(c.b, x);
  if (!table.transpose_b()) weights = swap_last_axes(c.b, weights);
  return ranged_product(c, MatMul{.transpose_b = true}, x, weights, false);
}

ValueIds quantize(Context& c) {
  Builder& b = c.b;
  const auto& table = c.parameters<schema::QuantizeV2>();
  if (table.round_mode() < schema::RoundMode::MIN || table.round_mode() > schema::RoundMode::MAX) {
    unsupported("the rounding mode ", static_cast<int>(table.round_mode()));
  }
  const ToRanged op{to_dtype(table.type()), formula_of(table.mode()),
                    table.round_mode() == schema::RoundMode::HALF_TO_EVEN ? Ties::kToEven : Ties::kAway};
  require(is_integer(op.to), "can't quantize to ", op.to);
  const Ends asked = range_at(c, 1);
  Ends range = derive(b, {DeriveRange::Rule::kWidened}, {asked.min, asked.max});
  const ValueId y = to_integers(b, op, c.input(0), range);
  if (op.formula == kSymmetric) range = derive(b, {DeriveRange::Rule::kSymmetric, op.to}, {range.min, range.max});
  return {y, range.min, range.max};
}

ValueIds least_and_greatest(Context& c) {
  const Ends range = extremes(c.b, c.input(0));
  return {range.min, range.max};
}

// The formula rounds the integers to float anyway, and floats have the faster search.
ValueIds requantization_range(Context& c) {
  Builder& b = c.b;
  const Ends range = range_at(c, 1);
  const DType dtype = b[c.input(0)].dtype();
  const Ends used = extremes(b, cast(b, c.input(0), kFloat32));
  const auto real = [&](ValueId end) { return to_reals(b, kOnGridInDouble, cast(b, end, dtype), range); };
  return {binary_scalar(b, kMin, real(used.min), 0), real(used.max)};
}

ValueIds requantize(Context& c) {
  const Ends from = range_at(c, 1);
  const Ends to = range_at(c, 3);
  return {c.b.add(NarrowRanged{}, {c.input(0), from.min, from.max, to.min, to.max}), to.min, to.max};
}

// With three inputs, the bias and its range are the table's.
ValueIds bias_add(Context& c) {
  Builder& b = c.b;
  const auto& table = c.parameters_or_defaults<schema::QuantizedBiasAdd>();
  const ValueId x = c.channels_last_input(0);
  expect_bytes(b, x);
  const bool is_stored = c.input_count() == 3;
  const Ends x_range = range_at(c, is_stored ? 1 : 2);
  const Ends bias_range =
      is_stored ? Ends{b.scalar(kFloat32, table.min()), b.scalar(kFloat32, table.max())} : range_at(c, 4);
  ValueId bias = kNoValue;
  if (is_stored) {
    const auto [low, high] = range_of(b[x].dtype());
    for (const int32_t value : items(table.bias())) require(value >= low && value <= high, "it has the bias ", value);
    bias = cast(b, b.constant(c.constants.of(table.bias(), {items(table.bias()).size()})), b[x].dtype());
  } else {
    bias = c.input_of_rank(1, 1);
  }
  require(b[x].rank() > 0 && b[x].dims().back().may_be(b[bias].dims()[0]), "a bias of shape ", b[bias].dims(),
          " doesn't suit the shape ", b[x].dims());

  const Ends range = symmetric(b, hull(b, x_range, bias_range), 1 << 17);
  const ValueId wide_bias = moved(b, kOnGrid, bias, bias_range, kInt32, range);
  const ValueId addend = binary(b, kAdd, wide_bias, integer_for(b, 0, kInt32, range));
  const ValueId y = binary(b, kAdd, moved(b, kOnGrid, x, x_range, kInt32, range), addend);
  return {c.from_channels_last(y), range.min, range.max};
}

ValueIds relu(Context& c) {
  const Ends range = range_at(c, 1);
  const ValueId x = c.input(0);
  return {binary(c.b, kMax, x, integer_for(c.b, 0, c.b[x].dtype(), range)), range.min, range.max};
}

ValueIds relu6(Context& c) {
  ValueIds results = relu(c);
  results[0] = binary(c.b, kMin, results[0], integer_for(c.b, 6, c.b[results[0]].dtype(), {results[1], results[2]}));
  return results;
}

// x in the range of a sum. Several elements lie on the line through what 0 and 1 become, and one is moved itself.
ValueId summand(Builder& b, ValueId x, Ends from, Ends to, ValueId is_single) {
  const auto move = [&](ValueId value) { return moved(b, kOnGridInDouble, value, from, kInt32, to); };
  const ValueId origin = move(b.scalar(b[x].dtype(), 0));
  const ValueId step = binary(b, kSub, move(b.scalar(b[x].dtype(), 1)), origin);
  const ValueId on_line = binary(b, kAdd, binary(b, kMul, cast(b, x, kInt32), step), origin);
  return b[is_single].scalar() == 0.0 ? on_line : b.add(Select{}, {is_single, move(x), on_line});
}

}  // namespace

bool has_ranges(const Context& c) {
  return c.input_count() >= 3 && is_float(c.b[c.input(c.input_count() - 1)].dtype());
}

ValueId dequantize(Context& c) {
  const RangeFormula formula = formula_of(c.parameters<schema::Dequantize>().mode());
  return to_reals(c.b, formula, c.input(0), range_at(c, 1));
}

ValueIds add(Context& c) {
  Builder& b = c.b;
  const ValueId x = c.input(0);
  const ValueId y = in_layout(b, c.operand(1), c.layout(0));
  expect_bytes(b, x);
  expect_bytes(b, y);
  const Ends x_range = range_at(c, 2);
  const Ends y_range = range_at(c, 4);
  const Ends range = symmetric(b, hull(b, x_range, y_range), 1 << 14);
  const auto is_single = [&](ValueId value) {
    return binary_scalar(b, kEqual, reshape(b, size_product(b, value, 0, b[value].rank()), {}), 1);
  };
  const ValueId only_x = is_single(x);
  const ValueId only_y = binary(b, kAnd, unary(b, UnaryKind::kNot, only_x), is_single(y));
  const ValueId left = summand(b, x, x_range, range, only_x);
  return {binary(b, kAdd, left, summand(b, y, y_range, range, only_y)), range.min, range.max};
}

// The axis is the first input, or else the table's.
ValueIds concatenate(Context& c) {
  Builder& b = c.b;
  const size_t first = c.input_count() % 3;
  const size_t count = c.input_count() / 3;
  require(first < 2, "expected a minimum and a maximum for each part");
  const std::vector<int64_t> axis = first == 1 ? c.known_integers(0, "an axis")
                                               : std::vector<int64_t>{c.parameters<schema::QuantizedConcat>().axis()};
  require(axis.size() == 1, "expected one axis, got ", axis.size());
  const auto range_of_part = [&](size_t i) {
    return Ends{bound(c, first + count + i), bound(c, first + 2 * count + i)};
  };

  const DType dtype = b[c.input(first)].dtype();
  Ends range = range_of_part(0);
  for (size_t i = 1; i < count; ++i) range = hull(b, range, range_of_part(i));
  range.min = binary_scalar(b, kMin, range.min, 0);
  if (is_signed_integer(dtype)) range = symmetric(b, range, 1);

  ValueIds parts;
  for (size_t i = 0; i < count; ++i) {
    const ValueId part = in_layout(b, c.operand(first + i), c.layout(first));
    const Ends own = range_of_part(i);
    const ValueId same_min = binary(b, kEqual, own.min, range.min);
    const ValueId stays = binary(b, kAnd, same_min, binary(b, kEqual, own.max, range.max));
    parts.push_back(b.add(Select{}, {stays, part, moved(b, kOnGrid, part, own, dtype, range)}));
  }
  return {concat(b, parts, normalize_axis(axis[0], b[parts[0]].rank())), range.min, range.max};
}

ValueIds convolve(Context& c, const Conv& conv, ValueId weights) {
  ValueIds results = ranged_product(c, conv, c.channels_last_input(0), weights, conv.groups > 1);
  results[0] = c.from_channels_last(results[0]);
  return results;
}

// An average in floats errs by less than half of the least distance between two averages, so adding that half makes
// truncation exact.
ValueId average(Builder& b, const Pool& pool, ValueId x) {
  constexpr int64_t kMostTapsInFloat32 = 1024;
  if (b[x].dtype() != kUInt8) unsupported(b[x].dtype(), " tensors");
  const int64_t taps = element_count(pool.taps);
  const ValueId means = b.add(pool, {cast(b, x, taps <= kMostTapsInFloat32 ? kFloat32 : kFloat64)});
  return cast(b, binary_scalar(b, kAdd, means, 0.5 / static_cast<double>(taps)), kUInt8);
}

ValueIds with_input_range(Context& c, ValueId y) {
  const Ends range = range_at(c, c.input_count() - 2);
  return {y, range.min, range.max};
}

}  // namespace ranged

Lowerings ranged_lowerings() {
  using enum schema::OpType;
  static constexpr Lowering kRangedLowerings[] = {
      {QuantizedBiasAdd, ranged::bias_add},
      {QuantizedMatMul, ranged::matmul},
      {QuantizedRelu, ranged::relu},
      {QuantizedRelu6, ranged::relu6},
      {QuantizeMaxMin, ranged::least_and_greatest},
      {QuantizeV2, ranged::quantize},
      {RequantizationRange, ranged::requantization_range},
      {Requantize, ranged::requantize},
  };
  return kRangedLowerings;
}

}  // namespace tercel::formats::mnn
