// Reductions and normalisations of quantized integers.
#include "halide/ops/reductions.h"
#include "ir/ops/fixed_layer_norm.h"
#include "ir/ops/fixed_reduce.h"
#include "ir/ops/fixed_softmax.h"

namespace tercel::halide {
namespace {

template <class T>
Python list(Stage& s, const std::vector<T>& values) {
  return s.table(Tensor::of({std::ssize(values)}, values));
}

Python arguments_of(FixedPoint factor) {
  return text(named("mantissa", factor.mantissa), ", ", named("exponent", factor.exponent));
}

Python rescale_sums(Stage& s, const ir::RescaleSums& op) {
  const int64_t count = s.integers(1)[0];
  const bool is_empty = count <= 0;
  return call("fixed_reductions.rescale_sums",
              {s.input(0), op.to, named("offset", static_cast<int32_t>(op.input_zero * static_cast<uint64_t>(count))),
               arguments_of(is_empty ? FixedPoint{} : op.factor(count)), named("zero", is_empty ? 0 : op.output_zero)});
}

}  // namespace

std::optional<Python> translate_fixed_reduction(Stage& s) {
  if (const auto* op = s.op<ir::RescaleSums>()) return rescale_sums(s, *op);
  if (const auto* op = s.op<ir::FixedSoftmax>()) {
    return call("fixed_reductions.softmax", {s.input(0), list(s, op->exponentials), op->to});
  }
  if (const auto* op = s.op<ir::FixedLogSoftmax>()) {
    return call("fixed_reductions.log_softmax", {s.input(0), list(s, op->exponentials), list(s, op->logits)});
  }
  if (const auto* op = s.op<ir::ShortSoftmax>()) {
    return call("fixed_reductions.short_softmax", {s.input(0), list(s, op->exponentials), list(s, op->reciprocals)});
  }
  if (const auto* op = s.op<ir::FixedL2Normalize>()) {
    return call("fixed_reductions.l2_normalize",
                {s.input(0), named("zero", op->input_zero), named("left_shift", op->left_shift),
                 named("length_bits", ir::FixedL2Normalize::kLengthBits)});
  }
  if (const auto* op = s.op<ir::FixedLayerNorm>()) {
    return call("fixed_reductions.layer_norm",
                {s.input(0), s.input(1), s.input(2), arguments_of(FixedPoint::of(op->multiplier)),
                 named("fallback_variance", op->fallback_variance)});
  }
  if (const auto* op = s.op<ir::FixedProduct>()) {
    const FixedPoint factor = op->factor(s.operand(0).type.size() / s.result().type.size());
    return call("fixed_reductions.product", {s.input(0), reduced_axes(s), named("input_zero", op->input_zero),
                                             arguments_of(factor), named("zero", op->output_zero)});
  }
  return std::nullopt;
}

}  // namespace tercel::halide
