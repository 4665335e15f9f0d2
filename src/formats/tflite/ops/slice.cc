// Operators that take parts of a tensor.
#include <bit>
#include <vector>

#include "formats/tflite/lowering.h"
#include "formats/tflite/ops/axes.h"
#include "formats/tflite/ops/hybrid.h"
#include "formats/tflite/ops/product.h"

namespace tercel::formats::tflite {
namespace {

using namespace ir;
using enum schema::Builtin;
using enum BinaryKind;

// As a slice's bound, this lies past the end of any axis, and its negative before the start.
constexpr int64_t kFar = kMaxElements + 1;

// The list `sizes` with `rest` in place of each -1. Sums and products, unlike a select, keep the other sizes known
// while `rest` is not.
ValueId fill_in(Builder& b, ValueId sizes, ValueId rest) {
  const ValueId is_open = cast(b, binary_scalar(b, kEqual, sizes, -1), DType::kInt64);
  return binary(b, kAdd, sizes, binary(b, kMul, is_open, binary_scalar(b, kAdd, rest, 1)));
}

// (x, begin, size)
ValueId lower_slice(Context& c) {
  Builder& b = c.b;
  const ValueId x = c.input(0);
  const ValueId begin = c.non_negative(c.list_input(1), "a start");
  const ValueId given = c.list_input(2);
  const Dims starts = b[begin].elements();
  const Dims lengths = b[given].elements();
  const auto check = [&](bool fits) {
    require(fits, "a slice of size ", lengths, " from ", starts, " doesn't fit in the shape ", b[x].dims());
  };
  check(starts.size() == b[x].dims().size() && lengths.size() == starts.size());

  const ValueId sizes = c.non_negative(fill_in(b, given, binary(b, kSub, b.add(ShapeOf{}, {x}), begin)), "a size");
  const ValueId part =
      b.add(Slice{}, {x, begin, binary(b, kAdd, begin, sizes), b.integers(identity_permutation(b[x].rank()))});
  check(std::ranges::equal(b[part].dims(), b[sizes].elements(), &Dim::may_be));
  // A slice stops at the end of an axis without complaint. The reshape fails instead.
  return b[part].type.is_static() ? part : reshape_to(b, part, {sizes});
}

// x[...] in Python's notation, where entry i of the lists (begin, end, strides) and bit i of each mask make up the i-th
// subscript: a range, an index, a new axis or the ellipsis.
class StridedSlice {
 public:
  explicit StridedSlice(Context& c)
      : b_(c.b),
        options_(c.options<schema::StridedSliceOptions>()),
        x_(c.input(0)),
        begin_(c.list_input(1)),
        end_(c.list_input(2)),
        strides_(c.list_input(3)) {}

  ValueId lower() {
    const auto count = static_cast<int>(b_[begin_].elements().size());
    require(count <= 2 * kMaxRank && b_[end_].dims()[0].is(count) && b_[strides_].dims()[0].is(count),
            "begin, end and strides have the shapes ", b_[begin_].dims(), ", ", b_[end_].dims(), " and ",
            b_[strides_].dims());
    const uint32_t all = (1U << count) - 1;
    const uint32_t ellipses = options_.ellipsis_mask() & all;
    const int named_axes = count - std::popcount(ellipses | (options_.new_axis_mask() & all));
    const int other_axes = b_[x_].rank() - named_axes;
    require(std::popcount(ellipses) <= 1, "there is more than one ellipsis");
    require(other_axes >= 0, "the shape ", b_[x_].dims(), " has too few dimensions for ", named_axes, " subscripts");

    Shape new_axes;
    Shape dropped_axes;
    int axis = 0;
    for (int i = 0; i < count; ++i) {
      if (is_set(options_.ellipsis_mask(), i)) {
        axis += other_axes;
      } else if (is_set(options_.new_axis_mask(), i)) {
        new_axes.push_back(axis - dropped_axes.rank() + new_axes.rank());
      } else if (is_set(options_.shrink_axis_mask(), i)) {
        dropped_axes.push_back(axis);
        add_index(i, axis++);
      } else {
        add_range(i, axis++);
      }
    }
    const ValueId result = squeeze(b_, sliced(), dropped_axes);
    return new_axes.empty() ? result : unsqueeze(b_, result, new_axes);
  }

 private:
  static bool is_set(int32_t mask, int bit) { return (mask >> bit & 1) != 0; }
  ValueId entry(ValueId list, int i) { return pick(b_, list, Shape{i}); }
  ValueId minus_one_if_negative(ValueId x) { return binary_scalar(b_, kMin, unary(b_, UnaryKind::kSign, x), 0); }

  void add(int axis, ValueId start, ValueId end, ValueId step) {
    axes_.push_back(axis);
    starts_.push_back(start);
    ends_.push_back(end);
    steps_.push_back(step);
  }

