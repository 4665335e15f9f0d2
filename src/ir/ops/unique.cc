#include "ir/ops/unique.h"

#include <algorithm>
#include <numeric>

#include "base/check.h"
#include "base/tensor_access.h"
#include "ir/ops/gather.h"
#include "ir/plain/ordering.h"

namespace tercel::ir {
namespace {

// The indices of equal slices, in rising order.
using Group = std::span<const int64_t>;

// Sorts the indices of x's slices by their contents, and returns the runs of equals.
template <class T>
std::vector<Group> sort_into_groups(const std::vector<T>& x, const AxisSplit& split, std::span<int64_t> indices) {
  const auto less = [&](int64_t a, int64_t b) {
    for (int64_t line = 0; line < split.lines(); ++line) {
      const std::weak_ordering order = plain::sorting_order(x[split.offset(line, a)], x[split.offset(line, b)]);
      if (std::is_neq(order)) return std::is_lt(order);
    }
    return false;
  };
  std::stable_sort(indices.begin(), indices.end(), less);
  std::vector<Group> groups;
  for (auto first = indices.begin(), end = first; first != indices.end(); first = end) {
    end = std::find_if(first + 1, indices.end(), [&](int64_t index) { return less(*first, index); });
    groups.emplace_back(first, end);
  }
  return groups;
}

Value known_value(const Tensor& tensor) {
  Value value;
  value.type = type_of(tensor);
  value.known = tensor;
  return value;
}

}  // namespace

std::string Unique::describe() const { return text("unique axis=", axis, sorted ? " sorted" : ""); }

std::vector<TensorType> Unique::infer(const Operands& in) const {
  in.expect_at_most(1);
  check_axis(axis, in[0].rank());
  if (in[0].dtype() == DType::kComplex64) unsupported(describe(), " of ", in[0].dtype());
  TensorType values = in[0].type;
  values.dims[axis] = Dim::unknown();
  const TensorType list{DType::kInt64, {Dim::unknown()}};
  return {values, list, list.with_dims({in[0].dims()[axis]}), list};
}

std::vector<Tensor> Unique::run(std::span<const Tensor> operands, const RunGraph& /*run_graph*/) const {
  const Tensor& x = operands[0];
  const AxisSplit split = split_at(x.shape(), axis);
  Tensor inverse(DType::kInt64, {split.size});
  std::vector<int64_t> indices(split.size);
  std::iota(indices.begin(), indices.end(), 0);
  std::vector<Group> groups;
  with_work_type(x.dtype(), [&]<class T>(T) { groups = sort_into_groups(to_vector<T>(x), split, indices); });
  if (!sorted) std::ranges::sort(groups, {}, [](Group group) { return group.front(); });

  Tensor firsts(DType::kInt64, {std::ssize(groups)});
  Tensor counts(DType::kInt64, {std::ssize(groups)});
  for (int64_t i = 0; i < std::ssize(groups); ++i) {
    firsts.mutable_values<int64_t>()[i] = groups[i].front();
    counts.mutable_values<int64_t>()[i] = std::ssize(groups[i]);
    for (const int64_t index : groups[i]) inverse.mutable_values<int64_t>()[index] = i;
  }
  const Value source = known_value(x);
  const Value picks = known_value(firsts);
  return {evaluate(Gather{axis}, Operands({&source, &picks}))[0], firsts, inverse, counts};
}

}  // namespace tercel::ir
