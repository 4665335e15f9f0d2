#include "formats/common/windows.h"

#include <algorithm>

#include "ir/ops/scatter.h"

namespace tercel::formats {
namespace {

using namespace ir;

// Each tap's position in a flattened image, as [windows..., taps...].
Term flat_positions(const std::vector<Term>& sources, Term sizes, bool column_major = false) {
  const auto rank = static_cast<int>(sources.size());
  Term flat = sizes.constant(0);
  for (int i = 0; i < rank; ++i) {
    const int axis = column_major ? rank - 1 - i : i;
    flat = flat * sizes.at(axis) + sources[axis];
  }
  return flat;
}

}  // namespace

Windows slide(const Window& window, Term taps, Term sizes) {
  Builder& b = sizes.builder();
  const auto rank = static_cast<int>(taps.value().elements().size());
  check_rank(2 * rank);
  taps = expect(taps, taps.constant(0) < taps, "a window is empty");
  window.check(rank);
  Windows windows;
  for (int axis = 0; axis < rank; ++axis) {
    const WindowAxis a = window.attributes(axis, 1);
    const Term dilation = count_of(b, a.dilation);
    const Term extent = (taps.at(axis) - 1.0) * dilation + 1.0;
    const Term size = sizes.at(axis);
    const Term stride = count_of(b, a.stride);
    Term before = count_of(b, a.pad_before);
    Term count = (size + stride - 1.0) / stride;
    if (window.padding == Padding::kExplicit) {
      const int64_t overhang = window.ceil_mode ? a.stride - 1 : 0;
      const Term slack = size + count_of(b, a.pad_before + a.pad_after + overhang) - extent;
      count = expect(slack, slack.constant(0) <= slack, "the window doesn't fit in the image") / stride + 1.0;
      if (window.ceil_mode) count = count - (size <= (count - 1.0) * stride - before).to(DType::kInt64);
    } else {
      const Term covered = (count - 1.0) * stride;
      const Term total = (covered + extent - size).apply(BinaryKind::kMax, 0.0);
      before = (window.padding == Padding::kSameUpper ? total : total + 1.0) / 2.0;
    }
    const auto along = [&](Term list, int place) {
      Shape shape = Shape::filled(2 * rank, 1);
      shape[place] = -1;
      return list.reshape({b.integers(shape)});
    };
    const Term starts = along(positions(count) * stride - before, axis);
    windows.counts.push_back(count);
    windows.sources.push_back(starts + along(positions(taps.at(axis)) * dilation, rank + axis));
  }
  return windows;
}

Term max_indices(const Pool& pool, Term x, bool column_major) {
  Builder& b = x.builder();
  const int rank = pool.taps.rank();
  const Term sizes = x.sizes(2, x.rank());
  Windows windows = slide(pool.window, x.with(b.integers(pool.taps)), sizes);
  for (int axis = 0; axis < rank; ++axis) {  // A tap in the padding repeats the first that isn't.
    Term& source = windows.sources[axis];
    const Term size = sizes.at(axis);
    const Term is_pixel = is_inside(source, size);
    source = where(is_pixel, source, where(is_pixel, source, size - 1.0).reduce(Reduce::Kind::kMin, {rank + axis}));
  }
  const Term taps = count_of(b, element_count(pool.taps));
  const Term pixels = x.with(size_product(b, x, 2, x.rank()));
  const Term planes = x.with(size_product(b, x, 0, 2));
  const auto table = [&](bool by_columns) {
    const Term flat = flat_positions(windows.sources, sizes, by_columns);
    return flat.reshape({size_product(b, flat, 0, rank), taps});
  };
  const Term candidates = x.reshape({planes, pixels}).gather(table(false), 1);
  const Term best = x.with(b.add(ArgReduce{.axis = 2}, {candidates})).squeeze({2}).transpose({1, 0});
  const Term in_plane = table(column_major).gather(best, 1, 1);
  const Term indices = in_plane + positions(planes) * pixels;
  return indices.transpose({1, 0}).reshape({x.sizes(0, 2), concat(b, windows.counts)});
}

Term image_to_windows(Term x, const Window& window, const Shape& taps, double fill) {
  Builder& b = x.builder();
  const int rank = taps.rank();
  const Term sizes = x.sizes(1, 1 + rank);
  Windows windows = slide(window, x.with(b.integers(taps)), sizes);
  // Each axis gets one more element, for the taps outside it.
  std::vector<int64_t> pads(2 * static_cast<size_t>(x.rank()), 0);
  for (int axis = 0; axis < rank; ++axis) {
    pads[x.rank() + 1 + axis] = 1;
    const Term size = sizes.at(axis);
    windows.sources[axis] = where(is_inside(windows.sources[axis], size), windows.sources[axis], size);
  }
  const Term padded = x.with(b.add(Pad{}, {x, b.integers(pads), x.constant(fill)}));
  const Term pixels = padded.reshape({x.size(0), size_product(b, padded, 1, 1 + rank), x.size(-1)});
  return pixels.gather(flat_positions(windows.sources, padded.sizes(1, 1 + rank)), 1);
}

// Adds the columns up in a padded image, and crops that.
Term columns_to_image(Term input, const Window& window, Term block, Term sizes) {
  Builder& b = input.builder();
  const auto rank = static_cast<int>(block.value().elements().size());
  Windows windows = slide(window, block, sizes);
  std::vector<int64_t> crops(2 * static_cast<size_t>(rank + 2), 0);
  ValueIds padded_sizes;
  for (int axis = 0; axis < rank; ++axis) {
    const WindowAxis a = window.attributes(axis, 1);
    crops[axis] = -a.pad_before;
    crops[rank + 2 + axis] = -a.pad_after;
    padded_sizes.push_back(sizes.at(axis) + count_of(b, a.pad_before + a.pad_after));
    windows.sources[axis] = windows.sources[axis] + count_of(b, a.pad_before);
  }
  const Term padded = sizes.with(concat(b, padded_sizes));
  const Term flat = flat_positions(windows.sources, padded);
  const Term taps = flat.with(size_product(b, flat, rank, 2 * rank));
  const Term count = flat.with(size_product(b, flat, 0, rank));
  const Term channels = input.size(1) / taps;

  const Term x = expect_shape(is_float(input.dtype()) ? input.widened() : input,
                              {input.size(0), channels * taps, count}, "the columns");
  const Term columns = x.reshape({x.size(0), channels, taps, count}).transpose({3, 2, 0, 1});
  const Term zeros = x.constant(0).broadcast({padded, x.size(0), channels});
  const Term rows = zeros.reshape({size_product(b, zeros, 0, rank), x.size(0), channels});
  const Term places = flat.reshape({count, taps, b.integers({1})});
  const Term sums = x.with(b.add(ScatterNd{ScatterNd::Reduction::kAdd}, {rows, places, columns}));
  const Term image = x.with(b.add(Pad{}, {sums.reshape({zeros.shape()}), b.integers(crops)}));
  Shape order = identity_permutation(rank + 2);
  std::rotate(order.begin(), order.end() - 2, order.end());
  return image.transpose(order).to(input.dtype());
}

ValueId transposed_filters(Builder& b, ValueId weights, int64_t groups) {
  require(groups >= 1, "expected at least one group, got ", groups);
  const int rank = b[weights].rank();
  const ValueId group_count = b.integers({groups});
  const ValueId depth = binary(b, BinaryKind::kDiv, sizes_of(b, weights, 0, 1), group_count);
  const ValueId filters = binary(b, BinaryKind::kMul, sizes_of(b, weights, 1, 2), group_count);
  const ValueId grouped = reshape_to(b, weights, {group_count, depth, sizes_of(b, weights, 1, rank)});
  return reshape_to(b, to_channels_last(b, grouped), {filters, sizes_of(b, weights, 2, rank), depth});
}

}  // namespace tercel::formats
