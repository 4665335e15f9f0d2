#include "formats/onnx/reader.h"

#include "formats/onnx/lowering.h"
#include "formats/onnx/order.h"
#include "formats/onnx/tensors.h"
#include "formats/refusals.h"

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

class GraphReader {
 public:
  GraphReader(const Bytes& file, const proto::Model& model) : model_(model), scope_(file, builder_) {}

  ir::Graph read(const proto::Graph& graph, ModelFile& file) && {
    refuse_unknown_operators(graph);
    try {
      read_inputs(graph);
      for (const proto::Node* node : topological_order(graph)) read_node(*node);
    } catch (const Error&) {
      // Mending anything else is of no use while operators are missing.
      refusals_.throw_if_any();
      throw;
    }
    refusals_.throw_if_any();
    for (const proto::ValueInfo& output : graph.outputs) at_port("output", output, [&] { read_output(output); });
    if (scope_.counts_runs()) {
      builder_.output("runs", ir::binary_scalar(builder_, BinaryKind::kAdd, scope_.run_counter(), 1));
      file.main.state = {0};
      file.initial_state = {Tensor::of<int64_t>({}, {0})};
    }
    ir::Graph whole = std::move(builder_).finish();
    const auto dequantizes = [](const ir::Node& node) { return node.op.is<ir::Dequantize>(); };
    if (std::ranges::any_of(whole.nodes, dequantizes)) return without_bypassed_nodes(whole);
    return whole;
  }

 private:
  void refuse_unknown_operators(const proto::Graph& graph) {
    for (const proto::Node& node : graph.nodes) {
      if (find_lowering(node) != nullptr) continue;
      const bool is_function = model_.functions.contains({node.domain, node.op_type});
      refusals_.add(node.operator_name() + (is_function ? " (a function of the model)" : ""));
    }
  }

  void read_inputs(const proto::Graph& graph) {
    if (graph.has_sparse_initializers) unsupported("sparse initializers are not supported");
    for (const proto::Tensor& initializer : graph.initializers) scope_.define_initializer(initializer);
    for (const proto::ValueInfo& input : graph.inputs) {
      // Old files must list every initializer as an input, so being one says nothing.
      if (scope_.is_initializer(input.name)) continue;
      at_port("input", input, [&] {
        const DType dtype = to_dtype(input.data_type);
        if (!input.dims) unsupported("an unknown number of dimensions");
        scope_.define(input.name, builder_.input(std::string(input.name), {dtype, *input.dims}));
      });
    }
  }

  void read_node(const proto::Node& node) {
    const Lowering* lowering = find_lowering(node);
    const auto is_lost = [&](std::string_view name) { return scope_.is_lost(name); };
    if (lowering == nullptr || std::ranges::any_of(node.inputs, is_lost)) return skip(node);

    const int64_t opset = opset_of(node);
    builder_.set_origin(node.describe());
    try {
      Context context(node, opset, scope_, builder_);
      const ir::ValueIds results = lower(*lowering, context);
      for (size_t i = 0; i < results.size(); ++i) {
        if (context.has_output(i)) scope_.define(node.outputs[i], results[i]);
      }
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kUnsupported) {
        fail(error.kind() == ErrorKind::kLimitExceeded ? error.kind() : ErrorKind::kInvalidModel, node.describe(), ": ",
             error.what());
      }
      refusals_.add(text(node.operator_name(), " with ", error.what()));
      skip(node);
    }
  }

  void skip(const proto::Node& node) {
    for (const std::string_view name : node.outputs) {
      if (!name.empty()) scope_.define_lost(name);
    }
  }

  int64_t opset_of(const proto::Node& node) const {
    const auto found = model_.opsets.find(node.domain);
    if (found == model_.opsets.end() || found->second < 1) {
      invalid(node.describe(), ": the model imports no opset of the domain ", in_quotes(node.domain));
    }
    if (node.domain == proto::kDefaultDomain && found->second > kNewestOpset) {
      unsupported("opset ", found->second, " is not supported: the newest that Tercel knows is ", kNewestOpset);
    }
    return found->second;
  }

  // Only the declared element type must hold. Shapes are often left over from before an input was opened or resized.
  void read_output(const proto::ValueInfo& output) {
    const ir::ValueId value = scope_.value(output.name);
    if (output.data_type != 0) {
      const DType declared = to_dtype(output.data_type);
      require(builder_[value].dtype() == declared, "it is declared as ", declared, ", but is ",
              builder_[value].dtype());
    }
    builder_.output(std::string(output.name), value);
  }

  const proto::Model& model_;
  ir::Builder builder_;
  Scope scope_;
  Refusals refusals_;
};

}  // namespace

// ONNX has no signature, but writers put fields in order, and the first is a small version number.
bool looks_like_model(std::span<const std::byte> bytes) {
  constexpr std::byte kVersionKey{0x08};
  constexpr std::byte kVersionLimit{64};
  return bytes.size() >= 2 && bytes[0] == kVersionKey && bytes[1] != std::byte{0} && bytes[1] < kVersionLimit;
}

ModelFile read(const Bytes& bytes, const ReadOptions& /*options*/) {
  const proto::Model model = proto::parse_model({reinterpret_cast<const char*>(bytes.data.data()), bytes.data.size()});
  ModelFile file{.format = "onnx"};
  file.main.graph = GraphReader(bytes, model).read(model.graph, file);
  for (const proto::Node& node : model.graph.nodes) ++file.operator_counts[node.operator_name()];
  return file;
}

}  // namespace tercel::formats::onnx
