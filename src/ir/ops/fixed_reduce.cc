#include "ir/ops/fixed_reduce.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/check.h"
#include "base/fixed_point.h"
#include "base/strided.h"
#include "ir/ops/reduce.h"

namespace tercel::ir {
namespace {

FixedPoint divided(FixedPoint x, int64_t count) {
  const int bits = static_cast<int>(std::bit_width(static_cast<uint64_t>(count)));
  const int shift = std::min({bits - 1, 32, 31 + x.exponent});
  return {static_cast<int32_t>((int64_t{x.mantissa} << shift) / count), x.exponent - shift};
}

Rescale onto(DType dtype, double multiplier, int32_t zero) {
  const IntegerRange range = range_of(dtype);
  return {.multipliers = {multiplier}, .output_zero = zero, .low = range.low, .high = range.high};
}

int32_t saturate(int64_t x, IntegerRange range) {
  return static_cast<int32_t>(std::clamp<int64_t>(x, range.low, range.high));
}

}  // namespace

std::string RescaleSums::describe() const {
  return text(mean ? "rescale_to_means" : "rescale_sums", " from ", input_zero, " x", multiplier, " to ", output_zero);
}

TensorType RescaleSums::infer(const Operands& in) const {
  in.expect_at_most(2);
  require(in[0].dtype() == DType::kInt32, "expected sums in int32, got ", in[0].dtype());
  require(in[1].elements().size() == 1, "expected one count, got ", in[1].type);
  onto(to, multiplier, output_zero).check(to);
  return {to, in[0].dims()};
}

FixedPoint RescaleSums::factor(int64_t count) const { return divided(FixedPoint::of(multiplier), mean ? count : 1); }

void RescaleSums::evaluate(Call& call) const {
  const auto sums = call.read<int32_t>(0);
  const int64_t count = call.read<int64_t>(1)[0];
  const auto y = call.write<int32_t>();
  if (count <= 0) return std::fill(y.begin(), y.end(), 0);
  const FixedPoint scaling = factor(count);
  const IntegerRange range = range_of(to);
  for (size_t i = 0; i < y.size(); ++i) {
    const auto centred = static_cast<int32_t>(sums[i] - input_zero * static_cast<uint64_t>(count));
    y[i] = saturate(int64_t{multiply_rounding_twice(centred, scaling)} + output_zero, range);
  }
}

std::string FixedProduct::describe() const {
  return text("fixed_product ", input_scale, "/", input_zero, " ", output_scale, "/", output_zero);
}

TensorType FixedProduct::infer(const Operands& in) const {
  require(size_of(in[0].dtype()) <= 2, "expected integers of 8 or 16 bits, got ", in[0].dtype());
  require(output_scale > 0, "the result's scale is ", output_scale);
  onto(in[0].dtype(), double{input_scale} / output_scale, output_zero).check(in[0].dtype());
  return Reduce{}.infer(in);
}

FixedPoint FixedProduct::factor(int64_t count) const {
  return FixedPoint::of(input_scale / std::pow(double{output_scale}, 1 / static_cast<double>(count)));
}

void FixedProduct::evaluate(Call& call) const {
  const View& input = call.input(0);
  const IntegerRange range = range_of(input.dtype());
  const auto x = call.read<int32_t>(0);
  const auto y = call.write<int32_t>();
  if (x.empty()) {
    const int64_t one = round_to_integer(1 / output_scale, Ties::kAway) + output_zero;
    return std::fill(y.begin(), y.end(), saturate(one, range));
  }
  const FixedPoint share = factor(std::ssize(x) / std::ssize(y));
  const auto started = call.temporary<bool>(std::ssize(y));
  std::ranges::fill(started, false);
  const StridedLoop<2> loop(input.shape,
                            {strides_of(input.shape), broadcast_strides(call.output().shape, input.rank())});
  loop.for_each_row([&](const auto& at) {
    for (int64_t i = 0; i < loop.row_length(); ++i) {
      const int64_t place = at[1] + i * loop.step(1);
      const int64_t centred = int64_t{x[at[0] + i]} - input_zero;
      y[place] = started[place] ? multiply_short_mantissa(y[place] * centred, share) : static_cast<int32_t>(centred);
      started[place] = true;
    }
  });
  for (int32_t& product : y) product = saturate(int64_t{multiply_short_mantissa(product, share)} + output_zero, range);
}

std::string FixedL2Normalize::describe() const {
  return text("fixed_l2_normalize from ", input_zero, " <<", left_shift);
}

TensorType FixedL2Normalize::infer(const Operands& in) const {
  in.expect_at_most(1);
  require(is_integer(in[0].dtype()) && size_of(in[0].dtype()) == 1 && in[0].rank() >= 1,
          "expected rows of 8-bit integers, got ", in[0].type);
  require(std::abs(input_zero) <= 255 && left_shift >= 0 && left_shift <= kLengthBits, "the rescaling is malformed");
  return in[0].type;
}

void FixedL2Normalize::evaluate(Call& call) const {
  const IntegerRange range = range_of(call.input(0).dtype());
  const auto x = call.read<int32_t>(0);
  const auto y = call.write<int32_t>();
  const size_t size = call.input(0).shape.back();
  for (size_t start = 0; start < x.size(); start += size) {
    int64_t squares = 0;
    for (const int64_t value : x.subspan(start, size)) squares += (value - input_zero) * (value - input_zero);
    FixedPoint factor = fixed_inverse_sqrt(squares);
    factor.exponent += kLengthBits - left_shift;
    for (size_t i = start; i < start + size; ++i) {
      const int32_t scaled = multiply_rounding_twice((x[i] - input_zero) << left_shift, factor);
      y[i] = saturate(scaled + range.low + (1 << kLengthBits), range);
    }
  }
}

}  // namespace tercel::ir
