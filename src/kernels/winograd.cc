// Polynomials are evaluated at 0, +-a and infinity, and for six points at +-b too. With the usual 1 and 2 for these,
// the rounding error of six points is several times larger.
#include "kernels/winograd.h"

#include <algorithm>

#define HWY_TARGET_INCLUDE "kernels/winograd.cc"
#include "kernels/each_target.h"
#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::kernels::HWY_NAMESPACE {
namespace {

template <int kPoints>
constexpr float kA = kPoints == 4 ? 1 : 0.625F;
constexpr float kB = 1.5F;

constexpr float power(float base, int exponent) { return exponent == 0 ? 1 : base * power(base, exponent - 1); }

HWY_INLINE Floats plus_times(Floats sum, float factor, Floats x) {
  return factor == 1 ? hn::Add(sum, x) : hn::MulAdd(splat(factor), x, sum);
}

// Each of the three transforms along one axis.

template <int kPoints, int kTaps>
HWY_INLINE void weights_to_points(const Floats (&g)[kTaps], Floats (&y)[kPoints]) {
  constexpr float kASquared = kA<kPoints> * kA<kPoints>;
  const auto at = [&](float point, float divisor) TERCEL_LAMBDA {
    Floats value = g[kTaps - 1];
    unrolled<kTaps - 1>([&](auto i) TERCEL_LAMBDA { value = hn::MulAdd(value, splat(point), g[kTaps - 2 - i]); });
    return hn::Mul(value, splat(1 / divisor));
  };
  y[0] = hn::Mul(g[0], splat(kPoints == 4 ? -1 : 1 / (kASquared * kB * kB)));
  const float a_divisor = kPoints == 4 ? 2 : 2 * kASquared * (kASquared - kB * kB);
  y[1] = at(kA<kPoints>, a_divisor);
  y[2] = at(-kA<kPoints>, a_divisor);
  if constexpr (kPoints == 6) {
    y[3] = at(kB, 2 * kB * kB * (kB * kB - kASquared));
    y[4] = at(-kB, 2 * kB * kB * (kB * kB - kASquared));
  }
  y[kPoints - 1] = g[kTaps - 1];
}

HWY_INLINE void inputs_to_points(const Floats (&d)[4], Floats (&y)[4]) {
  y[0] = hn::Sub(d[2], d[0]);
  y[1] = hn::Add(d[2], d[1]);
  y[2] = hn::Sub(d[2], d[1]);
  y[3] = hn::Sub(d[3], d[1]);
}

HWY_INLINE void inputs_to_points(const Floats (&d)[6], Floats (&y)[6]) {
  constexpr float kASquared = kA<6> * kA<6>;
  const auto pair = [&](float point, float other_squared, Floats& plus, Floats& minus) TERCEL_LAMBDA {
    const Floats even = hn::NegMulAdd(splat(other_squared), d[2], d[4]);
    const Floats odd = hn::NegMulAdd(splat(other_squared), d[1], d[3]);
    plus = hn::MulAdd(splat(point), odd, even);
    minus = hn::NegMulAdd(splat(point), odd, even);
  };
  const auto end = [&](int i) TERCEL_LAMBDA {
    return hn::MulAdd(splat(kASquared * kB * kB), d[i], hn::NegMulAdd(splat(kASquared + kB * kB), d[i + 2], d[i + 4]));
  };
  y[0] = end(0);
  pair(kA<6>, kB * kB, y[1], y[2]);
  pair(kB, kASquared, y[3], y[4]);
  y[5] = end(1);
}

template <int kPoints, int kOutputs>
HWY_INLINE void points_to_outputs(const Floats (&m)[kPoints], Floats (&y)[kOutputs]) {
  const auto pair = [&](int first, int exponent) TERCEL_LAMBDA {
    return exponent % 2 == 0 ? hn::Add(m[first], m[first + 1]) : hn::Sub(m[first], m[first + 1]);
  };
  unrolled<kOutputs>([&](auto j) TERCEL_LAMBDA {
    constexpr float kAPower = power(kA<kPoints>, j);
    constexpr float kBPower = power(kB, j);
    y[j] = j == 0 || j == kOutputs - 1 ? plus_times(m[j == 0 ? 0 : kPoints - 1], kAPower, pair(1, j))
                                       : hn::Mul(splat(kAPower), pair(1, j));
    if constexpr (kPoints == 6) y[j] = plus_times(y[j], kBPower, pair(3, j));
  });
}

// Applies `transform` to the rows of a square, and then to the columns. `load(row, from)` reads a row, and
// `store(column, to)` writes a column.
template <int kFrom, int kTo, class Load, class Transform, class Store>
HWY_INLINE void transform_square(const Load& load, const Transform& transform, const Store& store) {
  Floats halfway[kTo][kFrom];
  for (int row = 0; row < kFrom; ++row) {
    Floats from[kFrom];
    Floats to[kTo];
    load(row, from);
    transform(from, to);
    unrolled<kTo>([&](auto column) TERCEL_LAMBDA { halfway[column][row] = to[column]; });
  }
  for (int column = 0; column < kTo; ++column) {
    Floats to[kTo];
    transform(halfway[column], to);
    store(column, to);
  }
}

template <int kPoints>
HWY_INLINE auto storing_to_planes(float* first, int64_t plane_stride) {
  return [=](int column, const Floats(&to)[kPoints]) TERCEL_LAMBDA {
    unrolled<kPoints>(
        [&](auto row) TERCEL_LAMBDA { hn::Store(to[row], kFloats, first + (column * kPoints + row) * plane_stride); });
  };
}

template <int kTaps, int kPoints>
void transform_weights(const float* taps, int64_t size, float* planes, int64_t plane_stride) {
  for (int64_t i = 0; i < size; i += kLanes) {
    const auto load = [&](int row, Floats(&from)[kTaps]) TERCEL_LAMBDA {
      unrolled<kTaps>([&](auto tap)
                          TERCEL_LAMBDA { from[tap] = hn::Load(kFloats, taps + (row * kTaps + tap) * size + i); });
    };
    const auto transform = [](const auto& from, auto& to) TERCEL_LAMBDA { weights_to_points(from, to); };
    transform_square<kTaps, kPoints>(load, transform, storing_to_planes<kPoints>(planes + i, plane_stride));
  }
}

// Calls `visit(the first of its rows in the planes, image, top, left)` for each tile, in pixels of the result.
template <int kOutputs, class Visit>
HWY_INLINE void for_each_tile(const WinogradTiles& t, const Visit& visit) {
  int64_t x = t.tiles.begin % t.tiles_wide;
  int64_t y = t.tiles.begin / t.tiles_wide % t.tiles_high;
  int64_t image = t.tiles.begin / t.tiles_wide / t.tiles_high;
  for (int64_t i = 0; i < t.tiles.size(); ++i) {
    visit(t.planes + i * t.row_stride, image, y * kOutputs, x * kOutputs);
    if (++x < t.tiles_wide) continue;
    x = 0;
    if (++y < t.tiles_high) continue;
    y = 0;
    ++image;
  }
}

template <int kPoints, int kOutputs>
void transform_input(const WinogradTiles& input, const float* x, int64_t pad_top, int64_t pad_left) {
  const WinogradTiles t = input;  // A copy, which no store can change.
  for_each_tile<kOutputs>(t, [&](float* planes, int64_t image, int64_t top, int64_t left) TERCEL_LAMBDA {
    top -= pad_top;
    left -= pad_left;
    uint32_t present = 0;
    for (int j = 0; j < kPoints; ++j) present |= left + j >= 0 && left + j < t.width ? 1U << j : 0;
    const int64_t corner = ((image * t.height + top) * t.width + left) * t.channels;
    for_each_vector(t.channels, [&](int64_t channel, auto access) TERCEL_LAMBDA {
      const auto load = [&](int row, Floats(&from)[kPoints]) TERCEL_LAMBDA {
        const uint32_t columns = top + row >= 0 && top + row < t.height ? present : 0;
        const int64_t start = corner + row * t.width * t.channels + channel;
        unrolled<kPoints>([&](auto j) TERCEL_LAMBDA {
          from[j] = HWY_LIKELY((columns >> j & 1) != 0) ? access.load(x + (start + j * t.channels)) : hn::Zero(kFloats);
        });
      };
      const auto transform = [](const auto& from, auto& to) TERCEL_LAMBDA { inputs_to_points(from, to); };
      transform_square<kPoints, kPoints>(load, transform, storing_to_planes<kPoints>(planes + channel, t.plane_stride));
    });
  });
}

// The planes are in column-major order, so here the first pass is along columns and the second gives rows.
template <int kPoints, int kOutputs>
void transform_output(const WinogradTiles& output, const WinogradEpilogue& epilogue) {
  const WinogradTiles t = output;
  const WinogradEpilogue e = epilogue;
  const Floats low = splat(e.low);
  const Floats high = splat(e.high);
  for_each_tile<kOutputs>(t, [&](const float* planes, int64_t image, int64_t top, int64_t left) TERCEL_LAMBDA {
    const int64_t corner = ((image * t.height + top) * t.width + left) * t.channels;
    for_each_vector(e.columns, [&](int64_t channel, auto access) TERCEL_LAMBDA {
      const Floats bias = e.bias != nullptr ? access.load(e.bias + channel) : hn::Zero(kFloats);
      const auto load = [&](int column, Floats(&from)[kPoints]) TERCEL_LAMBDA {
        unrolled<kPoints>([&](auto row) TERCEL_LAMBDA {
          from[row] = hn::Load(kFloats, planes + (column * kPoints + row) * t.plane_stride + channel);
        });
      };
      const auto store = [&](int row, const Floats(&to)[kOutputs]) TERCEL_LAMBDA {
        if (top + row >= t.height) return;
        unrolled<kOutputs>([&](auto j) TERCEL_LAMBDA {
          if (HWY_UNLIKELY(left + j >= t.width)) return;
          const int64_t at = corner + (row * t.width + j) * t.channels + channel;
          Floats sum = hn::Add(to[j], bias);
          if (e.addend != nullptr) sum = hn::Add(sum, access.load(e.addend + at));
          access.store(clamp(sum, low, high), e.y + at);
        });
      };
      transform_square<kPoints, kOutputs>(
          load, [](const auto& from, auto& to) TERCEL_LAMBDA { points_to_outputs(from, to); }, store);
    });
  });
}

template <int kTaps, int kOutputs, int kPoints = kTaps + kOutputs - 1>
constexpr WinogradKernels kForm{kTaps, kOutputs, transform_weights<kTaps, kPoints>, transform_input<kPoints, kOutputs>,
                                transform_output<kPoints, kOutputs>};

constexpr WinogradKernels kForms[] = {kForm<3, 2>, kForm<3, 4>, kForm<5, 2>};

}  // namespace
}  // namespace tercel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercel::kernels {
std::span<const WinogradKernels> winograd_kernels() { return TERCEL_DISPATCH(kForms); }
}  // namespace tercel::kernels
#endif
