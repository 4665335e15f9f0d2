#include "formats/tflite/subgraph.h"

#include <algorithm>

#include "base/limits.h"
#include "formats/tflite/portable.h"

namespace tercel::formats::tflite {
namespace {

class SubgraphReader {
 public:
  SubgraphReader(const Scope& scope, const schema::Subgraph& subgraph)
      : scope_(scope), reading_(scope.reading), subgraph_(subgraph), tensors_(scope, subgraph) {
    require(std::ranges::count(reading_.callers, &subgraph) == 0, "a subgraph calls itself");
    check_limit(Limit::kNesting, std::ssize(reading_.callers), "subgraphs are nested ", reading_.callers.size(),
                " deep");
    reading_.count_work(subgraph);
    reading_.callers.push_back(&subgraph);
  }
  SubgraphReader(const SubgraphReader&) = delete;
  SubgraphReader& operator=(const SubgraphReader&) = delete;
  ~SubgraphReader() { reading_.callers.pop_back(); }

  void read_with_ports() {
    // An input of a type that the IR lacks is best reported by the operators that read it.
    std::vector<int32_t> odd_inputs;
    const std::vector<Shape>& shapes = reading_.options.input_shapes;
    const bool is_resized = &subgraph_ == &reading_.file.main_subgraph();
    size_t position = 0;
    for (const int32_t index : items(subgraph_.inputs())) {
      const Shape* const shape = is_resized && position < shapes.size() ? &shapes[position++] : nullptr;
      tensors_.obstacle(index) ? odd_inputs.push_back(index) : tensors_.define_input(index, shape);
    }
    read_operators();
    if (!reading_.refusals.empty()) return;
    for (const int32_t index : odd_inputs) {
      unsupported("the input ", in_quotes(tensors_.name(index)), ": ", *tensors_.obstacle(index),
                  " tensors are not supported");
    }
    for (const int32_t index : items(subgraph_.outputs())) {
      if (tensors_[index].type() == schema::TensorType::RESOURCE) {
        unsupported("the output ", in_quotes(tensors_.name(index)), ": RESOURCE tensors are not supported");
      }
      tensors_.define_output(index);
    }
  }

  ir::ValueIds read_on(const ir::ValueIds& inputs) {
    const auto& indices = items(subgraph_.inputs());
    require(inputs.size() == indices.size(), "its subgraph takes ", indices.size(), " inputs, but is given ",
            inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) tensors_.define_result(indices[i], inputs[i]);
    const std::string origin = scope_.b.origin();
    read_operators();
    scope_.b.set_origin(origin);
    ir::ValueIds outputs;
    for (const int32_t index : items(subgraph_.outputs())) outputs.push_back(tensors_.value(index));
    return outputs;
  }

 private:
  void read_operators() {
    size_t position = 0;
    for (const schema::Operator* op : items(subgraph_.operators())) read_operator(*op, position++);
  }

  void read_operator(const schema::Operator& op, size_t position) {
    const OperatorKind kind = reading_.file.kind_of(op);
    const Lowering* lowering = find_lowering(kind, reading_.options.custom_operators);
    if (lowering == nullptr) return refuse(op, kind.name());
    if (const auto obstacle = first_obstacle(op, *lowering))
      return refuse(op, text(kind.name(), " on ", *obstacle, " tensors"));
    Context context(scope_, op, tensors_);
    if (context.has_quantized_tensors() && !lowering->takes_quantized()) {
      return refuse(op, text(kind.name(), " on quantized tensors"));
    }

    const std::string origin = text(kind.name(), " #", position, quoted_result(op));
    scope_.b.set_origin(origin);
    try {
      context.check_quantization();
      const ir::ValueIds results = reading_.options.written_as.empty() || reading_.initializing
                                       ? lower(*lowering, context)
                                       : lower_for_writing(*lowering, context, subgraph_);
      for (size_t i = 0; i < results.size(); ++i) tensors_.define_result(op.outputs()->Get(i), results[i]);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kUnsupported) return refuse(op, text(kind.name(), " with ", error.what()));
      // After a refusal, the fault may lie with a stand-in, whose declared shape need not be right.
      if (!reading_.refusals.empty()) return skip(op);
      fail(error.kind() == ErrorKind::kLimitExceeded ? error.kind() : ErrorKind::kInvalidModel, origin, ": ",
           error.what());
    }
  }

  std::string quoted_result(const schema::Operator& op) const {
    const std::string_view name = items(op.outputs()).size() > 0 ? view(tensors_[op.outputs()->Get(0)].name()) : "";
    return name.empty() ? "" : " " + in_quotes(abbreviated(name));
  }

  std::optional<std::string> first_obstacle(const schema::Operator& op, const Lowering& lowering) const {
    for (const auto* list : {op.inputs(), op.outputs()}) {
      for (const int32_t index : items(list)) {
        if (index == kAbsent) continue;
        if (lowering.elements == Elements::kPassed && tensors_[index].type() == schema::TensorType::RESOURCE) continue;
        if (auto obstacle = tensors_.obstacle(index)) return obstacle;
      }
    }
    return std::nullopt;
  }

  void refuse(const schema::Operator& op, const std::string& what) {
    reading_.refuse(op, what);
    skip(op);
  }

  void skip(const schema::Operator& op) {
    for (const int32_t index : items(op.outputs())) tensors_.define_stand_in(index);
    list_unknown_operators_under(op);
  }

  // Subgraphs that can't be read, since their caller is refused, still show which operators are missing.
  void list_unknown_operators_under(const schema::Operator& caller) {
    std::vector<const schema::Subgraph*> pending = reading_.file.callees_of(caller);
    while (!pending.empty()) {
      const schema::Subgraph* const subgraph = pending.back();
      pending.pop_back();
      if (!reading_.seen.insert(subgraph).second) continue;
      for (const schema::Operator* op : items(subgraph->operators())) {
        const OperatorKind kind = reading_.file.kind_of(*op);
        if (find_lowering(kind, reading_.options.custom_operators) == nullptr) reading_.refuse(*op, kind.name());
        std::ranges::copy(reading_.file.callees_of(*op), std::back_inserter(pending));
      }
    }
  }

  Scope scope_;
  Reading& reading_;
  const schema::Subgraph& subgraph_;
  Tensors tensors_;
};

// Converters write a batch into every input, whether or not the network depends on it. 0 if they don't share one.
int64_t declared_batch(const schema::Subgraph& subgraph) {
  std::set<int32_t> sizes;
  for (const int32_t index : items(subgraph.inputs())) {
    const auto& shape = items(subgraph.tensors()->Get(index)->shape());
    sizes.insert(shape.size() > 1 ? shape[0] : 0);
  }
  return sizes.size() == 1 ? std::max(*sizes.begin(), 0) : 0;
}

}  // namespace

Entry read_entry(Reading& reading, const schema::Subgraph& subgraph) {
  ir::Builder builder;
  State state(reading.variables, builder);
  SubgraphReader({reading, builder, state}, subgraph).read_with_ports();
  for (const size_t variable : state.inputs()) builder.output(text("variable_", variable), state.read(variable));
  return {.graph = std::move(builder).finish(), .state = state.inputs(), .batch = declared_batch(subgraph)};
}

ir::ValueIds read_inline(const Scope& scope, const schema::Subgraph& subgraph, const ir::ValueIds& inputs) {
  return SubgraphReader(scope, subgraph).read_on(inputs);
}

}  // namespace tercel::formats::tflite
