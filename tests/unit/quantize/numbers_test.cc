#include <gmock/gmock.h>

#include <cmath>

#include "base/dtype.h"
#include "quantize/ranges.h"
#include "quantize/weights.h"

namespace tercel::quantizer {
namespace {

using testing::ElementsAre;

// Quantiles of Laplace's distribution, whose tails are long.
std::vector<float> long_tailed(int count) {
  std::vector<float> values;
  for (int i = 1; i <= count / 2; ++i) {
    const float value = std::log(2.0F * static_cast<float>(i) / static_cast<float>(count));
    values.insert(values.end(), {value, -value});
  }
  return values;
}

Range range_by(Ranges method, const std::vector<float>& values) {
  Range extremes;
  extremes.include(values);
  Histogram histogram(extremes);
  histogram.add(values);
  return histogram.range(method);
}

double squared_error(const std::vector<float>& values, const Range& range) {
  const Quantization quantization = int8_quantization(range);
  const double scale = quantization.scales[0];
  const double zero = quantization.zero_points[0];
  double sum = 0;
  for (const double value : values) {
    sum += std::pow((std::clamp(std::round(value / scale) + zero, -128.0, 127.0) - zero) * scale - value, 2);
  }
  return sum;
}

TEST(Range, HoldsZeroAndNoticesWhatIsNotFinite) {
  Range range;
  EXPECT_TRUE(range.include(std::vector<float>{2, 510}));
  EXPECT_THAT(int8_quantization(range).scales, ElementsAre(2));
  EXPECT_THAT(int8_quantization(range).zero_points, ElementsAre(-128));
  EXPECT_THAT(int8_quantization({-3, 0}).zero_points, ElementsAre(127));
  EXPECT_GT(int8_quantization({}).scales[0], 0);
  EXPECT_FALSE(Range().include(std::vector<float>{1, NAN}));
  EXPECT_FALSE(Range().include(std::vector<float>{-INFINITY, 1}));
}

TEST(Range, PercentileDropsOneInAHundredThousand) {
  const Range range = range_by(Ranges::kPercentile, long_tailed(1'050'000));
  const double eleventh = std::log(1'050'000 / 22.0);
  EXPECT_NEAR(range.high, eleventh, 0.01);
  EXPECT_NEAR(range.low, -eleventh, 0.01);
}

TEST(Range, MseIsAsGoodAsASearch) {
  const std::vector<float> values = long_tailed(200'000);
  const double found = squared_error(values, range_by(Ranges::kMse, values));
  EXPECT_LT(found, 0.9 * squared_error(values, range_by(Ranges::kMinMax, values)));
  for (int end = 6; end < 12; ++end) {
    EXPECT_LT(found, 1.01 * squared_error(values, {static_cast<float>(-end), static_cast<float>(end)}));
  }
}

TEST(Weights, EachFilterHasItsScale) {
  const Tensor weights = Tensor::of<float>({2, 3}, {127, -254, 0, -3, 100, 0});
  const IntegerWeights result = quantize_filters(weights, 1, std::vector<float>{5, 5, 0}, 0.5F);
  EXPECT_THAT(to_vector<int>(result.weights), ElementsAre(127, -127, 0, -3, 50, 0));
  EXPECT_THAT(result.weight_quantization.scales, ElementsAre(1, 2, testing::Gt(0)));
  EXPECT_THAT(to_vector<int>(result.bias), ElementsAre(10, 5, 0));
}

TEST(Weights, ALargeBiasRaisesTheScale) {
  const IntegerWeights result = quantize_filters(Tensor::of<float>({1, 1}, {1e-9F}), 0, std::vector<float>{-3}, 0.01F);
  const int32_t bias = result.bias.values<int32_t>()[0];
  EXPECT_NEAR(bias, -(1 << 30), 256);
  EXPECT_NEAR(bias * static_cast<double>(result.bias_quantization.scales[0]), -3, 1e-6);
}

}  // namespace
}  // namespace tercel::quantizer