  // One long step from the index reaches nothing else. It leads away from the end that the index counts from, so that
  // an index out of range gives nothing, which then can't be squeezed.
  void add_index(int i, int axis) {
    const ValueId index = is_set(options_.begin_mask(), i) ? b_.integers({0}) : entry(begin_, i);
    const ValueId far =
        b_.add(Select{}, {binary_scalar(b_, kLess, index, 0), b_.integers({-kFar}), b_.integers({kFar})});
    add(axis, index, far, far);
  }

  // Where a range starts, counted from the front: in [0, size] or, if it steps backwards, in [-1, size - 1].
  ValueId position_of(ValueId start, int axis, ValueId step) {
    const ValueId size = sizes_of(b_, x_, axis, axis + 1);
    const ValueId position = binary(b_, kSub, start, binary(b_, kMul, minus_one_if_negative(start), size));
    const ValueId least = minus_one_if_negative(step);
    return binary(b_, kMax, binary(b_, kMin, position, binary(b_, kAdd, size, least)), least);
  }

  void add_range(int i, int axis) {
    const bool from_edge = is_set(options_.begin_mask(), i);
    const bool to_edge = is_set(options_.end_mask(), i);
    const ValueId step = entry(strides_, i);
    if (from_edge && to_edge && b_[step].scalar() == 1) return;

    const ValueId ahead = binary_scalar(b_, kMul, unary(b_, UnaryKind::kSign, step), kFar);
    const ValueId start = from_edge ? unary(b_, UnaryKind::kNeg, ahead) : entry(begin_, i);
    ValueId end = to_edge ? ahead : entry(end_, i);
    if (options_.offset() && !to_edge) {
      // `end` is then a distance from the start. A sum below 0 lies before the front, and doesn't count from the back.
      end = binary(b_, kAdd, end, position_of(start, axis, step));
      end = b_.add(Select{}, {binary_scalar(b_, kLess, end, 0), b_.integers({-kFar}), end});
    }
    add(axis, start, end, step);
  }

  ValueId sliced() {
    if (axes_.empty()) return x_;
    return b_.add(Slice{}, {x_, concat(b_, starts_), concat(b_, ends_), b_.integers(axes_), concat(b_, steps_)});
  }

