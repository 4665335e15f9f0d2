// Operators that take parts of a tensor.
#include <vector>

#include "formats/common/movement.h"
#include "formats/tflite/lowering.h"
#include "formats/tflite/ops/axes.h"
#include "formats/tflite/ops/hybrid.h"
#include "formats/tflite/ops/product.h"

namespace tercel::formats::tflite {
namespace {

using namespace ir;
using enum schema::Builtin;
using enum BinaryKind;

// (x, begin, size)
ValueId lower_slice(Context& c) {
  const ValueId x = c.input(0);
  const ValueId begin = c.non_negative(c.list_input(1), "a start");
  return sized_slice(c.b, x, begin, c.list_input(2));
}

ValueId lower_strided_slice(Context& c) {
  const auto& options = c.options<schema::StridedSliceOptions>();
  const ValueId x = c.input(0);
  return strided_slice(
      c.b, x,
      {c.list_input(1), c.list_input(2), c.list_input(3), options.begin_mask(), options.end_mask(),
       options.ellipsis_mask(), options.new_axis_mask(), options.shrink_axis_mask(), options.offset()});
}

ValueId lower_reverse_v2(Context& c) {
  const ValueId x = c.input(0);
  return reverse(c.b, x, c.list_input(1));
}

ValueId lower_reverse_sequence(Context& c) {
  const auto& options = c.options<schema::ReverseSequenceOptions>();
  const ValueId x = c.input(0);
  return reverse_sequences(c.b, x, c.list_input(1), options.batch_dim(), options.seq_dim());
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

constexpr Lowering kSliceLowerings[] = {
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

Lowerings slice_lowerings() { return kSliceLowerings; }

}  // namespace tercel::formats::tflite
