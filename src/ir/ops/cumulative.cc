#include "ir/ops/cumulative.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <limits>
#include <numbers>
#include <type_traits>

#include "base/check.h"

namespace tercel::ir {
namespace {

double log_add_exp(double a, double b) {
  if (a == b) return a + std::numbers::ln2;  // Equal infinities have no difference.
  return std::max(a, b) + std::log1p(std::exp(-std::abs(a - b)));
}

template <class T, class Combine>
void accumulate(const Cumulative& op, Call& call, T identity, Combine combine) {
  const Shape& shape = call.input(0).shape;
  const auto [outer, size, inner] = split_at(shape, normalize_axis(call.read<int64_t>(1)[0], shape.rank()));
  const auto x = call.read<T>(0);
  const auto result = call.write<T>();
  const auto totals = call.temporary<T>(inner);
  for (int64_t block = 0; block < outer; ++block) {
    std::fill(totals.begin(), totals.end(), identity);
    for (int64_t step = 0; step < size; ++step) {
      const int64_t row = (block * size + (op.reverse ? size - 1 - step : step)) * inner;
      for (int64_t i = 0; i < inner; ++i) {
        const T before = totals[i];
        totals[i] = combine(before, x[row + i]);
        result[row + i] = op.exclusive ? before : totals[i];
      }
    }
  }
}

}  // namespace

std::string Cumulative::describe() const {
  constexpr std::array kNames = {"cumulative_sum", "cumulative_product", "cumulative_log_sum_exp"};
  return text(kNames[static_cast<size_t>(kind)], exclusive ? " exclusive" : "", reverse ? " reverse" : "");
}

TensorType Cumulative::infer(const Operands& in) const {
  in.expect_at_most(2);
  if (!is_float(in[0].dtype()) && (!is_integer(in[0].dtype()) || kind == Cumulative::Kind::kLogSumExp))
    unsupported(describe(), " of ", in[0].dtype());
  const Dims axes = in[1].elements();
  require(axes.size() == 1, "expected one axis, got ", in[1].type);
  if (axes[0].is_number()) normalize_axis(axes[0].number(), in[0].rank());
  return in[0].type;
}

void Cumulative::evaluate(Call& call) const {
  if (kind == Cumulative::Kind::kLogSumExp)
    return accumulate(*this, call, -std::numeric_limits<double>::infinity(), log_add_exp);
  with_work_type(call.input(0).dtype(), [&]<class Work>(Work) {
    using T = std::conditional_t<std::is_integral_v<Work>, uint64_t, Work>;  // Unsigned arithmetic wraps.
    if (kind == Cumulative::Kind::kProduct) return accumulate(*this, call, T{1}, std::multiplies<T>());
    accumulate(*this, call, T{0}, std::plus<T>());
  });
}

}  // namespace tercel::ir
