#include "formats/onnx/proto.h"

#include <cstring>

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
template <class Item>
void append_message(Field& field, std::vector<Item>& list, std::string_view what, Item (*parse)(std::string_view)) {
  list.push_back(in_context(text(what, " #", list.size()), [&] { return parse(field.bytes()); }));
}

Attribute parse_attribute(std::string_view message) {
  enum { kName = 1, kFloat, kInt, kString, kTensor, kGraph, kFloats, kInts, kStrings, kType = 20 };
  Attribute attribute;
  for_each_field(message, [&](Field& field) {
    switch (field.number()) {
      case kName: attribute.name = field.bytes(); break;
      case kFloat: attribute.real = field.real(); break;
      case kInt: attribute.integer = field.integer(); break;
      case kString:
      case kTensor:
      case kGraph: attribute.bytes = field.bytes(); break;
      case kFloats: append_reals(field, attribute.reals); break;
      case kInts: append_integers(field, attribute.integers); break;
      case kStrings: attribute.strings.push_back(field.bytes()); break;
      case kType: attribute.type = Attribute::Type{field.integer()}; break;
      default: break;
    }
  });
  return attribute;
}

Node parse_node(std::string_view message) {
  enum { kInput = 1, kOutput, kName, kOpType, kAttribute, kDomain = 7 };
  Node node;
  for_each_field(message, [&](Field& field) {
    switch (field.number()) {
      case kInput: node.inputs.push_back(field.bytes()); break;
      case kOutput: node.outputs.push_back(field.bytes()); break;
      case kName: node.name = field.bytes(); break;
      case kOpType: node.op_type = field.bytes(); break;
      case kAttribute: append_message(field, node.attributes, "attribute", parse_attribute); break;
      case kDomain: node.domain = domain_named(field.bytes()); break;
      default: break;
    }
  });
  require(!node.op_type.empty(), "it names no operator");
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
  require(!info.name.empty(), "it has no name");
  return info;
}

Graph parse_graph(std::string_view message) {
  enum { kNode = 1, kInitializer = 5, kInput = 11, kOutput, kSparseInitializer = 15 };
  Graph graph;
  for_each_field(message, [&](Field& field) {
    switch (field.number()) {
      case kNode: append_message(field, graph.nodes, "node", parse_node); break;
      case kInitializer: append_message(field, graph.initializers, "initializer", parse_tensor); break;
      case kInput: append_message(field, graph.inputs, "input", parse_value_info); break;
      case kOutput: append_message(field, graph.outputs, "output", parse_value_info); break;
      case kSparseInitializer: graph.has_sparse_initializers = true; break;
      default: break;
    }
  });
  for (size_t i = 0; i < graph.nodes.size(); ++i) graph.nodes[i].position = i;
  return graph;
}

void parse_opset(std::string_view message, Model& model) {
  enum { kDomain = 1, kVersion };
  std::string_view domain = kDefaultDomain;
  int64_t version = 0;
  for_each_field(message, [&](Field& field) {
    if (field.number() == kDomain) domain = domain_named(field.bytes());
    if (field.number() == kVersion) version = field.integer();
  });
  // Merged models import a domain several times, and ONNX binds nodes to the highest version.
  model.opsets[domain] = std::max(model.opsets[domain], version);
}

void parse_function(std::string_view message, Model& model) {
  enum { kName = 1, kDomain = 10 };
  std::string_view domain = kDefaultDomain;
  std::string_view name;
  for_each_field(message, [&](Field& field) {
    if (field.number() == kName) name = field.bytes();
    if (field.number() == kDomain) domain = domain_named(field.bytes());
  });
  model.functions.emplace(domain, name);
}

}  // namespace

Tensor parse_tensor(std::string_view message) {
  enum { kDims = 1, kDataType, kName = 8, kDataLocation = 14 };
  Tensor tensor{.message = message};
  for_each_field(message, [&](Field& field) {
    switch (field.number()) {
      case kDims: append_integers(field, tensor.dims); break;
      case kDataType: tensor.data_type = field.integer(); break;
      case kName: tensor.name = field.bytes(); break;
      case kDataLocation: tensor.is_external = field.integer() != 0; break;
      default: break;
    }
  });
  return tensor;
}

Model parse_model(std::string_view message) {
  enum { kGraph = 7, kOpsetImport, kFunctions = 25 };
  Model model;
  int graphs = 0;
  for_each_field(message, [&](Field& field) {
    switch (field.number()) {
      case kGraph:
        require(++graphs == 1, "the file is corrupt: it has two graphs");
        model.graph = parse_graph(field.bytes());
        break;
      case kOpsetImport: parse_opset(field.bytes(), model); break;
      case kFunctions: parse_function(field.bytes(), model); break;
      default: break;
    }
  });
  require(graphs == 1, "the file is truncated or not an ONNX model: it has no graph");
  require(!model.opsets.empty(), "the file is truncated or corrupt: it imports no opset");
  return model;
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
