#include "kernels/pool.h"

#include <algorithm>
#include <limits>

#define HWY_TARGET_INCLUDE "kernels/pool.cc"
#include "kernels/each_target.h"
#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::kernels::HWY_NAMESPACE {
namespace {

template <class Element, class Tag = hn::ScalableTag<Element>>
struct Maximum {
  using T = Element;
  using V = hn::Vec<Tag>;
  using Limits = std::numeric_limits<T>;

  static HWY_INLINE V identity() {
    return hn::Set(Tag(), Limits::has_infinity ? -Limits::infinity() : Limits::lowest());
  }
  // Passes over a NaN in `x`, as x86 does by itself.
  static HWY_INLINE V add(V total, V x) {
    if constexpr (HWY_ARCH_X86 || std::is_integral_v<T>)
      return hn::Max(x, total);
    else
      return hn::IfThenElse(hn::Gt(x, total), x, total);
  }
  static HWY_INLINE V finish(V total, float /*scale*/) { return total; }
};

struct Average {
  using T = float;
  using V = Floats;

  static HWY_INLINE V identity() { return hn::Zero(kFloats); }
  static HWY_INLINE V add(V total, V x) { return hn::Add(total, x); }
  static HWY_INLINE V finish(V total, float scale) { return hn::Mul(total, splat(scale)); }
};

struct Taps {
  int64_t count;
  int64_t step;
};

template <class Op>
struct Pooling {
  using T = typename Op::T;
  using V = typename Op::V;
  static constexpr hn::DFromV<V> kTag{};
  static constexpr int64_t kWidth = hn::MaxLanes(kTag);

  // Calls `body(offset, vectors)` over at least one vector of elements. The last block may overlap the one before.
  template <class Body>
  static HWY_INLINE void for_each_block(int64_t count, const Body& body) {
    int64_t offset = 0;
    for (; offset + 4 * kWidth <= count; offset += 4 * kWidth) body(offset, std::integral_constant<int, 4>());
    for (; offset < count; offset += kWidth) body(std::min(offset, count - kWidth), std::integral_constant<int, 1>());
  }

  template <int kVectors>
  struct Totals {
    V vectors[kVectors];

    HWY_INLINE Totals() {
      unrolled<kVectors>([&](auto i) TERCEL_LAMBDA { vectors[i] = Op::identity(); });
    }
    HWY_INLINE void add(const T* source, Taps taps) {
      for (int64_t tap = 0; tap < taps.count; ++tap, source += taps.step) {
        unrolled<kVectors>(
            [&](auto i) TERCEL_LAMBDA { vectors[i] = Op::add(vectors[i], hn::LoadU(kTag, source + i * kWidth)); });
      }
    }
    HWY_INLINE void add(const Totals& other) {
      unrolled<kVectors>([&](auto i) TERCEL_LAMBDA { vectors[i] = Op::add(vectors[i], other.vectors[i]); });
    }
    HWY_INLINE void store(float scale, T* target) const {
      unrolled<kVectors>([&](auto i)
                             TERCEL_LAMBDA { hn::StoreU(Op::finish(vectors[i], scale), kTag, target + i * kWidth); });
    }
  };

  // Pools one window for each of `count` consecutive elements.
  static HWY_INLINE void reduce(const T* source, Taps outer, Taps inner, float scale, T* target, int64_t count) {
    if (count < kWidth) {
      V total = Op::identity();
      for (int64_t i = 0; i < outer.count; ++i) {
        for (int64_t j = 0; j < inner.count; ++j) {
          total = Op::add(total, load_first(kTag, source + i * outer.step + j * inner.step, count));
        }
      }
      return store_first(Op::finish(total, scale), kTag, target, count);
    }
    for_each_block(count, [&](int64_t offset, auto vectors) TERCEL_LAMBDA {
      Totals<vectors> totals;
      for (int64_t i = 0; i < outer.count; ++i) totals.add(source + offset + i * outer.step, inner);
      totals.store(scale, target + offset);
    });
  }

  static HWY_NOINLINE void reduce_line(const T* source, Taps taps, float scale, T* target, int64_t count) {
    reduce(source, {1, 0}, taps, scale, target, count);
  }

  // Each of the following computes an output row from the input rows that start at `source`.

  // Where windows share no columns.
  static HWY_NOINLINE void row_directly(const PoolGeometry g, const T* source, Taps rows, float scale, T* target) {
    for (int64_t x = 0; x < g.output_width; ++x, target += g.output_pixel_stride) {
      const PoolSpan& span = g.columns[x];
      reduce(source + span.first * g.input_pixel_stride, rows, {span.count, g.column_dilation * g.input_pixel_stride},
             scale * span.scale, target, g.channels);
    }
  }

