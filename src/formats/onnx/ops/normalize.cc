// Normalisations, and the softmax family.
#include "formats/onnx/lowering.h"
#include "formats/onnx/ops/arithmetic.h"
#include "formats/onnx/ops/inputs.h"
#include "formats/onnx/ops/quantization.h"
#include "formats/onnx/tensors.h"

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

ValueId deviation(Context& c, ValueId variance, float default_epsilon = 1e-5F) {
  return unary(c.b, kSqrt, binary_scalar(c.b, kAdd, variance, c.real("epsilon", default_epsilon)));
}

struct Moments {
  Term mean;
  Term centred;
  Term variance;
};

Moments moments_of(Term x, const Shape& axes) {
  const Term mean = x.mean(axes);
  const Term centred = x - mean;
  return {mean, centred, (centred * centred).mean(axes)};
}

// x * factor + offset. Outside training both follow from the weights alone, so they fold to constants.
ValueIds lower_batch_normalization(Context& c) {
  const bool is_training = c.opset < 14 ? c.has_output(1) : c.flag("training_mode");
  const double momentum = c.real("momentum", 0.9F);
  const bool per_channel = c.flag("spatial", true);  // Else the statistics have a sample's whole shape.
  const Term input(c.b, c.float_input(0));
  const Term x = input.widened();
  const auto statistic = [&](size_t index) {
    if (per_channel) return x.with(channel_input(c, index, x));
    check_broadcasts_to(c.b[c.input(index)], x.value());
    return x.with(c.input(index)).to(x.dtype());
  };
  const auto aligned = [&](Term value) { return per_channel ? x.with(along_channels(c.b, value, x)) : value; };
  const auto normalized = [&](Term mean, Term variance) {
    const Term spread = x.with(deviation(c, variance));
    const Term factor = statistic(1) / spread;
    const Term shift = mean * factor;
    const Term offset = aligned(statistic(2) - shift);
    return (x * aligned(factor) + offset).to(input.dtype());
  };
  const Term old_mean = statistic(3);
  const Term old_variance = statistic(4);
  if (!is_training) return {normalized(old_mean, old_variance)};

  Shape axes{0};
  for (int axis = 2; per_channel && axis < x.rank(); ++axis) axes.push_back(axis);
  const Moments moments = moments_of(x, axes);
  const Term mean = moments.mean.reshape({old_mean.shape()});
  const Term variance = moments.variance.reshape({old_variance.shape()});
  const DType dtype = c.b[c.input(3)].dtype();
  const auto running = [&](Term old, Term current) {
    const Term kept = old * momentum;
    return (kept + current * (1 - momentum)).to(dtype);
  };
  ValueIds results{normalized(mean, variance), running(old_mean, mean), running(old_variance, variance)};
  if (c.opset < 14) results.insert(results.end(), {mean.to(dtype), variance.to(dtype)});
  return results;
}

// The type of the statistics that are outputs. They are never computed in less than float32.
DType read_stash_type(Context& c) {
  const DType dtype = to_dtype(c.integer("stash_type", 1));
  require(is_float(dtype), "expected a float stash_type, got ", dtype);
  return dtype;
}

Term in_stash_precision(Term x, DType stash_type) {
  return stash_type == DType::kFloat64 ? x.to(stash_type) : x.widened();
}

// Input `index` in x's type, which it must not make grow.
Term broadcast_input(Context& c, size_t index, Term x) {
  const Term operand(c.b, c.float_input(index));
  check_broadcasts_to(operand.value(), x.value());
  return operand.to(x.dtype());
}

// With the scale that is input `index`, and the optional bias after it.
Term scale_and_shift(Context& c, Term x, size_t index) {
  const Term y = x * broadcast_input(c, index, x);
  return c.has_input(index + 1) ? y + broadcast_input(c, index + 1, x) : y;
}

// The result, the mean and the reciprocal of the deviation.
ValueIds normalize_layer(Context& c, Term x, int axis, size_t scale, DType stash_type, float default_epsilon) {
  const Moments moments = moments_of(x, axes_from(axis, x.value()));
  const Term spread = x.with(deviation(c, moments.variance, default_epsilon));
  const Term y = scale_and_shift(c, moments.centred / spread, scale).to(c.b[c.input(0)].dtype());
  if (c.output_count() == 1) return {y};
  return {y, moments.mean.to(stash_type), spread.apply(kReciprocal).to(stash_type)};
}

