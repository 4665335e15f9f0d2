#include "formats/onnx/context.h"

namespace tercel::formats::onnx {
namespace {

using Type = proto::Attribute::Type;

void expect(const proto::Attribute& attribute, Type type) {
  require(attribute.type == type, "expected the attribute '", attribute.name, "' to be ", type, ", got ",
          attribute.type);
}

template <class T>
T value_of(const proto::Attribute& attribute) {
  if constexpr (std::is_same_v<T, int64_t>) {
    expect(attribute, Type::kInt);
    return attribute.integer;
  } else if constexpr (std::is_same_v<T, float>) {
    expect(attribute, Type::kFloat);
    return attribute.real;
  } else if constexpr (std::is_same_v<T, std::string_view>) {
    expect(attribute, Type::kString);
    return attribute.bytes;
  } else if constexpr (std::is_same_v<T, Integers>) {
    expect(attribute, Type::kInts);
    return attribute.integers;
  } else if constexpr (std::is_same_v<T, std::vector<float>>) {
    expect(attribute, Type::kFloats);
    return attribute.reals;
  } else if constexpr (std::is_same_v<T, Names>) {
    expect(attribute, Type::kStrings);
    return attribute.strings;
  } else {
    if (attribute.type == Type::kSparseTensor) return proto::parse_sparse_tensor(attribute.bytes);
    expect(attribute, Type::kTensor);
    return proto::parse_tensor(attribute.bytes);
  }
}

}  // namespace

Context::Context(const proto::Node& node, int64_t opset_version, Scope& scope, GraphReader& graph_reader)
    : b(scope.level().b),
      reader(graph_reader),
      opset(opset_version),
      node_(node),
      scope_(scope),
      inputs_read_(node.inputs.size()),
      attributes_read_(node.attributes.size()) {}

ir::ValueId Context::input(size_t index) {
  require(has_input(index), "input ", index, " is missing");
  inputs_read_[index] = true;
  return scope_.value(node_.inputs[index]);
}

ir::ValueId Context::unpacked_input(size_t index) {
  require(has_input(index), "input ", index, " is missing");
  inputs_read_[index] = true;
  return scope_.unpacked_value(node_.inputs[index]);
}

ir::ValueIds Context::inputs() {
  ir::ValueIds values = {input(0)};
  for (size_t i = 1; i < input_count(); ++i) values.push_back(input(i));
  return values;
}

ir::ValueId Context::float_input(size_t index) {
  const ir::ValueId x = input(index);
  if (!is_float(b[x].dtype())) unsupported(b[x].dtype(), " elements");
  return x;
}

ir::ValueId Context::image_input(size_t index, int spatial_rank) {
  const ir::ValueId x = input(index);
  require(b[x].rank() >= spatial_rank + 2, "expected input ", index, " to have at least ", spatial_rank + 2,
          " dimensions, got the shape ", b[x].dims());
  return x;
}

ir::ValueId Context::list(std::string_view name, size_t index, int64_t since) {
  if (opset < since) return b.integers(attribute<Integers>(name));
  const ir::ValueId x = input(index);
  require(is_integer(b[x].dtype()) && b[x].rank() <= 1, "expected a list of integers for '", name, "', got ",
          b[x].type);
  // Exporters write a single axis as a scalar, and ONNX Runtime lets them.
  return ir::cast(b, b[x].rank() == 0 ? ir::reshape(b, x, {1}) : x, DType::kInt64);
}

ir::ValueId Context::optional_list(std::string_view name, size_t index, int64_t since) {
  const bool present = opset < since ? find(name) != nullptr : has_input(index);
  return present ? list(name, index, since) : ir::kNoValue;
}

Integers Context::known_integers(ir::ValueId list, std::string_view what) const {
  const ir::Dims elements = b[list].elements();
  if (!ir::all_numbers(elements)) unsupported(what, " that are computed while running");
  Integers numbers;
  for (const ir::Dim& element : elements) numbers.push_back(element.number());
  return numbers;
}

const proto::Attribute* Context::find(std::string_view name) {
  const proto::Attribute* found = nullptr;
  for (size_t i = 0; i < node_.attributes.size(); ++i) {
    if (node_.attributes[i].name != name) continue;
    require(found == nullptr, "the attribute '", name, "' is given twice");
    require(node_.attributes[i].reference.empty(), "the attribute '", name,
            "' refers to that of a function, outside one");
    found = &node_.attributes[i];
    attributes_read_[i] = true;
  }
  return found;
}

template <class T>
std::optional<T> Context::optional_attribute(std::string_view name) {
  const proto::Attribute* found = find(name);
  return found != nullptr ? std::optional(value_of<T>(*found)) : std::nullopt;
}

template std::optional<int64_t> Context::optional_attribute(std::string_view);
template std::optional<float> Context::optional_attribute(std::string_view);
template std::optional<std::string_view> Context::optional_attribute(std::string_view);
template std::optional<Integers> Context::optional_attribute(std::string_view);
template std::optional<Names> Context::optional_attribute(std::string_view);
template std::optional<std::vector<float>> Context::optional_attribute(std::string_view);
template std::optional<proto::Tensor> Context::optional_attribute(std::string_view);

const proto::Graph& Context::subgraph(std::string_view name) {
  const proto::Attribute* found = find(name);
  require(found != nullptr && found->graph != nullptr, "the graph '", name, "' is missing");
  return *found->graph;
}

void Context::ignore(std::initializer_list<std::string_view> attributes) {
  for (const std::string_view name : attributes) find(name);
}

void Context::check_all_read() const {
  for (size_t i = 0; i < input_count(); ++i) {
    require(inputs_read_[i] || !has_input(i), "the operator has no input ", i, " in opset ", opset);
  }
  for (size_t i = 0; i < node_.attributes.size(); ++i) {
    // Two underscores mark a tool's own notes.
    const std::string_view name = node_.attributes[i].name;
    if (!attributes_read_[i] && !name.starts_with("__")) unsupported("the attribute ", in_quotes(name));
  }
}

}  // namespace tercel::formats::onnx
