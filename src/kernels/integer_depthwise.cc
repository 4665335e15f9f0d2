#include "kernels/integer_depthwise.h"

#include <algorithm>

#define HWY_TARGET_INCLUDE "kernels/integer_depthwise.cc"
#include "kernels/each_target.h"
#include "kernels/requantize-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::kernels::HWY_NAMESPACE {
namespace {

template <class Dot>
constexpr int64_t kTapsPerLane = sizeof(int32_t) / sizeof(typename Dot::Element);

// Loads a chunk for each of the taps of a pair or quad, and gives each column's bytes a lane. The lanes come out in
// block order, which narrowing undoes.
template <class Dot>
HWY_INLINE void load_lanes(const uint8_t* x, const int64_t* taps, Int32s (&lanes)[4]) {
  const auto interleave = [&](int first, UInt8s(&halves)[2]) TERCEL_LAMBDA {
    const UInt8s a = in_register(hn::LoadU(kUInt8s, x + taps[first]));
    const UInt8s b = in_register(hn::LoadU(kUInt8s, x + taps[first + 1]));
    halves[0] = hn::InterleaveLower(kUInt8s, a, b);
    halves[1] = hn::InterleaveUpper(kUInt8s, a, b);
  };
  const auto spread = [&](auto d, int half, UInt8s a, UInt8s b) TERCEL_LAMBDA {
    lanes[2 * half] = hn::BitCast(kInt32s, hn::InterleaveLower(d, hn::BitCast(d, a), hn::BitCast(d, b)));
    lanes[2 * half + 1] = hn::BitCast(kInt32s, hn::InterleaveUpper(d, hn::BitCast(d, a), hn::BitCast(d, b)));
  };
  UInt8s pairs[2];
  interleave(0, pairs);
  if constexpr (kTapsPerLane<Dot> == 2) {
    unrolled<2>([&](auto half) TERCEL_LAMBDA { spread(kUInt8s, half, pairs[half], hn::Zero(kUInt8s)); });
  } else {
    UInt8s more_pairs[2];
    interleave(2, more_pairs);
    unrolled<2>([&](auto half) TERCEL_LAMBDA { spread(kInt16s, half, pairs[half], more_pairs[half]); });
  }
}

// The sums for the same chunk of the period at `kCount` places, which share their loads of weights.
template <class Dot, int kCount>
HWY_INLINE void sum_taps(const uint8_t* const (&x)[kCount], std::span<const int64_t> taps, const int32_t* weights,
                         Int32s (&sums)[kCount][4]) {
  unrolled<4>([&](auto v) TERCEL_LAMBDA {
    unrolled<kCount>([&](auto i) TERCEL_LAMBDA { sums[i][v] = hn::Load(kInt32s, weights + v * kLanes); });
  });
  const int64_t* tap = taps.data();
  do {
    weights += kChunk;
    Int32s weight[4];
    unrolled<4>([&](auto v) TERCEL_LAMBDA { weight[v] = hn::Load(kInt32s, weights + v * kLanes); });
    unrolled<kCount>([&](auto i) TERCEL_LAMBDA {
      Int32s lanes[4];
      load_lanes<Dot>(x[i], tap, lanes);
      unrolled<4>([&](auto v) TERCEL_LAMBDA { sums[i][v] = Dot::add(sums[i][v], lanes[v], weight[v]); });
    });
    tap += kTapsPerLane<Dot>;
  } while (tap != taps.data() + taps.size());
  unrolled<4 * kCount>([&](auto i) TERCEL_LAMBDA { sums[i / 4][i % 4] = in_register(sums[i / 4][i % 4]); });
}

template <class Dot, class Scaler>
void convolve(const IntegerDepthwise& arguments) {
  constexpr int kLinesAtOnce = kRegisters == 32 ? 2 : 1;
  const IntegerDepthwise d = arguments;  // A copy, which no store of a byte can change.
  const Narrower narrow(d.requantization);
  for (int64_t column = 0; column < std::min(d.period, d.length); column += kChunk) {
    const ChunkScaler<Scaler> scale(d.requantization, column);
    const int32_t* const weights = d.weights + column * (1 + std::ssize(d.taps) / kTapsPerLane<Dot>);
    const auto convolve_lines = [&](int64_t line, auto count) TERCEL_LAMBDA {
      for (int64_t at = column; at < d.length; at += d.period) {
        const uint8_t* x[count];
        unrolled<count>([&](auto i) TERCEL_LAMBDA { x[i] = d.x + (line + i) * d.x_line_stride + at; });
        Int32s sums[count][4];
        sum_taps<Dot, count>(x, d.taps, weights, sums);
        const int64_t columns = std::min(d.period - column, d.length - at);
        unrolled<count>([&](auto i) TERCEL_LAMBDA {
          store_bytes(scale(sums[i], narrow), d.y + (line + i) * d.length + at, columns);
        });
      }
    };
    int64_t line = 0;
    for (; line + kLinesAtOnce <= d.lines; line += kLinesAtOnce)
      convolve_lines(line, std::integral_constant<int, kLinesAtOnce>());
    if (kLinesAtOnce > 1 && line < d.lines) convolve_lines(line, std::integral_constant<int, 1>());
  }
}

IntegerDepthwiseKernel choose(Factors factors, Scaling scaling) {
  return with_scaler(scaling, [&]<class Scaler>(std::type_identity<Scaler>) -> IntegerDepthwiseKernel {
#if HWY_TARGET == HWY_AVX3
    if (active_target() == Target::kAvx512Vnni) {
      return factors == Factors::kQuads ? convolve<VnniQuadDot, Scaler> : convolve<VnniPairDot, Scaler>;
    }
#elif HWY_TARGET == HWY_NEON
    if (factors == Factors::kQuads && active_target() == Target::kNeonDot) return convolve<NeonQuadDot, Scaler>;
#endif
    return factors == Factors::kPairs ? convolve<PairDot, Scaler> : nullptr;
  });
}

}  // namespace
}  // namespace tercel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercel::kernels {
IntegerDepthwiseKernel integer_depthwise_kernel(Factors factors, Scaling scaling) {
  return TERCEL_DISPATCH(choose(factors, scaling));
}
}  // namespace tercel::kernels
#endif