ValueIds lower_layer_normalization(Context& c) {
  const DType stash_type = read_stash_type(c);
  const Term x = in_stash_precision({c.b, c.float_input(0)}, stash_type);
  return normalize_layer(c, x, c.axis(x, -1), 1, stash_type, 1e-5F);
}

// Of input + skip + bias, which is the last output.
ValueIds lower_skip_layer_normalization(Context& c) {
  const Term input(c.b, c.float_input(0));
  Term x = input.widened();
  x = x + broadcast_input(c, 1, x);
  if (c.has_input(4)) x = x + broadcast_input(c, 4, x);
  ValueIds results = normalize_layer(c, x, normalize_axis(-1, x.rank()), 2, DType::kFloat32, 1e-12F);
  if (c.has_output(3)) results.push_back(x.to(input.dtype()));
  return results;
}

ValueId lower_rms_normalization(Context& c) {
  const Term x = in_stash_precision({c.b, c.float_input(0)}, read_stash_type(c));
  const Term y = x / x.with(deviation(c, (x * x).mean(axes_from(c.axis(x, -1), x.value()))));
  return (y * broadcast_input(c, 1, x)).to(c.b[c.input(1)].dtype());
}

// Before opset 21 the scale and the bias have an entry for each group, and then for each channel.
ValueId lower_group_normalization(Context& c) {
  const Term input(c.b, c.image_input(0, 0));
  const Term x = in_stash_precision({c.b, c.float_input(0)}, read_stash_type(c));
  const Term groups = count_of(c.b, positive_attribute(c, "num_groups"));
  const Term grouped = x.reshape({x.size(0), groups, x.size(1) / groups, size_product(c.b, x, 2, x.rank())});
  const Moments moments = moments_of(grouped, {2, 3});
  Term y = moments.centred / x.with(deviation(c, moments.variance));
  if (c.opset >= 21) y = y.reshape({x.shape()});
  y = y * y.with(along_channels(c.b, channel_input(c, 1, y), y));
  y = y + y.with(along_channels(c.b, channel_input(c, 2, y), y));
  return (c.opset >= 21 ? y : y.reshape({x.shape()})).to(input.dtype());
}

ValueId lower_mean_variance_normalization(Context& c) {
  return in_full_precision(c.b, c.float_input(0), [&](ValueId x) {
    const auto listed = c.attribute<Integers>("axes", {0, 2, 3});
    const Moments moments = moments_of({c.b, x}, listed.empty() ? axes_from(0, c.b[x]) : Shape(listed));
    return moments.centred / (moments.variance.apply(kSqrt) + c.real("epsilon", 1e-9F));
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

ValueId lower_image_scaler(Context& c) {
  const Term input = ranked_float_input(c, 0, 4);
  const Term x = input.widened() * c.real("scale", 1);
  const auto listed = c.optional_attribute<std::vector<float>>("bias");
  if (!listed) return x.to(input.dtype());
  const Term bias = x.with(c.b.constant(Tensor::of({std::ssize(*listed)}, *listed))).to(x.dtype());
  return (x + x.with(along_channels(c.b, expect_shape(bias, {x.size(1)}, "the bias"), x))).to(input.dtype());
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

constexpr Lowering kNormalizeLowerings[] = {
    {"BatchNormalization", lower_batch_normalization, 7},
    {"GroupNormalization", lower_group_normalization},
    {"Hardmax", lower_hardmax},
    {"ImageScaler", lower_image_scaler},
    {"InstanceNormalization", lower_instance_normalization},
    {"LRN", lower_lrn},
    {"LayerNormalization", lower_layer_normalization},
    {"LogSoftmax", lower_softmax<true>},
    {"LpNormalization", lower_lp_normalization},
    {"MeanVarianceNormalization", lower_mean_variance_normalization, 9},
    {"RMSNormalization", lower_rms_normalization},
    {"Softmax", lower_softmax<false>},
    {"SkipLayerNormalization", lower_skip_layer_normalization, 1, kMicrosoftDomain},
};

}  // namespace

Lowerings normalize_lowerings() { return kNormalizeLowerings; }

}  // namespace tercel::formats::onnx
