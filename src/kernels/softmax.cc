// A NaN needs no care here: whatever it does to the maximum, it reaches the sum, and from there the whole line.
#include "kernels/softmax.h"

#include <algorithm>

#define HWY_TARGET_INCLUDE "kernels/softmax.cc"
#include "kernels/each_target.h"
#include "kernels/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::kernels::HWY_NAMESPACE {
namespace {

// Sums have two levels, so that small terms are not lost in a long line.
constexpr int64_t kTermsPerSum = 64;

HWY_INLINE Floats logit(Floats x, Floats greatest, float beta) { return hn::Mul(hn::Sub(x, greatest), splat(beta)); }

// A logarithm is taken of 1 + the rest, so that a tiny rest isn't lost. For that, the terms of the greatest elements,
// which are 1, are counted apart.
template <bool kLog>
HWY_INLINE Floats term(Floats shifted, Floats& ones) {
  const Floats e = exp_nonpositive(shifted);
  if (!kLog) return e;
  const auto is_greatest = hn::Eq(shifted, hn::Zero(kFloats));
  ones = hn::Add(ones, hn::IfThenElseZero(is_greatest, splat(1.0F)));
  return hn::IfThenZeroElse(is_greatest, e);
}

HWY_INLINE Floats log1p(Floats x) {
  return hn::IfThenElse(hn::Le(x, splat(1.0F)), log1p_small(x), log(hn::Add(x, splat(1.0F))));
}

// One line in each lane. `y` may be `x`.
template <bool kLog, class Access>
HWY_INLINE void lines_in_lanes(const float* x, float* y, int64_t size, int64_t stride, float beta, Access access) {
  Floats greatest = access.load(x);
  for (int64_t i = 1; i < size; ++i) greatest = hn::Max(greatest, access.load(x + i * stride));
  Floats sum = hn::Zero(kFloats);
  Floats ones = splat(-1.0F);
  for (int64_t start = 0; start < size; start += kTermsPerSum) {
    Floats part = hn::Zero(kFloats);
    for (int64_t i = start; i < std::min(start + kTermsPerSum, size); ++i) {
      const Floats shifted = logit(access.load(x + i * stride), greatest, beta);
      const Floats e = term<kLog>(shifted, ones);
      part = hn::Add(part, e);
      access.store(kLog ? shifted : e, y + i * stride);
    }
    sum = hn::Add(sum, part);
  }
  const Floats norm = kLog ? log1p(hn::Add(sum, ones)) : hn::Div(splat(1.0F), sum);
  for (int64_t i = 0; i < size; ++i) {
    const Floats v = access.load(y + i * stride);
    access.store(kLog ? hn::Sub(v, norm) : hn::Mul(v, norm), y + i * stride);
  }
}

// kLanes rows of 2 to 4 elements, turned so that each has a lane.
template <bool kLog, int kSize>
void tiny_rows_at_once(const float* x, float* y, float beta) {
  Floats v[4];
  if constexpr (kSize == 2) hn::LoadInterleaved2(kFloats, x, v[0], v[1]);
  if constexpr (kSize == 3) hn::LoadInterleaved3(kFloats, x, v[0], v[1], v[2]);
  if constexpr (kSize == 4) hn::LoadInterleaved4(kFloats, x, v[0], v[1], v[2], v[3]);
  float turned[kSize * kLanes];
  for (int i = 0; i < kSize; ++i) hn::StoreU(v[i], kFloats, turned + i * kLanes);
  lines_in_lanes<kLog>(turned, turned, kSize, kLanes, beta, WholeVector{});
  for (int i = 0; i < kSize; ++i) v[i] = hn::LoadU(kFloats, turned + i * kLanes);
  if constexpr (kSize == 2) hn::StoreInterleaved2(v[0], v[1], kFloats, y);
  if constexpr (kSize == 3) hn::StoreInterleaved3(v[0], v[1], v[2], kFloats, y);
  if constexpr (kSize == 4) hn::StoreInterleaved4(v[0], v[1], v[2], v[3], kFloats, y);
}

template <bool kLog, int kSize>
void tiny_rows(const float* x, float* y, int64_t rows, float beta) {
  for (; rows >= kLanes; rows -= kLanes, x += kLanes * kSize, y += kLanes * kSize) {
    tiny_rows_at_once<kLog, kSize>(x, y, beta);
  }
  if (rows == 0) return;
  float rest[kLanes * kSize] = {};
  std::copy_n(x, rows * kSize, rest);
  tiny_rows_at_once<kLog, kSize>(rest, rest, beta);
  std::copy_n(rest, rows * kSize, y);
}

// Up to kLanes rows. Each pass goes over all of them, so that no row waits for its own maximum or sum.
template <bool kLog>
void row_batch(const float* x, float* y, int64_t rows, int64_t size, float beta) {
  const int64_t body = (size - 1) / kLanes * kLanes;
  const PartOfVector end{size - body};
  Floats ends[kLanes];  // The last vector of each row, filled up with minus infinity.
  float greatest[kLanes];
  float norms[kLanes] = {};

  for (int64_t row = 0; row < rows; ++row) {
    const float* const in = x + row * size;
    ends[row] = hn::IfThenElse(hn::FirstN(kFloats, end.count), end.load(in + body), splat(-kInfinity));
    Floats best = ends[row];
    int64_t i = 0;
    for (; i + 2 * kLanes <= body; i += 2 * kLanes) {
      best = hn::Max(best, hn::Max(hn::LoadU(kFloats, in + i), hn::LoadU(kFloats, in + i + kLanes)));
    }
    if (i < body) best = hn::Max(best, hn::LoadU(kFloats, in + i));
    greatest[row] = hn::GetLane(hn::MaxOfLanes(kFloats, best));
  }

  for (int64_t row = 0; row < rows; ++row) {
    const Floats top = splat(greatest[row]);
    const Floats last = logit(ends[row], top, beta);
    Floats ones = hn::Zero(kFloats);
    Floats sum = term<kLog>(last, ones);
    ends[row] = kLog ? last : sum;
    for (int64_t i = row * size, stop = i + body; i < stop;) {
      Floats part = hn::Zero(kFloats);
      for (const int64_t pause = std::min(i + kTermsPerSum * kLanes, stop); i < pause; i += kLanes) {
        const Floats shifted = logit(hn::LoadU(kFloats, x + i), top, beta);
        const Floats e = term<kLog>(shifted, ones);
        part = hn::Add(part, e);
        hn::StoreU(kLog ? shifted : e, kFloats, y + i);
      }
      sum = hn::Add(sum, part);
    }
    norms[row] = hn::GetLane(hn::SumOfLanes(kFloats, sum));
    if (kLog) norms[row] += hn::GetLane(hn::SumOfLanes(kFloats, ones)) - 1;
  }

  const Floats sums = hn::LoadU(kFloats, norms);
  hn::StoreU(kLog ? log1p(sums) : hn::Div(splat(1.0F), sums), kFloats, norms);
  const auto normalize = [&](Floats v, int64_t row) TERCEL_LAMBDA {
    return kLog ? hn::Sub(v, splat(norms[row])) : hn::Mul(v, splat(norms[row]));
  };
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t i = row * size; i < row * size + body; i += kLanes) {
      hn::StoreU(normalize(hn::LoadU(kFloats, y + i), row), kFloats, y + i);
    }
  }
  // The ends come last, since a load from the next row would wait for a masked store that reaches into it.
  for (int64_t row = 0; row < rows; ++row) end.store(normalize(ends[row], row), y + row * size + body);
}

template <bool kLog>
void softmax(const float* x, float* y, int64_t lines, int64_t size, int64_t stride, float beta) {
  if (stride > 1) {
    return for_each_vector(lines, [=](int64_t i, auto access) TERCEL_LAMBDA {
      lines_in_lanes<kLog>(x + i, y + i, size, stride, beta, access);
    });
  }
  if (size == 2) return tiny_rows<kLog, 2>(x, y, lines, beta);
  if (size == 3) return tiny_rows<kLog, 3>(x, y, lines, beta);
  if (size == 4) return tiny_rows<kLog, 4>(x, y, lines, beta);
  constexpr int64_t kCachedFloats = 2048;
  const int64_t batch = std::clamp<int64_t>(kCachedFloats / size, 1, kLanes);
  for (int64_t row = 0; row < lines; row += batch) {
    row_batch<kLog>(x + row * size, y + row * size, std::min(batch, lines - row), size, beta);
  }
}

}  // namespace
}  // namespace tercel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercel::kernels {

SoftmaxKernel softmax_kernel(bool log) {
  return log ? TERCEL_DISPATCH(softmax<true>) : TERCEL_DISPATCH(softmax<false>);
}

}  // namespace tercel::kernels
#endif
