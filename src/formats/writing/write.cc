#include "formats/writing/write.h"

#include "formats/mnn/writer/writer.h"
#include "formats/onnx/writer/writer.h"
#include "formats/tflite/writer/writer.h"
#include "formats/writing/ops.h"
#include "formats/writing/raise.h"
#include "formats/writing/state.h"
#include "ir/ops/control.h"
#include "passes/optimize.h"
#include "passes/rewriter.h"

namespace tercel::formats {
namespace {

using namespace ir;
using namespace writing;

struct Target {
  std::string_view format;
  std::string_view title;
  Written (*write)(const Program&);
  std::string_view rounding;
  bool has_channels_first = false;
  bool holds_state = false;  // And several signatures.
  // Whether quantized operators are told by the Quantize and Dequantize around them, and recurrent layers exist.
  bool is_onnx = false;
};

constexpr std::string_view kFixedPoint = "in fixed point, rounding twice";
constexpr Target kTargets[] = {
    {.format = "tflite", .title = "TFLite", .write = tflite::write, .rounding = kFixedPoint, .holds_state = true},
    {.format = "circle", .title = "Circle", .write = tflite::write, .rounding = kFixedPoint, .holds_state = true},
    {.format = "onnx",
     .title = "ONNX",
     .write = onnx::write,
     .rounding = "in floats, with ties to even",
     .has_channels_first = true,
     .is_onnx = true},
    {.format = "mnn",
     .title = "MNN",
     .write = mnn::write,
     .rounding = "in floats, with ties away from zero",
     .has_channels_first = true},
};

const Target* find_target(std::string_view format) {
  const auto* const found = std::ranges::find(kTargets, format, &Target::format);
  return found != std::end(kTargets) ? found : nullptr;
}

// Runtimes do badly with empty tensors, so what follows from them alone is worked out here.
Graph without_empty_tensors(const Graph& graph) {
  const auto is_empty = [](const Value& value) { return value.type.is_static() && value.type.size() == 0; };
  if (std::ranges::none_of(graph.values, [&](const Value& value) { return !value.known && is_empty(value); }))
    return graph;
  std::vector<Value> inputs;
  for (const Port& port : graph.inputs) {
    Value& input = inputs.emplace_back(Value{.type = graph[port.value].type});
    if (is_empty(input)) input.known = Tensor(input.dtype(), input.type.shape());
  }
  passes::Rewriter r(graph, inputs);
  r.for_each_node([&](const Node& node) {
    ValueIds results = r.copy(node);
    for (ValueId& id : results) id = is_empty(r[id]) ? r.constant(Tensor(r[id].dtype(), r[id].type.shape())) : id;
    return results;
  });
  return std::move(r).finish();
}

Graph prepared(const Graph& source, const Target& target) {
  Graph graph = passes::simplify(fuse_scaled(without_empty_tensors(source), Islands::kWithWeights));
  graph = fuse_scaled(graph, target.is_onnx ? Islands::kWithWeights : Islands::kAll);
  if (target.has_channels_first) graph = passes::simplify(put_channels_first(graph));
  if (target.is_onnx) graph = raise_recurrent_layers(graph);
  return raise_block_moves(graph, target.has_channels_first);
}

using Meanings = std::vector<std::shared_ptr<const Quantization>>;

Meanings meanings_of(const Graph& graph, std::span<const Port> ports) {
  Meanings meanings;
  for (const Port& port : ports) meanings.push_back(graph[port.value].quantization);
  return meanings;
}

void restore(const Meanings& meanings, const std::vector<Port>& ports, Graph& graph) {
  for (size_t i = 0; i < meanings.size(); ++i) {
    if (meanings[i]) graph.values[ports[i].value].quantization = meanings[i];
  }
}

NamedEntry::Ports positions_of(std::span<const Port> named, std::span<const Port> ports) {
  NamedEntry::Ports positions;
  for (const Port& port : named)
    positions.emplace_back(port.name, std::ranges::find(ports, port.value, &Port::value) - ports.begin());
  return positions;
}

void add_signatures(Program& program, const std::vector<Entry>& signatures) {
  for (const Entry& signature : signatures) {
    const auto shares_graph = [&](const Entry& entry) {
      const auto has_output = [&](const Port& port) {
        return std::ranges::count(entry.outputs(), port.value, &Port::value) > 0;
      };
      return entry.graph_index == signature.graph_index && std::ranges::all_of(signature.outputs(), has_output);
    };
    const size_t index = std::ranges::find_if(program.graphs, shares_graph) - program.graphs.begin();
    if (index == program.graphs.size()) program.graphs.push_back(signature);
    const Entry& entry = program.graphs[index];
    program.signatures.push_back({signature.name, index, positions_of(signature.inputs(), entry.inputs()),
                                  positions_of(signature.outputs(), entry.outputs())});
  }
}

// Some entries of a TFLite file are about its own operators and tensors.
std::map<std::string, std::string> properties_of(const ModelFile& model, const WriteOptions& options) {
  constexpr std::string_view kOutdated[] = {
      "CONVERSION_METADATA", "OfflineMemoryAllocation", "min_runtime_version", "model_control_dependencies",
      "ONE_op_table",        "ONE_source_table",        "debug_metadata"};
  std::map<std::string, std::string> properties = options.properties;
  for (const auto& [key, value] : model.about.properties) {
    if (std::ranges::count(kOutdated, key) == 0) properties.emplace(key, value);
  }
  return properties;
}

// Converters write 1 for a batch that is open. It is taken to be so if a batch of 2 gives twice the results.
bool takes_batches(const Entry& entry) {
  std::vector<Dims> doubled;
  for (const Port& port : entry.inputs()) {
    Dims& dims = doubled.emplace_back(entry.graph[port.value].dims());
    if (dims.size() < 2 || !dims[0].is(1)) return false;
    dims[0] = 2;
  }
  try {
    const Graph graph = entry.resizing->read(doubled);
    return std::ranges::all_of(graph.outputs, [&](const Port& port) {
      return graph[port.value].rank() > 0 && graph[port.value].dims()[0].may_be(2);
    });
  } catch (const Error&) {
    return false;
  }
}

// For an entry whose dimensions are only defaults, from the most open to the least.
std::vector<std::vector<Dims>> dims_to_try(const Entry& entry, std::span<const Shape> shapes, bool stays_resizable) {
  std::vector<std::vector<Dims>> tries(4);
  for (size_t i = 0; i < entry.inputs().size(); ++i) {
    const Dims& declared = entry.graph[entry.inputs()[i].value].dims();
    const Dims given = i < shapes.size() ? to_dims(shapes[i]) : declared;
    Dims open(given.size());
    for (size_t axis = 0; axis < given.size() && given.size() == declared.size(); ++axis) {
      if (declared[axis].is(given[axis])) open[axis] = given[axis];
    }
    Dims any_batch = open;
    if (!open.empty() && open[0].is(1)) any_batch[0] = Dim::unknown();
    Dims any_image = any_batch;
    const bool has_channels_last = open.size() == 4 && open[3].is_number() && open[3].number() <= 4 && !open[1].is(3);
    if (open.size() == 4) any_image[2] = any_image[has_channels_last ? 1 : 3] = Dim::unknown();
    tries[0].push_back(any_image);
    tries[1].push_back(any_batch);
    tries[2].push_back(open);
    tries[3].push_back(given);
  }
  tries.erase(tries.begin(), tries.begin() + (stays_resizable ? 0 : takes_batches(entry) ? 1 : 2));
  return tries;
}

}  // namespace

std::string format_for(const std::filesystem::path& path) {
  std::string extension = path.extension().string();
  std::ranges::transform(extension, extension.begin(), [](unsigned char c) { return std::tolower(c); });
  if (extension.empty() || find_target(extension.substr(1)) == nullptr) {
    fail(ErrorKind::kInvalidInput, printable(path.string()),
         ": expected the extension .tflite, .circle, .onnx or .mnn");
  }
  return extension.substr(1);
}

ModelFile read_for_writing(const ModelFile& file, const std::string& format, std::span<const Shape> shapes) {
  ReadOptions options = file.options;
  options.written_as = format.empty() ? "any" : format;
  ModelFile model = read_model(file.contents, options);
  if (!model.main.resizing) return model;

  const std::vector<std::vector<Dims>> tries = dims_to_try(model.main, shapes, format == model.format);
  for (const std::vector<Dims>& dims : tries) {
    try {
      Graph graph = model.main.resizing->read(dims);
      for (size_t i = 0; i < graph.inputs.size(); ++i) graph.inputs[i].name = model.main.graph.inputs[i].name;
      for (size_t i = 0; i < graph.outputs.size(); ++i) graph.outputs[i].name = model.main.graph.outputs[i].name;
      for (const Port& port : model.main.inputs()) model.default_dims.push_back(model.main.graph[port.value].dims());
      model.main.graph = std::move(graph);
      break;
    } catch (const Error&) {
      if (&dims == &tries.back()) throw;
    }
  }
  return model;
}

bool quantizes(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, [](const Node& node) {
    if (const auto* const choice = node.op.as<If>())
      return quantizes(*choice->then_branch) || quantizes(*choice->else_branch);
    if (const auto* const loop = node.op.as<Loop>()) return quantizes(*loop->body);
    return node.op.is<Quantize>() || scaled_in(node.op) != nullptr;
  });
}

