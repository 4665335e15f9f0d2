#include "kernels/reduce.h"

#include <algorithm>
#include <cmath>

#define HWY_TARGET_INCLUDE "kernels/reduce.cc"
#include "kernels/each_target.h"
#include "kernels/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::kernels::HWY_NAMESPACE {
namespace {

using enum Reduction;

// Vectors that are combined side by side, to hide the latency of each step.
constexpr int kChains = 4;

template <Reduction kKind>
struct Reducer {
  static HWY_INLINE Floats identity() { return splat(kKind == kSum ? 0.0F : kKind == kMax ? -kInfinity : kInfinity); }

  static HWY_INLINE Floats combine(Floats a, Floats b) {
    return kKind == kSum ? hn::Add(a, b) : kKind == kMax ? maximum(a, b) : minimum(a, b);
  }

  static HWY_INLINE float combine_lanes(Floats v) {
    if constexpr (kKind == kSum) return hn::GetLane(hn::SumOfLanes(kFloats, v));
    if (!hn::AllFalse(kFloats, hn::IsNaN(v))) return std::numeric_limits<float>::quiet_NaN();
    return hn::GetLane(kKind == kMax ? hn::MaxOfLanes(kFloats, v) : hn::MinOfLanes(kFloats, v));
  }

  // Of `count` vectors that are `stride` apart.
  template <class Access>
  static HWY_INLINE Floats combine_vectors(const float* x, int64_t count, int64_t stride, Access access) {
    Floats total = identity();
    for (; count >= kChains; count -= kChains, x += kChains * stride) {
      const Floats first = combine(access.load(x), access.load(x + stride));
      total = combine(total, combine(first, combine(access.load(x + 2 * stride), access.load(x + 3 * stride))));
    }
    for (; count > 0; --count, x += stride) total = combine(total, access.load(x));
    return total;
  }

  static void rows(const float* x, float* y, int64_t count, int64_t size) {
    const int64_t vectors = size / kLanes;
    const int64_t block = block_of(vectors);
    const PartOfVector end{size % kLanes};
    for (int64_t row = 0; row < count; ++row, x += size) {
      Floats total = identity();
      if (end.count > 0) total = hn::IfThenElse(hn::FirstN(kFloats, end.count), end.load(x + vectors * kLanes), total);
      for (int64_t i = 0; i < vectors; i += block) {
        total = combine(total, combine_vectors(x + i * kLanes, std::min(block, vectors - i), kLanes, WholeVector{}));
      }
      y[row] = combine_lanes(total);
    }
  }

  static void columns(const float* x, float* y, int64_t count, int64_t size, int64_t stride) {
    const int64_t block = block_of(size);
    const int64_t wide = count / (kChains * kLanes) * (kChains * kLanes);
    for (int64_t row = 0; row < size; row += block, x += block * stride) {
      const int64_t height = std::min(block, size - row);
      const auto accumulate = [=](Floats part, int64_t i, auto access) TERCEL_LAMBDA {
        access.store(row == 0 ? part : combine(access.load(y + i), part), y + i);
      };
      for (int64_t i = 0; i < wide; i += kChains * kLanes) {
        Floats parts[kChains];
        unrolled<kChains>([&](auto k) TERCEL_LAMBDA { parts[k] = hn::LoadU(kFloats, x + i + k * kLanes); });
        for (int64_t r = 1; r < height; ++r) {
          unrolled<kChains>([&](auto k) TERCEL_LAMBDA {
            parts[k] = combine(parts[k], hn::LoadU(kFloats, x + r * stride + i + k * kLanes));
          });
        }
        unrolled<kChains>([&](auto k) TERCEL_LAMBDA { accumulate(parts[k], i + k * kLanes, WholeVector{}); });
      }
      for_each_vector(count - wide, [&](int64_t i, auto access) TERCEL_LAMBDA {
        accumulate(combine_vectors(x + wide + i, height, stride, access), wide + i, access);
      });
    }
  }

  // Terms are summed in blocks, and then the blocks. The error is least if both sums are equally long.
  static int64_t block_of(int64_t terms) {
    int64_t block = 32;
    while (block * block < terms) block *= 2;
    return block;
  }
};

template <Reduction kKind>
void reduce(const float* x, float* y, int64_t lines, int64_t size, int64_t stride, float divisor) {
  if (stride == 1) {
    Reducer<kKind>::rows(x, y, lines, size);
  } else {
    Reducer<kKind>::columns(x, y, lines, size, stride);
  }
  if (divisor == 1) return;
  for_each_vector(lines, [=](int64_t i, auto access)
                             TERCEL_LAMBDA { access.store(hn::Div(access.load(y + i), splat(divisor)), y + i); });
}

// Finds the best value, and then where it is.
template <bool kGreatest>
int64_t index_of_best(const float* x, int64_t size, bool last_of_equals) {
  if (std::isnan(x[0])) return 0;
  const Floats first = splat(x[0]);
  // Keeps `best` if `v` is NaN.
  const auto better = [](Floats best, Floats v) TERCEL_LAMBDA {
    return hn::IfThenElse(kGreatest ? hn::Gt(v, best) : hn::Lt(v, best), v, best);
  };
  const int64_t body = (size - 1) / kLanes * kLanes;
  const auto in_end = hn::FirstN(kFloats, size - body);
  const Floats end = load_first(kFloats, x + body, size - body);
  Floats best = better(first, hn::IfThenElse(in_end, end, first));
  int64_t i = 0;
  for (; i + kChains * kLanes <= body; i += kChains * kLanes) {
    Floats part = first;
    for (int k = 0; k < kChains; ++k) part = better(part, hn::LoadU(kFloats, x + i + k * kLanes));
    best = better(best, part);
  }
  for (; i < body; i += kLanes) best = better(best, hn::LoadU(kFloats, x + i));
  best = kGreatest ? hn::MaxOfLanes(kFloats, best) : hn::MinOfLanes(kFloats, best);

  if (last_of_equals) {
    i = size - 1;
    while (i >= kLanes && hn::AllFalse(kFloats, hn::Eq(hn::LoadU(kFloats, x + i + 1 - kLanes), best))) i -= kLanes;
    while (x[i] != hn::GetLane(best)) --i;
    return i;
  }
  for (i = 0; i < body; i += kLanes) {
    const int64_t lane = hn::FindFirstTrue(kFloats, hn::Eq(hn::LoadU(kFloats, x + i), best));
    if (lane >= 0) return i + lane;
  }
  return body + hn::FindFirstTrue(kFloats, hn::Eq(end, best));
}

template <bool kGreatest>
void arg_reduce(const float* x, int64_t* y, int64_t rows, int64_t size, bool last_of_equals) {
  for (int64_t row = 0; row < rows; ++row) y[row] = index_of_best<kGreatest>(x + row * size, size, last_of_equals);
}

ReduceKernel find_reduce(Reduction reduction) {
  return reduction == kSum ? reduce<kSum> : reduction == kMax ? reduce<kMax> : reduce<kMin>;
}

}  // namespace
}  // namespace tercel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercel::kernels {

ReduceKernel reduce_kernel(Reduction reduction) { return TERCEL_DISPATCH(find_reduce(reduction)); }

ArgReduceKernel arg_reduce_kernel(bool greatest) {
  return greatest ? TERCEL_DISPATCH(arg_reduce<true>) : TERCEL_DISPATCH(arg_reduce<false>);
}

}  // namespace tercel::kernels
#endif
