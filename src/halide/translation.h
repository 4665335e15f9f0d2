// From a graph to a program. Each file in ops/ translates a family of operators.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "halide/pipeline.h"
#include "ir/graph.h"
#include "plan/groups.h"

namespace tercel::halide {

// One graph, whose shapes are all static, and the arrays that hold its values.
class Scope {
 public:
  Scope(Program& into, const ir::Graph& translated, std::vector<std::string>& refused)
      : program(into), graph(translated), refusals(refused) {}

  Program& program;
  const ir::Graph& graph;
  std::vector<std::string>& refusals;  // Each names an operator of the model, and says why it can't be compiled.

  // Adds the graph's statements, and returns its outputs. They may be inputs, constants or the same array.
  std::vector<Array> translate(std::span<const Array> inputs);

  // A value that has none yet gets a temporary.
  Array array_of(ir::ValueId id);
  // Makes the value a part of another array.
  void alias(ir::ValueId id, const Array& whole, int64_t byte_offset = 0);
  void copy(const Array& source, const Array& target);
  // Copies as if all at once: a source may be one of the targets.
  void assign(std::vector<Array> sources, std::span<const Array> targets);
  // An operator that the translation of `node` needs besides.
  Array apply(const ir::Node& node, const ir::Op& op, const Array& operand);
  Array converted(const ir::Node& node, const Array& array, DType dtype);

 private:
  void translate(const plan::Group& group);

  std::map<ir::ValueId, Array> arrays_;
};

// A node within a pipeline, as its translation sees it.
class Stage {
 public:
  Stage(Scope& within, const plan::Group& of_group) : scope(within), group(of_group), pipeline(within.program) {}

  Scope& scope;
  const plan::Group& group;
  Pipeline pipeline;

  const ir::Node& node() const { return *node_; }
  template <class Op>
  const Op* op() const {
    return node_->op.as<Op>();
  }
  bool has_operand(size_t index) const { return node_->input(index) != ir::kNoValue; }
  const ir::Value& operand(size_t index) const { return scope.graph[node_->input(index)]; }
  const ir::Value& result() const { return scope.graph[node_->output()]; }
  // The contents of an operand that decides shapes; empty if it is absent.
  Shape integers(size_t index) const;

  // The operand as a Tensor of the generators; None if it is absent.
  Python input(size_t index);
  // Constants of the translation's own, such as packed weights.
  Python table(const Tensor& tensor) { return pipeline.input(scope.program.constant(tensor)); }
  // Computes a tensor in a pipeline of its own, for the group's first node only. Earlier variables lose their meaning.
  Python store(std::string_view name, const Python& tensor, DType dtype, const Shape& shape);

  // Writes the group as one pipeline. False if a node has no translation.
  bool translate();

 private:
  const ir::Node* node_ = nullptr;
  std::map<ir::ValueId, Python> variables_;
  // Elementwise operators see as few axes as their broadcasting allows, so that the innermost one is long.
  std::map<ir::ValueId, Shape> merged_shapes_;
};

// Gives the node's result as a Tensor of the generators, or nothing if the operator is not of its family.
// `unsupported("a reason")` refuses the node.
using Translation = std::optional<Python> (*)(Stage& stage);

// Adds whatever statements the node needs, or returns false before it has added any. It may refuse in the same way.
using Statements = bool (*)(Scope& scope, const ir::Node& node);

std::optional<Python> translate_elementwise(Stage& s);
std::optional<Python> translate_movement(Stage& s);
std::optional<Python> translate_products(Stage& s);
std::optional<Python> translate_quantized(Stage& s);
std::optional<Python> translate_reduction(Stage& s);
std::optional<Python> translate_fixed_reduction(Stage& s);
std::optional<Python> translate_resampling(Stage& s);

bool alias_view(Scope& scope, const ir::Node& node);
bool concat_by_rows(Scope& scope, const ir::Node& node);
bool reduce_nothing(Scope& scope, const ir::Node& node);
bool add_control_flow(Scope& scope, const ir::Node& node);
bool add_recurrent_layer(Scope& scope, const ir::Node& node);
bool call_plain_kernel(Scope& scope, const ir::Node& node);

// Adds statements that fail a run where the reference would, as for an index that is out of range.
void check_operands(Scope& scope, const ir::Node& node);

// The contents of a value that decides shapes; empty for kNoValue.
std::vector<int64_t> integers_of(const ir::Graph& graph, ir::ValueId id);

}  // namespace tercel::halide
