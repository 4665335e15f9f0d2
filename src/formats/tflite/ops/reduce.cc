// Reductions and normalisations.
#include <limits>

#include "formats/tflite/lowering.h"
#include "formats/tflite/ops/quantized.h"

namespace tercel::formats::tflite {
namespace {

using namespace ir;
using enum schema::Builtin;

template <Reduce::Kind kKind>
ValueId lower_reduce(Context& c) {
  const ValueId x = c.input(0);
  if (c.b[x].rank() == 0) return x;  // Whatever the axes.
  if (c.options<schema::ReducerOptions>().keep_dims()) return c.b.add(Reduce{kKind}, {x, c.input(1)});
  return reduce(c.b, kKind, x, c.known_integers(1, "axes"), false);
}

template <ArgReduce::Kind kKind, class Options>
ValueId lower_arg_reduce(Context& c) {
  const ValueId x = c.input(0);
  const int axis = c.known_axis(1, c.b[x].rank());
  const ValueId indices = squeeze(c.b, c.b.add(ArgReduce{kKind, axis}, {x}), Shape{axis});
  return cast(c.b, indices, to_dtype(c.options<Options>().output_type()));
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

constexpr Lowering kLowerings[] = {
    {ARG_MAX, 2, lower_arg_reduce<ArgReduce::Kind::kMax, schema::ArgMaxOptions>, Elements::kStored},
    {ARG_MIN, 2, lower_arg_reduce<ArgReduce::Kind::kMin, schema::ArgMinOptions>, Elements::kStored},
    {L2_NORMALIZATION, 1, lower_l2_normalization, Elements::kFloat, {}, quantized::l2_normalization},
    {LOCAL_RESPONSE_NORMALIZATION, 1, lower_local_response_normalization, Elements::kFloat},
    {LOG_SOFTMAX, 1, lower_log_softmax, Elements::kFloat, {}, quantized::log_softmax},
    {MEAN, 2, lower_reduce<Reduce::Kind::kMean>, Elements::kAny, {}, quantized::mean},
    {REDUCE_ALL, 2, lower_reduce<Reduce::Kind::kMin>},
    {REDUCE_ANY, 2, lower_reduce<Reduce::Kind::kMax>},
    {REDUCE_MAX, 2, lower_reduce<Reduce::Kind::kMax>, Elements::kStored},
    {REDUCE_MIN, 2, lower_reduce<Reduce::Kind::kMin>, Elements::kStored},
    {REDUCE_PROD, 2, lower_reduce<Reduce::Kind::kProduct>, Elements::kAny, {}, quantized::product},
    {SOFTMAX, 1, lower_softmax, Elements::kFloat, {}, quantized::softmax},
    {SUM, 2, lower_reduce<Reduce::Kind::kSum>, Elements::kAny, {}, quantized::sum},
};

}  // namespace

Lowerings reduce_lowerings() { return kLowerings; }

}  // namespace tercel::formats::tflite
