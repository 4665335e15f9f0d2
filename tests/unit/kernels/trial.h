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

  // Overrules the cost models wherever a choice of this kind has this candidate.
  void force(std::string_view kind, int64_t candidate);

  // Whether the graph, without any pass, gives the reference's `result` on one thread and the very same bits on three.
  // No step may fall back on a reference kernel, and one must have `kernel` in its name. Inputs and outputs end at a
  // page that faults. A last run takes random candidates for the cost models' picks, and must match the reference too.
  ::testing::AssertionResult matches(ir::ValueId result, std::string_view kernel, double tolerance = 1e-5);

 private:
  int seed_;
  std::vector<Tensor> inputs_;
};

}  // namespace tercel::test
