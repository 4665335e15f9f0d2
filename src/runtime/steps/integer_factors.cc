#include "runtime/steps/integer_factors.h"

#include <algorithm>

namespace tercel::runtime {
namespace {

const std::optional<ir::IntegerFactors>& factors_of(const ir::Op& op) {
  if (const auto* const conv = op.as<ir::Conv>()) return conv->integers;
  if (const auto* const matmul = op.as<ir::MatMul>()) return matmul->integers;
  return op.as<ir::ConvTranspose>()->integers;
}

}  // namespace

const ir::IntegerFactors* fast_integer_factors(const Binding& binding) {
  const std::optional<ir::IntegerFactors>& factors = factors_of(binding.head().op);
  const DType x = binding.operand(0).dtype();
  const DType weights = binding.operand(1).dtype();
  if (!factors || size_of(weights) != 1) return nullptr;
  if (factors->sums != DType::kInt32 && (factors->sums != DType::kInt64 || factors->x_zero != 0)) return nullptr;
  if (size_of(x) != 1 && x != DType::kInt16) return nullptr;
  const auto holds = [](DType dtype, int32_t zero) {
    return zero >= range_of(dtype).low && zero <= range_of(dtype).high;
  };
  const auto [least, greatest] = std::ranges::minmax(factors->weight_zeros);
  return holds(x, factors->x_zero) && holds(weights, least) && holds(weights, greatest) ? &*factors : nullptr;
}

bool has_one_weight_zero(const ir::IntegerFactors& factors) {
  return std::ranges::count(factors.weight_zeros, factors.weight_zeros[0]) == std::ssize(factors.weight_zeros);
}

kernels::Factors best_factors(DType x, const ir::IntegerFactors& zeros, int64_t rows) {
  using enum kernels::Factors;
  const bool suits_quads = size_of(x) == 1 && has_one_weight_zero(zeros);
  return suits_quads && (rows == 1 || kernels::integer_gemm_kernel(kQuads).is_native) ? kQuads : kPairs;
}

Staging staging_for(kernels::Factors factors, DType x, int32_t zero) {
  const kernels::StagingKernels& convert = kernels::staging_kernels();
  const auto padding = static_cast<int16_t>(zero);
  if (x == DType::kInt16) return {2, 2, 2, padding};
  const bool is_signed = x == DType::kInt8;
  if (factors == kernels::Factors::kPairs)
    return {1, 2, 2, padding, is_signed ? convert.int8_to_int16 : convert.uint8_to_int16};
  if (x == kernels::kQuadInput) return {1, 1, 4, padding};
  return {1, 1, 4, static_cast<int16_t>(is_signed ? zero + 128 : zero - 128), convert.flip_sign};
}

std::optional<Requantizer> fused_requantizer(const plan::Group& group, int64_t channels) {
  if (factors_of(group.head().op)->sums != DType::kInt32) return std::nullopt;
  const Rescale& rescale = group.requantize->rescale;
  if (rescale.input_zero != 0 || rescale.left_shift != 0) return std::nullopt;
  return Requantizer::of(rescale, group.requantize->to, channels);
}

}  // namespace tercel::runtime
