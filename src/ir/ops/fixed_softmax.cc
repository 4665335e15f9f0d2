#include "ir/ops/fixed_softmax.h"

#include <algorithm>
#include <bit>

#include "base/check.h"
#include "base/fixed_point.h"

namespace tercel::ir {
namespace {

constexpr int kSumFractionBits = 31 - FixedSoftmax::kSumShift;

// `one` is the least that the greatest element's exponential may be.
template <class T>
void check_softmax(const Operands& in, const std::vector<T>& exponentials, T one) {
  in.expect_at_most(1);
  require(in[0].rank() >= 1, "a scalar has no softmax");
  const IntegerRange range = range_of(in[0].dtype());
  require(std::ssize(exponentials) == int64_t{range.high} - range.low + 1 && exponentials[0] >= one &&
              std::ranges::min(exponentials) >= 0,
          "the exponentials don't suit ", in[0].dtype());
}

// Calls `body(distances)` for each row, which it replaces by the results.
template <class Body>
void for_each_row_of_distances(Call& call, const Body& body) {
  const auto x = call.read<int32_t>(0);
  const auto y = call.write<int32_t>();
  const size_t size = call.input(0).shape.back();
  for (size_t start = 0; start < x.size(); start += size) {
    const int32_t greatest = std::ranges::max(x.subspan(start, size));
    for (size_t i = start; i < start + size; ++i) y[i] = greatest - x[i];
    body(y.subspan(start, size));
  }
}

int64_t sum_of(const std::vector<int32_t>& exponentials, std::span<const int32_t> distances) {
  int64_t sum = 0;
  for (const int32_t distance : distances) sum += rounding_shift(exponentials[distance], FixedSoftmax::kSumShift);
  return sum;
}

}  // namespace

TensorType FixedSoftmax::infer(const Operands& in) const {
  check_softmax(in, exponentials, std::numeric_limits<int32_t>::max());
  require(size_of(in[0].dtype()) == 1 && is_integer(to) && size_of(to) <= 2, "can't take a softmax from ",
          in[0].dtype(), " to ", to);
  return {to, in[0].dims()};
}

void FixedSoftmax::evaluate(Call& call) const {
  const IntegerRange range = range_of(to);
  for_each_row_of_distances(call, [&](std::span<int32_t> row) {
    FixedPoint factor = fixed_reciprocal(sum_of(exponentials, row));
    factor.exponent += 8 * static_cast<int>(size_of(to)) - kSumShift;
    for (int32_t& y : row) y = std::min(multiply_rounding_twice(exponentials[y], factor) + range.low, range.high);
  });
}

TensorType FixedLogSoftmax::infer(const Operands& in) const {
  check_softmax(in, exponentials, std::numeric_limits<int32_t>::max());
  require(size_of(in[0].dtype()) == 1 && logits.size() == exponentials.size(), "the logits don't suit ", in[0].dtype());
  return in[0].type;
}

void FixedLogSoftmax::evaluate(Call& call) const {
  constexpr int kShiftToSixteenths = 22;
  const IntegerRange range = range_of(call.input(0).dtype());
  for_each_row_of_distances(call, [&](std::span<int32_t> row) {
    const int64_t log_sum = fixed_log(sum_of(exponentials, row), kSumFractionBits);
    for (int32_t& y : row) {
      const auto log =
          static_cast<int32_t>(std::max<int64_t>(logits[y] - log_sum, std::numeric_limits<int32_t>::min()));
      y = std::clamp(rounding_shift(log, kShiftToSixteenths) + range.high, range.low, range.high);
    }
  });
}

TensorType ShortSoftmax::infer(const Operands& in) const {
  check_softmax<int16_t>(in, exponentials, 1 << 14);
  require(in[0].dtype() == DType::kInt16 && reciprocals.size() == kKnotCount, "the reciprocals don't suit ",
          in[0].dtype());
  return in[0].type;
}

void ShortSoftmax::evaluate(Call& call) const {
  constexpr int64_t kLargest = std::numeric_limits<int16_t>::max();
  const auto shift_half_up = [](int64_t x, int shift) { return (x + (int64_t{1} << (shift - 1))) >> shift; };
  for_each_row_of_distances(call, [&](std::span<int32_t> row) {
    int64_t sum = 0;
    for (const int32_t distance : row) sum += exponentials[distance];
    const int exponent = static_cast<int>(std::bit_width(static_cast<uint64_t>(sum))) - 1;
    const int64_t fraction = shift_half_up(sum << 16, exponent) - (1 << 16);
    const int64_t factor =
        interpolate_knots(reciprocals, static_cast<int16_t>(std::min(fraction - (1 << 15), kLargest)));
    for (int32_t& y : row)
      y = static_cast<int32_t>(std::min(shift_half_up(exponentials[y] * factor, exponent), kLargest));
  });
}

}  // namespace tercel::ir
