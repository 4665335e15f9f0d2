#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "ir/op.h"
#include "ir/value.h"

namespace tercel::ir {

using ValueId = int32_t;
using ValueIds = std::vector<ValueId>;

// Stands for an optional operand that is absent.
inline constexpr ValueId kNoValue = -1;

struct Node {
  Op op;
  ValueIds inputs;
  ValueIds outputs;
  std::string origin;  // The operator of the source file that this came from, for messages.

  ValueId input(size_t index) const { return index < inputs.size() ? inputs[index] : kNoValue; }
  ValueId output() const { return outputs[0]; }
};

// An input or output of a graph. Several outputs may be one value, and an output may be an input or a constant.
struct Port {
  std::string name;
  ValueId value;
};

// Each value is an input, a constant or the result of one node, and nodes come after those that they read.
// Only a Builder makes graphs, and nothing changes one: passes build another.
struct Graph {
  std::deque<Value> values;
  std::deque<Node> nodes;
  std::vector<Port> inputs;
  std::vector<Port> outputs;

  const Value& operator[](ValueId id) const { return values[id]; }
  Operands operands(const ValueIds& ids) const;
};

// Who produces and who reads each value of a graph.
class Uses {
 public:
  explicit Uses(const Graph& graph);

  // Null for inputs and constants.
  const Node* producer(ValueId id) const { return entries_[id].producer; }
  // How many operands and graph outputs are this value.
  int count(ValueId id) const { return entries_[id].count; }
  // The node that reads the value, if that is its only use.
  const Node* only_reader(ValueId id) const { return count(id) == 1 ? entries_[id].last_reader : nullptr; }

 private:
  struct Entry {
    const Node* producer = nullptr;
    const Node* last_reader = nullptr;
    int count = 0;
  };
  std::vector<Entry> entries_;
};

// Throws unless the graph keeps the rules above and every type is what its operator's shape rule gives.
void validate(const Graph& graph);

// One line a node, with small constants written out.
std::string to_text(const Graph& graph);

}  // namespace tercel::ir
