#pragma once

#include <map>

#include "formats/mnn/layout.h"
#include "formats/mnn/reading.h"

namespace tercel::formats::mnn {

// Reads the operators of one graph into a builder.
class GraphReader {
 public:
  GraphReader(Reading& reading, ir::Builder& builder, const Body& body) : reading_(reading), b_(builder), body_(body) {}

  // An Input operator keeps the value that its tensor has been given.
  void define(int32_t tensor, const Operand& operand);
  // What can't be read goes to the refusals. Whatever depends on it is left without a value.
  void read_operators();
  // Throws if the tensor has no value.
  const Operand& operator[](int32_t tensor) const;

 private:
  void read_operator(const schema::Op& op, size_t position);

  Reading& reading_;
  ir::Builder& b_;
  const Body& body_;
  std::map<int32_t, Operand> tensors_;
};

// Throws a list of all that is refused, in it and in its subgraphs.
ir::Graph read_main_graph(Reading& reading);

}  // namespace tercel::formats::mnn
