#include "ir/ops/scatter.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <type_traits>

#include "base/check.h"
#include "ir/ops/gather.h"
#include "ir/ops/indexing.h"
#include "ir/ops/ordering.h"

namespace tercel::ir {
namespace {

using enum ScatterNd::Reduction;

// Calls `visit(offset in x, offset in the updates, count)` for each run of updated elements.
template <class Visit>
void for_each_run(Call& call, Visit visit) {
  const Shape& shape = call.input(0).shape;
  const Shape& index_shape = call.input(1).shape;
  const auto depth = static_cast<int>(index_shape.back());
  const int64_t picks = element_count(index_shape.slice(0, index_shape.rank() - 1));
  const int64_t inner = element_count(shape.slice(depth, shape.rank()));
  const auto indices = call.read<int64_t>(1);
  const auto row_of = [&](int64_t pick) {
    int64_t row = 0;
    for (int i = 0; i < depth; ++i) row = row * shape[i] + checked_index(indices[pick * depth + i], shape[i]);
    return row;
  };
  // Exporters spell an assignment to a slice with an index for every element, so neighbours are worth joining.
  for (int64_t first = 0, end = 1; first < picks; first = end++) {
    const int64_t row = row_of(first);
    while (end < picks && row_of(end) == row + end - first) ++end;
    visit(row * inner, first * inner, (end - first) * inner);
  }
}

template <class T>
T combine(ScatterNd::Reduction reduction, T old, T update) {
  using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  if (reduction == kAdd) return static_cast<T>(static_cast<Wrapping>(old) + update);
  if (reduction == kMul) return static_cast<T>(static_cast<Wrapping>(old) * update);
  // Either way, a NaN wins.
  if (reduction == kMax) return std::is_gt(sorting_order(update, old)) ? update : old;
  return update < old || std::isnan(update) ? update : old;
}

}  // namespace

std::string ScatterNd::describe() const {
  constexpr std::array kNames = {"", " add", " mul", " min", " max"};
  return text("scatter_nd", kNames[static_cast<size_t>(reduction)]);
}

TensorType ScatterNd::infer(const Operands& in) const {
  in.expect_at_most(3);
  const TensorType picked = GatherNd{}.infer(Operands({&in[0], &in[1]}));
  const auto may_be = [](const Dim& a, const Dim& b) { return a.may_be(b); };
  require(in[2].dtype() == picked.dtype && std::ranges::equal(in[2].dims(), picked.dims, may_be), "expected updates ",
          picked, ", got ", in[2].type);
  // No kernel runs for an empty result, so none would find these indices out of range.
  const auto indexed = std::span(in[0].dims()).first(in[1].dims().back().number());
  require(!in[1].type.is_static() || in[1].type.size() == 0 ||
              std::ranges::none_of(indexed, [](const Dim& size) { return size.is(0); }),
          "every index is out of range for the shape ", in[0].dims());
  return in[0].type;
}

void ScatterNd::evaluate(Call& call) const {
  const View& x = call.input(0);
  if (reduction == kNone) {
    std::memcpy(call.output().data, x.data, x.size() * x.element_size());
    for_each_run(call, [&](int64_t to, int64_t from, int64_t count) {
      std::memcpy(call.output().at(to), call.input(2).at(from), count * x.element_size());
    });
    return;
  }
  with_work_type(x.dtype(), [&]<class T>(T) {
    const auto updates = call.read<T>(2);
    const auto result = call.write<T>();
    convert(x.dtype(), x.data, dtype_of<T>(), result.data(), result.size());
    for_each_run(call, [&](int64_t to, int64_t from, int64_t count) {
      for (int64_t i = 0; i < count; ++i) result[to + i] = combine(reduction, result[to + i], updates[from + i]);
    });
  });
}

}  // namespace tercel::ir
