// What the integer convolutions and matrix products have in common.
#pragma once

#include <optional>

#include "ir/ops/linear.h"
#include "kernels/integer_gemm.h"
#include "runtime/binding.h"
#include "runtime/steps/band.h"
#include "runtime/steps/requantizer.h"

namespace tercel::runtime {

// The head's, if the kernels can take them: weights of 8 bits, an input of 8 bits or int16, zero points within
// their types, and sums in int32 or, for an input centred on zero, int64. Otherwise null.
const ir::IntegerFactors* fast_integer_factors(const Binding& binding);

bool has_one_weight_zero(const ir::IntegerFactors& factors);

// Quads where they can hold the head's operands, and are faster for so many rows.
kernels::Factors best_factors(DType x, const ir::IntegerFactors& zeros, int64_t rows);

Staging staging_for(kernels::Factors factors, DType x, int32_t zero);

// For the group's requantization, which it must have. Nothing if that can't follow in a kernel.
std::optional<Requantizer> fused_requantizer(const plan::Group& group, int64_t channels);

// A weight of uint8 or int8.
inline int32_t weight_value(std::byte weight, DType dtype) {
  return dtype == DType::kInt8 ? int32_t{static_cast<int8_t>(weight)} : int32_t{static_cast<uint8_t>(weight)};
}

// The kernels multiply raw inputs, so their zero point's share of the sum goes into the bias. It wraps as sums do.
inline int32_t folded_bias(const void* bias, int64_t channel, int32_t x_zero, int64_t centred_weight_sum) {
  const int64_t own = bias != nullptr ? static_cast<const int32_t*>(bias)[channel] : 0;
  return static_cast<int32_t>(own - int64_t{x_zero} * static_cast<int32_t>(centred_weight_sum));
}

}  // namespace tercel::runtime
