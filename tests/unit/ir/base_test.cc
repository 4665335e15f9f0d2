// The corners of element conversion, size arithmetic and text that the IR relies on.
#include <cmath>
#include <limits>

#include "base/arithmetic.h"
#include "base/check.h"
#include "base/dtype.h"
#include "base/shape.h"
#include "failure.h"

namespace tercel {
namespace {

using enum DType;

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

template <class To, class From>
To converted(From value) {
  To result{};
  convert(dtype_of<From>(), &value, dtype_of<To>(), &result, 1);
  return result;
}

template <class From>
uint16_t narrowed(DType half, From value) {
  uint16_t bits = 0;
  convert(dtype_of<From>(), &value, half, &bits, 1);
  return bits;
}

float widened(DType half, uint16_t bits) {
  float value = 0;
  convert(half, &bits, kFloat32, &value, 1);
  return value;
}

// Between each two neighbours, the midpoint goes to the even one and the numbers beside it to the nearer.
template <class T>
void expect_nearest_even(DType half, uint16_t greatest) {
  for (uint16_t low = 0; low < greatest; ++low) {
    const T value = widened(half, low);
    const T middle = value + (widened(half, low + 1) - value) / 2;
    ASSERT_EQ(narrowed(half, value), low);
    ASSERT_EQ(narrowed(half, -value), low | 0x8000);
    ASSERT_EQ(narrowed(half, middle), low + low % 2);
    ASSERT_EQ(narrowed(half, std::nextafter(middle, T{0})), low);
    ASSERT_EQ(narrowed(half, std::nextafter(middle, T{kInfinity})), low + 1);
  }
}

TEST(Convert, Float16RoundsToNearestEven) {
  EXPECT_EQ(widened(kFloat16, 0x0001), 0x1p-24F);
  EXPECT_EQ(widened(kFloat16, 0x7BFF), 65504.0F);
  expect_nearest_even<float>(kFloat16, 0x7BFF);
  expect_nearest_even<double>(kFloat16, 0x7BFF);
}

TEST(Convert, BFloat16RoundsToNearestEven) {
  EXPECT_EQ(widened(kBFloat16, 0x3FC0), 1.5F);
  expect_nearest_even<float>(kBFloat16, 0x7F7F);
  expect_nearest_even<double>(kBFloat16, 0x7F7F);
}

TEST(Convert, HalvesOverflowToInfinityAndKeepNan) {
  EXPECT_EQ(narrowed(kFloat16, 65519.99F), 0x7BFF);
  EXPECT_EQ(narrowed(kFloat16, 65520.0F), 0x7C00);
  EXPECT_EQ(narrowed(kBFloat16, std::numeric_limits<float>::max()), 0x7F80);
  for (const DType half : {kFloat16, kBFloat16}) {
    EXPECT_EQ(widened(half, narrowed(half, -kInfinity)), -kInfinity);
    EXPECT_EQ(widened(half, narrowed(half, 1e300)), kInfinity);
    EXPECT_TRUE(std::isnan(widened(half, narrowed(half, kNan))));
    EXPECT_TRUE(std::isnan(widened(half, narrowed(half, double{kNan}))));
  }
}

TEST(Convert, FloatsTruncateAndSaturate) {
  EXPECT_EQ(converted<int32_t>(-2.9F), -2);
  EXPECT_EQ(converted<int8_t>(128.0F), 127);
  EXPECT_EQ(converted<uint8_t>(-0.5F), 0);
  EXPECT_EQ(converted<int32_t>(0x1p31F), INT32_MAX);
  EXPECT_EQ(converted<int64_t>(0x1p63), INT64_MAX);
  EXPECT_EQ(converted<int64_t>(-kInfinity), INT64_MIN);
  EXPECT_EQ(converted<uint64_t>(kInfinity), UINT64_MAX);
  EXPECT_EQ(converted<int32_t>(kNan), 0);
}

TEST(Convert, IntegersWrap) {
  EXPECT_EQ(converted<int8_t>(200), -56);
  EXPECT_EQ(converted<uint32_t>(int8_t{-1}), UINT32_MAX);
}

TEST(Convert, AllButZeroIsTrue) {
  EXPECT_TRUE(converted<bool>(256));
  EXPECT_TRUE(converted<bool>(kNan));
  EXPECT_FALSE(converted<bool>(-0.0F));
  const uint8_t byte = 2;
  float value = 0;
  convert(kBool, &byte, kFloat32, &value, 1);
  EXPECT_EQ(value, 1);
}

TEST(Sizes, OverflowIsAnError) {
  EXPECT_EQ(checked_add(INT64_MAX - 1, 1), INT64_MAX);
  EXPECT_EQ(checked_mul(INT64_MIN / 2, 2), INT64_MIN);
  EXPECT_THAT([] { checked_add(INT64_MAX, 1); }, fails("overflows", ErrorKind::kLimitExceeded));
  EXPECT_THAT([] { checked_mul(INT64_MIN, -1); }, fails("overflows", ErrorKind::kLimitExceeded));
  EXPECT_EQ(divide_up(INT64_MAX, 2), int64_t{1} << 62);
}

TEST(Sizes, TheLimitBindsEmptyTensorsToo) {
  EXPECT_EQ(element_count({kMaxElements, 0}), 0);
  EXPECT_THAT([] { element_count({kMaxElements, 0, 2}); }, fails("2^40", ErrorKind::kLimitExceeded));
  EXPECT_THAT([] { element_count({-1, -1}); }, fails("negative size"));
}

TEST(Printable, KeepsText) { EXPECT_EQ(printable("conv/é 層 😀"), "conv/é 層 😀"); }

TEST(Printable, EscapesControlCharacters) {
  EXPECT_EQ(printable(std::string_view("a\0\n\x1b[0m\x7f", 8)), R"(a\x00\x0a\x1b[0m\x7f)");
  EXPECT_EQ(printable("\xc2\x9b"), R"(\xc2\x9b)");
}

TEST(Printable, EscapesBrokenUtf8) {
  EXPECT_EQ(printable("\x80z"), R"(\x80z)");
  EXPECT_EQ(printable("\xe5\xb1"), R"(\xe5\xb1)");                  // Cut short.
  EXPECT_EQ(printable("\xe0\x80\xaf"), R"(\xe0\x80\xaf)");          // Longer than it need be.
  EXPECT_EQ(printable("\xed\xa0\x80"), R"(\xed\xa0\x80)");          // A surrogate.
  EXPECT_EQ(printable("\xf4\x90\x80\x80"), R"(\xf4\x90\x80\x80)");  // Beyond Unicode.
}

}  // namespace
}  // namespace tercel
