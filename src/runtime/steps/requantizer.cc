#include "runtime/steps/requantizer.h"

#include <algorithm>
#include <bit>
#include <span>

#include "base/arithmetic.h"
#include "kernels/target.h"

namespace tercel::runtime {
namespace {

using kernels::Scaling;

int64_t chunk_size() { return 4 * kernels::float_lanes(); }

std::optional<Scaling> choose_scaling(const Rescale& rescale, std::span<const Rescale::Factor> factors) {
  using enum Rescale::Arithmetic;
  if (rescale.arithmetic == kFloatTiesToEven) return Scaling::kFloatTiesToEven;
  if (rescale.arithmetic == kFloatTiesAway) return Scaling::kFloatTiesAway;
  if (rescale.arithmetic != kFixedRoundingTwice) return std::nullopt;
  bool all_small = true;
  for (const auto& [fixed, real] : factors) {
    if (fixed.exponent >= 32 || fixed.mantissa == INT32_MIN) return std::nullopt;
    all_small = all_small && (fixed.mantissa == 0 || (fixed.mantissa > 0 && fixed.exponent < 0));
  }
  if (!all_small) return Scaling::kFixed;
  return rescale.low >= rescale.output_zero ? Scaling::kFixedRectified : Scaling::kFixedSmall;
}

}  // namespace

int64_t pixels_per_period(int64_t channels) {
  constexpr int64_t kTolerableWaste = 16;  // One part in so many.
  int64_t pixels = 1;
  while (round_up(pixels * channels, chunk_size()) - pixels * channels > pixels * channels / kTolerableWaste) ++pixels;
  return pixels;
}

int64_t column_in_block_order(int64_t index, int64_t lanes) {
  const int64_t vector = index / lanes;
  const int64_t lane = index % lanes;
  return lane / 4 * 16 + vector * 4 + lane % 4;
}

std::optional<Requantizer> Requantizer::of(const Rescale& rescale, DType to, int64_t channels) {
  if (size_of(to) != 1) return std::nullopt;
  const IntegerRange range = range_of(to);
  std::vector<Rescale::Factor> factors(rescale.multipliers.size());
  for (size_t channel = 0; channel < factors.size(); ++channel) factors[channel] = rescale.factor(channel);
  const std::optional<Scaling> scaling = choose_scaling(rescale, factors);
  if (!scaling || rescale.output_zero < range.low || rescale.output_zero > range.high) return std::nullopt;

  Requantizer result;
  const auto as_unsigned = [&](int32_t value) { return static_cast<uint8_t>(value - range.low); };
  result.parameters_ = {.scaling = *scaling,
                        .zero = as_unsigned(rescale.output_zero),
                        .low = as_unsigned(rescale.low),
                        .high = as_unsigned(rescale.high),
                        .flip = as_unsigned(0)};
  result.kernel_ = kernels::requantize_kernel(*scaling);
  result.channels_ = channels;
  result.period_ = pixels_per_period(channels) * channels;
  const bool is_float = *scaling >= Scaling::kFloatTiesToEven;
  const int64_t columns = round_up(result.period_, chunk_size()) + chunk_size();
  for (size_t channel = 0; std::ssize(result.mantissas_) < columns;
       channel = channel + 1 < factors.size() ? channel + 1 : 0) {
    const auto& [fixed, real] = factors[channel];
    result.mantissas_.push_back(is_float ? std::bit_cast<int32_t>(real) : fixed.mantissa);
    result.exponents_.push_back(fixed.mantissa == 0 ? -1 : fixed.exponent);
  }
  return result;
}

kernels::Requantization Requantizer::parameters() const {
  kernels::Requantization result = parameters_;
  result.mantissas = mantissas_.data();
  result.exponents = exponents_.data();
  return result;
}

void Requantizer::use_block_order() {
  const int64_t chunk = chunk_size();
  for (std::vector<int32_t>* const list : {&mantissas_, &exponents_}) {
    const std::vector<int32_t> plain = *list;
    for (int64_t i = 0; i < chunk; ++i) {
      const int64_t column = column_in_block_order(i, chunk / 4);
      for (int64_t start = 0; start < std::ssize(plain); start += chunk) (*list)[start + i] = plain[start + column];
    }
  }
}

void Requantizer::apply(const int32_t* sums, int64_t sums_stride, uint8_t* y, int64_t rows, int64_t first_column,
                        int64_t columns) const {
  const kernels::Requantization all = parameters();
  if (columns != channels_ || sums_stride != channels_) {
    return kernel_(all.from_column(first_column), sums, sums_stride, y, channels_, rows, columns);
  }
  const int64_t periods = rows * channels_ / period_;
  const int64_t done = periods * period_;
  if (periods > 0) kernel_(all, sums, period_, y, period_, periods, period_);
  if (done < rows * channels_) kernel_(all, sums + done, 0, y + done, 0, 1, rows * channels_ - done);
}

}  // namespace tercel::runtime
