#include "passes/axis_order.h"

#include <algorithm>
#include <numeric>

namespace tercel::passes {
namespace {

int64_t product_of_numbers(const ir::Dims& dims) {
  int64_t product = 1;
  for (const ir::Dim& dim : dims) product *= dim.is_number() ? dim.number() : 1;
  return product;
}

int64_t open_count(const ir::Dims& dims) { return std::ranges::count(dims, false, &ir::Dim::is_number); }

Shape sizes_with(const ir::Dims& dims, int64_t open_size) {
  Shape sizes;
  for (const ir::Dim& dim : dims) sizes.push_back(dim.is_number() ? dim.number() : open_size);
  return sizes;
}

Shape factors_in(const Shape& order, const Shape& axis_of_factor) {
  Shape factors;
  for (const int64_t axis : order) {
    for (int factor = 0; factor < axis_of_factor.rank(); ++factor) {
      if (axis_of_factor[factor] == axis) factors.push_back(factor);
    }
  }
  return factors;
}

}  // namespace

Shape with_leading_axes(const Shape& order, int rank) {
  const int added = rank - order.rank();
  Shape result = identity_permutation(added);
  for (const int64_t axis : order) result.push_back(axis + added);
  return result;
}

ir::Dims with_leading_axes(const ir::Dims& dims, int rank) {
  ir::Dims result(rank - dims.size(), 1);
  result.insert(result.end(), dims.begin(), dims.end());
  return result;
}

Shape without_axis(const Shape& order, int axis) {
  Shape result;
  for (const int64_t other : order) {
    if (other != axis) result.push_back(other > axis ? other - 1 : other);
  }
  return result;
}

bool moves_data(const ir::Dims& dims, const Shape& permutation) {
  Shape long_axes;
  for (const int64_t axis : permutation) {
    if (!dims[axis].is(1)) long_axes.push_back(axis);
  }
  return !std::ranges::is_sorted(long_axes);
}

std::optional<Regrouping> Regrouping::between(const ir::Dims& from, const ir::Dims& to) {
  const int64_t count = product_of_numbers(from);
  const int64_t fixed = product_of_numbers(to);
  if (count == 0 || fixed == 0 || count % fixed != 0) return std::nullopt;
  if (open_count(from) > 1 || open_count(from) != open_count(to)) return std::nullopt;

  // A number that shares no divisor with the other sizes can stand for the open one: nothing else splits with it.
  int64_t open = 2;
  while (std::gcd(open, count) != 1) ++open;
  Shape left = sizes_with(from, open);
  Shape right = sizes_with(to, open * (count / fixed));

  Regrouping result;
  result.result_sizes_ = sizes_with(to, -1);
  for (int i = 0, j = 0; i < left.rank() && j < right.rank();) {
    if (left[i] == 1) {
      ++i;
    } else if (right[j] == 1) {
      ++j;
    } else {
      const int64_t size = std::min(left[i], right[j]);
      // One axis is left spare for whoever stacks the factors.
      if (left[i] % size != 0 || right[j] % size != 0 || result.factor_sizes_.rank() == kMaxRank - 1) {
        return std::nullopt;
      }
      result.factor_sizes_.push_back(size % open == 0 ? -1 : size);
      result.operand_axes_.push_back(i);
      result.result_axes_.push_back(j);
      left[i] /= size;
      right[j] /= size;
    }
  }
  return result;
}

Shape Regrouping::operand_factors(const Shape& order) const { return factors_in(order, operand_axes_); }
Shape Regrouping::result_factors(const Shape& order) const { return factors_in(order, result_axes_); }

std::optional<Shape> Regrouping::carried_order(const Shape& operand_order) const {
  const Shape stored = operand_factors(operand_order);
  const Shape position = inverse_permutation(stored);
  // An axis of size 1 could go anywhere. It stays in front, as a batch does, or else beside its neighbours.
  Shape rank_of = Shape::filled(result_sizes_.rank(), -1);
  for (int axis = 0; axis < rank_of.rank() && !stored.empty(); ++axis) {
    if (axis < result_axes_[0]) continue;
    const int64_t next_factor = std::ranges::lower_bound(result_axes_, axis) - result_axes_.begin();
    rank_of[axis] = position[std::min<int64_t>(next_factor, stored.rank() - 1)];
  }
  Shape order = identity_permutation(rank_of.rank());
  std::ranges::stable_sort(order, {}, [&](int64_t axis) { return rank_of[axis]; });
  if (result_factors(order) != stored) return std::nullopt;
  return order;
}

}  // namespace tercel::passes
