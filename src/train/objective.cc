#include "train/objective.h"

#include <algorithm>

#include "api/diagnostics.h"
#include "passes/open_batch.h"
#include "passes/rewriter.h"

namespace tercel::train {
namespace {

using namespace ir;
using passes::Rewriter;

struct Logits {
  ValueId value;
  float gain = 1;
};

bool is_unary(const Node* node, UnaryKind kind) {
  const auto* const unary = passes::op_of<Unary>(node);
  return unary != nullptr && unary->kind == kind;
}

std::optional<Logits> logits_before(const Graph& graph, ValueId value) {
  const Uses uses(graph);
  const Node* node = uses.producer(value);
  while (node != nullptr &&
         (node->op.is<Reshape, Transpose, Cast, Quantize, Dequantize>() || is_unary(node, UnaryKind::kLog))) {
    node = uses.producer(node->input(0));
  }
  if (const auto* const softmax = passes::op_of<Softmax>(node)) return Logits{node->input(0), softmax->beta};
  if (is_unary(node, UnaryKind::kSigmoid)) return Logits{node->input(0)};

  // Spelled out as exp(x) / sum(exp(x)).
  const auto* const binary = passes::op_of<Binary>(node);
  if (binary == nullptr || binary->kind != BinaryKind::kDiv) return std::nullopt;
  const Node* const exponential = uses.producer(node->input(0));
  const Node* const sum = uses.producer(node->input(1));
  const bool sums_it = passes::op_of<Reduce>(sum) != nullptr && sum->input(0) == node->input(0);
  return sums_it && is_unary(exponential, UnaryKind::kExp) ? std::optional(Logits{exponential->input(0)})
                                                           : std::nullopt;
}

// A copy for inputs of these types, with the state pinned and only this output.
Graph pinned(const formats::ModelFile& file, const Graph& graph, const std::vector<Dims>& dims, ValueId output) {
  std::vector<Value> inputs;
  for (const Dims& each : dims)
    inputs.push_back({.type = graph[graph.inputs[inputs.size()].value].type.with_dims(each)});
  for (const size_t variable : file.main.state) {
    const Constant::Ptr first = Constant::stored(file.initial_state[variable]);
    inputs.push_back({.type = first->type(), .constant = first});
  }
  Graph part = graph;
  part.outputs = {{graph.outputs[0].name, output}};
  Rewriter r(part, inputs);
  r.for_each_node([&](const Node& node) { return r.copy(node); });
  Graph result = std::move(r).finish();
  result.inputs.resize(dims.size());
  return passes::remove_dead_code(result);
}

Graph as_rows(const Graph& graph, int64_t width, float gain, bool adds_first_class) {
  Rewriter r(graph);
  r.for_each_node([&](const Node& node) { return r.copy(node); });
  // NOLINTNEXTLINE(bugprone-use-after-move): nothing is moved until the outputs are made.
  return std::move(r).finish([&](ValueId old_output) {
    ValueId rows = r.mapped(old_output);
    if (r[rows].rank() != 2 || !r[rows].dims()[1].is(width)) rows = r.reshape(rows, {-1, width});
    if (gain != 1) rows = r.add(Binary{BinaryKind::kMul}, {rows, r.scalar(DType::kFloat32, gain)});
    if (!adds_first_class) return rows;
    return r.add(Binary{BinaryKind::kMul}, {rows, r.constant(Tensor::of<float>({2}, {0, 1}))});
  });
}

int64_t width_of(const Graph& single, Loss loss) {
  const Port& port = single.outputs[0];
  const TensorType& type = single[port.value].type;
  const bool has_numbers = type.is_static() && type.size() > 0 && type.dtype == DType::kFloat32;
  if (!has_numbers)
    unsupported("the output ", in_quotes(port.name), " is ", type, ", and a loss needs float32 of a fixed size");
  const Shape shape = type.shape();
  if (loss == Loss::kCrossEntropy && std::ranges::count(shape, 1) + 1 < shape.rank()) {
    unsupported("the output ", in_quotes(port.name), " is ", type, ", and cross-entropy needs one list of scores");
  }
  return type.size();
}

// Where open_batch finds no proof, a model that declares any batch is taken at its word.
std::optional<Graph> with_declared_batch(const formats::ModelFile& file, const Graph& graph, std::vector<Dims> dims,
                                         ValueId output, int64_t width) {
  for (size_t i = 0; i < dims.size(); ++i) {
    if (graph[graph.inputs[i].value].dims()[0].is_number()) return std::nullopt;
    dims[i][0] = 2;
  }
  try {
    const Graph pair = pinned(file, graph, dims, output);
    const TensorType& type = pair[pair.outputs[0].value].type;
    if (!type.is_static() || type.size() != 2 * width || !type.dims[0].is(2)) return std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
  for (Dims& each : dims) each[0] = Dim::symbol("batch");
  return pinned(file, graph, dims, output);
}

}  // namespace

Objective objective_of(const formats::ModelFile& file, const Graph& published, std::span<const Shape> shapes,
                       Loss loss) {
  const Dims& declared = published[published.inputs[0].value].dims();
  const bool fixes_batch = !declared.empty() && !shapes[0].empty() && !declared[0].may_be(shapes[0][0]);
  const Graph graph = fixes_batch ? passes::open_batch(published, declared[0].number()) : published;
  Logits logits{graph.outputs[0].value};
  if (loss == Loss::kCrossEntropy) logits = logits_before(graph, logits.value).value_or(logits);
  std::vector<Dims> dims;
  for (const Shape& shape : shapes) dims.push_back(to_dims(shape));

  Objective objective;
  Graph network = pinned(file, graph, dims, logits.value);
  const int64_t width = width_of(network, loss);
  if (std::ranges::any_of(shapes, [](const Shape& shape) { return shape.empty() || shape[0] != 1; })) {
    objective.obstacle = "an input has no axis for the batch";
  } else {
    try {
      network = passes::open_batch(as_rows(network, width, 1, false), 1);
    } catch (const Error& error) {
      std::optional<Graph> open = with_declared_batch(file, graph, dims, logits.value, width);
      if (!open) objective.obstacle = error.what();
      if (open) network = *std::move(open);
    }
  }
  const bool is_binary = loss == Loss::kCrossEntropy && width == 1;
  objective.network = as_rows(network, width, logits.gain, is_binary);
  objective.width = is_binary ? 2 : width;
  return objective;
}

bool follows_logits(const Graph& graph, ValueId value) { return logits_before(graph, value).has_value(); }

Model for_single_samples(const Model& model) {
  const std::span<const TensorInfo> inputs = model.inputs();
  if (inputs.empty() || inputs[0].shape.size() < 2 || inputs[0].shape[0] <= 1) return model;
  formats::ModelFile file = model_file(model);
  try {
    file.main.graph = passes::open_batch(file.main.graph, inputs[0].shape[0]);
  } catch (const Error&) {
    return model;
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    file.main.graph.values[file.main.graph.inputs[i].value].quantization =
        model_file(model).main.graph[model_file(model).main.graph.inputs[i].value].quantization;
  }
  file.main.batch = 0;
  return model_of(source_of(model), std::move(file));
}

}  // namespace tercel::train
