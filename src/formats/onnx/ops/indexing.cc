// Operators that pick, place or compare elements by their positions.
#include <cmath>

#include "formats/common/movement.h"
#include "formats/onnx/lowering.h"
#include "formats/onnx/ops/inputs.h"
#include "formats/onnx/tensors.h"
#include "ir/ops/nonzero.h"
#include "ir/ops/scatter.h"
#include "ir/ops/top_k.h"
#include "ir/ops/unique.h"

namespace tercel::formats::onnx {
namespace {

using namespace ir;
using enum BinaryKind;
using ScatterReduction = std::optional<ScatterNd::Reduction>;  // None for the mean.

// The mean of each element and its updates, rounded down for integers. No sum on the way overflows.
ValueId scatter_mean(Builder& b, ValueId x, ValueId indices, ValueId updates) {
  const DType dtype = b[x].dtype();
  require(dtype != DType::kBool && dtype == b[updates].dtype(), "there is no mean of ", dtype, " and ",
          b[updates].dtype());
  const DType wide = is_float(dtype) ? DType::kFloat64 : is_signed_integer(dtype) ? DType::kInt64 : DType::kUInt64;
  x = cast(b, x, wide);
  updates = cast(b, updates, wide);
  const auto sum = [&](ValueId old, ValueId added) {
    return b.add(ScatterNd{ScatterNd::Reduction::kAdd}, {old, indices, added});
  };
  const auto ones_like = [&](ValueId like) { return b.add(Broadcast{}, {b.scalar(wide, 1), shape_of(b, like)}); };
  const ValueId ones = ones_like(x);
  const ValueId counts = sum(ones, ones_like(updates));
  const ValueId update_counts = b.add(GatherNd{}, {counts, indices});
  const auto sum_of_shares = [&](BinaryKind division) {
    const ValueId share = binary(b, division, x, counts);
    return sum(share, binary(b, division, updates, update_counts));
  };
  if (is_integer(dtype)) {
    const ValueId carry = binary(b, kFloorDiv, sum_of_shares(kFloorMod), counts);
    return cast(b, binary(b, kAdd, sum_of_shares(kFloorDiv), carry), dtype);
  }
  const ValueId mean = binary(b, kDiv, sum(x, updates), counts);
  if (dtype != wide) return cast(b, mean, dtype);
  const ValueId is_finite = binary_scalar(b, kLess, unary(b, UnaryKind::kAbs, mean), HUGE_VAL);
  return b.add(Select{}, {is_finite, mean, sum_of_shares(kDiv)});
}

ValueId scatter(Builder& b, ValueId x, ValueId indices, ValueId updates, ScatterReduction reduction) {
  return reduction ? b.add(ScatterNd{*reduction}, {x, indices, updates}) : scatter_mean(b, x, indices, updates);
}

ValueId scatter_along(Builder& b, ValueId x, ValueId indices, ValueId updates, int axis, ScatterReduction reduction) {
  const Picks picks(b, x, indices, axis);
  return reshape_to(b, scatter(b, picks.rows, picks.places(b), updates, reduction), {shape_of(b, x)});
}

ScatterReduction reduction_of(Context& c) {
  using Kind = ScatterNd::Reduction;
  return c.choice<ScatterReduction>("reduction", {{"none", Kind::kNone},
                                                  {"add", Kind::kAdd},
                                                  {"mul", Kind::kMul},
                                                  {"min", Kind::kMin},
                                                  {"max", Kind::kMax},
                                                  {"mean", std::nullopt}});
}

ValueId element_indices(Context& c, ValueId x) {
  const ValueId indices = c.input(1);
  require(c.b[indices].rank() == c.b[x].rank(), "the indices ", c.b[indices].dims(), " and the data ", c.b[x].dims(),
          " differ in rank");
  return indices;
}

ValueId lower_gather_elements(Context& c) {
  const ValueId x = c.input(0);
  return gather_along(c.b, x, element_indices(c, x), c.axis(x, 0));
}

ValueId lower_scatter_elements(Context& c) {
  const ValueId x = c.input(0);
  const ValueId indices = element_indices(c, x);
  return scatter_along(c.b, x, indices, c.input(2), c.axis(x, 0), reduction_of(c));
}

ValueId lower_scatter_nd(Context& c) {
  const ValueId x = c.input(0);
  const ValueId indices = c.input(1);
  return scatter(c.b, x, indices, c.input(2), reduction_of(c));
}

// A list with an entry for each index of x's `axis`, laid along that axis of a tensor of the given rank.
ValueId entry_for_each(Builder& b, ValueId list, ValueId x, int axis, int rank) {
  return laid_along(b, reshape_to(b, cast(b, list, DType::kInt64), {axis_size(b, x, axis)}), axis, rank);
}

ValueId lower_tensor_scatter(Context& c) {
  Builder& b = c.b;
  const ValueId cache = c.input(0);
  const ValueId update = c.input(1);
  const int axis = c.axis(cache, -2);
  require(axis > 0, "the sequence axis is the batch axis");
  require(b[update].rank() == b[cache].rank(), "the update ", b[update].dims(), " and the cache ", b[cache].dims(),
          " differ in rank");
  const ValueId capacity = axis_size(b, cache, axis);
  const ValueId length = axis_size(b, update, axis);
  ValueId places =
      provided(b, count_up(b, length), binary(b, kLessEqual, length, capacity), "the update is longer than the cache");
  if (c.has_input(2)) places = binary(b, kAdd, places, entry_for_each(b, c.input(2), cache, 0, axis + 1));
  places = c.choice<bool>("mode", {{"linear", false}, {"circular", true}}) ? binary(b, kFloorMod, places, capacity)
                                                                           : at_least(b, places, 0, "a write index");
  places = b.add(Broadcast{}, {places, concat(b, {sizes_of(b, cache, 0, axis), length})});
  return scatter_along(b, cache, places, update, axis, ScatterNd::Reduction::kNone);
}

ValueId lower_reverse_sequence(Context& c) {
  Builder& b = c.b;
  const ValueId x = c.input(0);
  const int64_t batch_axis = c.integer("batch_axis", 1);
  require((batch_axis == 0 || batch_axis == 1) && c.integer("time_axis", 0) == 1 - batch_axis,
          "the batch and time axes must be 0 and 1, in either order");
  const int time_axis = batch_axis == 0 ? 1 : 0;
  const ValueId lengths = at_least(b, entry_for_each(b, c.input(1), x, 1 - time_axis, 2), 0, "a sequence's length");
  const ValueId times = laid_along(b, count_up(b, axis_size(b, x, time_axis)), time_axis, 2);
  const ValueId mirrored = binary(b, kSub, binary_scalar(b, kSub, lengths, 1), times);
  return gather_along(b, x, b.add(Select{}, {binary(b, kLess, times, lengths), mirrored, times}), time_axis);
}

ValueId lower_one_hot(Context& c) {
  Builder& b = c.b;
  ValueId indices = cast(b, c.input(0), DType::kInt64);
  const ValueId depth = at_least(b, number_input(c, 1), 0, "the depth");
  const ValueId values = reshape(b, c.input(2), {2});
  if (c.opset >= 11) {
    indices = b.add(Select{},
                    {binary_scalar(b, kLess, indices, 0), binary(b, kAdd, indices, reshape(b, depth, {})), indices});
  }
  const ValueId hot = one_hot(b, indices, depth, c.integer("axis", -1));
  return b.add(Select{}, {hot, pick(b, values, Shape{1}), pick(b, values, Shape{0})});
}

ValueId lower_eye_like(Context& c) {
  const ValueId x = c.input(0);
  require(c.b[x].rank() == 2, "expected a matrix, got the shape ", c.b[x].dims());
  const auto dtype = c.optional_attribute<int64_t>("dtype");
  const ValueId ones = c.b.add(Binary{kEqual}, {diagonal_numbers(c.b, x), c.b.integers({c.integer("k", 0)})});
  return cast(c.b, ones, dtype ? to_dtype(*dtype) : c.b[x].dtype());
}

ValueId lower_trilu(Context& c) {
  const ValueId x = c.input(0);
  const ValueId k = c.has_input(1) ? number_input(c, 1) : c.b.integers({0});
  const ValueId diagonals = diagonal_numbers(c.b, x);
  const ValueId kept =
      c.b.add(Binary{kLessEqual}, c.flag("upper", true) ? ValueIds{k, diagonals} : ValueIds{diagonals, k});
  return c.b.add(Select{}, {kept, x, c.b.scalar(c.b[x].dtype(), 0)});
}

ValueIds lower_top_k(Context& c) {
  const ValueId x = c.input(0);
  const ValueId k = c.opset < 10 ? c.b.integers({c.attribute<int64_t>("k")}) : number_input(c, 1);
  c.ignore({"sorted"});  // Without it, any order will do.
  return c.b.add_node(TopK{c.axis(x, -1), c.flag("largest", true)}, {x, k});
}

ValueId lower_non_zero(Context& c) { return swap_last_axes(c.b, c.b.add(NonZero{}, {c.input(0)})); }

// The first input and the attribute "axis". Without that, all the input's elements as a list.
std::pair<ValueId, int> input_and_axis(Context& c) {
  const ValueId x = c.input(0);
  if (c.optional_attribute<int64_t>("axis")) return {x, c.axis(x, 0)};
  return {reshape(c.b, x, {-1}), 0};
}

ValueId lower_compress(Context& c) {
  const auto [x, axis] = input_and_axis(c);
  const ValueId condition = c.input(1);
  require(c.b[condition].rank() == 1, "expected a list of conditions, got ", c.b[condition].type);
  return c.b.add(Gather{axis}, {x, reshape(c.b, c.b.add(NonZero{}, {condition}), {-1})});
}

ValueIds lower_unique(Context& c) {
  const auto [x, axis] = input_and_axis(c);
  return c.b.add_node(Unique{axis, c.flag("sorted", true)}, {x});
}

constexpr Lowering kIndexingLowerings[] = {
    {"Compress", lower_compress},
    {"EyeLike", lower_eye_like},
    {"GatherElements", lower_gather_elements},
    {"NonZero", lower_non_zero},
    {"OneHot", lower_one_hot},
    {"ReverseSequence", lower_reverse_sequence},
    {"Scatter", lower_scatter_elements},
    {"ScatterElements", lower_scatter_elements},
    {"ScatterND", lower_scatter_nd},
    {"TensorScatter", lower_tensor_scatter},
    {"TopK", lower_top_k},
    {"Trilu", lower_trilu},
    {"Unique", lower_unique},
};

}  // namespace

Lowerings indexing_lowerings() { return kIndexingLowerings; }

}  // namespace tercel::formats::onnx