void drop_hints(ModelFile& model) {
  model.hints = {};
  model.about.properties.erase("TFLITE_METADATA");
}

Written write_model(ModelFile model, const WriteOptions& options) {
  const Target& target = *find_target(options.format);
  Program program{model, options, {std::move(model.main)}, {}, properties_of(model, options)};
  std::vector<std::string> notes;
  add_signatures(program, model.signatures);
  if (!target.holds_state && program.graphs.size() > 1) {
    notes.push_back(
        text(target.title, " holds one graph, so only the main one is written; choose a signature to write another"));
    program.graphs.resize(1);
  }

  drop_idle_state(program.graphs);
  for (Entry& entry : program.graphs) {
    const Meanings inputs = meanings_of(entry.graph, entry.inputs());
    const Meanings outputs = meanings_of(entry.graph, entry.outputs());
    if (options.exposes_state) expose_state(entry);
    if (!target.holds_state && !entry.state.empty()) {
      notes.push_back(
          text(target.title, " holds no state, so every run starts afresh; expose the state to carry it yourself"));
      forget_state(entry, model.initial_state);
    }
    entry.graph = prepared(entry.graph, target);
    restore(inputs, entry.graph.inputs, entry.graph);
    restore(outputs, entry.graph.outputs, entry.graph);
  }

  const Target* const source = find_target(model.format);
  const auto entry_rounds = [](const Entry& entry) { return quantizes(entry.graph); };
  if (source != nullptr && source->rounding != target.rounding && std::ranges::any_of(program.graphs, entry_rounds)) {
    notes.push_back(text("integer rounding differs: ", source->title, " rescales ", source->rounding, ", and ",
                         target.title, " ", target.rounding));
  }
  Written written = target.write(program);
  written.notes.insert(written.notes.begin(), notes.begin(), notes.end());
  return written;
}

}  // namespace tercel::formats
