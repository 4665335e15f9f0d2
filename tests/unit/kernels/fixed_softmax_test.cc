#include "ir/ops/fixed_softmax.h"

#include "base/fixed_point.h"
#include "unit/kernels/trial.h"

namespace tercel::test {
namespace {

TEST(FixedSoftmax, RandomRows) {
  for (int seed = 0; seed < 200; ++seed) {
    Trial t(seed);
    ir::FixedSoftmax op{t.random.pick({DType::kUInt8, DType::kInt8, DType::kUInt16, DType::kInt16})};
    const auto step = static_cast<int32_t>(t.random.between(0, (1 << t.random.between(12, 23)) - 1));
    for (int32_t distance = 0; distance < 256; ++distance) op.exponentials.push_back(fixed_exp(-distance * step));
    const Shape shape{t.random.pick({1, 2, 19}), t.random.pick({1, 2, 10, 255, 256, 1001, 5000})};
    const ir::ValueId x = t.input(shape, t.random.pick({DType::kUInt8, DType::kInt8}));
    ASSERT_TRUE(t.matches(t.b.add(op, {x}), "fixed_softmax"));
  }
}

}  // namespace
}  // namespace tercel::test