  Builder& b_;
  const schema::StridedSliceOptions& options_;
  ValueId x_, begin_, end_, strides_;
  Shape axes_;
  ValueIds starts_, ends_, steps_;
};

ValueId lower_strided_slice(Context& c) { return StridedSlice(c).lower(); }

ValueId lower_reverse_v2(Context& c) {
  Builder& b = c.b;
  const ValueId x = c.input(0);
  const ValueId axes = c.list_input(1);
  const size_t count = b[axes].elements().size();
  const ValueId minus_ones = b.integers(std::vector<int64_t>(count, -1));
  return b.add(Slice{}, {x, minus_ones, b.integers(std::vector<int64_t>(count, -kFar)), axes, minus_ones});
}

// (x, lengths). Each item of the batch has that many of its first elements reversed.
ValueId lower_reverse_sequence(Context& c) {
  Builder& b = c.b;
  const auto& options = c.options<schema::ReverseSequenceOptions>();
  const int rank = b[c.input(0)].rank();
  Shape order = {normalize_axis(options.batch_dim(), rank), normalize_axis(options.seq_dim(), rank)};
  require(order[0] != order[1], "the batch and the sequence are both axis ", order[0]);
  for (int axis = 0; axis < rank; ++axis) {
    if (axis != order[0] && axis != order[1]) order.push_back(axis);
  }
  const ValueId x = transpose(b, c.input(0), order);
  const ValueId size = sizes_of(b, x, 1, 2);
  const ValueId given = with_rank(b, c.non_negative(c.list_input(1), "a length"), 2);
  const ValueId lengths =
      c.expect(given, binary(b, kLessEqual, given, size), "a length is greater than the sequence's");
  const ValueId steps = positions(b, size);
  const ValueId mirrored = binary(b, kSub, binary_scalar(b, kSub, lengths, 1), steps);
  const ValueId sources = b.add(Select{}, {binary(b, kLess, steps, lengths), mirrored, steps});
  return transpose(b, b.add(Gather{1, 1}, {x, sources}), inverse_permutation(order));
}

// Checked before anything is made for each of them.
int64_t part_count(const Context& c, int64_t declared) {
  require(declared == static_cast<int64_t>(c.output_count()), "expected ", declared, " outputs, got ",
          c.output_count());
  return declared;
}

// Consecutive parts of x along the axis in input `index`. `sizes_for` makes the list of their sizes from the axis's.
template <class SizesFor>
ValueIds split_along_input(Context& c, ValueId x, size_t index, const SizesFor& sizes_for) {
  Builder& b = c.b;
  if (is_known(c, index)) {
    const int axis = c.known_axis(index, b[x].rank());
    return split(b, x, axis, sizes_for(sizes_of(b, x, axis, axis + 1)));
  }
  const ValueId axis = axes_input(c, index, 1, b[x].rank());
  const ValueId whole = b.add(Gather{}, {b.add(ShapeOf{}, {x}), axis});
  const ValueId given = sizes_for(whole);
  const ValueId fit = binary(b, kEqual, reduce(b, Reduce::Kind::kSum, given, Shape{0}, true), whole);
  const ValueId sizes = c.expect(given, fit, "the parts don't add up to the axis");
  ValueIds parts;
  ValueId start = b.integers({0});
  for (int64_t i = 0; i < b[sizes].type.size(); ++i) {
    const ValueId end = binary(b, kAdd, start, pick(b, sizes, Shape{i}));
    parts.push_back(b.add(Slice{}, {x, start, end, axis}));
    start = end;
  }
  return parts;
}

// (axis, x)
ValueIds lower_split(Context& c) {
  Builder& b = c.b;
  const int64_t count = part_count(c, c.options<schema::SplitOptions>().num_splits());
  return split_along_input(c, c.input(1), 0, [&](ValueId whole) {
    return b.add(Broadcast{}, {binary_scalar(b, kDiv, whole, static_cast<double>(count)), b.integers({count})});
  });
}

// (x, sizes, axis). One size may be -1, for what the others leave.
ValueIds lower_split_v(Context& c) {
  Builder& b = c.b;
  const int64_t count = part_count(c, c.options<schema::SplitVOptions>().num_splits());
  const ValueId x = c.input(0);
  const ValueId sizes = c.list_input(1);
  require(b[sizes].dims()[0].is(count), "expected ", count, " sizes, got ", b[sizes].type);
  const ValueId others = reduce(b, Reduce::Kind::kSum, binary_scalar(b, kMax, sizes, 0), Shape{0}, true);
  return split_along_input(c, x, 2, [&](ValueId whole) {
    return c.non_negative(fill_in(b, sizes, binary(b, kSub, whole, others)), "a size");
  });
}

ValueIds lower_unpack(Context& c) {
  const auto& options = c.options<schema::UnpackOptions>();
  const ValueId x = c.input(0);
  const int axis = normalize_axis(options.axis(), c.b[x].rank());
  ValueIds parts = split(c.b, x, axis, c.b.integers(std::vector<int64_t>(part_count(c, options.num()), 1)));
  for (ValueId& part : parts) part = squeeze(c.b, part, Shape{axis});
  return parts;
}

ValueId indices_input(Context& c, size_t index) { return c.non_negative(c.input(index), "an index"); }

ValueId lower_gather(Context& c) {
  const auto& options = c.options<schema::GatherOptions>();
  const ValueIds operands = {c.input(0), indices_input(c, 1)};
  const int batch_dims = options.batch_dims() + (options.batch_dims() < 0 ? c.b[operands[1]].rank() : 0);
  return c.b.add(Gather{normalize_axis(options.axis(), c.b[operands[0]].rank()), batch_dims}, operands);
}

ValueId lower_gather_nd(Context& c) { return c.b.add(GatherNd{}, {c.input(0), indices_input(c, 1)}); }

// (indices, table)
ValueId lower_embedding_lookup(Context& c) {
  return c.b.add(Gather{}, {c.input(1), c.non_negative(c.input_of_rank(0, 1), "an index")});
}

// A float output has the rows dequantized.
ValueId lower_quantized_embedding_lookup(Context& c) {
  Builder& b = c.b;
  const ValueId rows = lower_embedding_lookup(c);
  if (c.output_dtype() != DType::kFloat32) return rows;
  const HybridWeights weights = hybrid_weights(b, rows, weight_quantization(c, 1, 0));
  ValueId scales = weights.scales;
  if (!b[scales].dims()[0].is(1)) {
    const int rank = b[rows].rank();
    scales = unsqueeze(b, b.add(Gather{}, {scales, c.input(0)}), identity_permutation(rank).slice(1, rank));
  }
  return binary(b, kMul, cast(b, weights.integers, DType::kFloat32), scales);
}

constexpr Lowering kLowerings[] = {
    {EMBEDDING_LOOKUP, 2, lower_embedding_lookup, Elements::kAny, {}, lower_quantized_embedding_lookup},
    {GATHER, 2, lower_gather, Elements::kStored},
    {GATHER_ND, 2, lower_gather_nd, Elements::kStored},
    {REVERSE_SEQUENCE, 2, lower_reverse_sequence, Elements::kStored},
    {REVERSE_V2, 2, lower_reverse_v2, Elements::kStored},
    {SLICE, 3, lower_slice, Elements::kStored},
    {SPLIT, 2, lower_split, Elements::kStored},
    {SPLIT_V, 3, lower_split_v, Elements::kStored},
    {STRIDED_SLICE, 4, lower_strided_slice, Elements::kStored},
    {UNPACK, 1, lower_unpack, Elements::kStored},
};

}  // namespace

Lowerings slice_lowerings() { return kLowerings; }

}  // namespace tercel::formats::tflite
