#include "ir/ops/determinant.h"

#include <algorithm>
#include <cmath>

#include "base/check.h"
#include "ir/ops/ordering.h"

namespace tercel::ir {
namespace {

// Gaussian elimination with partial pivoting, which overwrites the matrix.
double determinant(std::span<double> matrix, int64_t n) {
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

}  // namespace

TensorType Determinant::infer(const Operands& in) const {
  in.expect_at_most(1);
  const Dims& dims = in[0].dims();
  require(is_float(in[0].dtype()) && dims.size() >= 2 && dims.end()[-2].may_be(dims.back()),
          "expected square matrices of floats, got ", in[0].type);
  return in[0].type.with_dims({dims.begin(), dims.end() - 2});
}

void Determinant::evaluate(Call& call) const {
  const int64_t n = call.input(0).shape.back();
  const auto x = call.read<double>(0);
  const auto result = call.write<double>();
  const auto matrix = call.temporary<double>(n * n);
  for (size_t i = 0; i < result.size(); ++i) {
    std::ranges::copy(x.subspan(i * matrix.size(), matrix.size()), matrix.begin());
    result[i] = determinant(matrix, n);
  }
}

}  // namespace tercel::ir