  // Three adjacent columns at a stride of 1 or 2. Those that the next window needs again stay in registers.
  static HWY_NOINLINE void row_by_sliding(const PoolGeometry g, const T* source, Taps rows, float scale, T* target) {
    for_each_block(g.channels, [&](int64_t offset, auto vectors) TERCEL_LAMBDA {
      int64_t next = -g.pad_left;
      const auto next_column = [&]() TERCEL_LAMBDA {
        Totals<vectors> column;
        if (next >= 0 && next < g.input_width) column.add(source + next * g.input_pixel_stride + offset, rows);
        ++next;
        return column;
      };
      Totals<vectors> window = next_column();
      Totals<vectors> middle = next_column();
      for (int64_t x = 0; x < g.output_width; ++x) {
        const Totals<vectors> right = next_column();
        window.add(middle);
        window.add(right);
        window.store(scale * g.columns[x].scale, target + x * g.output_pixel_stride + offset);
        if (g.column_stride == 1) {
          window = middle;
          middle = right;
        } else {
          window = right;
          middle = next_column();
        }
      }
    });
  }

  // Vertically into `line`, then horizontally. Dense rows fill the vectors however few the channels are.
  static HWY_NOINLINE void row_in_two_passes(const PoolGeometry g, const T* source, Taps rows, float scale, T* target,
                                             T* line) {
    const int64_t run = g.input_pixel_stride == g.channels ? g.input_width : 1;
    for (int64_t x = 0; x < g.input_width; x += run) {
      reduce_line(source + x * g.input_pixel_stride, rows, scale, line + x * g.channels, run * g.channels);
    }

    const bool joins = g.column_stride == 1 && g.output_pixel_stride == g.channels;
    for (int64_t x = 0, pixels = 1; x < g.output_width; x += pixels) {
      const PoolSpan& span = g.columns[x];
      const Taps columns{span.count, g.column_dilation * g.channels};
      const T* const first = line + span.first * g.channels;
      T* const result = target + x * g.output_pixel_stride;
      // All whole windows are one run.
      pixels = joins && span.count == g.column_taps
                   ? std::min(g.output_width - x, g.input_width - span.first - (span.count - 1) * g.column_dilation)
                   : 1;
      if (pixels * g.channels >= kWidth) {
        reduce_line(first, columns, span.scale, result, pixels * g.channels);
      } else {
        Totals<1> totals;
        totals.add(first, columns);
        store_first(Op::finish(totals.vectors[0], span.scale), kTag, result, pixels * g.channels);
      }
    }
  }

  static void run(const PoolGeometry& g, const void* input, void* output, Interval rows, std::byte* scratch) {
    const bool wide = g.channels >= kWidth;
    const bool slides = wide && g.column_taps == 3 && g.column_dilation == 1 && g.column_stride <= 2;
    const bool overlaps = g.column_taps > g.column_stride && g.output_width > 1;
    for (int64_t y = rows.begin; y < rows.end; ++y) {
      const PoolSpan& span = g.rows[y];
      const T* const source = static_cast<const T*>(input) + span.first * g.input_row_stride;
      T* const target = static_cast<T*>(output) + y * g.output_row_stride;
      const Taps taps{span.count, g.row_dilation * g.input_row_stride};
      if (slides) {
        row_by_sliding(g, source, taps, span.scale, target);
      } else if (wide && (!overlaps || span.count == 1)) {
        row_directly(g, source, taps, span.scale, target);
      } else {
        row_in_two_passes(g, source, taps, span.scale, target, reinterpret_cast<T*>(scratch));
      }
    }
  }
};

// A pixel of bytes often fills a short vector, but no long one.
template <class T>
void max_pool(const PoolGeometry& g, const void* input, void* output, Interval rows, std::byte* scratch) {
  if constexpr (sizeof(T) == 1 && kLanes > 4) {
    // NOLINTNEXTLINE(misc-redundant-expression): only for the narrow targets that don't get here.
    if (g.channels >= 16 && g.channels < 4 * kLanes && g.column_stride > 1) {
      return Pooling<Maximum<T, hn::Full128<T>>>::run(g, input, output, rows, scratch);
    }
  }
  Pooling<Maximum<T>>::run(g, input, output, rows, scratch);
}

constexpr PoolKernel kAveragePool = Pooling<Average>::run;

}  // namespace
}  // namespace tercel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercel::kernels {

PoolKernel max_pool_kernel(DType dtype) {
  switch (dtype) {
    case DType::kFloat32: return TERCEL_DISPATCH(max_pool<float>);
    case DType::kInt8: return TERCEL_DISPATCH(max_pool<int8_t>);
    case DType::kUInt8: return TERCEL_DISPATCH(max_pool<uint8_t>);
    case DType::kInt16: return TERCEL_DISPATCH(max_pool<int16_t>);
    default: return nullptr;
  }
}

PoolKernel average_pool_kernel(DType dtype) {
  return dtype == DType::kFloat32 ? TERCEL_DISPATCH(kAveragePool) : nullptr;
}

}  // namespace tercel::kernels
#endif
