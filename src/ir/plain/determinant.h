#pragma once

#include <algorithm>
#include <cmath>

#include "ordering.h"
#include "scratch.h"

namespace tercel::plain {

// Gaussian elimination with partial pivoting, which overwrites the matrix.
inline double determinant(std::span<double> matrix, int64_t n) {
  const auto row = [&](int64_t i) { return matrix.subspan(i * n, n); };
  double product = 1;
  for (int64_t k = 0; k < n; ++k) {
    int64_t best = k;
    for (int64_t i = k + 1; i < n; ++i) {
      if (std::is_gt(sorting_order(std::abs(row(i)[k]), std::abs(row(best)[k])))) best = i;
    }
    if (best != k) std::ranges::swap_ranges(row(k), row(best));
    const double pivot = row(k)[k];
    product *= best != k ? -pivot : pivot;
    if (pivot == 0) continue;
    for (int64_t i = k + 1; i < n; ++i) {
      const double factor = row(i)[k] / pivot;
      for (int64_t j = k + 1; j < n; ++j) row(i)[j] -= factor * row(k)[j];
    }
  }
  return product;
}

inline int64_t determinant_scratch_bytes(int64_t n) { return Scratch::bytes<double>(n * n); }

// `x` is [..., n, n].
template <class T>
void determinants(std::span<const T> x, int64_t n, std::span<T> result, Scratch scratch) {
  const auto matrix = scratch.take<double>(n * n);
  for (size_t i = 0; i < result.size(); ++i) {
    std::ranges::copy(x.subspan(i * matrix.size(), matrix.size()), matrix.begin());
    result[i] = static_cast<T>(determinant(matrix, n));
  }
}

}  // namespace tercel::plain
