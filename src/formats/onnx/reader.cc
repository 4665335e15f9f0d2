#include "formats/onnx/reader.h"

#include <set>

#include "base/check.h"
#include "formats/onnx/functions.h"
#include "formats/onnx/graph_reader.h"
#include "formats/refusals.h"
#include "ir/compose.h"

namespace tercel::formats::onnx {
namespace {

// Calls `body` for an input or output of the model, and makes a sentence of what it throws.
template <class Body>
void at_port(std::string_view role, const proto::ValueInfo& port, Body&& body) {
  try {
    if (!port.container.empty()) unsupported("the type ", port.container);
    body();
  } catch (const Error& error) {
    const bool refused = error.kind() == ErrorKind::kUnsupported;
    fail(error.kind(), "the ", role, " ", in_quotes(port.name), refused ? " is not supported with " : ": ",
         error.what());
  }
}

void read_inputs(const proto::Graph& graph, Scope& scope) {
  for (const proto::Tensor& initializer : graph.initializers) scope.define_initializer(initializer);
  for (const proto::ValueInfo& input : graph.inputs) {
    // Old files must list every initializer as an input, so being one says nothing.
    if (scope.is_initializer(input.name)) continue;
    at_port("input", input, [&] {
      const DType dtype = to_dtype(input.data_type);
      if (!input.dims) unsupported("an unknown number of dimensions");
      scope.define(input.name, scope.level().b.input(std::string(input.name), {dtype, *input.dims}));
    });
  }
}

// Only the declared element type must hold. Shapes are often left over from before an input was opened or resized.
void add_output(const proto::ValueInfo& output, ir::ValueId value, ir::Builder& b) {
  if (output.data_type != 0) {
    const DType declared = to_dtype(output.data_type);
    require(b[value].dtype() == declared, "it is declared as ", declared, ", but is ", b[value].dtype());
  }
  b.output(std::string(output.name), value);
}

// Lists what the reader refused, and the operators that it lacks among the `nodes` that it didn't get to.
void throw_refusals(const GraphReader& reader, std::span<const proto::Node* const> nodes) {
  std::set<std::pair<const char*, std::string>> distinct;
  for (const auto& [node, what] : reader.refusals) distinct.emplace(node, what);
  for (const proto::Node* node : nodes) {
    if (!reader.knows(*node)) distinct.emplace(node->op_type.data(), node->operator_name());
  }
  Refusals refusals;
  for (const auto& [node, what] : distinct) refusals.add(what);
  refusals.throw_if_any();
}

ir::ValueIds read_results(const proto::Graph& graph, GraphReader& reader, Scope& scope,
                          std::span<const proto::Node* const> nodes) {
  try {
    read_inputs(graph, scope);
    ir::ValueIds results = reader.read(graph, scope, just_return);
    if (reader.refusals.empty()) return results;
  } catch (const RanksDiffer&) {
    reader.refusals.emplace_back().what = "If with branches that give an output of the model different ranks";
  } catch (const ResultsLost&) {  // NOLINT(bugprone-empty-catch): the refusals say why.
  } catch (const Error&) {
    // Mending anything else is of no use while operators are missing.
    throw_refusals(reader, nodes);
    throw;
  }
  throw_refusals(reader, nodes);
  invalid("an output has no value");
}

}  // namespace

// ONNX has no signature, but writers put fields in order, and the first is a small version number.
bool looks_like_model(std::span<const std::byte> bytes) {
  constexpr std::byte kVersionKey{0x08};
  constexpr std::byte kVersionLimit{64};
  return bytes.size() >= 2 && bytes[0] == kVersionKey && bytes[1] != std::byte{0} && bytes[1] < kVersionLimit;
}

ModelFile read(const Bytes& bytes, const ReadOptions& options) {
  const proto::Model model = proto::parse_model(bytes.text());
  const std::vector<const proto::Node*> nodes = reachable_nodes(model, options.custom_operators);
  ModelFile file{.format = "onnx"};
  // Not in the braces: GCC 12 destroys an aggregate within an aggregate member twice if a later member throws.
  file.about = proto::parse_about(bytes.text());
  for (const proto::Node* node : nodes) ++file.operator_counts[node->operator_name()];

  Constants constants(Storage(bytes, options.folder()));
  GraphReader reader(model, options.custom_operators, constants, nodes.size());
  reader.keeps_scales = !options.written_as.empty();
  ir::Builder b;
  Level level(b);
  Scope scope(constants, level);
  const ir::ValueIds results = read_results(model.graph, reader, scope, nodes);
  for (size_t i = 0; i < results.size(); ++i) {
    at_port("output", model.graph.outputs[i], [&] { add_output(model.graph.outputs[i], results[i], b); });
  }
  if (level.counts_runs()) {
    b.output("runs", ir::binary_scalar(b, BinaryKind::kAdd, level.run_counter(), 1));
    file.main.state = {0};
    file.initial_state = {Tensor::of<int64_t>({}, {0})};
  }

  const auto dequantizes = [](const ir::Node& node) { return node.op.is<ir::Dequantize>(); };
  const bool has_spare_nodes = reader.left_nodes_behind || std::ranges::any_of(b.graph().nodes, dequantizes);
  file.main.graph = has_spare_nodes ? without_bypassed_nodes(b.graph()) : std::move(b).finish();
  return file;
}

}  // namespace tercel::formats::onnx
