#include "kernels/cast.h"

#include "unit/kernels/trial.h"
#include "unit/kernels/wide_floats.h"

namespace tercel::test {
namespace {

TEST(Cast, ConvertsAsTheReferenceDoes) {
  int seed = 0;
  for (const DType dtype : {DType::kUInt8, DType::kInt8, DType::kInt32, DType::kBool, DType::kFloat16}) {
    if (dtype == DType::kFloat16 && kernels::cast_kernel(dtype, DType::kFloat32) == nullptr) continue;
    for (const float range : {1e-5F, 3.0F, 300.0F, 1e5F, 5e9F}) {
      for (const int64_t size : {1, 7, 29, range == 300 ? 60'001 : 999}) {
        Trial from(++seed);
        ASSERT_TRUE(from.matches(cast(from.b, from.input({size}, dtype), DType::kFloat32), "cast", 0));
        Trial to(seed);
        const ir::ValueId x = to.input(wide_floats(to.random, {size}, range, static_cast<int>(size / 20)));
        ASSERT_TRUE(to.matches(cast(to.b, x, dtype), "cast", 0));
      }
    }
  }
}

TEST(Cast, WidensAndWrapsIntegers) {
  constexpr DType kTypes[] = {DType::kUInt8, DType::kInt8, DType::kInt16, DType::kInt32, DType::kInt64};
  int seed = 0;
  for (const DType from : kTypes) {
    for (const DType to : kTypes) {
      Trial t(++seed);
      ASSERT_TRUE(t.matches(t.b.add(ir::Cast{to}, {t.input({t.random.between(1, 300)}, from)}), "cast"));
    }
  }
}

}  // namespace
}  // namespace tercel::test
