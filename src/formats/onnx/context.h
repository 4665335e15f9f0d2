#pragma once

#include <limits>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "base/check.h"
#include "formats/onnx/scope.h"
#include "ir/compose.h"

namespace tercel::formats::onnx {

class GraphReader;

using Integers = std::vector<int64_t>;
using Names = std::vector<std::string_view>;

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

// One node of the file, as its lowering sees it. It notes which inputs and attributes are asked for, so that none can
// go unheeded: see `check_all_read`.
class Context {
 public:
  Context(const proto::Node& node, int64_t opset_version, Scope& scope, GraphReader& graph_reader);

  ir::Builder& b;
  GraphReader& reader;
  const int64_t opset;  // The version that the model imports of the node's domain.

  std::string describe() const { return node_.describe(); }
  size_t input_count() const { return node_.inputs.size(); }
  size_t output_count() const { return node_.outputs.size(); }
  bool has_input(size_t index) const { return index < input_count() && !node_.inputs[index].empty(); }
  bool has_output(size_t index) const { return index < output_count() && !node_.outputs[index].empty(); }
  // Both must be present.
  std::string_view input_name(size_t index) const { return node_.inputs[index]; }
  std::string_view output_name(size_t index) const { return node_.outputs[index]; }

  // Throws if it is absent.
  ir::ValueId input(size_t index);
  ir::ValueId optional_input(size_t index) { return has_input(index) ? input(index) : ir::kNoValue; }
  // Like `input`, but an initializer of 4-bit or 2-bit integers is widened to 8 bits instead of being refused.
  ir::ValueId unpacked_input(size_t index);
  // There is at least one.
  ir::ValueIds inputs();
  // Throws unless it has a float type.
  ir::ValueId float_input(size_t index);
  // Throws unless it has batch and channel axes and at least `spatial_rank` more.
  ir::ValueId image_input(size_t index, int spatial_rank);

  // A list of int64 that is the attribute `name` before the opset `since`, and input `index` from then on.
  ir::ValueId list(std::string_view name, size_t index, int64_t since);
  ir::ValueId optional_list(std::string_view name, size_t index, int64_t since);
  // The contents of a list that decides the result's rank or the order of its axes. The operator is refused unless they
  // are known before a run; `what` names them for that.
  Integers known_integers(ir::ValueId list, std::string_view what) const;

  // T is int64_t, float, std::string_view, Integers, std::vector<float>, Names or proto::Tensor. All three throw if the
  // attribute is of another type, and the second also if it is absent.
  template <class T>
  std::optional<T> optional_attribute(std::string_view name);
  template <class T>
  T attribute(std::string_view name) {
    std::optional<T> value = optional_attribute<T>(name);
    if (!value) invalid("the attribute '", name, "' is missing");
    return *std::move(value);
  }
  template <class T>
  T attribute(std::string_view name, T fallback) {
    return optional_attribute<T>(name).value_or(std::move(fallback));
  }
  int64_t integer(std::string_view name, int64_t fallback) { return attribute(name, fallback); }
  float real(std::string_view name, float fallback) { return attribute(name, fallback); }
  bool flag(std::string_view name, bool fallback = false) { return integer(name, fallback ? 1 : 0) != 0; }
  // The attribute "axis" of `x`, counted from the front.
  int axis(ir::ValueId x, int64_t fallback) { return normalize_axis(integer("axis", fallback), b[x].rank()); }

  // Throws if the attribute is absent or no graph.
  const proto::Graph& subgraph(std::string_view name);

  // What a string attribute stands for; the first choice if it is absent. Any other string is refused.
  template <class T>
  T choice(std::string_view name, std::initializer_list<std::pair<std::string_view, T>> choices) {
    const auto given = attribute(name, choices.begin()->first);
    for (const auto& [spelling, meaning] : choices) {
      if (spelling == given) return meaning;
    }
    unsupported(name, " ", in_quotes(given));
  }

  // An int64 scalar for random operators. It is different in each run of a session, and in each iteration of a loop.
  ir::ValueId run_counter() { return scope_.level().run_counter(); }

  Scope& scope() { return scope_; }
  ir::ValueId constant(const proto::Tensor& tensor) { return scope_.constant(tensor); }

  // For attributes and inputs that can't affect the result.
  void ignore(std::initializer_list<std::string_view> attributes);
  void ignore_input(size_t index) { optional_input(index); }

  // Throws for an input that was not asked for, and refuses such an attribute: it may change the operator's meaning.
  void check_all_read() const;

 private:
  // Null if it is absent.
  const proto::Attribute* find(std::string_view name);

  const proto::Node& node_;
  Scope& scope_;
  std::vector<bool> inputs_read_;
  std::vector<bool> attributes_read_;
};

}  // namespace tercel::formats::onnx
