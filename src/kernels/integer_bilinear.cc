#include "kernels/integer_bilinear.h"

#include <algorithm>

#define HWY_TARGET_INCLUDE "kernels/integer_bilinear.cc"
#include "kernels/each_target.h"
// Only after each_target.h.
#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::kernels::HWY_NAMESPACE {
namespace {

template <class Lane>
HWY_INLINE auto load(const Lane* source) {
  return hn::LoadU(hn::ScalableTag<Lane>(), source);
}

template <class Lane, class V>
HWY_INLINE void store(V v, Lane* target) {
  hn::StoreU(v, hn::ScalableTag<Lane>(), target);
}

// (low, high) -> their weighted sum times 2^bits
template <class Lane>
HWY_INLINE auto mixer(float weight, int bits) {
  const auto share = static_cast<Lane>(weight * static_cast<float>(1 << bits));
  return [of_low = splat(static_cast<Lane>((1 << bits) - share)), of_high = splat(share)](auto low, auto high)
             TERCEL_LAMBDA { return hn::Add(hn::Mul(low, of_low), hn::Mul(high, of_high)); };
}

// A method works in two stages. `across(weight)` gives a function that stores a vector of the line of an input row, and
// `down(weight)` one that makes a vector of results from two such lines.
template <class T, class LaneType>
struct Exact {
  using Lane = LaneType;
  static constexpr int kBits = sizeof(Lane) == 2 ? BilinearGeometry::kShortBits : 2 * BilinearGeometry::kWideBits;

  int column_bits;

  explicit Exact(const BilinearGeometry& g) : column_bits(sizeof(Lane) == 2 ? g.column_bits : kBits / 2) {}

  HWY_INLINE auto across(float weight) const {
    return [mix = mixer<Lane>(weight, column_bits)](const Lane* low, const Lane* high, Lane* line)
               TERCEL_LAMBDA { store(mix(load(low), load(high)), line); };
  }

  HWY_INLINE auto down(float weight) const {
    return [mix = mixer<Lane>(weight, kBits - column_bits)](const Lane* low, const Lane* high, int64_t i)
               TERCEL_LAMBDA {
                 const auto sum = mix(load(low + i), load(high + i));
                 const auto raised = hn::Add(sum, splat<Lane>(1 << (kBits - 1)));
                 if constexpr (std::is_signed_v<T>) {
                   return hn::ShiftRight<kBits>(hn::Add(raised, hn::BroadcastSignBit(sum)));
                 } else {
                   const auto bits = hn::BitCast(hn::ScalableTag<std::make_unsigned_t<Lane>>(), raised);
                   return hn::BitCast(hn::ScalableTag<Lane>(), hn::ShiftRight<kBits>(bits));
                 }
               };
  }
};

// The sum for int16 has 36 bits, so the lines are mixed in an upper and a lower part.
struct ExactInParts : Exact<int16_t, int32_t> {
  using Exact::Exact;

  static HWY_INLINE auto down(float weight) {
    return [mix = mixer<Lane>(weight, kBits / 2)](const Lane* low, const Lane* high, int64_t i) TERCEL_LAMBDA {
      constexpr int kShift = kBits / 2;
      const auto mask = splat((1 << kShift) - 1);
      const auto upper = mix(hn::ShiftRight<kShift>(load(low + i)), hn::ShiftRight<kShift>(load(high + i)));
      const auto lower = mix(hn::And(load(low + i), mask), hn::And(load(high + i), mask));
      const auto with_upper = [&](auto part) TERCEL_LAMBDA { return hn::Add(upper, hn::ShiftRight<kShift>(part)); };
      const auto sum = with_upper(hn::Add(lower, hn::BroadcastSignBit(with_upper(lower))));
      return hn::ShiftRight<kShift>(hn::Add(sum, splat(1 << (kShift - 1))));
    };
  }
};

// The row's weight comes first in each product, so a line only lays out the low and the high pixels of the columns.
struct InFloats {
  using Lane = float;

  int64_t to_highs;
  const float* weights;

  explicit InFloats(const BilinearGeometry& g) : to_highs(g.line_size()), weights(g.element_weights.data()) {}

