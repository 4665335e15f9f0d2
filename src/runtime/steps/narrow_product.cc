#include <algorithm>

#include "base/check.h"
#include "kernels/dots.h"
#include "kernels/target.h"
#include "runtime/steps/epilogue.h"
#include "runtime/steps/product.h"

namespace tercel::runtime {
namespace {

class NarrowProduct final : public Product {
 public:
  NarrowProduct(ProductShape shape, Activation activation)
      : shape_(std::move(shape)), activation_(activation), kernel_(kernels::dots_kernel(shape_.columns)) {
    for (const kernels::Run& run : shape_.runs) vectors_ += divide_up(run.length, lanes_) * shape_.columns;
  }

  // In those of one vector multiply-add.
  int64_t time_per_row() const {
    constexpr int64_t kPerTotal = 6;
    return vectors_ + kPerTotal * shape_.columns;
  }

  int64_t panels() const override { return 1; }
  int64_t packed_bytes() const override { return 4 * (1 + vectors_) * lanes_; }
  double nanoseconds(int64_t rows) const override {
    return static_cast<double>(rows) * static_cast<double>(time_per_row()) / 3;
  }

  std::string layout_name() const override {
    std::string name = "float columns in runs of";
    for (const kernels::Run& run : shape_.runs) name += text(" ", run.length);
    return name;
  }

  // A vector with the biases comes first.
  void pack(const WeightOrder& order, const std::byte* weights, const void* bias, int64_t /*panel*/,
            std::byte* packed) const override {
    auto* const start = reinterpret_cast<float*>(packed);
    std::fill_n(start, (1 + vectors_) * lanes_, 0.0F);
    if (bias != nullptr) std::copy_n(static_cast<const float*>(bias), shape_.columns, start);
    for (int64_t n = 0; n < shape_.columns; ++n) {
      const float* source = reinterpret_cast<const float*>(weights) + order.column_start(n);
      float* target = start + (1 + n) * lanes_;
      for (const kernels::Run& run : shape_.runs) {
        for (int64_t first = 0; first < run.length; first += lanes_, target += shape_.columns * lanes_) {
          for (int64_t k = 0; k < std::min(lanes_, run.length - first); ++k, source += order.depth_stride)
            target[k] = *source;
        }
      }
    }
  }

  void multiply(const Operands& operands, Interval /*panels*/) const override {
    const auto* const packed = reinterpret_cast<const float*>(operands.packed);
    kernels::Dots dots{operands.a,
                       packed,
                       packed + lanes_,
                       reinterpret_cast<float*>(operands.c),
                       reinterpret_cast<const float*>(operands.residual),
                       activation_.low,
                       activation_.high};
    dots.a.runs = shape_.runs;
    kernel_(dots);
    activation_.apply_function(dots.c, dots.a.count, shape_.columns, shape_.columns);
  }

 private:
  ProductShape shape_;
  Activation activation_;
  kernels::DotsKernel kernel_;
  int64_t lanes_ = kernels::float_lanes();
  int64_t vectors_ = 0;
};

}  // namespace

std::shared_ptr<const Product> narrow_float_product(const Binding& binding, const ProductShape& shape,
                                                    const Activation& activation) {
  if (shape.groups != 1 || shape.result_stride != shape.columns || shape.columns > kernels::kMaxDotColumns)
    return nullptr;
  int64_t depth = 0;
  for (const kernels::Run& run : shape.runs) depth += run.length;
  auto product = std::make_shared<NarrowProduct>(shape, activation);
  const bool is_faster = product->time_per_row() < depth;
  return binding.choose("dot products", is_faster, {0, 1}) == 1 ? product : nullptr;
}

}  // namespace tercel::runtime
