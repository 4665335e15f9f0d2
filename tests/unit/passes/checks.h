// What the tests of the passes ask of a graph.
#pragma once

#include <gmock/gmock.h>

#include "ir/compose.h"
#include "ir/interpreter.h"
#include "passes/optimize.h"
#include "tercel/error.h"
#include "unit/support/random.h"

namespace tercel::test {

// Random inputs, in which each open dimension is `open_size`.
inline std::vector<Tensor> inputs_for(const ir::Graph& graph, Random& random, int64_t open_size) {
  std::vector<Tensor> inputs;
  for (const ir::Port& port : graph.inputs) {
    Shape shape;
    for (const ir::Dim& dim : graph[port.value].dims()) shape.push_back(dim.is_number() ? dim.number() : open_size);
    inputs.push_back(random.tensor(graph[port.value].dtype(), shape));
  }
  return inputs;
}

inline ir::Graph specialized_for(const ir::Graph& graph, std::span<const Tensor> inputs) {
  std::vector<ir::Value> values;
  for (const Tensor& input : inputs) values.push_back({.type = ir::type_of(input)});
  return passes::specialize(graph, values);
}

inline void expect_same_answers(const ir::Graph& rewritten, const ir::Graph& original, std::span<const Tensor> inputs) {
  ir::validate(rewritten);
  const std::vector<Tensor> actual = ir::interpret(rewritten, inputs);
  const std::vector<Tensor> expected = ir::interpret(original, inputs);
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t i = 0; i < expected.size(); ++i) {
    EXPECT_EQ(rewritten.outputs[i].name, original.outputs[i].name);
    EXPECT_TRUE(is_close(actual[i], expected[i], 1e-5)) << to_text(original) << "became\n" << to_text(rewritten);
  }
}

// Optimises, and checks all that must hold of any graph.
inline ir::Graph checked_optimize(const ir::Graph& graph, std::span<const Tensor> inputs) {
  ir::Graph optimized = passes::optimize(graph);
  expect_same_answers(optimized, graph, inputs);
  expect_same_answers(specialized_for(optimized, inputs), graph, inputs);
  EXPECT_EQ(to_text(passes::optimize(optimized)), to_text(optimized)) << "from\n" << to_text(graph);
  return optimized;
}

}  // namespace tercel::test
