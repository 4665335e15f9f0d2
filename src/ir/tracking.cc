#include "ir/tracking.h"

#include <numeric>

#include "base/dtype.h"
#include "ir/ops/elementwise.h"
#include "ir/ops/scatter.h"

namespace tercel::ir {
namespace {

bool all_known(const Operands& in) {
  for (size_t i = 0; i < in.size(); ++i) {
    if (in.has(i) && !in[i].known) return false;
  }
  return true;
}

// Whether the elements of an operand reach the result unchanged, if at all. Exporters edit a shape by a select or a
// scatter, which don't count as moves elsewhere.
bool hands_on(const Op& op, size_t index) {
  if (op.is<Select>()) return index > 0;
  if (const auto* scatter = op.as<ScatterNd>()) return index != 1 && scatter->reduction == ScatterNd::Reduction::kNone;
  return op.moves_operand(index);
}

// An operator that only moves elements can move partly known ones too: it is run on their indices in a table.
Dims track_movement(const Op& op, const Operands& in) {
  Dims table;
  std::vector<Value> stand_ins(in.size());
  std::vector<const Value*> operands(in.size());
  for (size_t i = 0; i < in.size(); ++i) {
    if (!in.has(i)) continue;
    operands[i] = &in[i];
    if (!hands_on(op, i)) {
      if (!in[i].known) return {};
      continue;
    }
    if (!is_tracked(in[i].type)) return {};
    Tensor indices(DType::kInt64, in[i].type.shape());
    const auto values = indices.mutable_values<int64_t>();
    std::iota(values.begin(), values.end(), std::ssize(table));
    for (const Dim& element : in[i].elements()) table.push_back(element);
    stand_ins[i] = {.type = type_of(indices), .known = indices};
    operands[i] = &stand_ins[i];
  }
  Dims moved;
  for (const int64_t index : to_vector<int64_t>(evaluate(op, Operands(operands))[0])) moved.push_back(table[index]);
  return moved;
}

void set_elements(Value& value, Dims elements) {
  if (std::ssize(elements) != value.type.size()) return;
  if (!all_numbers(elements)) {
    value.partly_known = std::move(elements);
    return;
  }
  std::vector<int64_t> numbers;
  for (const Dim& element : elements) numbers.push_back(element.number());
  value.known = Tensor(value.dtype(), value.type.shape());
  convert(DType::kInt64, numbers.data(), value.dtype(), value.known.mutable_data(), numbers.size());
}

}  // namespace

std::vector<Value> infer_results(const Op& op, const Operands& in) {
  std::vector<Value> results;
  for (TensorType& type : op.infer(in)) results.push_back({.type = std::move(type)});
  if (op.is_dynamic() ||
      !std::all_of(results.begin(), results.end(), [](const Value& result) { return is_tracked(result.type); })) {
    return results;
  }

  if (all_known(in)) {
    const std::vector<Tensor> tensors = evaluate(op, in);
    for (size_t i = 0; i < results.size(); ++i) results[i].known = tensors[i];
  } else if (results[0].dtype() == DType::kInt64 || results[0].dtype() == DType::kInt32) {
    set_elements(results[0], hands_on(op, 0) || hands_on(op, 1) ? track_movement(op, in) : op.track(in));
  }
  return results;
}

}  // namespace tercel::ir
