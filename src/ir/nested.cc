#include "ir/nested.h"

#include <limits>

#include "base/check.h"
#include "ir/ops/control.h"

namespace tercel::ir {
namespace {

GraphPtr finish(Builder&& b, const ValueIds& outputs) {
  for (const ValueId id : outputs) b.output("", id);
  return std::make_shared<Graph>(std::move(b).finish());
}

void append(ValueIds& list, const ValueIds& more) { list.insert(list.end(), more.begin(), more.end()); }

// Opens the dimensions of a carried value that an iteration may change, and tells whether there were any.
bool open_changed_dims(TensorType& carried, const TensorType& next) {
  require(carried.dtype == next.dtype, "a loop turns a carried ", carried, " into ", next);
  if (carried.rank() != next.rank()) unsupported("a carried value that changes its rank");
  bool changed = false;
  for (int axis = 0; axis < carried.rank(); ++axis) {
    Dim& dim = carried.dims[axis];
    if ((!dim.is_number() && !dim.is_symbol()) || dim.is(next.dims[axis])) continue;
    dim = Dim::unknown();
    changed = true;
  }
  return changed;
}

}  // namespace

ValueId Nested::capture(ValueId outer_value) {
  if (&b == &outer_ || outer_value == kNoValue) return outer_value;
  if (const auto found = captured_.find(outer_value); found != captured_.end()) return found->second;
  const Value& value = outer_[outer_value];
  const bool is_fixed = value.constant || value.known;
  if (!is_fixed) operands_.push_back(outer_value);
  const ValueId id = !is_fixed        ? b.input(value.name, value.type)
                     : value.constant ? b.constant(value.constant)
                                      : b.constant(value.known);
  return captured_[outer_value] = id;
}

ValueIds add_if(Builder& b, ValueId condition, const BuildBranch& then_branch, const BuildBranch& else_branch) {
  const std::string origin = b.origin();
  if (const std::optional<double> known = b[condition].scalar()) {
    Nested in_place(b, b);
    ValueIds results = (*known != 0 ? then_branch : else_branch)(in_place);
    b.set_origin(origin);
    return results;
  }

  ValueIds operands{condition};
  const auto build = [&](const BuildBranch& build_branch) {
    Builder inner;
    inner.set_origin(origin);
    Nested branch(b, inner);
    const ValueIds results = build_branch(branch);
    append(operands, branch.operands());
    return finish(std::move(inner), results);
  };
  const If op{build(then_branch), build(else_branch)};
  return op.then_branch->outputs.empty() && op.else_branch->outputs.empty() ? ValueIds() : b.add_node(op, operands);
}

ValueIds add_loop(Builder& b, ValueId trips, ValueId condition, const ValueIds& initial, const BuildBody& build_body) {
  const auto forever = Tensor::of<int64_t>({}, {std::numeric_limits<int64_t>::max()});
  ValueIds operands{trips != kNoValue ? trips : b.constant(forever),
                    condition != kNoValue ? condition : b.scalar(DType::kBool, 1)};
  append(operands, initial);
  std::vector<TensorType> types;
  for (const ValueId id : initial) types.push_back(b[id].type);

  // A change can take as many rounds to spread as there are values. To bound the work, it is soon assumed of all.
  constexpr int kCarefulRounds = 3;
  for (int round = 1;; ++round) {
    Builder inner;
    inner.set_origin(b.origin());
    Nested body(b, inner);
    const ValueId iteration = inner.input("", {DType::kInt64});
    ValueIds carried;
    for (const TensorType& type : types) carried.push_back(inner.input("", type));
    const LoopStep step = build_body(body, iteration, carried);
    require(step.carried.size() == types.size(), "the body takes ", types.size(), " carried values and gives ",
            step.carried.size());

    bool changed = false;
    for (size_t i = 0; i < types.size(); ++i)
      changed = open_changed_dims(types[i], inner[step.carried[i]].type) || changed;
    for (size_t i = 0; changed && round == kCarefulRounds && i < types.size(); ++i)
      types[i].dims = Dims(types[i].rank());
    if (changed) continue;

    ValueIds outputs{step.condition != kNoValue ? step.condition : inner.scalar(DType::kBool, 1)};
    append(outputs, step.carried);
    append(outputs, step.items);
    append(operands, body.operands());
    return outputs.size() == 1 ? ValueIds()
                               : b.add_node(Loop{finish(std::move(inner), outputs), types.size()}, operands);
  }
}

}  // namespace tercel::ir
