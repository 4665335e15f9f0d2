// Pooling, over windows and over whole images, and putting windows back into an image.
#include "formats/onnx/lowering.h"
#include "formats/onnx/ops/arithmetic.h"
#include "formats/onnx/ops/quantization.h"
#include "formats/onnx/ops/window.h"
#include "ir/ops/scatter.h"

namespace tercel::formats::onnx {
namespace {

using namespace ir;

Pool read_pool(Context& c, Pool::Kind kind) {
  const Shape taps(c.attribute<Integers>("kernel_shape"));
  Pool pool{kind, taps, read_window(c, taps.rank())};
  pool.window.ceil_mode = c.flag("ceil_mode");
  return pool;
}

ValueId apply(Builder& b, const Pool& pool, ValueId x) {
  return to_channels_first(b, b.add(pool, {to_channels_last(b, x)}));
}

ValueIds lower_max_pool(Context& c) {
  const Pool pool = read_pool(c, Pool::Kind::kMax);
  const Term x(c.b, c.image_input(0, 1));
  const bool column_major = c.flag("storage_order");
  ValueIds results{apply(c.b, pool, x)};
  if (c.has_output(1)) results.push_back(max_indices(pool, x, column_major));
  return results;
}

// The sizes of the image that `window` was slid over, as far as x's windows cover it.
ValueId unpooled_shape(Term x, const Window& window, const Shape& taps) {
  ValueIds sizes{x.sizes(0, 2)};
  for (int axis = 0; axis < taps.rank(); ++axis) {
    const WindowAxis a = window.attributes(axis, taps[axis]);
    const Term covered = x.size(2 + axis) * count_of(x.builder(), a.stride);
    sizes.push_back(covered + count_of(x.builder(), a.extent() - a.stride - a.pad_before - a.pad_after));
  }
  return concat(x.builder(), sizes);
}

ValueId lower_max_unpool(Context& c) {
  const Shape taps(c.attribute<Integers>("kernel_shape"));
  const Window window = read_window(c, taps.rank());
  window.check(taps.rank());
  const Term x = ranked_input(c, 0, taps.rank() + 2);
  const Term indices = expect_shape(x.with(c.input(1)), {x.shape()}, "the indices");
  const ValueId shape = c.has_input(2) ? expect_shape(x.with(c.input(2)), {c.b.integers({x.rank()})}, "output_shape")
                                       : x.with(unpooled_shape(x, window, taps));
  const Term zeros = x.constant(0).broadcast({shape});
  const Term places = not_negative(indices, "an index").unsqueeze({-1});
  const Term flat = zeros.reshape({size_product(c.b, zeros, 0, zeros.rank())});
  return x.with(c.b.add(ScatterNd{}, {flat, places, x})).reshape({shape});
}

ValueId lower_col2im(Context& c) {
  const Term input = ranked_input(c, 0, 3);
  const Term sizes = ranked_input(c, 1, 1);
  const Term block = ranked_input(c, 2, 1);
  const Dim rank_dim = better_known(sizes.value().dims()[0], block.value().dims()[0]);
  if (!rank_dim.is_number()) unsupported("an open number of spatial axes");
  require(sizes.value().dims()[0].may_be(block.value().dims()[0]) && rank_dim.number() >= 1 &&
              rank_dim.number() <= kMaxRank / 2,
          "an image_shape of type ", sizes.value().type, " doesn't suit a block_shape of type ", block.value().type);
  const auto rank = static_cast<int>(rank_dim.number());
  return columns_to_image(input, read_window(c, rank), block.reshape({c.b.integers({rank})}), sizes);
}

ValueId average_pool(Context& c, ValueId x) {
  Pool pool = read_pool(c, Pool::Kind::kAverage);
  pool.count_padding = c.flag("count_include_pad");
  return apply(c.b, pool, x);
}

ValueId lower_average_pool(Context& c) { return average_pool(c, c.image_input(0, 1)); }

// A window's sum is its average times its size, once the padding is long enough for the last one.
ValueId lower_lp_pool(Context& c) {
  const Pool given = read_pool(c, Pool::Kind::kAverage);
  const int rank = given.taps.rank();
  given.window.check(rank);
  const bool overhangs = given.window.ceil_mode && given.window.padding == Padding::kExplicit;
  Pool pool = given;
  pool.count_padding = true;
  pool.window.ceil_mode = false;
  if (overhangs) pool.window.pads_after = Shape::filled(rank, 0);
  for (int axis = 0; overhangs && axis < rank; ++axis) {
    const WindowAxis a = given.window.attributes(axis, given.taps[axis]);
    pool.window.pads_after[axis] = a.pad_after + a.stride - 1;
  }
  const auto sum = [&](ValueId x) {
    const ValueId sums = scaled(c.b, apply(c.b, pool, x), static_cast<double>(element_count(pool.taps)));
    if (!overhangs) return sums;
    const Term sizes = Term(c.b, x).sizes(2, 2 + rank);
    const Windows windows = slide(given.window, sizes.with(c.b.integers(given.taps)), sizes);
    return c.b.add(Slice{}, {sums, c.b.integers(Shape::filled(rank, 0)), concat(c.b, windows.counts),
                             c.b.integers(axes_from(2, c.b[x]))});
  };
  return in_full_precision(c.b, c.image_input(0, 1),
                           [&](ValueId x) { return lp_norm(c.b, x, c.integer("p", 2), sum); });
}

ValueId reduce_images(Builder& b, Reduce::Kind kind, ValueId x) { return reduce(b, kind, x, axes_from(2, b[x]), true); }

template <Reduce::Kind kKind>
ValueId lower_global_pool(Context& c) {
  return reduce_images(c.b, kKind, c.image_input(0, 0));
}

ValueId lower_global_lp_pool(Context& c) {
  const auto sum = [&](ValueId x) { return reduce_images(c.b, Reduce::Kind::kSum, x); };
  return in_full_precision(c.b, c.image_input(0, 0),
                           [&](ValueId x) { return lp_norm(c.b, x, c.integer("p", 2), sum); });
}

template <bool kGlobal>
ValueId lower_quantized_average_pool(Context& c) {
  const DType dtype = c.b[c.image_input(0, 1)].dtype();
  const bool channels_last = c.flag("channels_last");
  ValueId x = dequantized_input(c, 0);
  if (channels_last) x = to_channels_first(c.b, x);
  const ValueId y = kGlobal ? reduce_images(c.b, Reduce::Kind::kMean, x) : average_pool(c, x);
  return quantized_result(c, channels_last ? to_channels_last(c.b, y) : y, 3, dtype);
}

constexpr Lowering kPoolLowerings[] = {
    {"AveragePool", lower_average_pool},
    {"Col2Im", lower_col2im},
    {"GlobalAveragePool", lower_global_pool<Reduce::Kind::kMean>},
    {"GlobalLpPool", lower_global_lp_pool, 2},
    {"GlobalMaxPool", lower_global_pool<Reduce::Kind::kMax>},
    {"LpPool", lower_lp_pool, 2},
    {"MaxPool", lower_max_pool},
    {"MaxUnpool", lower_max_unpool},
    {"QLinearAveragePool", lower_quantized_average_pool<false>, 1, kMicrosoftDomain},
    {"QLinearGlobalAveragePool", lower_quantized_average_pool<true>, 1, kMicrosoftDomain},
};

}  // namespace

Lowerings pool_lowerings() { return kPoolLowerings; }

}  // namespace tercel::formats::onnx
