#include "kernels/depthwise.h"

#include <algorithm>

#define HWY_TARGET_INCLUDE "kernels/depthwise.cc"
#include "kernels/each_target.h"
#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::kernels::HWY_NAMESPACE {
namespace {

// Neighbouring results that are computed together, for one vector of channels.
constexpr int kPixels = 8;

// The input columns under a tile's taps, counted from that of its first tap. Only [begin, end) are in the image and
// needed. Padding is skipped by branches, which repeat for every line of taps and vector of channels.
struct Columns {
  int64_t begin;
  int64_t end;
};

// Adds one line of taps of any size.
struct AnyTaps {
  int64_t taps;
  int64_t stride;
  int64_t dilation;
  int64_t pixel_stride;
  Columns columns;

  AnyTaps(const DepthwiseShape& shape, Columns inside)
      : taps(shape.taps_wide),
        stride(shape.stride),
        dilation(shape.dilation),
        pixel_stride(shape.channels),
        columns(inside) {}

  template <class D, class Load>
  HWY_INLINE void add(D d, hn::Vec<D> (&sums)[kPixels], const float* x, const float* weights, const Load& load) const {
    const auto span = static_cast<uint64_t>(columns.end - columns.begin);
    for (int64_t tap = 0; tap < taps; ++tap) {
      const auto weight = hn::Load(d, weights + tap * kLanes);
      int64_t column = tap * dilation - columns.begin;
      unrolled<kPixels>([&](auto p) TERCEL_LAMBDA {
        if (static_cast<uint64_t>(column) < span)
          sums[p] = hn::MulAdd(load(x + column * pixel_stride), weight, sums[p]);
        column += stride;
      });
    }
  }
};

// The same for the common sizes. Each input is loaded once, for all the results that it belongs to.
template <int kTaps, int kStride>
struct FixedTaps {
  static constexpr int kColumns = (kPixels - 1) * kStride + kTaps;

  int64_t pixel_stride;
  uint32_t present = 0;  // A bit for each column.

  FixedTaps(const DepthwiseShape& shape, Columns inside) : pixel_stride(shape.channels) {
    if (inside.begin < inside.end) present = (1U << inside.end) - (1U << inside.begin);
  }

  template <class D, class Load>
  HWY_INLINE void add(D d, hn::Vec<D> (&sums)[kPixels], const float* x, const float* weights, const Load& load) const {
    hn::Vec<D> weight[kTaps];
    unrolled<kTaps>([&](auto tap) TERCEL_LAMBDA { weight[tap] = hn::Load(d, weights + tap * kLanes); });
    const uint32_t columns = opaque(present);
    unrolled<kColumns>([&](auto column) TERCEL_LAMBDA {
      if (HWY_UNLIKELY((columns >> column & 1) == 0)) return;
      const auto input = in_register(load(x));
      x += pixel_stride;
      unrolled<kPixels>([&](auto p) TERCEL_LAMBDA {
        constexpr int kTap = column - p * kStride;
        if constexpr (kTap >= 0 && kTap < kTaps) sums[p] = hn::MulAdd(input, weight[kTap], sums[p]);
      });
    });
  }
};

template <class Taps>
void convolve_line(const DepthwiseShape& line_shape, const DepthwiseLine& line_operands) {
  // Copies, which the compiler knows that no store changes.
  const DepthwiseShape shape = line_shape;
  const DepthwiseLine line = line_operands;
  const int64_t weights_per_channel = 1 + shape.taps_high * shape.taps_wide;

  for (int64_t first = 0; first < shape.output_width; first += kPixels) {
    const int64_t pixels = std::min<int64_t>(kPixels, shape.output_width - first);
    const int64_t start = first * shape.stride - shape.pad_left;
    const int64_t reach = (pixels - 1) * shape.stride + (shape.taps_wide - 1) * shape.dilation + 1;
    const int64_t begin = std::max<int64_t>(-start, 0);
    const Taps taps(shape, {begin, std::max(begin, std::min(reach, shape.input_width - start))});

    const auto convolve = [&](auto d, int64_t channel, auto is_whole) TERCEL_LAMBDA {
      const int64_t count = shape.channels - channel;
      const auto load = [&](const float* at)
                            TERCEL_LAMBDA { return is_whole ? hn::LoadU(d, at) : load_first(d, at, count); };
      const float* weights = line.weights + channel * weights_per_channel;
      hn::Vec<decltype(d)> sums[kPixels];
      unrolled<kPixels>([&](auto p) TERCEL_LAMBDA { sums[p] = hn::Load(d, weights); });

      weights += (1 + line.first_tap_line * shape.taps_wide) * kLanes;
      for (const float* x : line.x) {
        taps.add(d, sums, x + (start + begin) * shape.channels + channel, weights, load);
        weights += shape.taps_wide * kLanes;
      }

      int64_t offset = first * shape.channels + channel;
      unrolled<kPixels>([&](auto p) TERCEL_LAMBDA {
        if (HWY_UNLIKELY(p >= pixels)) return;
        if (line.addend != nullptr) sums[p] = hn::Add(sums[p], load(line.addend + offset));
        const auto result = clamp(sums[p], hn::Set(d, line.low), hn::Set(d, line.high));
        is_whole ? hn::StoreU(result, d, line.y + offset) : store_first(result, d, line.y + offset, count);
        offset = opaque(offset + shape.channels);
      });
    };
    int64_t channel = 0;
    for (; channel + kLanes <= shape.channels; channel += kLanes) convolve(kFloats, channel, std::true_type());
    if (kLanes > 8 && shape.channels - channel == kLanes / 2) {
      convolve(hn::Half<FloatTag>(), channel, std::true_type());
    } else if (channel < shape.channels) {
      convolve(kFloats, channel, std::false_type());
    }
  }
}

DepthwiseKernel choose(const DepthwiseShape& shape) {
  const auto is = [&](int64_t taps, int64_t stride) {
    return shape.taps_wide == taps && shape.stride == stride && shape.dilation == 1;
  };
  if (is(3, 1)) return convolve_line<FixedTaps<3, 1>>;
  if (is(3, 2)) return convolve_line<FixedTaps<3, 2>>;
  if (is(5, 1)) return convolve_line<FixedTaps<5, 1>>;
  if (is(5, 2)) return convolve_line<FixedTaps<5, 2>>;
  return convolve_line<AnyTaps>;
}

}  // namespace
}  // namespace tercel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercel::kernels {
DepthwiseKernel depthwise_kernel(const DepthwiseShape& shape) { return TERCEL_DISPATCH(choose(shape)); }
}  // namespace tercel::kernels
#endif
