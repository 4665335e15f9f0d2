// The messages of onnx.proto, as far as Tercel uses them. Every string is a view of the file.
//
// Parsing never recurses: a message that can hold its own kind, as an attribute holds a graph, stays encoded until
// someone asks for it.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "ir/type.h"

namespace tercel::formats::onnx::proto {

inline constexpr std::string_view kDefaultDomain = "ai.onnx";

struct Tensor {
  std::string_view name;
  int64_t data_type = 0;
  std::vector<int64_t> dims;
  bool is_external = false;
  std::string_view message;  // For the elements.
};

struct Attribute {
  enum class Type : int64_t { kUndefined, kFloat, kInt, kString, kTensor, kGraph, kFloats, kInts, kStrings };

  std::string_view name;
  Type type = Type::kUndefined;
  float real = 0;
  int64_t integer = 0;
  std::string_view bytes;  // A string, or an encoded tensor or graph.
  std::vector<float> reals;
  std::vector<int64_t> integers;
  std::vector<std::string_view> strings;
};

struct Node {
  size_t position = 0;  // In its graph.
  std::string_view name;
  std::string_view domain = kDefaultDomain;
  std::string_view op_type;
  // An optional input or output that is left out has an empty name.
  std::vector<std::string_view> inputs;
  std::vector<std::string_view> outputs;
  std::vector<Attribute> attributes;

  // "Conv", or "com.microsoft.FusedConv".
  std::string operator_name() const;
  // "Conv 'stem'", or "Conv #3" for a node without a name.
  std::string describe() const;
};

struct ValueInfo {
  std::string_view name;
  std::string_view container;  // "sequence", "map" and so on; empty for a plain tensor.
  int64_t data_type = 0;
  std::optional<ir::Dims> dims;
};

struct Graph {
  std::vector<Node> nodes;
  std::vector<Tensor> initializers;
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;
  bool has_sparse_initializers = false;
};

struct Model {
  Graph graph;
  std::map<std::string_view, int64_t> opsets;                         // By domain.
  std::set<std::pair<std::string_view, std::string_view>> functions;  // Their domains and names.
};

// Both throw if the bytes are truncated or corrupt.
Model parse_model(std::string_view message);
Tensor parse_tensor(std::string_view message);

std::string to_text(Attribute::Type type);

}  // namespace tercel::formats::onnx::proto
