#include <algorithm>

#include "unit/kernels/trial.h"

namespace tercel::test {
namespace {

using enum BinaryKind;

// A scalar, or one value for each channel, each pixel, each channel of each image, or each element.
ir::ValueId outside_operand(Trial& t, const Shape& s) {
  const auto shape = t.random.pick<Shape>({{}, {s[2]}, {s[0], s[1], 1}, {s[0], 1, s[2]}, s});
  return t.random.coin() ? t.input(shape) : t.constant(shape);
}

// All these operators round correctly, so the fused step must give the reference's very numbers.
ir::ValueId add_random_node(Trial& t, ir::ValueId a, const std::function<ir::ValueId()>& other) {
  switch (t.random.between(0, 5)) {
    case 0: return unary(t.b, t.random.pick({UnaryKind::kAbs, UnaryKind::kNeg, UnaryKind::kClamp}), a, -0.5, 0.75);
    case 1: return t.random.coin() ? unary(t.b, UnaryKind::kClamp, a, -0.75, 0.5) : binary_scalar(t.b, kPow, a, 1);
    default:
      ir::ValueId b = other();
      if (t.random.coin()) std::swap(a, b);
      return binary(t.b, t.random.pick({kAdd, kSub, kMul, kMax, kMin, kPRelu}), a, b);
  }
}

TEST(Expression, OfRandomOperatorsIsOneExactStep) {
  for (int seed = 0; seed < 250; ++seed) {
    Trial t(seed);
    const int64_t channels = t.random.between(1, t.random.pick({4, 70, 5000}));
    const Shape shape = {t.random.between(1, 3), t.random.between(1, 1 + t.random.pick({50, 10'000}) / channels),
                         channels};
    ir::ValueIds values = {t.input(shape)};
    const auto any_value = [&] { return values[t.random.between(0, std::ssize(values) - 1)]; };
    ir::ValueIds unread;
    for (int64_t nodes = t.random.between(2, 8); nodes > 0; --nodes) {
      const ir::ValueId a = t.random.coin() ? values.back() : any_value();
      std::erase(unread, a);
      values.push_back(
          add_random_node(t, a, [&] { return t.random.coin() ? any_value() : outside_operand(t, shape); }));
      unread.push_back(values.back());
    }
    ir::ValueId result = unread[0];
    for (const ir::ValueId id : std::span(unread).subspan(1)) result = binary(t.b, kSub, result, id);

    std::string name;
    for (const ir::Node& node : t.b.graph().nodes) name += (name.empty() ? "" : " + ") + node.op.describe();
    ASSERT_TRUE(t.matches(result, name, 0));
  }
}

TEST(Expression, KeepsWhatIsReadAgainAfterASlowFunction) {
  Trial t(1);
  const ir::ValueId x = binary(t.b, kDiv, t.input({3, 9001, 5}), t.b.scalar(DType::kFloat32, 0.3));
  const ir::ValueId gate = unary(t.b, UnaryKind::kTanh, unary(t.b, UnaryKind::kSoftplus, x));
  EXPECT_TRUE(t.matches(binary(t.b, kMul, x, gate), "div + softplus + tanh + mul", 1e-6));
}

}  // namespace
}  // namespace tercel::test
