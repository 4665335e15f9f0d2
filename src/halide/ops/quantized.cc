#include "ir/ops/quantized.h"

#include "halide/translation.h"
#include "ir/ops/elementwise.h"

namespace tercel::halide {
namespace {

Python ties_of(Ties ties) { return c_string(ties == Ties::kAway ? "away" : "even"); }

// Multipliers are tables, so that layers can share a pipeline.
template <class T>
Python multipliers(Stage& s, const std::vector<T>& values) {
  return s.table(Tensor::of(std::vector<int64_t>(values.size() > 1 ? 1 : 0, std::ssize(values)), values));
}

Python rescale_of(Stage& s, const Rescale& rescale) {
  using enum Rescale::Arithmetic;
  std::vector<int32_t> mantissas;
  std::vector<int32_t> exponents;
  std::vector<float> reals;
  bool are_fractions = true;
  for (size_t channel = 0; channel < rescale.multipliers.size(); ++channel) {
    const auto [fixed, real] = rescale.factor(channel);
    mantissas.push_back(fixed.mantissa);
    exponents.push_back(fixed.exponent);
    reals.push_back(real);
    are_fractions = are_fractions && fixed.mantissa >= 0 && fixed.exponent < 0;
  }
  std::vector<Python> arguments;
  if (rescale.arithmetic == kFloatTiesToEven || rescale.arithmetic == kFloatTiesAway) {
    arguments = {ties_of(rescale.arithmetic == kFloatTiesAway ? Ties::kAway : Ties::kToEven),
                 std::vector{multipliers(s, reals)}};
  } else {
    arguments = {c_string(rescale.arithmetic == kFixedShortMantissa ? "short"
                          : are_fractions                           ? "fraction"
                                                                    : "twice"),
                 std::vector{multipliers(s, mantissas), multipliers(s, exponents)}};
  }
  const auto add_unless = [&](std::string_view name, int32_t value, int32_t usual) {
    if (value != usual) arguments.push_back(named(name, value));
  };
  add_unless("input_zero", rescale.input_zero, 0);
  add_unless("left_shift", rescale.left_shift, 0);
  add_unless("output_zero", rescale.output_zero, 0);
  add_unless("low", rescale.low, Rescale().low);
  add_unless("high", rescale.high, Rescale().high);
  return call("fixed_point.Rescale", arguments);
}

Python fixed_binary(Stage& s, const ir::FixedBinary& op) {
  const auto operand = [&](size_t index, const Rescale& rescale) {
    const Python x = s.input(index);
    return s.pipeline.let(rescale.multipliers[0] == 1
                              ? call("quantized.centred", {x, rescale.input_zero, rescale.left_shift})
                              : call(rescale_of(s, rescale).code, {x}));
  };
  const Python both =
      call("elementwise.binary", {c_string(ir::Binary{op.kind}.describe()), operand(0, op.a), operand(1, op.b)});
  return call(rescale_of(s, op.result).code, {both, op.to});
}

Python quantized_binary(Stage& s, const ir::QuantizedBinary& op) {
  const auto affine = [](ir::QuantizedBinary::Affine x) {
    return call("quantized.Affine", {static_cast<double>(x.scale), x.zero});
  };
  const auto real = [&](size_t index, ir::QuantizedBinary::Affine x) {
    return s.pipeline.let(call(affine(x).code + ".dequantize", {s.input(index)}));
  };
  const Python both =
      call("elementwise.binary", {c_string(ir::Binary{op.kind}.describe()), real(0, op.a), real(1, op.b)});
  return call(affine(op.result).code + ".quantize", {both, op.to, ties_of(op.ties), op.bounds.low, op.bounds.high});
}

}  // namespace

std::optional<Python> translate_quantized(Stage& s) {
  if (const auto* op = s.op<ir::Quantize>()) {
    const IntegerRange range = range_of(op->to);
    return call("quantized.quantize", {s.input(0), s.input(1), s.input(2), ties_of(op->ties), range.low, range.high});
  }
  if (s.op<ir::Dequantize>() != nullptr) return call("quantized.dequantize", {s.input(0), s.input(1), s.input(2)});
  if (const auto* op = s.op<ir::Requantize>()) return call(rescale_of(s, op->rescale).code, {s.input(0), op->to});
  if (const auto* op = s.op<ir::Table>()) {
    return call("quantized.look_up", {s.input(0), s.table(op->entries), range_of(s.operand(0).dtype()).low});
  }
  if (const auto* op = s.op<ir::FixedBinary>()) return fixed_binary(s, *op);
  if (const auto* op = s.op<ir::QuantizedBinary>()) return quantized_binary(s, *op);
  return std::nullopt;
}

}  // namespace tercel::halide
