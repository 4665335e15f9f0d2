#include "ir/ops/top_k.h"

#include <algorithm>

#include "base/check.h"
#include "ir/ops/ordering.h"

namespace tercel::ir {
namespace {

template <class T>
void select(const TopK& op, Call& call) {
  struct Entry {
    T value;
    int64_t index;
  };
  const auto better = [&](const Entry& a, const Entry& b) {
    const std::weak_ordering order = sorting_order(a.value, b.value);
    return std::is_eq(order) ? a.index < b.index : std::is_gt(order) == op.greatest;
  };
  const AxisSplit from = split_at(call.input(0).shape, op.axis);
  const AxisSplit to = split_at(call.output().shape, op.axis);
  const auto x = call.read<T>(0);
  const auto values = call.write<T>(TopK::kValues);
  const auto indices = call.write<int64_t>(TopK::kIndices);
  const auto entries = call.temporary<Entry>(from.size);
  for (int64_t line = 0; line < from.lines(); ++line) {
    const int64_t first = from.offset(line, 0);
    for (int64_t i = 0; i < from.size; ++i) entries[i] = {x[first + i * from.inner], i};
    std::partial_sort(entries.begin(), entries.begin() + to.size, entries.end(), better);
    for (int64_t i = 0, at = to.offset(line, 0); i < to.size; ++i, at += to.inner) {
      values[at] = entries[i].value;
      indices[at] = entries[i].index;
    }
  }
}

}  // namespace

std::string TopK::describe() const { return text("top_k axis=", axis, greatest ? "" : " least"); }

std::vector<TensorType> TopK::infer(const Operands& in) const {
  in.expect_at_most(2);
  check_axis(axis, in[0].rank());
  const Dims counts = in[1].elements();
  require(counts.size() == 1, "expected one number for k, got ", in[1].type);
  const Dim& k = counts[0];
  Dims dims = in[0].dims();
  require(!k.is_number() || (k.number() >= 0 && (!dims[axis].is_number() || k.number() <= dims[axis].number())),
          "can't take ", k, " of ", dims[axis], " elements");
  dims[axis] = k;
  return {in[0].type.with_dims(dims), {DType::kInt64, dims}};
}

void TopK::evaluate(Call& call) const {
  with_work_type(call.input(0).dtype(), [&]<class T>(T) { select<T>(*this, call); });
}

}  // namespace tercel::ir