  HWY_INLINE auto across(float /*weight*/) const {
    return [*this](const float* low, const float* high, float* line) TERCEL_LAMBDA {
      store(load(low), line);
      store(load(high), line + to_highs);
    };
  }

  HWY_INLINE auto down(float weight) const {
    return [*this, up = splat(1 - weight), down = splat(weight)](const float* low, const float* high, int64_t i)
               TERCEL_LAMBDA {
                 const Floats right = load(weights + i);
                 const Floats left = hn::Sub(splat(1.0F), right);
                 const auto term = [&](const float* line, Floats row, Floats column)
                                       TERCEL_LAMBDA { return hn::Mul(hn::Mul(load(line + i), row), column); };
                 Floats sum = hn::Add(term(low, up, left), term(high, down, left));
                 sum = hn::Add(hn::Add(sum, term(low + to_highs, up, right)), term(high + to_highs, down, right));
                 return hn::ConvertTo(LaneTag<int32_t>(), hn::Add(sum, splat(0.5F)));
               };
  }
};

template <class Lane>
constexpr int64_t kCount = hn::MaxLanes(hn::ScalableTag<Lane>());

// A pixel's last vector spills into the next pixel, which then overwrites it.
template <class Method, class T, class Lane>
HWY_NOINLINE void make_line(const BilinearGeometry& g, const T* HWY_RESTRICT row, Lane* HWY_RESTRICT widened,
                            Lane* line) {
  const Method method(g);
  const int64_t channels = g.channels;
  std::fill_n(std::copy_n(row, g.input_row_size(), widened), kCount<Lane>, Lane());
  for (const auto [low, high, weight] : g.columns) {
    const auto mix = method.across(weight);
    for (int64_t c = 0; c < channels; c += kCount<Lane>) {
      mix(widened + low * channels + c, widened + high * channels + c, line + c);
    }
    line += channels;
  }
}

template <class T, class Method>
void resample(const BilinearGeometry& g, const void* input, void* output, Interval rows, std::byte* scratch) {
  using Lane = Method::Lane;
  static_assert(kCount<Lane> <= BilinearGeometry::kMostLanes);
  const hn::Rebind<T, hn::ScalableTag<Lane>> narrow;
  auto* const lines = reinterpret_cast<Lane*>(scratch);
  // An output row lies between two adjacent input rows, so the even ones and the odd ones each need one line.
  int64_t held[2] = {-1, -1};
  const auto line_of = [&](int64_t row) TERCEL_LAMBDA {
    Lane* const line = lines + row % 2 * 2 * g.line_size();
    if (std::exchange(held[row % 2], row) == row) return line;
    make_line<Method>(g, static_cast<const T*>(input) + row * g.input_row_size(), lines + 4 * g.line_size(), line);
    return line;
  };
  const Method method(g);
  const int64_t size = g.output_row_size();
  for (int64_t y = rows.begin; y < rows.end; ++y) {
    const Lane* const low = line_of(g.rows[y].low);
    const Lane* const high = line_of(g.rows[y].high);
    T* const target = static_cast<T*>(output) + y * size;
    const auto mix = method.down(g.rows[y].weight);
    int64_t i = 0;
    for (; i + kCount<Lane> <= size; i += kCount<Lane>) {
      hn::StoreU(hn::DemoteTo(narrow, mix(low, high, i)), narrow, target + i);
    }
    if (i < size) store_first(hn::DemoteTo(narrow, mix(low, high, i)), narrow, target + i, size - i);
  }
}

template <class T>
BilinearKernel exact_kernel(BilinearMethod method) {
  return method == BilinearMethod::kShort ? resample<T, Exact<T, int16_t>> : resample<T, Exact<T, int32_t>>;
}

BilinearKernel choose(DType dtype, BilinearMethod method) {
  if (method == BilinearMethod::kFloat) return resample<uint8_t, InFloats>;
  if (dtype == DType::kInt16) return resample<int16_t, ExactInParts>;
  return dtype == DType::kUInt8 ? exact_kernel<uint8_t>(method) : exact_kernel<int8_t>(method);
}

}  // namespace
}  // namespace tercel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercel::kernels {

BilinearKernel integer_bilinear_kernel(DType dtype, BilinearMethod method) {
  return TERCEL_DISPATCH(choose(dtype, method));
}

}  // namespace tercel::kernels
#endif
