// Operators that find elements by their values.
#include <algorithm>
#include <bit>
#include <limits>
#include <vector>

#include "formats/tflite/lowering.h"
#include "ir/ops/nonzero.h"
#include "ir/ops/suppression.h"
#include "ir/ops/top_k.h"
#include "ir/ops/unique.h"

namespace tercel::formats::tflite {
namespace {

using namespace ir;
using enum schema::Builtin;
using enum BinaryKind;

ValueId as_indices(Builder& b, ValueId indices, schema::TensorType type) {
  const DType dtype = to_dtype(type);
  require(is_integer(dtype), "indices can't be ", dtype);
  return cast(b, indices, dtype);
}

// (x, k)
ValueIds lower_top_k(Context& c) {
  const ValueId x = c.input(0);
  const ValueIds best = c.b.add_node(TopK{normalize_axis(-1, c.b[x].rank())}, {x, c.input(1)});
  return {best[TopK::kValues], as_indices(c.b, best[TopK::kIndices], c.output_tensor(1).type())};
}

ValueId lower_where(Context& c) { return c.b.add(NonZero{}, {c.input(0)}); }

ValueIds lower_unique(Context& c) {
  const ValueIds found = c.b.add_node(Unique{}, {c.input_of_rank(0, 1)});
  return {found[Unique::kValues],
          as_indices(c.b, found[Unique::kInverseIndices], c.options<schema::UniqueOptions>().idx_out_type())};
}

// How many of the boundaries each element is not below, by a binary search of all elements at once.
ValueId lower_bucketize(Context& c) {
  Builder& b = c.b;
  const auto& stored = items(c.options<schema::BucketizeOptions>().boundaries());
  std::vector<float> boundaries(stored.begin(), stored.end());
  require(std::ranges::is_sorted(boundaries), "the boundaries are not in ascending order");
  boundaries.resize(std::bit_ceil(boundaries.size() + 1), std::numeric_limits<float>::infinity());
  const DType dtype = b[c.input(0)].dtype() == DType::kFloat64 ? DType::kFloat64 : DType::kFloat32;
  const ValueId x = cast(b, c.input(0), dtype);
  const ValueId table = cast(b, b.constant(Tensor::of({std::ssize(boundaries)}, boundaries)), dtype);

  ValueId bucket = b.add(Broadcast{}, {b.scalar(DType::kInt32, 0), b.add(ShapeOf{}, {x})});
  for (size_t step = boundaries.size() / 2; step > 0; step /= 2) {
    const ValueId further = binary_scalar(b, kAdd, bucket, static_cast<double>(step));
    const ValueId boundary = b.add(Gather{}, {table, binary_scalar(b, kSub, further, 1)});
    bucket = b.add(Select{}, {binary(b, kLess, x, boundary), bucket, further});
  }
  return binary_scalar(b, kMin, bucket, stored.size());
}

// (boxes, scores, the most to keep, overlap limit, least score) -> (indices, their number) or, if `kSoft`, with a sigma
// -> (indices, scores, their number). Zeros fill the lists up.
template <bool kSoft>
ValueIds lower_non_max_suppression(Context& c) {
  Builder& b = c.b;
  const ValueId boxes = unsqueeze(b, c.input_of_rank(0, 2), Shape{0});
  const ValueId scores = unsqueeze(b, c.input_of_rank(1, 1), Shape{0, 1});
  const ValueId room = reshape(b, cast(b, c.non_negative(c.input(2), "the number of boxes"), DType::kInt64), {1});
  const ValueIds kept = b.add_node(NonMaxSuppression{.drops_at_limit = true},
                                   {boxes, scores, room, c.input(3), c.input(4), kSoft ? c.input(5) : kNoValue});
  const ValueId count = sizes_of(b, kept[NonMaxSuppression::kKept], 0, 1);
  const ValueId margins = concat(b, {b.integers({0}), binary(b, kSub, room, count)});
  const auto filled_up = [&](ValueId list) { return reshape_to(b, b.add(Pad{}, {list, margins}), {room}); };

  const ValueId indices = b.add(Gather{1}, {kept[NonMaxSuppression::kKept], b.scalar(DType::kInt64, 2)});
  ValueIds results = {filled_up(cast(b, indices, DType::kInt32))};
  if (kSoft) results.push_back(filled_up(kept[NonMaxSuppression::kKeptScores]));
  results.push_back(reshape(b, cast(b, count, DType::kInt32), {}));
  return results;
}

constexpr Lowering kSearchLowerings[] = {
    {BUCKETIZE, 1, lower_bucketize},
    {NON_MAX_SUPPRESSION_V4, 5, lower_non_max_suppression<false>},
    {NON_MAX_SUPPRESSION_V5, 6, lower_non_max_suppression<true>},
    {TOPK_V2, 2, lower_top_k, Elements::kStored},
    {UNIQUE, 1, lower_unique, Elements::kStored},
    {WHERE, 1, lower_where, Elements::kStored},
};

}  // namespace

Lowerings search_lowerings() { return kSearchLowerings; }

}  // namespace tercel::formats::tflite
