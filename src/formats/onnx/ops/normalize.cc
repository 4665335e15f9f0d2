// Normalisations, and the softmax family.
#include "formats/onnx/lowering.h"
#include "formats/onnx/ops/arithmetic.h"

namespace tercel::formats::onnx {
namespace {

using namespace ir;
using enum BinaryKind;
using enum UnaryKind;

// A list with an entry for each channel of x, in x's type. A vector has one channel.
ValueId channel_input(Context& c, size_t index, ValueId x) {
  const ValueId list = c.float_input(index);
  const Dim channels = c.b[x].rank() > 1 ? c.b[x].dims()[1] : 1;
  require(c.b[list].rank() == 1 && c.b[list].dims()[0].may_be(channels), "expected input ", index,
          " to have the shape [", channels, "], got ", c.b[list].dims());
  return cast(c.b, list, c.b[x].dtype());
}

// Such a list, shaped to broadcast against x.
ValueId along_channels(Builder& b, ValueId list, ValueId x) {
  if (b[x].rank() <= 2) return list;
  Shape shape = Shape::filled(b[x].rank() - 1, 1);
  shape[0] = -1;
  return reshape(b, list, shape);
}

ValueId deviation(Context& c, ValueId variance) {
  return unary(c.b, kSqrt, binary_scalar(c.b, kAdd, variance, c.real("epsilon", 1e-5F)));
}

// x * factor + offset. Both follow from the weights alone, so they fold to constants.
ValueId lower_batch_normalization(Context& c) {
  if (c.flag("training_mode") || c.has_output(1)) unsupported("training mode");
  c.ignore({"momentum"});
  const bool per_channel = c.flag("spatial", true);  // Else the statistics have a sample's whole shape.
  return in_full_precision(c.b, c.float_input(0), [&](ValueId x) {
    const auto statistic = [&](size_t index) {
      if (per_channel) return channel_input(c, index, x);
      check_broadcasts_to(c.b[c.input(index)], c.b[x]);
      return cast(c.b, c.input(index), c.b[x].dtype());
    };
    const auto aligned = [&](ValueId value) { return per_channel ? along_channels(c.b, value, x) : value; };
    const ValueId factor = c.b.add(Binary{kDiv}, {statistic(1), deviation(c, statistic(4))});
    const ValueId offset = c.b.add(Binary{kSub}, {statistic(2), binary(c.b, kMul, statistic(3), factor)});
    return c.b.add(Binary{kAdd}, {binary(c.b, kMul, x, aligned(factor)), aligned(offset)});
  });
}

ValueId lower_instance_normalization(Context& c) {
  return in_full_precision(c.b, c.image_input(0, 1), [&](ValueId x) {
    const auto mean = [&](ValueId value) {
      return reduce(c.b, Reduce::Kind::kMean, value, axes_from(2, c.b[x]), true);
    };
    const auto weights = [&](size_t index) { return along_channels(c.b, channel_input(c, index, x), x); };
    const ValueId centred = binary(c.b, kSub, x, mean(x));
    const ValueId factor = c.b.add(Binary{kDiv}, {weights(1), deviation(c, mean(binary(c.b, kMul, centred, centred)))});
    return c.b.add(Binary{kAdd}, {binary(c.b, kMul, centred, factor), weights(2)});
  });
}

// Where the norm is 0, so is the result.
ValueId lower_lp_normalization(Context& c) {
  return in_full_precision(c.b, c.float_input(0), [&](ValueId x) {
    const auto sum = [&](ValueId value) { return reduce(c.b, Reduce::Kind::kSum, value, Shape{c.axis(x, -1)}, true); };
    const ValueId norm = lp_norm(c.b, x, c.integer("p", 2), sum);
    const ValueId is_zero = binary_scalar(c.b, kEqual, norm, 0);
    return binary(c.b, kDiv, x, c.b.add(Select{}, {is_zero, c.b.scalar(c.b[x].dtype(), 1), norm}));
  });
}

ValueId lower_lrn(Context& c) {
  const auto size = c.attribute<int64_t>("size");
  require(size >= 1, "expected a positive size, got ", size);
  const Lrn lrn{.before = (size - 1) / 2,
                .after = size / 2,
                .bias = c.real("bias", 1),
                .alpha = c.real("alpha", 1e-4F) / static_cast<float>(size),
                .beta = c.real("beta", 0.75F)};
  return to_channels_first(c.b, c.b.add(lrn, {to_channels_last(c.b, c.image_input(0, 0))}));
}

// Returns `function(x, axis)`. Before opset 13, the axes from `axis` on count as one.
template <class Function>
ValueId along_softmax_axis(Context& c, Function&& function) {
  const ValueId x = c.input(0);
  const int axis = c.axis(x, c.opset < 13 ? 1 : -1);
  if (c.opset >= 13 || axis == c.b[x].rank() - 1) return function(x, axis);
  const ValueId rows = function(flatten(c.b, x, axis), 1);
  return reshape_to(c.b, rows, {c.b.add(ShapeOf{}, {x})});
}

template <bool kLogarithm>
ValueId lower_softmax(Context& c) {
  return along_softmax_axis(
      c, [&](ValueId x, int axis) { return c.b.add(Softmax{.axis = axis, .log = kLogarithm}, {x}); });
}

ValueId lower_hardmax(Context& c) {
  return along_softmax_axis(c, [&](ValueId x, int axis) {
    const ValueId positions =
        c.b.add(Range{}, {c.b.integers({0}), sizes_of(c.b, x, axis, axis + 1), c.b.integers({1})});
    const ValueId aligned =
        unsqueeze(c.b, positions, identity_permutation(c.b[x].rank() - axis).slice(1, c.b[x].rank() - axis));
    const ValueId best = c.b.add(ArgReduce{.axis = axis}, {x});
    return cast(c.b, binary(c.b, kEqual, aligned, best), c.b[x].dtype());
  });
}

constexpr Lowering kLowerings[] = {
    {"BatchNormalization", lower_batch_normalization, 7},
    {"Hardmax", lower_hardmax},
    {"InstanceNormalization", lower_instance_normalization},
    {"LRN", lower_lrn},
    {"LogSoftmax", lower_softmax<true>},
    {"LpNormalization", lower_lp_normalization},
    {"Softmax", lower_softmax<false>},
};

}  // namespace

Lowerings normalize_lowerings() { return kLowerings; }

}  // namespace tercel::formats::onnx
