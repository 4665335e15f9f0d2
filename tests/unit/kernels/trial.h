#pragma once

#include <gtest/gtest.h>

#include <string_view>
#include <vector>

#include "ir/compose.h"
#include "runtime/chooser.h"
#include "unit/support/random.h"

namespace tercel::test {

// One seeded graph, run on the fast kernels and on the reference ones.
class Trial {
 public:
  explicit Trial(int seed) : random(seed), seed_(seed) {}

  Random random;
  ir::Builder b;
  runtime::Chooser chooser;

  ir::ValueId input(const Tensor& tensor);
  ir::ValueId input(const Shape& shape, DType dtype = DType::kFloat32) { return input(random.tensor(dtype, shape)); }
  ir::ValueId constant(const Shape& shape, DType dtype = DType::kFloat32) {
    return b.constant(random.tensor(dtype, shape));
  }

  // Whether the graph, without any pass, gives the reference's `result` on one thread and the very same bits on three.
  // No step may fall back on a reference kernel, and one must have `kernel` in its name. Inputs and outputs end at a
  // page that faults.
  ::testing::AssertionResult matches(ir::ValueId result, std::string_view kernel, double tolerance = 1e-5);

 private:
  int seed_;
  std::vector<Tensor> inputs_;
};

}  // namespace tercel::test
