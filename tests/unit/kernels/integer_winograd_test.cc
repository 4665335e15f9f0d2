#include "kernels/integer_gemm.h"
#include "unit/kernels/random_quantized.h"

namespace tercel::test {
namespace {

using namespace ir;
using enum DType;

// Takes tiles wherever they are possible, and any candidate of the other choices.
void insist_on_tiles(Trial& t) {
  t.chooser = runtime::Chooser([&t](const runtime::Choice& choice) {
    if (choice.kind == "integer winograd tile") return choice.candidates.back();
    return choice.candidates[t.random.between(0, std::ssize(choice.candidates) - 1)];
  });
}

Tensor filled(DType dtype, const Shape& shape, int32_t value) {
  Tensor result(dtype, shape);
  const std::vector<int32_t> values(result.size(), value);
  convert(kInt32, values.data(), dtype, result.mutable_data(), values.size());
  return result;
}

TEST(IntegerWinograd, EqualsTheReference) {
  for (int seed = 0; seed < 150; ++seed) {
    Trial t(seed);
    insist_on_tiles(t);
    const bool is_deep = seed % 10 == 0;
    Window window;
    Shape input;
    for (int axis = 0; axis < 2; ++axis) {
      window.pads_before.push_back(t.random.pick({0, 1, 1, 3}));
      window.pads_after.push_back(t.random.pick({0, 1, 1, 3}));
      const int64_t least = std::max<int64_t>(3 - window.pads_before.back() - window.pads_after.back(), 1);
      input.push_back(least + t.random.between(0, is_deep ? 4 : t.random.pick({1, 8, 20})));
    }
    const int64_t inputs = t.random.pick<int64_t>({16, t.random.between(16, is_deep ? 300 : 40)});
    const int64_t outputs = t.random.between(1, is_deep ? 200 : t.random.pick({20, 20, 80}));
    Quantized q(t, outputs, 9 * inputs, true);
    const ValueId sums = t.b.add(Conv{window, 1, q.factors}, q.operands(around(t.random.pick({1, 1, 2}), input, inputs),
                                                                        {outputs, 3, 3, inputs}, true));
    ASSERT_TRUE(t.matches(q.maybe_requantize(sums), "winograd"));
  }
}

TEST(IntegerWinograd, CutsALongLineIntoBlocks) {
  Trial t(0);
  insist_on_tiles(t);
  Quantized q(t, 70, 9 * 17, true);
  const ValueId sums = t.b.add(Conv{{}, 1, q.factors}, q.operands({1, 5, 131, 17}, {70, 3, 3, 17}, true));
  ASSERT_TRUE(t.matches(q.requantize(sums), "winograd"));
}

// With one channel more, four times these sums would no longer fit an int32.
TEST(IntegerWinograd, StopsAtTheDepthThatIsExact) {
  struct Extreme {
    DType x_type;
    int32_t x;
    DType weight_type;
    int32_t weight;
    int32_t weight_zero;
    int64_t most_channels;
  };
  for (const Extreme& e : {Extreme{kUInt8, 255, kUInt8, 255, 0, 917}, Extreme{kUInt8, 255, kInt8, -128, 127, 917},
                           Extreme{kInt8, -128, kUInt8, 0, 255, 1827}, Extreme{kInt8, -128, kInt8, -128, 0, 3640}}) {
    for (const int64_t channels : {e.most_channels, e.most_channels + 1}) {
      Trial t(0);
      insist_on_tiles(t);
      const ValueId sums = t.b.add(Conv{{}, 1, IntegerFactors{.x_zero = 100, .weight_zeros = {e.weight_zero}}},
                                   {t.input(filled(e.x_type, {1, 4, 5, channels}, e.x)),
                                    t.b.constant(filled(e.weight_type, {2, 3, 3, channels}, e.weight)),
                                    t.b.constant(filled(kInt32, {2}, INT32_MAX))});
      ASSERT_TRUE(t.matches(sums, channels == e.most_channels ? "winograd" : "conv 3x3"));
    }
  }
}

TEST(IntegerWinograd, IsChosenWhereItPays) {
  const bool has_quads = kernels::integer_gemm_kernel(kernels::Factors::kQuads).is_native;
  for (const int64_t side : {3, 14}) {
    Trial t(0);
    const ValueId sums = t.b.add(Conv{{}, 1, IntegerFactors{}},
                                 {t.input({1, side, side, 64}, kInt8), t.constant({64, 3, 3, 64}, kInt8)});
    ASSERT_TRUE(t.matches(sums, side > 3 && !has_quads ? "winograd" : "conv 3x3"));
  }
}

}  // namespace
}  // namespace tercel::test
