#pragma once

#include "ir/interpreter.h"
#include "passes/optimize.h"
#include "runtime/executor.h"
#include "unit/support/random.h"

namespace tercel::test {

// A graph, as a model holds it.
struct Prepared {
  ir::Graph as_read;
  ir::GraphPtr optimized = std::make_shared<ir::Graph>(passes::optimize(as_read));
  runtime::WeightCache weights;
};

// And a session for it.
class Runner {
 public:
  Runner(Prepared& model, int threads) : model_(model), executor_(model.weights, threads) {}

  const std::vector<Tensor>& run(std::span<const Tensor> inputs, runtime::Profile* profile = nullptr) {
    return executor_.run(model_.optimized, inputs, profile);
  }

  ::testing::AssertionResult agrees(const std::vector<Tensor>& inputs) {
    const std::vector<Tensor> expected = ir::interpret(model_.as_read, inputs);
    const std::vector<Tensor>& actual = run(inputs);
    for (size_t i = 0; i < expected.size(); ++i) {
      if (auto close = is_close(actual.at(i), expected[i], 1e-5); !close) return close << " in output " << i;
    }
    return ::testing::AssertionSuccess();
  }

 private:
  Prepared& model_;
  runtime::Executor executor_;
};

}  // namespace tercel::test
