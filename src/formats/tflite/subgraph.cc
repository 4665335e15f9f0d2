#include "formats/tflite/subgraph.h"

#include <algorithm>

#include "formats/tflite/lowering.h"

namespace tercel::formats::tflite {
namespace {

constexpr size_t kMaxDepth = 32;
// Subgraphs that each call the next twice describe a graph that grows exponentially.
constexpr uint64_t kMaxRepeatedWork = 2'000'000;

class SubgraphReader {
 public:
  SubgraphReader(const Scope& scope, const schema::Subgraph& subgraph)
      : scope_(scope), reading_(scope.reading), subgraph_(subgraph), tensors_(scope, subgraph) {
    require(std::ranges::count(reading_.callers, &subgraph) == 0, "a subgraph calls itself");
    if (reading_.callers.size() >= kMaxDepth) {
      fail(ErrorKind::kLimitExceeded, "subgraphs are nested more than ", kMaxDepth, " deep");
    }
    if (!reading_.seen.insert(&subgraph).second) reading_.repeated_work += work_of(subgraph);
    if (reading_.repeated_work > kMaxRepeatedWork) {
      fail(ErrorKind::kLimitExceeded, "calls of subgraphs add up to more than ", kMaxRepeatedWork, " operands");
    }
    reading_.callers.push_back(&subgraph);
  }
  SubgraphReader(const SubgraphReader&) = delete;
  SubgraphReader& operator=(const SubgraphReader&) = delete;
  ~SubgraphReader() { reading_.callers.pop_back(); }

  void read_with_ports() {
    // An input of a type that the IR lacks is best reported by the operators that read it.
    std::vector<int32_t> odd_inputs;
    for (const int32_t index : items(subgraph_.inputs())) {
      tensors_.obstacle(index) ? odd_inputs.push_back(index) : tensors_.define_input(index);
    }
    read_operators();
    if (!reading_.refusals.empty()) return;
    for (const int32_t index : odd_inputs) {
      unsupported("the input ", in_quotes(tensors_.name(index)), ": ", *tensors_.obstacle(index),
                  " tensors are not supported");
    }
    for (const int32_t index : items(subgraph_.outputs())) tensors_.define_output(index);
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
  static uint64_t work_of(const schema::Subgraph& subgraph) {
    uint64_t work = 1 + items(subgraph.tensors()).size() + items(subgraph.outputs()).size();
    for (const schema::Operator* op : items(subgraph.operators())) work += 1 + items(op->inputs()).size();
    return work;
  }

  void read_operators() {
    size_t position = 0;
    for (const schema::Operator* op : items(subgraph_.operators())) read_operator(*op, position++);
  }

  void read_operator(const schema::Operator& op, size_t position) {
    const OperatorKind kind = reading_.file.kind_of(op);
    const Lowering* lowering = find_lowering(kind);
    if (lowering == nullptr) return refuse(op, kind.name());
    if (const auto obstacle = first_obstacle(op)) return refuse(op, text(kind.name(), " on ", *obstacle, " tensors"));
    Context context(scope_, op, tensors_);
    if (context.has_quantized_tensors() && !lowering->takes_quantized()) {
      return refuse(op, text(kind.name(), " on quantized tensors"));
    }

    const std::string origin = text(kind.name(), " #", position, quoted_result(op));
    scope_.b.set_origin(origin);
    try {
      context.check_quantization();
      const ir::ValueIds results = lower(*lowering, context);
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

  std::optional<std::string> first_obstacle(const schema::Operator& op) const {
    for (const auto* list : {op.inputs(), op.outputs()}) {
      for (const int32_t index : items(list)) {
        if (index == kAbsent) continue;
        if (auto obstacle = tensors_.obstacle(index)) return obstacle;
      }
    }
    return std::nullopt;
  }

  void refuse(const schema::Operator& op, const std::string& what) {
    if (reading_.refused.insert(&op).second) reading_.refusals.add(what);
    skip(op);
  }

  void skip(const schema::Operator& op) {
    for (const int32_t index : items(op.outputs())) tensors_.define_stand_in(index);
  }

  Scope scope_;
  Reading& reading_;
  const schema::Subgraph& subgraph_;
  Tensors tensors_;
};

}  // namespace

Entry read_entry(Reading& reading, const schema::Subgraph& subgraph) {
  ir::Builder builder;
  State state(reading.variables, builder);
  SubgraphReader({reading, builder, state}, subgraph).read_with_ports();
  for (const size_t variable : state.inputs()) builder.output(text("variable_", variable), state.read(variable));
  return {.graph = std::move(builder).finish(), .state = state.inputs()};
}

ir::ValueIds read_inline(const Scope& scope, const schema::Subgraph& subgraph, const ir::ValueIds& inputs) {
  return SubgraphReader(scope, subgraph).read_on(inputs);
}

}  // namespace tercel::formats::tflite
