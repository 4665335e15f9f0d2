#include "formats/onnx/proto.h"

#include <cstring>
#include <set>

#include "base/limits.h"
#include "formats/onnx/wire.h"

namespace tercel::formats::onnx::proto {
namespace {

std::string_view domain_named(std::string_view name) { return name.empty() ? kDefaultDomain : name; }

void append_integers(Field& field, std::vector<int64_t>& list) {
  field.for_each_integer([&](int64_t value) { list.push_back(value); });
}

void append_reals(Field& field, std::vector<float>& list) {
  const std::string_view bytes = field.reals<float>();
  for (size_t at = 0; at < bytes.size(); at += sizeof(float)) {
    std::memcpy(&list.emplace_back(), bytes.data() + at, sizeof(float));
  }
}

// Parses one more entry of `list`. Its name may be what is corrupt, so an error gives its position.
template <class Item, class Parse, class... Arguments>
void append_message(Field& field, std::vector<Item>& list, std::string_view what, Parse parse, Arguments... arguments) {
  list.push_back(in_context(text(what, " #", list.size()), [&] { return parse(field.bytes(), arguments...); }));
}

Graph parse_graph(std::string_view message, int depth);

void append_free_names(const Graph& graph, std::vector<std::string_view>& list) {
  std::set<std::string_view> seen{""};
  for (const ValueInfo& input : graph.inputs) seen.insert(input.name);
  for (const Tensor& initializer : graph.initializers) seen.insert(initializer.name);
  for (const Node& node : graph.nodes) seen.insert(node.outputs.begin(), node.outputs.end());
  const auto use = [&](std::string_view name) {
    if (seen.insert(name).second) list.push_back(name);
  };
  for (const Node& node : graph.nodes) {
    std::ranges::for_each(node.inputs, use);
    std::ranges::for_each(node.captures, use);
  }
  for (const ValueInfo& output : graph.outputs) use(output.name);
}

Attribute parse_attribute(std::string_view message, int depth) {
  enum {
    kName = 1,
    kFloat,
    kInt,
    kString,
    kTensor,
    kGraph,
    kFloats,
    kInts,
    kStrings,
    kType = 20,
    kReference,
    kSparseTensor
  };
  Attribute attribute;
  for_each_field(message, [&](Field& field) {
    switch (field.number()) {
      case kName: attribute.name = field.bytes(); break;
      case kFloat: attribute.real = field.real(); break;
      case kInt: attribute.integer = field.integer(); break;
      case kString:
      case kTensor:
      case kSparseTensor: attribute.bytes = field.bytes(); break;
      case kGraph: attribute.graph = std::make_shared<Graph>(parse_graph(field.bytes(), depth + 1)); break;
      case kReference: attribute.reference = field.bytes(); break;
      case kFloats: append_reals(field, attribute.reals); break;
      case kInts: append_integers(field, attribute.integers); break;
      case kStrings: attribute.strings.push_back(field.bytes()); break;
      case kType: attribute.type = Attribute::Type{field.integer()}; break;
      default: break;
    }
  });
  return attribute;
}

Node parse_node(std::string_view message, int depth) {
  enum { kInput = 1, kOutput, kName, kOpType, kAttribute, kDomain = 7, kOverload };
  Node node;
  for_each_field(message, [&](Field& field) {
    switch (field.number()) {
      case kInput: node.inputs.push_back(field.bytes()); break;
      case kOutput: node.outputs.push_back(field.bytes()); break;
      case kName: node.name = field.bytes(); break;
      case kOpType: node.op_type = field.bytes(); break;
      case kAttribute: append_message(field, node.attributes, "attribute", parse_attribute, depth); break;
      case kOverload: node.overload = field.bytes(); break;
      case kDomain: node.domain = domain_named(field.bytes()); break;
      default: break;
    }
  });
  require(!node.op_type.empty(), "it names no operator");
  for (const Attribute& attribute : node.attributes) {
    if (attribute.graph) append_free_names(*attribute.graph, node.captures);
  }
  return node;
}

ir::Dim parse_dimension(std::string_view message) {
  enum { kValue = 1, kParam };
  ir::Dim dim;
  for_each_field(message, [&](Field& field) {
    if (field.number() == kValue) {
      const int64_t size = field.integer();
      dim = size >= 0 ? size : ir::Dim::unknown();
    } else if (field.number() == kParam) {
      // Some exporters call every open dimension "?", without meaning that they are equal.
      const std::string_view name = field.bytes();
      dim = name.empty() || name == "?" ? ir::Dim::unknown() : ir::Dim::symbol(printable(name));
    }
  });
  return dim;
}

ir::Dims parse_shape(std::string_view message) {
  enum { kDim = 1 };
  ir::Dims dims;
  for_each_field(message, [&](Field& field) {
    if (field.number() == kDim) dims.push_back(parse_dimension(field.bytes()));
  });
  return dims;
}

void parse_tensor_type(std::string_view message, ValueInfo& info) {
  enum { kElementType = 1, kShape };
  for_each_field(message, [&](Field& field) {
    if (field.number() == kElementType) info.data_type = field.integer();
    if (field.number() == kShape) info.dims = parse_shape(field.bytes());
  });
}

void parse_type(std::string_view message, ValueInfo& info) {
  enum { kTensor = 1, kSequence = 4, kMap, kSparseTensor = 8, kOptional };
  for_each_field(message, [&](Field& field) {
    switch (field.number()) {
      case kTensor: parse_tensor_type(field.bytes(), info); break;
      case kSequence: info.container = "sequence"; break;
      case kMap: info.container = "map"; break;
      case kSparseTensor: info.container = "sparse tensor"; break;
      case kOptional: info.container = "optional"; break;
      default: break;
    }
  });
}

ValueInfo parse_value_info(std::string_view message) {
  enum { kName = 1, kType };
  ValueInfo info;
  for_each_field(message, [&](Field& field) {
    if (field.number() == kName) info.name = field.bytes();
    if (field.number() == kType) parse_type(field.bytes(), info);
  });
  return info;
}

ValueInfo parse_port(std::string_view message) {
  ValueInfo info = parse_value_info(message);
  require(!info.name.empty(), "it has no name");
  return info;
}

void append_node(Field& field, Graph& graph, int depth) {
  append_message(field, graph.nodes, "node", parse_node, depth);
  graph.nodes.back().position = graph.nodes.size() - 1;
}

Graph parse_graph(std::string_view message, int depth) {
  check_nesting(depth);
  enum { kNode = 1, kInitializer = 5, kInput = 11, kOutput, kValueInfo, kSparseInitializer = 15 };
  Graph graph;
  for_each_field(message, [&](Field& field) {
    switch (field.number()) {
      case kNode: append_node(field, graph, depth); break;
      case kInitializer: append_message(field, graph.initializers, "initializer", parse_tensor); break;
      case kInput: append_message(field, graph.inputs, "input", parse_port); break;
      case kOutput: append_message(field, graph.outputs, "output", parse_port); break;
      case kValueInfo: append_message(field, graph.value_infos, "value", parse_value_info); break;
      case kSparseInitializer: append_message(field, graph.initializers, "initializer", parse_sparse_tensor); break;
      default: break;
    }
  });
  return graph;
}

void parse_opset(std::string_view message, Opsets& opsets) {
  enum { kDomain = 1, kVersion };
  std::string_view domain = kDefaultDomain;
  int64_t version = 0;
  for_each_field(message, [&](Field& field) {
    if (field.number() == kDomain) domain = domain_named(field.bytes());
    if (field.number() == kVersion) version = field.integer();
  });
  // Merged models import a domain several times, and ONNX binds nodes to the highest version.
  opsets[domain] = std::max(opsets[domain], version);
}

void parse_function(std::string_view message, Model& model) {
  enum { kName = 1, kInput = 4, kOutput, kNode = 7, kOpsetImport = 9, kDomain, kDefault, kValueInfo, kOverload };
  Node key;
  Function function;
  for_each_field(message, [&](Field& field) {
    switch (field.number()) {
      case kName: key.op_type = field.bytes(); break;
      case kDomain: key.domain = domain_named(field.bytes()); break;
      case kOverload: key.overload = field.bytes(); break;
      case kInput: function.body.inputs.push_back({field.bytes()}); break;
      case kOutput: function.body.outputs.push_back({field.bytes()}); break;
      case kNode: append_node(field, function.body, 0); break;
      case kValueInfo: append_message(field, function.body.value_infos, "value", parse_value_info); break;
      case kOpsetImport: parse_opset(field.bytes(), function.opsets); break;
      case kDefault: append_message(field, function.defaults, "attribute", parse_attribute, 0); break;
      default: break;
    }
  });
  const bool is_new = model.functions.try_emplace({key.domain, key.op_type, key.overload}, std::move(function)).second;
  require(is_new, "the function ", key.operator_name(), " is defined twice");
}

std::pair<std::string_view, std::string_view> parse_entry(std::string_view message) {
  enum { kKey = 1, kValue };
  std::string_view key;
  std::string_view value;
  for_each_field(message, [&](Field& field) {
    if (field.number() == kKey) key = field.bytes();
    if (field.number() == kValue) value = field.bytes();
  });
  return {key, value};
}

void parse_external_entry(std::string_view message, ExternalData& external) {
  const auto [key, value] = parse_entry(message);
  if (key == "location") external.location = value;
  if (key == "offset") external.offset = value;
  if (key == "length") external.length = value;
}

}  // namespace

Tensor parse_tensor(std::string_view message) {
  enum { kDims = 1, kDataType, kName = 8, kExternalData = 13, kDataLocation };
  Tensor tensor{.message = message};
  for_each_field(message, [&](Field& field) {
    switch (field.number()) {
      case kDims: append_integers(field, tensor.dims); break;
      case kDataType: tensor.data_type = field.integer(); break;
      case kName: tensor.name = field.bytes(); break;
      case kExternalData: parse_external_entry(field.bytes(), tensor.external); break;
      case kDataLocation: tensor.is_external = field.integer() != 0; break;
      default: break;
    }
  });
  return tensor;
}

Tensor parse_sparse_tensor(std::string_view message) {
  enum { kValues = 1, kIndices, kDims };
  std::string_view values;
  std::string_view indices;
  std::vector<int64_t> dims;
  for_each_field(message, [&](Field& field) {
    if (field.number() == kValues) values = field.bytes();
    if (field.number() == kIndices) indices = field.bytes();
    if (field.number() == kDims) append_integers(field, dims);
  });
  require(!values.empty(), "a sparse tensor has no values");
  Tensor tensor = parse_tensor(values);
  tensor.dims = std::move(dims);
  tensor.sparse = true;
  tensor.sparse_indices = indices;
  return tensor;
}

void check_nesting(int depth) {
  check_limit(Limit::kNesting, depth, "graphs and functions are nested ", depth, " deep");
}

Model parse_model(std::string_view message) {
  enum { kGraph = 7, kOpsetImport, kFunctions = 25 };
  Model model;
  int graphs = 0;
  for_each_field(message, [&](Field& field) {
    switch (field.number()) {
      case kGraph:
        require(++graphs == 1, "the file is corrupt: it has two graphs");
        model.graph = parse_graph(field.bytes(), 0);
        break;
      case kOpsetImport: parse_opset(field.bytes(), model.opsets); break;
      case kFunctions: parse_function(field.bytes(), model); break;
      default: break;
    }
  });
  require(graphs == 1, "the file is truncated or not an ONNX model: it has no graph");
  require(!model.opsets.empty(), "the file is truncated or corrupt: it imports no opset");
  return model;
}

About parse_about(std::string_view model) {
  enum { kProducer = 2, kDomain = 4, kVersion, kDescription, kGraph, kProperty = 14 };
  enum { kGraphName = 2, kGraphDescription = 10 };
  About about;
  const auto visit_graph = [&](Field& field) {
    if (field.number() == kGraphName) about.graph_name = field.bytes();
    if (field.number() == kGraphDescription) about.graph_description = field.bytes();
  };
  for_each_field(model, [&](Field& field) {
    switch (field.number()) {
      case kProducer: about.producer = field.bytes(); break;
      case kDomain: about.domain = field.bytes(); break;
      case kVersion: about.version = field.integer(); break;
      case kDescription: about.description = field.bytes(); break;
      case kGraph: for_each_field(field.bytes(), visit_graph); break;
      case kProperty: about.properties.insert(parse_entry(field.bytes())); break;
      default: break;
    }
  });
  return about;
}

std::string Node::operator_name() const {
  return printable(domain == kDefaultDomain ? text(op_type) : text(domain, ".", op_type));
}

std::string Node::describe() const {
  // Every node that this one lowers to keeps a copy.
  constexpr size_t kLongestName = 200;
  if (name.empty()) return text(operator_name(), " #", position);
  return text(operator_name(), " ", in_quotes(name.substr(0, kLongestName)), name.size() > kLongestName ? "..." : "");
}

std::string to_text(Attribute::Type type) {
  constexpr std::array kNames = {"UNDEFINED", "FLOAT", "INT", "STRING", "TENSOR", "GRAPH", "FLOATS", "INTS", "STRINGS"};
  const auto number = static_cast<uint64_t>(type);
  return number < kNames.size() ? kNames[number] : text("type ", number);
}

}  // namespace tercel::formats::onnx::proto
