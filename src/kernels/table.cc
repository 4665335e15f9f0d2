#include "kernels/table.h"

#include <algorithm>

#define HWY_TARGET_INCLUDE "kernels/table.cc"
#include "kernels/each_target.h"
#include "kernels/requantize-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::kernels::HWY_NAMESPACE {
namespace {

template <class Index, class Entry>
void look_up(const void* entries, unsigned flip, const void* x, void* y, int64_t count) {
#pragma GCC unroll 4
  for (int64_t i = 0; i < count; ++i) {
    static_cast<Entry*>(y)[i] = static_cast<const Entry*>(entries)[static_cast<const Index*>(x)[i] ^ flip];
  }
}

template <class Function>
HWY_INLINE void map_bytes(unsigned flip, const void* x, void* y, int64_t count, const Function& function) {
  const UInt8s flips = splat(static_cast<uint8_t>(flip));
  for (int64_t i = 0; i < count; i += kChunk) {
    const uint8_t* const source = static_cast<const uint8_t*>(x) + i;
    const UInt8s bytes =
        HWY_LIKELY(count - i >= kChunk) ? hn::LoadU(kUInt8s, source) : load_first(kUInt8s, source, count - i);
    store_bytes(function(hn::Xor(bytes, flips)), static_cast<uint8_t*>(y) + i, count - i);
  }
}

template <uint8_t kFlip>
void ramp(const void* entries, unsigned flip, const void* x, void* y, int64_t count) {
  const UInt8s low = splat<uint8_t>(static_cast<const uint8_t*>(entries)[0] ^ kFlip);
  const UInt8s high = splat<uint8_t>(static_cast<const uint8_t*>(entries)[255] ^ kFlip);
  map_bytes(flip, x, y, count,
            [&](UInt8s index) TERCEL_LAMBDA { return hn::Xor(clamp(index, low, high), splat(kFlip)); });
}

#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
// A shuffle gives zero for a negative index. So, as an index counts down by 16, it collects one entry of each row up
// to its own, and these telescope if each row is stored as its difference from the one before.
void shuffle(const void* entries, unsigned flip, const void* x, void* y, int64_t count) {
  const hn::ScalableTag<int8_t> tag;
  const auto row = [&](int64_t i)
                       TERCEL_LAMBDA { return hn::LoadDup128(kUInt8s, static_cast<const uint8_t*>(entries) + 16 * i); };
  UInt8s differences[16];
  for (int i = 0; i < 16; ++i) differences[i] = i % 8 == 0 ? row(i) : hn::Xor(row(i), row(i - 1));
  map_bytes(flip, x, y, count, [&](UInt8s index) TERCEL_LAMBDA {
    const auto look_up_half = [&](const UInt8s* rows, UInt8s start) TERCEL_LAMBDA {
      UInt8s found = hn::Zero(kUInt8s);
      auto rest = hn::BitCast(tag, start);
      unrolled<8>([&](auto i) TERCEL_LAMBDA {
        found = hn::Xor(found, hn::TableLookupBytesOr0(rows[i], hn::BitCast(kUInt8s, rest)));
        rest = hn::SaturatedSub(rest, splat<int8_t>(16));
      });
      return found;
    };
    return hn::Xor(look_up_half(differences, index),
                   look_up_half(differences + 8, hn::Xor(index, splat<uint8_t>(128))));
  });
}
#else
// With 16 bytes to a vector, sixteen shuffles gain nothing.
constexpr TableKernel shuffle = look_up<uint8_t, uint8_t>;
#endif

#if HWY_TARGET == HWY_AVX3
// Needs VBMI. As assembly, it needs no target of its own from the compiler.
void permute(const void* entries, unsigned flip, const void* x, void* y, int64_t count) {
  UInt8s quarters[4];
  for (int i = 0; i < 4; ++i) quarters[i] = hn::LoadU(kUInt8s, static_cast<const uint8_t*>(entries) + i * kChunk);
  map_bytes(flip, x, y, count, [&](UInt8s index) TERCEL_LAMBDA {
    const auto look_up_half = [](UInt8s at, UInt8s first, UInt8s second) TERCEL_LAMBDA {
      asm("vpermi2b %2, %1, %0" : "+v"(at.raw) : "v"(first.raw), "v"(second.raw));
      return at;
    };
    return hn::IfThenElse(hn::TestBit(index, splat<uint8_t>(128)), look_up_half(index, quarters[2], quarters[3]),
                          look_up_half(index, quarters[0], quarters[1]));
  });
}
#endif

template <class Index>
TableKernel plain_kernel(size_t entry_size) {
  switch (entry_size) {
    case 1: return look_up<Index, uint8_t>;
    case 2: return look_up<Index, uint16_t>;
    case 4: return look_up<Index, uint32_t>;
    case 8: return look_up<Index, uint64_t>;
    default: return nullptr;
  }
}

TableKernel choose(size_t index_size, size_t entry_size) {
  if (index_size == 2) return plain_kernel<uint16_t>(entry_size);
  if (entry_size > 1) return plain_kernel<uint8_t>(entry_size);
#if HWY_TARGET == HWY_AVX3
  if (active_target() == Target::kAvx512Vnni && __builtin_cpu_supports("avx512vbmi")) return permute;
#endif
  return shuffle;
}

}  // namespace
}  // namespace tercel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercel::kernels {

TableKernel table_kernel(size_t index_size, size_t entry_size) {
  return TERCEL_DISPATCH(choose(index_size, entry_size));
}

TableKernel ramp_kernel(const uint8_t* entries) {
  const auto is_ramp = [&](int flip) {
    for (int i = 0; i < 256; ++i) {
      if ((entries[i] ^ flip) != std::min(std::max(i, entries[0] ^ flip), entries[255] ^ flip)) return false;
    }
    return true;
  };
  if (is_ramp(0)) return TERCEL_DISPATCH(ramp<0>);
  return is_ramp(0x80) ? TERCEL_DISPATCH(ramp<0x80>) : nullptr;
}

}  // namespace tercel::kernels
#endif
