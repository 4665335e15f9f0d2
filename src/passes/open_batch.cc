// A value is *batched* if it depends on the inputs' elements. The pass proves that each sample owns an equal run of
// such a value's first axis, in the samples' order. Only that axis then grows with the batch.
#include "passes/open_batch.h"

#include <algorithm>
#include <limits>

#include "ir/ops/fixed_reduce.h"
#include "ir/ops/fixed_softmax.h"
#include "ir/ops/integer_bilinear.h"
#include "ir/ops/layer_norm.h"
#include "ir/ops/top_k.h"
#include "passes/rewriter.h"

namespace tercel::passes {
namespace {

using namespace ir;

// A copy for inputs of the given first size. Sizes that the graph computes become constants.
Graph with_first_size(const Graph& graph, int64_t size) {
  std::vector<Value> inputs;
  for (const Port& port : graph.inputs) {
    TensorType& type = inputs.emplace_back(Value{.type = graph[port.value].type}).type;
    if (type.rank() > 0) type.dims[0] = size;
    if (type.rank() == 0 || !type.is_static()) unsupported("the input ", in_quotes(port.name), " is ", type);
  }
  Rewriter r(graph, inputs);
  r.for_each_node([&](const Node& node) { return r.copy(node); });
  return std::move(r).finish();
}

// One node of a graph with fixed shapes, of whose operands some are batched.
class BatchedNode {
 public:
  BatchedNode(const Graph& graph, const Node& node, const std::vector<bool>& batched)
      : graph_(graph), node_(node), batched_(batched) {}

  bool keeps_samples_apart() const {
    const Op& op = node_.op;
    if (op.is_elementwise()) return broadcasts(node_.inputs.size());
    if (op.is<Expect>()) return is_batched(0);
    if (op.is<MatMul>()) return multiplies_rows();
    if (const auto* const concat = op.as<Concat>()) return !is_first(concat->axis) && all_batched();
    if (const auto* const gather = op.as<Gather>()) return gathers_within_samples(*gather);
    return only_batched(0) && spares_first_axis();
  }

  // The operands in the new graph, without the batch in their lists of sizes.
  ValueIds operands(Rewriter& r) const {
    ValueIds operands = node_.inputs;
    for (ValueId& id : operands) id = r.mapped(id);
    const auto change = [&](size_t operand, size_t entry, int64_t number) {
      std::vector<int64_t> numbers = list(operand);
      numbers[entry] = number;
      operands[operand] = r.integers(numbers);
    };
    if (node_.op.is<Reshape, Broadcast>()) {
      Shape shape = result().type.shape();
      shape[0] = node_.op.is<Reshape>() ? -1 : 1;
      operands[1] = r.integers(shape);
    } else if (node_.op.is<Slice>()) {
      if (const std::optional<size_t> entry = entry_for_first_axis(list(3))) {
        change(1, *entry, 0);
        change(2, *entry, std::numeric_limits<int64_t>::max());
      }
    }
    return operands;
  }

 private:
  const Value& in(size_t index) const { return graph_[node_.inputs[index]]; }
  const Value& result() const { return graph_[node_.output()]; }
  std::vector<int64_t> list(size_t index) const {
    std::optional<std::vector<int64_t>> numbers = in(index).integers();
    if (!numbers) unsupported("it has a long list of sizes");
    return *std::move(numbers);
  }

  bool is_batched(size_t index) const { return node_.input(index) != kNoValue && batched_[node_.input(index)]; }
  bool all_batched() const {
    return std::ranges::all_of(node_.inputs, [&](ValueId id) { return batched_[id]; });
  }
  bool only_batched(size_t index) const {
    for (size_t i = 0; i < node_.inputs.size(); ++i) {
      if (is_batched(i) != (i == index)) return false;
    }
    return true;
  }

  bool is_first(int64_t axis) const { return axis == 0 || axis == -in(0).rank(); }
  std::optional<size_t> entry_for_first_axis(std::span<const int64_t> axes) const {
    const auto found = std::ranges::find_if(axes, [&](int64_t axis) { return is_first(axis); });
    return found == axes.end() ? std::nullopt : std::optional<size_t>(found - axes.begin());
  }
  bool has_rows_of_result(size_t index) const {
    return in(index).rank() == result().rank() && in(index).dims()[0].is(result().dims()[0]);
  }

