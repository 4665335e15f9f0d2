#include "kernels/integer_winograd.h"

#include <algorithm>

#define HWY_TARGET_INCLUDE "kernels/integer_winograd.cc"
#include "kernels/each_target.h"
#include "kernels/integer-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::kernels::HWY_NAMESPACE {
namespace {

constexpr hn::CappedTag<int16_t, IntegerWinogradKernels::kLeastInputChannels> kChannels;
using Channels = hn::Vec<decltype(kChannels)>;

// Each of the three transforms along one axis. The number of values tells which is meant.

HWY_INLINE void transform(const Channels (&g)[3], Channels (&y)[4]) {
  y[0] = hn::Add(g[0], g[0]);
  y[1] = hn::Add(hn::Add(g[0], g[2]), g[1]);
  y[2] = hn::Sub(hn::Add(g[0], g[2]), g[1]);
  y[3] = hn::Add(g[2], g[2]);
}

HWY_INLINE void transform(const Channels (&d)[4], Channels (&y)[4]) {
  y[0] = hn::Sub(d[0], d[2]);
  y[1] = hn::Add(d[2], d[1]);
  y[2] = hn::Sub(d[2], d[1]);
  y[3] = hn::Sub(d[3], d[1]);
}

HWY_INLINE void transform(const Int32s (&m)[4], Int32s (&y)[2]) {
  y[0] = hn::Add(hn::Add(m[1], m[2]), m[0]);
  y[1] = hn::Add(hn::Sub(m[1], m[2]), m[3]);
}

// From `load(line, column)` to `store(line, column, value)`, along both axes.
template <class V, int kFrom, int kTo, class Load, class Store>
HWY_INLINE void transform_tile(const Load& load, const Store& store) {
  V halfway[kTo][kFrom];
  unrolled<kFrom>([&](auto column) TERCEL_LAMBDA {
    V from[kFrom];
    V to[kTo];
    unrolled<kFrom>([&](auto line) TERCEL_LAMBDA { from[line] = load(line, column); });
    transform(from, to);
    unrolled<kTo>([&](auto line) TERCEL_LAMBDA { halfway[line][column] = to[line]; });
  });
  unrolled<kTo>([&](auto line) TERCEL_LAMBDA {
    V to[kTo];
    transform(halfway[line], to);
    unrolled<kTo>([&](auto column) TERCEL_LAMBDA { store(line, column, to[column]); });
  });
}

// From `load(line, column, channel)` to the points. The last vector of channels overlaps the one before.
template <int kFrom, class Load>
HWY_INLINE void transform_to_points(int64_t channels, const Load& load, int16_t* points, int64_t stride) {
  constexpr int64_t kCount = hn::MaxLanes(kChannels);
  for (int64_t next = 0; next < channels; next += kCount) {
    const int64_t channel = std::min(next, channels - kCount);
    int16_t* point = points + channel;
    transform_tile<Channels, kFrom, 4>([&](int line, int column) TERCEL_LAMBDA { return load(line, column, channel); },
                                       [&](int /*line*/, int /*column*/, Channels value) TERCEL_LAMBDA {
                                         hn::StoreU(value, kChannels, point);
                                         point = opaque(point + stride);
                                       });
  }
}

int32_t transform_weights(const uint8_t* taps, int64_t channels, uint8_t flip, int16_t zero, int16_t* points,
                          int64_t stride) {
  const auto load = [&](int line, int column, int64_t channel) TERCEL_LAMBDA {
    const hn::Rebind<uint8_t, decltype(kChannels)> d;
    const auto bytes = hn::Xor(hn::LoadU(d, taps + (3 * line + column) * channels + channel), hn::Set(d, flip));
    return hn::Sub(hn::PromoteTo(kChannels, bytes), hn::Set(kChannels, zero));
  };
  transform_to_points<3>(channels, load, points, stride);
  const int16_t* const sums_of_taps = points + 5 * stride;
  int32_t sum = 0;
  for (int64_t channel = 0; channel < channels; ++channel) sum += sums_of_taps[channel];
  return sum;
}

// A tile's last line and column only matter to its second results. Where those don't exist, the ones before stand in.
void transform_input(const WinogradStrip& strip, const int16_t* x, int16_t* planes) {
  const WinogradStrip s = strip;  // A copy, which no store can change.
  for (int64_t left = s.width; left > 0; left -= 2, x += 2 * s.pixel_stride, planes += s.row_stride) {
    const auto load = [&](int line, int column, int64_t channel) TERCEL_LAMBDA {
      const int16_t* const start = opaque(x + channel + (line < 3 ? line : s.height + 1) * s.line_stride);
      return hn::LoadU(kChannels, start + (column < 3 || left > 1 ? column : 2) * s.pixel_stride);
    };
    transform_to_points<4>(s.channels, load, planes, s.plane_stride);
  }
}

void transform_output(const WinogradStrip& strip, const int32_t* planes, const int32_t* biases, int32_t* sums) {
  const WinogradStrip s = strip;
  for (int64_t left = s.width; left > 0; left -= 2, sums += 2 * s.pixel_stride, planes += s.row_stride) {
    for_each_vector(s.channels, [&](int64_t channel, auto access) TERCEL_LAMBDA {
      const Int32s bias = hn::Load(kInt32s, biases + channel);
      transform_tile<Int32s, 4, 2>(
          [&](int line, int column) TERCEL_LAMBDA {
            return hn::Load(kInt32s, opaque(planes + channel + column * s.plane_stride) + 4 * line * s.plane_stride);
          },
          [&](int line, int column, Int32s fourfold) TERCEL_LAMBDA {
            if (line >= s.height || column >= left) return;
            access.store(hn::Add(hn::ShiftRight<2>(fourfold), bias),
                         sums + line * s.line_stride + column * s.pixel_stride + channel);
          });
    });
  }
}

constexpr IntegerWinogradKernels kKernels{transform_weights, transform_input, transform_output};

}  // namespace
}  // namespace tercel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercel::kernels {
const IntegerWinogradKernels& integer_winograd_kernels() { return TERCEL_DISPATCH(kKernels); }
}  // namespace tercel::kernels
#endif
