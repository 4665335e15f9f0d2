#include "kernels/byte_binary.h"

#define HWY_TARGET_INCLUDE "kernels/byte_binary.cc"
#include "kernels/each_target.h"
#include "kernels/requantize-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::kernels::HWY_NAMESPACE {
namespace {

// y = function(a ^ flip_a, b ^ flip_b). The function is inlined just once.
template <class Function>
HWY_INLINE void map_pairs(const uint8_t* a, uint8_t flip_a, const uint8_t* b, uint8_t flip_b, uint8_t* y, int64_t count,
                          const Function& function) {
  for (int64_t i = 0; i < count; i += kChunk) {
    const bool is_whole = count - i >= kChunk;
    const auto load = [&](const uint8_t* x, uint8_t flip) TERCEL_LAMBDA {
      return hn::Xor(HWY_LIKELY(is_whole) ? hn::LoadU(kUInt8s, x + i) : load_first(kUInt8s, x + i, count - i),
                     splat(flip));
    };
    store_bytes(function(load(a, flip_a), load(b, flip_b)), y + i, count - i);
  }
}

template <bool kUpper, class V>
HWY_INLINE V interleave(V a, V b) {
  return kUpper ? hn::InterleaveUpper(hn::DFromV<V>(), a, b) : hn::InterleaveLower(hn::DFromV<V>(), a, b);
}

// One quarter of each block of bytes, which is how a Narrower puts them together again.
template <int kQuarter>
HWY_INLINE Int32s widen(UInt8s bytes) {
  const Int16s half = hn::BitCast(kInt16s, interleave<kQuarter / 2>(bytes, hn::Zero(kUInt8s)));
  return hn::BitCast(kInt32s, interleave<kQuarter % 2>(half, hn::Zero(kInt16s)));
}

// The same for a function of centred operands in int32 lanes.
template <class Function>
HWY_INLINE void map_centred(const ByteBinary& c, const uint8_t* a, const uint8_t* b, uint8_t* y, int64_t count,
                            const Function& function) {
  const Narrower narrow(c.result);
  const Int32s zero_a = splat(c.operands[0].zero);
  const Int32s zero_b = splat(c.operands[1].zero);
  map_pairs(a, c.operands[0].flip, b, c.operands[1].flip, y, count, [&](UInt8s left, UInt8s right) TERCEL_LAMBDA {
    Int32s parts[4];
    unrolled<4>([&](auto q) TERCEL_LAMBDA {
      parts[q] = function(hn::Sub(widen<q>(left), zero_a), hn::Sub(widen<q>(right), zero_b));
    });
    return narrow(parts[0], parts[1], parts[2], parts[3]);
  });
}

template <class V>
HWY_INLINE V combine(BinaryKind kind, V a, V b) {
  return kind == BinaryKind::kMul ? hn::Mul(a, b) : kind == BinaryKind::kAdd ? hn::Add(a, b) : hn::Sub(a, b);
}

// x * weight = (x << 8) * (weight >> 8) + x * (weight & 255), all of whose factors are int16.
void linear(const ByteBinary& c, const uint8_t* a, const uint8_t* b, uint8_t* y, int64_t count) {
  const auto pair = [](int32_t first, int32_t second) TERCEL_LAMBDA { return splat((first & 0xFFFF) | second << 16); };
  const Int32s high_weights = pair(c.operands[0].weight >> 8, c.operands[1].weight >> 8);
  const Int32s low_weights = pair(c.operands[0].weight & 255, c.operands[1].weight & 255);
  const Int32s bias = splat(c.bias);
  const Int32s shift = splat(c.shift);
  const Narrower narrow(c.result);
  map_pairs(a, c.operands[0].flip ^ 0x80, b, c.operands[1].flip ^ 0x80, y, count,
            [&](UInt8s left, UInt8s right) TERCEL_LAMBDA {
              Int32s parts[4];
              unrolled<4>([&](auto q) TERCEL_LAMBDA {
                const UInt8s high = interleave<q % 2>(hn::Zero(kUInt8s), interleave<q / 2>(left, right));
                const Int16s low = hn::ShiftRight<8>(hn::BitCast(kInt16s, high));
                const Int32s sum = PairDot::add(PairDot::add(bias, hn::BitCast(kInt32s, high), high_weights),
                                                hn::BitCast(kInt32s, low), low_weights);
                parts[q] = HWY_TARGET == HWY_SSE4 ? hn::ShiftRightSame(sum, c.shift) : hn::Shr(sum, shift);
              });
              return narrow(parts[0], parts[1], parts[2], parts[3]);
            });
}

template <class Scaler>
void fixed(const ByteBinary& constants, const uint8_t* a, const uint8_t* b, uint8_t* y, int64_t count) {
  const ByteBinary c = constants;
  Scaler scalers[3];
  unrolled<3>([&](auto i) TERCEL_LAMBDA {
    const FixedPoint multiplier = i < 2 ? c.operands[i].multiplier : c.multiplier;
    scalers[i].set(splat(multiplier.mantissa), splat(multiplier.mantissa == 0 ? -1 : multiplier.exponent));
  });
  const auto prepare = [&](int i, Int32s x) TERCEL_LAMBDA {
    x = hn::ShiftLeftSame(x, c.operands[i].left_shift);
    return c.operands[i].multiplier.mantissa == 0 ? x : scalers[i](x);
  };
  map_centred(c, a, b, y, count, [&](Int32s left, Int32s right) TERCEL_LAMBDA {
    return scalers[2](combine(c.kind, prepare(0, left), prepare(1, right)));
  });
}

template <bool kTiesAway>
void through_floats(const ByteBinary& constants, const uint8_t* a, const uint8_t* b, uint8_t* y, int64_t count) {
  const ByteBinary c = constants;
  map_centred(c, a, b, y, count, [&](Int32s left, Int32s right) TERCEL_LAMBDA {
    const Floats real = combine(c.kind, hn::Mul(hn::ConvertTo(kFloats, left), splat(c.operands[0].scale)),
                                hn::Mul(hn::ConvertTo(kFloats, right), splat(c.operands[1].scale)));
    const Floats steps = hn::Div(real, splat(c.scale));
    return round_to_integers<kTiesAway>(hn::IfThenZeroElse(hn::IsNaN(steps), steps));
  });
}

void maximum(const ByteBinary& c, const uint8_t* a, const uint8_t* b, uint8_t* y, int64_t count) {
  const uint8_t flip = c.result.flip;
  map_pairs(a, flip, b, flip, y, count,
            [&](UInt8s left, UInt8s right) TERCEL_LAMBDA { return hn::Xor(hn::Max(left, right), splat(flip)); });
}

ByteBinaryKernel choose(ByteFormula formula) {
  switch (formula) {
    case ByteFormula::kLinear: return linear;
    case ByteFormula::kFixed: return fixed<FixedScaler>;
    case ByteFormula::kFixedSmall: return fixed<SmallFixedScaler<true>>;
    case ByteFormula::kFloatTiesToEven: return through_floats<false>;
    case ByteFormula::kFloatTiesAway: return through_floats<true>;
    default: return maximum;
  }
}

}  // namespace
}  // namespace tercel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercel::kernels {
ByteBinaryKernel byte_binary_kernel(ByteFormula formula) { return TERCEL_DISPATCH(choose(formula)); }
}  // namespace tercel::kernels
#endif