  // Whether each of the first operands either has the result's first axis, or is the same all along it.
  bool broadcasts(size_t count) const {
    for (size_t i = 0; i < count; ++i) {
      if (node_.inputs[i] == kNoValue) continue;
      const bool fits = is_batched(i) ? has_rows_of_result(i) : in(i).rank() < result().rank() || in(i).dims()[0].is(1);
      if (!fits) return false;
    }
    return true;
  }

  bool multiplies_rows() const { return result().rank() == 2 ? only_batched(0) : !is_batched(2) && broadcasts(2); }

  bool gathers_within_samples(const Gather& gather) const {
    if (gather.batch_dims > 0) return all_batched() && in(0).dims()[0].is(in(1).dims()[0]);
    return only_batched(is_first(gather.axis) ? 1 : 0);
  }

  bool slices_all_rows() const {
    const std::optional<size_t> entry = entry_for_first_axis(list(3));
    return !entry || (has_rows_of_result(0) && (node_.input(4) == kNoValue || list(4)[*entry] == 1));
  }

  // For an operator whose first operand alone is batched. One that is not listed here is taken to mix samples.
  bool spares_first_axis() const {
    const Op& op = node_.op;
    if (op.is<Reshape, Conv, ConvTranspose, Pool, IntegerBilinear, RescaleSums>()) return true;
    if (op.is<Lrn, Requantize, FixedSoftmax, FixedLogSoftmax, ShortSoftmax, FixedL2Normalize>())
      return in(0).rank() > 1;
    if (op.is<Reduce, FixedProduct>()) return !entry_for_first_axis(list(1));
    if (op.is<Broadcast>()) return has_rows_of_result(0);
    if (op.is<Pad>()) return list(1)[0] == 0 && list(1)[in(0).rank()] == 0;
    if (op.is<Slice>()) return slices_all_rows();
    if (const auto* const transpose = op.as<Transpose>()) return transpose->permutation[0] == 0;
    if (const auto* const resize = op.as<Resize>()) return !entry_for_first_axis(resize->axes);
    if (const auto* const softmax = op.as<Softmax>()) return !is_first(softmax->axis);
    if (const auto* const norm = op.as<LayerNorm>()) return !is_first(norm->axis);
    if (const auto* const arg = op.as<ArgReduce>()) return !is_first(arg->axis);
    if (const auto* const top = op.as<TopK>()) return !is_first(top->axis);
    return false;
  }

  const Graph& graph_;
  const Node& node_;
  const std::vector<bool>& batched_;
};

bool divides_into(const TensorType& type, int64_t batch) {
  return type.rank() > 0 && type.is_static() && type.size() > 0 && type.dims[0].number() % batch == 0;
}

}  // namespace

Graph open_batch(const Graph& graph, int64_t batch) {
  const Graph fixed = with_first_size(graph, batch);
  std::vector<bool> batched(fixed.values.size());
  std::vector<Value> inputs;
  for (const Port& port : fixed.inputs) {
    if (!divides_into(fixed[port.value].type, batch)) unsupported("the input ", in_quotes(port.name), " is empty");
    batched[port.value] = true;
    inputs.emplace_back(Value{.type = fixed[port.value].type}).type.dims[0] = Dim::symbol("batch");
  }

  Rewriter r(fixed, inputs);
  r.for_each_node([&](const Node& node) {
    if (node.op.is_dynamic()) unsupported("it may mix the samples");
    if (std::ranges::none_of(node.inputs, [&](ValueId id) { return id != kNoValue && batched[id]; }))
      return r.copy(node);
    const BatchedNode use(fixed, node, batched);
    for (const ValueId id : node.outputs) {
      if (!divides_into(fixed[id].type, batch)) unsupported("its result has no axis for the samples");
      batched[id] = true;
    }
    if (!use.keeps_samples_apart()) unsupported("it may mix the samples");
    return r.add_node(node.op, use.operands(r));
  });
  for (const Port& port : fixed.outputs) {
    if (!batched[port.value] || !fixed[port.value].dims()[0].is(batch)) {
      unsupported("the output ", in_quotes(port.name), " doesn't start with the batch");
    }
  }
  return std::move(r).finish();
}

}  // namespace tercel::passes
