#include "kernels/requantize.h"

#include <algorithm>

#define HWY_TARGET_INCLUDE "kernels/requantize.cc"
#include "kernels/each_target.h"
#include "kernels/requantize-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::kernels::HWY_NAMESPACE {
namespace {

template <class Scaler>
void requantize(const Requantization& requantization, const int32_t* sums, int64_t sums_stride, uint8_t* y,
                int64_t y_stride, int64_t rows, int64_t columns) {
  const Narrower narrow(requantization);
  for (int64_t column = 0; column < columns; column += kChunk) {
    const ChunkScaler<Scaler> scale(requantization, column);
    const int64_t count = columns - column;
    const auto convert_rows = [&](const auto& load) TERCEL_LAMBDA {
      for (int64_t row = 0; row < rows; ++row) {
        Int32s chunk[4];
        unrolled<4>([&](auto v) TERCEL_LAMBDA { chunk[v] = load(sums + row * sums_stride + column, v * kLanes); });
        store_bytes(in_vector_order(scale(chunk, narrow)), y + row * y_stride + column, count);
      }
    };
    if (count >= kChunk) {
      convert_rows([](const int32_t* row, int64_t at)
                       TERCEL_LAMBDA { return in_register(hn::LoadU(kInt32s, row + at)); });
    } else {
      convert_rows([&](const int32_t* row, int64_t at) TERCEL_LAMBDA {
        return at >= count ? hn::Zero(kInt32s) : load_first(kInt32s, row + at, std::min(count - at, kLanes));
      });
    }
  }
}

RequantizeKernel choose(Scaling scaling) {
  return with_scaler(scaling,
                     []<class Scaler>(std::type_identity<Scaler>) -> RequantizeKernel { return requantize<Scaler>; });
}

}  // namespace
}  // namespace tercel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercel::kernels {
RequantizeKernel requantize_kernel(Scaling scaling) { return TERCEL_DISPATCH(choose(scaling)); }
}  // namespace tercel::kernels
#endif
