// The messages of onnx.proto, as far as Tercel uses them. Every string is a view of the file.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "formats/formats.h"
#include "ir/type.h"

namespace tercel::formats::onnx::proto {

inline constexpr std::string_view kDefaultDomain = "ai.onnx";

struct ExternalData {
  std::string_view location;
  std::string_view offset;  // In decimal digits, or empty. So is the length.
  std::string_view length;
};

struct Tensor {
  std::string_view name;
  int64_t data_type = 0;
  std::vector<int64_t> dims;
  bool is_external = false;
  ExternalData external;
  std::string_view message;  // For the elements.
  bool sparse = false;       // If so, `message` has only those that `sparse_indices`, another tensor, lists.
  std::string_view sparse_indices;
};

struct Graph;

struct Attribute {
  enum class Type : int64_t {
    kUndefined,
    kFloat,
    kInt,
    kString,
    kTensor,
    kGraph,
    kFloats,
    kInts,
    kStrings,
    kSparseTensor = 11
  };

  std::string_view name;
  Type type = Type::kUndefined;
  float real = 0;
  int64_t integer = 0;
  std::string_view bytes;  // A string, or an encoded tensor.
  std::vector<float> reals;
  std::vector<int64_t> integers;
  std::shared_ptr<const Graph> graph;
  std::string_view reference;  // In a function: the attribute of the call that this stands for.
  std::vector<std::string_view> strings;
};

struct Node {
  size_t position = 0;  // In its graph.
  std::string_view name;
  std::string_view domain = kDefaultDomain;
  std::string_view op_type;
  std::string_view overload;
  // An optional input or output that is left out has an empty name.
  std::vector<std::string_view> inputs;
  std::vector<std::string_view> outputs;
  std::vector<Attribute> attributes;
  std::vector<std::string_view> captures;  // The names that its subgraphs use but don't define.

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
  std::vector<ValueInfo> value_infos;
};

using Opsets = std::map<std::string_view, int64_t>;  // By domain.

struct Function {
  Graph body;
  Opsets opsets;
  std::vector<Attribute> defaults;
};

struct Model {
  Graph graph;
  Opsets opsets;
  // By domain, name and overload.
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, Function> functions;
};

// Throws if graphs and functions may not be nested this deeply.
void check_nesting(int depth);

// These throw if the bytes are truncated or corrupt.
Model parse_model(std::string_view message);
About parse_about(std::string_view model);
Tensor parse_tensor(std::string_view message);
Tensor parse_sparse_tensor(std::string_view message);

std::string to_text(Attribute::Type type);

}  // namespace tercel::formats::onnx::proto
