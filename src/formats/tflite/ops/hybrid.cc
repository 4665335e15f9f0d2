#include "formats/tflite/ops/hybrid.h"

#include "base/check.h"
#include "formats/tflite/quantization.h"

namespace tercel::formats::tflite {
namespace {

using namespace ir;
using enum BinaryKind;

// Every step follows TFLite's in type and order: a different rounding moves an integer, which costs far more.
class DynamicQuantizer {
 public:
  DynamicQuantizer(Builder& b, ValueId x, int first_axis)
      : b_(b), x_(x), axes_(identity_permutation(b[x].rank()).slice(first_axis, b[x].rank())) {}

  DynamicallyQuantized symmetric() {
    const ValueId range = or_else(reduce(b_, Reduce::Kind::kMax, unary(b_, UnaryKind::kAbs, x_), axes_, true), 127);
    const ValueId steps = binary(b_, kMul, x_, scalar_over(127, range));
    return {to_int8(steps), binary_scalar(b_, kDiv, range, 127)};
  }

  DynamicallyQuantized asymmetric() {
    const ValueId least = bound(Reduce::Kind::kMin, kMin);
    const ValueId most = bound(Reduce::Kind::kMax, kMax);
    const ValueId exact_scale = binary_scalar(b_, kDiv, or_else(binary(b_, kSub, most, least), 255), 255);
    const ValueId zero = zero_point(binary(b_, kDiv, least, exact_scale), binary(b_, kDiv, most, exact_scale));
    const ValueId scale = cast(b_, exact_scale, DType::kFloat32);
    const ValueId steps =
        binary(b_, kAdd, binary(b_, kMul, x_, scalar_over(1, scale)), cast(b_, zero, DType::kFloat32));
    return {binary(b_, kSub, cast(b_, to_int8(steps), DType::kInt16), cast(b_, zero, DType::kInt16)), scale};
  }

 private:
  // The least or greatest of the elements and 0, as float64.
  ValueId bound(Reduce::Kind over_elements, BinaryKind with_zero) {
    return cast(b_, binary_scalar(b_, with_zero, reduce(b_, over_elements, x_, axes_, true), 0), DType::kFloat64);
  }

  // Either bound, counted in steps, gives the zero point. TFLite takes the one that is likely to round better.
  ValueId zero_point(ValueId least, ValueId most) {
    const ValueId from_least = scalar_less(-128, least);
    const ValueId from_most = scalar_less(127, most);
    const ValueId prefer_least = binary(b_, kLess, scalar_less(128, least), binary_scalar(b_, kAdd, most, 127));
    const ValueId exact = b_.add(Select{}, {prefer_least, from_least, from_most});
    const ValueId magnitude =
        unary(b_, UnaryKind::kFloor, binary_scalar(b_, kAdd, unary(b_, UnaryKind::kAbs, exact), 0.5));
    return binary(b_, kMul, unary(b_, UnaryKind::kSign, exact), magnitude);
  }

  // `fallback` in place of each range of 0.
  ValueId or_else(ValueId range, double fallback) {
    return b_.add(Select{}, {binary_scalar(b_, kEqual, range, 0), b_.scalar(b_[range].dtype(), fallback), range});
  }
  ValueId scalar_over(double number, ValueId y) { return binary(b_, kDiv, b_.scalar(b_[y].dtype(), number), y); }
  ValueId scalar_less(double number, ValueId y) { return binary(b_, kSub, b_.scalar(b_[y].dtype(), number), y); }
  ValueId to_int8(ValueId steps) {
    return b_.add(Quantize{DType::kInt8, Ties::kAway},
                  {steps, b_.scalar(DType::kFloat32, 1), b_.scalar(DType::kInt8, 0)});
  }

  Builder& b_;
  ValueId x_;
  Shape axes_;
};

}  // namespace

DynamicallyQuantized quantize_dynamically(Builder& b, ValueId x, int first_axis, bool asymmetric) {
  DynamicQuantizer quantizer(b, x, first_axis);
  return asymmetric ? quantizer.asymmetric() : quantizer.symmetric();
}

HybridWeights hybrid_weights(Builder& b, ValueId stored, const Quantization& quantization) {
  if (size_of(b[stored].dtype()) != 1) unsupported("float input and ", b[stored].dtype(), " weights");
  expect_symmetric(quantization);
  // The first converters declared these bytes as uint8.
  return {cast(b, stored, DType::kInt8),
          b.constant(Tensor::of({std::ssize(quantization.scales)}, quantization.scales))};
}

ValueId scale_sums(Builder& b, ValueId sums, const DynamicallyQuantized& x, const HybridWeights& weights) {
  const ValueId floats = cast(b, sums, DType::kFloat32);
  if (b[weights.scales].dims()[0].is(1)) return binary(b, kMul, floats, binary(b, kMul, x.scales, weights.scales));
  return binary(b, kMul, binary(b, kMul, floats, weights.scales), x.scales);
}

}  // namespace tercel::formats::tflite
