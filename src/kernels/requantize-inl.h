// The arithmetic of base/rescale.h on vectors. Included once for each target.
#if defined(TERCEL_KERNELS_REQUANTIZE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef TERCEL_KERNELS_REQUANTIZE_INL_H_
#undef TERCEL_KERNELS_REQUANTIZE_INL_H_
#else
#define TERCEL_KERNELS_REQUANTIZE_INL_H_
#endif

#include "kernels/integer-inl.h"
#include "kernels/requantize.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::kernels::HWY_NAMESPACE {

// A Scaler is made from a multiplier for each lane, and multiplies by them.

// Both roundings as one. With s = -exponent, the result is (x * mantissa + 2^30 + 2^(30 + s)) >> (31 + s), except that
// a negative x, whose ties go down, takes 2^31 less: that is just its sign bit.
template <bool kRoundsNegatives>
struct SmallFixedScaler {
  Int32s even_mantissas;
  Int32s odd_mantissas;
  Int64s even_halves;
  Int64s odd_halves;
  Int32s shifts;

  HWY_INLINE void set(Int32s mantissas, Int32s exponents) {
    even_mantissas = mantissas;
    odd_mantissas = hn::Shuffle2301(mantissas);
    shifts = hn::Not(exponents);
    // -2^(s - 1) fits in 32 bits, and so does its factor -2^31.
    const Int32s steps = hn::Shl(splat<int32_t>(-1), shifts);
    const auto halves = [](Int32s from) TERCEL_LAMBDA {
      return hn::Add(hn::MulEven(from, splat(INT32_MIN)), splat(int64_t{1} << 30));
    };
    even_halves = halves(steps);
    odd_halves = halves(hn::Shuffle2301(steps));
  }

  HWY_INLINE Int32s operator()(Int32s x) const {
    const auto product = [](Int32s factors, Int32s mantissas, Int64s halves) TERCEL_LAMBDA {
      const Int64s sum = hn::Add(hn::MulEven(factors, mantissas), halves);
      return kRoundsNegatives ? hn::Sub(sum, hn::And(hn::BitCast(kInt64s, factors), splat(int64_t{1} << 31))) : sum;
    };
    const Int64s even = product(x, even_mantissas, even_halves);
    const Int64s odd = product(hn::Shuffle2301(x), odd_mantissas, odd_halves);
    return hn::Shr(upper_halves(even, odd), shifts);
  }
};

// Step by step, for any exponent below 32 and any mantissa but -2^31.
struct FixedScaler {
  Int32s mantissas;
  Int32s left;
  Int32s right;
  Int32s dropped_bits;

  HWY_INLINE void set(Int32s lane_mantissas, Int32s exponents) {
    mantissas = lane_mantissas;
    left = hn::Max(exponents, hn::Zero(kInt32s));
    right = hn::Sub(left, exponents);
    dropped_bits = hn::Not(hn::Shl(splat<int32_t>(-1), right));
  }

  HWY_INLINE Int32s operator()(Int32s x) const {
    const auto doubled_product = [](Int32s a, Int32s b) TERCEL_LAMBDA {
      return hn::ShiftLeft<1>(hn::Add(hn::MulEven(a, b), splat(int64_t{1} << 30)));
    };
    x = hn::Shl(x, left);
    x = upper_halves(doubled_product(x, mantissas), doubled_product(hn::Shuffle2301(x), hn::Shuffle2301(mantissas)));
    const Int32s threshold = hn::Sub(hn::ShiftRight<1>(dropped_bits), hn::ShiftRight<31>(x));
    return hn::Sub(hn::Shr(x, right), hn::VecFromMask(kInt32s, hn::Gt(hn::And(x, dropped_bits), threshold)));
  }
};

// Both saturate.
template <bool kTiesAway>
HWY_INLINE Int32s round_to_integers(Floats x) {
  constexpr float kBelowHalf = 0x1.fffffep-2F;  // With 0.5, the float just below it would round up.
  return kTiesAway ? hn::ConvertTo(kInt32s, hn::Add(x, hn::CopySignToAbs(splat(kBelowHalf), x))) : hn::NearestInt(x);
}

template <bool kTiesAway>
struct FloatScaler {
  Floats multipliers;

  HWY_INLINE void set(Int32s bits, Int32s /*exponents*/) { multipliers = hn::BitCast(kFloats, bits); }
  HWY_INLINE Int32s operator()(Int32s x) const {
    return round_to_integers<kTiesAway>(hn::Mul(hn::ConvertTo(kFloats, x), multipliers));
  }
};

// Returns `choose(std::type_identity<Scaler>())` for the Scaler of a scaling.
template <class Choose>
auto with_scaler(Scaling scaling, const Choose& choose) {
  if (scaling == Scaling::kFixedSmall) return choose(std::type_identity<SmallFixedScaler<true>>());
  if (scaling == Scaling::kFixedRectified) return choose(std::type_identity<SmallFixedScaler<false>>());
  if (scaling == Scaling::kFloatTiesToEven) return choose(std::type_identity<FloatScaler<false>>());
  if (scaling == Scaling::kFloatTiesAway) return choose(std::type_identity<FloatScaler<true>>());
  return choose(std::type_identity<FixedScaler>());
}

// The last part of a requantization: four vectors of scaled sums to one of bytes, block by block.
class Narrower {
 public:
  HWY_INLINE explicit Narrower(const Requantization& r)
      : zero_(splat<int16_t>(r.zero)), low_(splat(r.low)), high_(splat(r.high)), flip_(splat(r.flip)) {}

  HWY_INLINE UInt8s operator()(Int32s a, Int32s b, Int32s c, Int32s d) const {
    const UInt8s bytes = narrow_blocks(hn::SaturatedAdd(hn::ReorderDemote2To(kInt16s, a, b), zero_),
                                       hn::SaturatedAdd(hn::ReorderDemote2To(kInt16s, c, d), zero_));
    return hn::Xor(hn::Min(hn::Max(bytes, low_), high_), flip_);
  }

 private:
  Int16s zero_;
  UInt8s low_;
  UInt8s high_;
  UInt8s flip_;
};

// The scalers for four vectors of columns.
template <class Scaler>
struct ChunkScaler {
  Scaler scalers[4];

  HWY_INLINE ChunkScaler(const Requantization& r, int64_t column) {
    unrolled<4>([&](auto v) TERCEL_LAMBDA {
      const int64_t at = column + v * kLanes;
      scalers[v].set(hn::LoadU(kInt32s, r.mantissas + at), hn::LoadU(kInt32s, r.exponents + at));
    });
  }

  HWY_INLINE UInt8s operator()(const Int32s (&sums)[4], const Narrower& narrow) const {
    return narrow(scalers[0](sums[0]), scalers[1](sums[1]), scalers[2](sums[2]), scalers[3](sums[3]));
  }
};

constexpr int64_t kChunk = 4 * kLanes;

HWY_INLINE void store_bytes(UInt8s bytes, uint8_t* target, int64_t count) {
  if (count >= kChunk) {
    hn::StoreU(bytes, kUInt8s, target);
  } else {
    store_first(bytes, kUInt8s, target, count);
  }
}

}  // namespace tercel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
