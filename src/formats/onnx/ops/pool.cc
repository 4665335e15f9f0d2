// Pooling, over windows and over whole images.
#include "formats/onnx/lowering.h"
#include "formats/onnx/ops/arithmetic.h"
#include "formats/onnx/ops/quantization.h"
#include "formats/onnx/ops/window.h"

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

ValueId lower_max_pool(Context& c) {
  if (c.has_output(1)) unsupported("indices as an output");
  c.ignore({"storage_order"});
  return apply(c.b, read_pool(c, Pool::Kind::kMax), c.image_input(0, 1));
}

ValueId average_pool(Context& c, ValueId x) {
  Pool pool = read_pool(c, Pool::Kind::kAverage);
  pool.count_padding = c.flag("count_include_pad");
  return apply(c.b, pool, x);
}

ValueId lower_average_pool(Context& c) { return average_pool(c, c.image_input(0, 1)); }

// A window's sum is its average times its size, unless it overhangs the padding.
ValueId lower_lp_pool(Context& c) {
  Pool pool = read_pool(c, Pool::Kind::kAverage);
  if (pool.window.ceil_mode) unsupported("ceil_mode");
  pool.count_padding = true;
  const auto sum = [&](ValueId x) {
    return scaled(c.b, apply(c.b, pool, x), static_cast<double>(element_count(pool.taps)));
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

constexpr Lowering kLowerings[] = {
    {"AveragePool", lower_average_pool},
    {"GlobalAveragePool", lower_global_pool<Reduce::Kind::kMean>},
    {"GlobalLpPool", lower_global_lp_pool, 2},
    {"GlobalMaxPool", lower_global_pool<Reduce::Kind::kMax>},
    {"LpPool", lower_lp_pool, 2},
    {"MaxPool", lower_max_pool},
    {"QLinearAveragePool", lower_quantized_average_pool<false>, 1, kMicrosoftDomain},
    {"QLinearGlobalAveragePool", lower_quantized_average_pool<true>, 1, kMicrosoftDomain},
};

}  // namespace

Lowerings pool_lowerings() { return kLowerings; }

}  // namespace tercel::formats::onnx
