// What the lowerings that spell out a formula share.
#pragma once

#include "formats/onnx/context.h"

namespace tercel::formats::onnx {

// Returns `formula(x)` in x's type. A 16-bit float is widened for it, so that only the result is rounded.
template <class Formula>
ir::ValueId in_full_precision(ir::Builder& b, ir::ValueId x, Formula&& formula) {
  const DType dtype = b[x].dtype();
  const bool is_narrow = is_float(dtype) && size_of(dtype) < sizeof(float);
  return ir::cast(b, formula(is_narrow ? ir::cast(b, x, DType::kFloat32) : x), dtype);
}

inline ir::ValueId scaled(ir::Builder& b, ir::ValueId x, double factor) {
  return factor == 1 ? x : ir::binary_scalar(b, BinaryKind::kMul, x, factor);
}

// ONNX's unidirectional broadcasting: throws if `operand` would make `x` grow.
inline void check_broadcasts_to(const ir::Value& operand, const ir::Value& x) {
  const auto fits = [](const ir::Dim& from, const ir::Dim& to) { return from.may_be(1) || from.may_be(to); };
  require(
      operand.rank() <= x.rank() && std::equal(operand.dims().rbegin(), operand.dims().rend(), x.dims().rbegin(), fits),
      "can't broadcast the shape ", operand.dims(), " to ", x.dims());
}

// (the sum of |x|^p) ^ (1 / p), where `sum` adds up whichever elements go together.
template <class Sum>
ir::ValueId lp_norm(ir::Builder& b, ir::ValueId x, int64_t p, Sum&& sum) {
  using enum BinaryKind;
  require(p >= 1, "expected a positive p, got ", p);
  if (p == 2) return ir::unary(b, UnaryKind::kSqrt, sum(ir::binary(b, kMul, x, x)));
  const ir::ValueId magnitude = ir::unary(b, UnaryKind::kAbs, x);
  if (p == 1) return sum(magnitude);
  const auto power = static_cast<double>(p);
  return ir::binary_scalar(b, kPow, sum(ir::binary_scalar(b, kPow, magnitude, power)), 1 / power);
}

// The axes from `first` on.
inline Shape axes_from(int first, const ir::Value& x) { return identity_permutation(x.rank()).slice(first, x.rank()); }

}  // namespace tercel::formats::onnx
