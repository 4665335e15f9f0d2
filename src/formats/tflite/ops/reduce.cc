// Reductions and normalisations.
#include <limits>

#include "formats/tflite/lowering.h"
#include "formats/tflite/ops/axes.h"
#include "formats/tflite/ops/quantized.h"
#include "ir/ops/cumulative.h"

namespace tercel::formats::tflite {
namespace {

using namespace ir;
using enum schema::Builtin;

template <Reduce::Kind kKind>
ValueId lower_reduce(Context& c) {
  const ValueId x = c.input(0);
  if (c.b[x].rank() == 0) return x;  // Whatever the axes.
  const ValueId reduced = c.b.add(Reduce{kKind}, {x, c.input(1)});
  return c.options<schema::ReducerOptions>().keep_dims() ? reduced : without_axes(c, reduced, 1);
}

// x is seen as [before the axis, the axis, after it], wherever a run puts that axis.
ValueId arg_reduce_along_input(Context& c, ArgReduce::Kind kind, ValueId x) {
  Builder& b = c.b;
  const ValueId axis = axes_input(c, 1, 1, b[x].rank());
  const ValueId axes = b.integers(identity_permutation(b[x].rank()));
  const ValueId shape = b.add(ShapeOf{}, {x});
  const ValueId one = b.integers({1});
  const auto size_where = [&](ValueId chosen) {
    return reduce(b, Reduce::Kind::kProduct, b.add(Select{}, {chosen, shape, one}), Shape{0}, true);
  };
  const ValueId is_axis = binary(b, BinaryKind::kEqual, axes, axis);
  const ValueId folded = reshape_to(b, x,
                                    {size_where(binary(b, BinaryKind::kLess, axes, axis)), size_where(is_axis),
                                     size_where(binary(b, BinaryKind::kLess, axis, axes))});
  return reshape_to(b, b.add(ArgReduce{kind, 1}, {folded}), {b.add(Select{}, {is_axis, one, shape})});
}

template <ArgReduce::Kind kKind, class Options>
ValueId lower_arg_reduce(Context& c) {
  const ValueId x = c.input(0);
  const ValueId indices = is_known(c, 1) ? c.b.add(ArgReduce{kKind, c.known_axis(1, c.b[x].rank())}, {x})
                                         : arg_reduce_along_input(c, kKind, x);
  return cast(c.b, without_axes(c, indices, 1), to_dtype(c.options<Options>().output_type()));
}

ValueId lower_cumsum(Context& c) {
  const auto& options = c.options<schema::CumsumOptions>();
  return c.b.add(Cumulative{.exclusive = options.exclusive(), .reverse = options.reverse()}, {c.input(0), c.input(1)});
}

struct WindowFunction {
  Reduce::Kind reduction;
  BinaryKind with_start;
};

WindowFunction window_function(schema::WindowFunction function) {
  switch (function) {
    case schema::WindowFunction::ADD: return {Reduce::Kind::kSum, BinaryKind::kAdd};
    case schema::WindowFunction::MUL: return {Reduce::Kind::kProduct, BinaryKind::kMul};
    case schema::WindowFunction::MINIMUM: return {Reduce::Kind::kMin, BinaryKind::kMin};
    case schema::WindowFunction::MAXIMUM: return {Reduce::Kind::kMax, BinaryKind::kMax};
    case schema::WindowFunction::ALL: return {Reduce::Kind::kMin, BinaryKind::kAnd};
    case schema::WindowFunction::ANY: return {Reduce::Kind::kMax, BinaryKind::kOr};
    default: invalid("there is no function number ", static_cast<int>(function));
  }
}

// (x, start, window shape, strides, dilations). The window is reduced along one axis after another.
ValueId lower_reduce_window(Context& c) {
  using enum BinaryKind;
  Builder& b = c.b;
  const auto* options = c.op().more_options_as_ReduceWindowOptions();
  require(options != nullptr, "it has no options");
  const auto [reduction, with_start] = window_function(options->reduce_function());
  const DType dtype = b[c.input(0)].dtype();
  const DType working = with_start == kAnd || with_start == kOr ? DType::kBool : dtype;
  const int rank = b[c.input(0)].rank();
  const Shape taps(c.known_integers(2, "a window"));
  const Window window{.strides = Shape(c.known_integers(3, "strides")),
                      .dilations = Shape(c.known_integers(4, "dilations"))};
  window.check(rank);
  require(taps.rank() == rank && element_count(taps) > 0, "a window of shape ", taps, " doesn't suit rank ", rank);

  ValueId x = cast(b, c.input(0), working);
  for (int axis = 0; axis < rank; ++axis) {
    const WindowAxis along = window.attributes(axis, taps[axis]);
    if (along.taps == 1 && along.stride == 1) continue;
    const ValueId room = binary(b, kSub, sizes_of(b, x, axis, axis + 1), b.integers({along.extent()}));
    const ValueId count = binary_scalar(b, kAdd, binary(b, kFloorDiv, room, b.integers({along.stride})), 1);
    x = reduce(b, reduction, windows(b, x, axis, count, along.taps, along.stride, along.dilation), Shape{axis + 1},
               false);
  }
  return cast(b, binary(b, with_start, x, reshape(b, cast(b, c.input(1), working), {})), dtype);
}

ValueId lower_softmax(Context& c) {
  const ValueId x = c.input(0);
  return c.b.add(Softmax{.axis = c.b[x].rank() - 1, .beta = c.options<schema::SoftmaxOptions>().beta()}, {x});
}

ValueId lower_log_softmax(Context& c) {
  const ValueId x = c.input(0);
  return c.b.add(Softmax{.axis = c.b[x].rank() - 1, .log = true}, {x});
}

ValueId lower_l2_normalization(Context& c) {
  constexpr float kLeastNorm = 1e-6F;
  Builder& b = c.b;
  const ValueId x = c.input(0);
  const ValueId squares = reduce(b, Reduce::Kind::kSum, binary(b, BinaryKind::kMul, x, x), Shape{-1}, true);
  const ValueId norm = unary(b, UnaryKind::kClamp, unary(b, UnaryKind::kSqrt, squares), kLeastNorm,
                             std::numeric_limits<double>::infinity());
  return c.activate(c.options<schema::L2NormOptions>(), binary(b, BinaryKind::kDiv, x, norm));
}

ValueId lower_local_response_normalization(Context& c) {
  const auto& options = c.options<schema::LocalResponseNormalizationOptions>();
  return c.b.add(Lrn{options.radius(), options.radius(), options.bias(), options.alpha(), options.beta()},
                 {c.input(0)});
}

constexpr Lowering kReduceLowerings[] = {
    {ARG_MAX, 2, lower_arg_reduce<ArgReduce::Kind::kMax, schema::ArgMaxOptions>, Elements::kStored},
    {ARG_MIN, 2, lower_arg_reduce<ArgReduce::Kind::kMin, schema::ArgMinOptions>, Elements::kStored},
    {CUMSUM, 2, lower_cumsum},
    {L2_NORMALIZATION, 1, lower_l2_normalization, Elements::kFloat, {}, quantized::l2_normalization},
    {LOCAL_RESPONSE_NORMALIZATION, 1, lower_local_response_normalization, Elements::kFloat},
    {LOG_SOFTMAX, 1, lower_log_softmax, Elements::kFloat, {}, quantized::log_softmax},
    {MEAN, 2, lower_reduce<Reduce::Kind::kMean>, Elements::kAny, {}, quantized::mean},
    {REDUCE_ALL, 2, lower_reduce<Reduce::Kind::kMin>},
    {REDUCE_ANY, 2, lower_reduce<Reduce::Kind::kMax>},
    {REDUCE_MAX, 2, lower_reduce<Reduce::Kind::kMax>, Elements::kStored},
    {REDUCE_MIN, 2, lower_reduce<Reduce::Kind::kMin>, Elements::kStored},
    {REDUCE_PROD, 2, lower_reduce<Reduce::Kind::kProduct>, Elements::kAny, {}, quantized::product},
    {REDUCE_WINDOW, 5, lower_reduce_window, Elements::kStored},
    {SOFTMAX, 1, lower_softmax, Elements::kFloat, {}, quantized::softmax},
    {SUM, 2, lower_reduce<Reduce::Kind::kSum>, Elements::kAny, {}, quantized::sum},
};

}  // namespace

Lowerings reduce_lowerings() { return kReduceLowerings; }

}  // namespace tercel::formats::tflite
