// What a model remembers from run to run, as values that flow through its graphs.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "ir/nested.h"

namespace tercel::formats::tflite {

// The variables of a model, which all its graphs share. Each is known by its index.
class Variables {
 public:
  struct Variable {
    Tensor initial;  // Null until it is declared.
    ir::TensorType type;
  };

  // The index of the variable that `key` stands for, which is new if the key is.
  size_t find(const std::string& key);
  size_t size() const { return variables_.size(); }
  const Variable& operator[](size_t index) const { return variables_[index]; }

  // Gives a variable its first value, and so its type.
  void declare(size_t index, Tensor initial);
  // Opens the dimensions in which a run may leave the variable changed, and tells whether there were any.
  bool admit(size_t index, const ir::TensorType& type);

 private:
  std::map<std::string, size_t> indices_;
  std::vector<Variable> variables_;
};

// The values that declared variables have at the point to which a graph has been built.
class State {
 public:
  // For a graph that a session runs: a variable becomes an input when it is first used.
  State(const Variables& variables, ir::Builder& builder) : variables_(variables), builder_(builder) {}
  // For a branch or the body of a loop.
  State(State& outer, ir::Nested& nested)
      : variables_(outer.variables_), builder_(nested.b), outer_(&outer), nested_(&nested) {}

  ir::ValueId read(size_t variable);
  // Throws unless the value has the variable's element type and rank.
  void write(size_t variable, ir::ValueId value);

  const std::set<size_t>& written() const { return written_; }
  // The variables that have become inputs, in order.
  const std::vector<size_t>& inputs() const { return inputs_; }

 private:
  const Variables& variables_;
  ir::Builder& builder_;
  State* outer_ = nullptr;
  ir::Nested* nested_ = nullptr;
  std::map<size_t, ir::ValueId> values_;
  std::set<size_t> written_;
  std::vector<size_t> inputs_;
};

}  // namespace tercel::formats::tflite
