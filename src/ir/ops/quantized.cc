#include "ir/ops/quantized.h"

#include <algorithm>
#include <cstring>

#include "base/check.h"
#include "ir/ops/broadcasting.h"
#include "ir/ops/elementwise.h"

namespace tercel::ir {
namespace {

void expect_integers(const Value& x) { require(is_integer(x.dtype()), "expected quantized integers, got ", x.dtype()); }

Dims affine_dims(const Operands& in) {
  in.expect_at_most(3);
  require(is_float(in[1].dtype()), "expected a float scale, got ", in[1].dtype());
  return broadcast(in[0].dims(), broadcast(in[1].dims(), in[2].dims()));
}

TensorType binary_type(const Operands& in, BinaryKind kind, DType to) {
  in.expect_at_most(2);
  range_of(in[0].dtype());
  range_of(in[1].dtype());
  if (kind > BinaryKind::kMul) unsupported("quantized ", Binary{kind}.describe());
  return {to, broadcast(in[0].dims(), in[1].dims())};
}

template <class T>
T combine_integers(BinaryKind kind, T a, T b) {
  return kind == BinaryKind::kAdd ? a + b : kind == BinaryKind::kSub ? a - b : a * b;
}

int32_t quantize(float x, float scale, int64_t zero, Ties ties, IntegerRange bounds) {
  return static_cast<int32_t>(std::clamp<int64_t>(round_to_integer(x / scale, ties) + zero, bounds.low, bounds.high));
}

float dequantize(int64_t x, float scale, int64_t zero) { return static_cast<float>(x - zero) * scale; }

std::string ties_text(Ties ties) { return ties == Ties::kAway ? " ties_away" : ""; }

}  // namespace

std::string Quantize::describe() const { return "quantize" + ties_text(ties); }

TensorType Quantize::infer(const Operands& in) const {
  range_of(to);
  in.expect_same_dtype(0, 2);
  require(in[2].dtype() == to, "expected a zero point of ", to, ", got ", in[2].dtype());
  return {to, affine_dims(in)};
}

void Quantize::evaluate(Call& call) const {
  const auto x = call.read<float>(0);
  const auto scale = call.read<float>(1);
  const auto zero = call.read<int64_t>(2);
  const auto y = call.write<int32_t>();
  const IntegerRange bounds = range_of(to);
  for_each_broadcast<3>(
      call, [&](const auto& at) { y[at[3]] = quantize(x[at[0]], scale[at[1]], zero[at[2]], ties, bounds); });
}

TensorType Dequantize::infer(const Operands& in) const {
  range_of(in[0].dtype());
  require(in[2].dtype() == in[0].dtype(), "expected a zero point of ", in[0].dtype(), ", got ", in[2].dtype());
  return {in[1].dtype(), affine_dims(in)};
}

void Dequantize::evaluate(Call& call) const {
  const auto x = call.read<int64_t>(0);
  const auto scale = call.read<float>(1);
  const auto zero = call.read<int64_t>(2);
  const auto y = call.write<float>();
  for_each_broadcast<3>(call, [&](const auto& at) { y[at[3]] = dequantize(x[at[0]], scale[at[1]], zero[at[2]]); });
}

std::string Requantize::describe() const { return text("requantize ", rescale); }

TensorType Requantize::infer(const Operands& in) const {
  in.expect_at_most(1);
  expect_integers(in[0]);
  rescale.check(to);
  const int64_t channels = std::ssize(rescale.multipliers);
  require(channels == 1 || (in[0].rank() > 0 && in[0].dims().back().may_be(channels)), channels,
          " scales don't suit the shape ", in[0].dims());
  return {to, in[0].dims()};
}

void Requantize::evaluate(Call& call) const {
  const auto x = call.read<int64_t>(0);
  const auto y = call.write<int32_t>();
  const auto factors = call.temporary<Rescale::Factor>(std::ssize(rescale.multipliers));
  for (size_t channel = 0; channel < factors.size(); ++channel) factors[channel] = rescale.factor(channel);
  for (size_t i = 0; i < x.size(); ++i) y[i] = rescale.apply(x[i], factors[i % factors.size()]);
}

TensorType Table::infer(const Operands& in) const {
  in.expect_at_most(1);
  const IntegerRange range = range_of(in[0].dtype());
  require(static_cast<int64_t>(entries.size()) == int64_t{range.high} - range.low + 1, "a table of ", entries.size(),
          " entries doesn't suit ", in[0].dtype());
  return {entries.dtype(), in[0].dims()};
}

void Table::evaluate(Call& call) const {
  const auto x = call.read<int32_t>(0);
  const View& y = call.output();
  const int32_t least = range_of(call.input(0).dtype()).low;
  const size_t size = y.element_size();
  const auto* const table = static_cast<const std::byte*>(entries.data());
  for (int64_t i = 0; i < std::ssize(x); ++i) std::memcpy(y.at(i), table + (x[i] - least) * size, size);
}

std::string FixedBinary::describe() const {
  return text("fixed_", Binary{kind}.describe(), " ", a, " ", b, " ", result);
}

TensorType FixedBinary::infer(const Operands& in) const {
  a.check(DType::kInt32);
  b.check(DType::kInt32);
  result.check(to);
  require(a.multipliers.size() * b.multipliers.size() * result.multipliers.size() == 1,
          "expected one scale for each tensor");
  return binary_type(in, kind, to);
}

void FixedBinary::evaluate(Call& call) const {
  const auto prepared = [&](size_t index, const Rescale& rescale) {
    const auto x = call.read<int32_t>(index);
    const auto y = call.temporary<uint32_t>(std::ssize(x));
    const Rescale::Factor factor = rescale.factor(0);
    for (size_t i = 0; i < x.size(); ++i) {
      y[i] = rescale.multipliers[0] == 1 ? (static_cast<uint32_t>(x[i]) - rescale.input_zero) << rescale.left_shift
                                         : rescale.apply(x[i], factor);
    }
    return y;
  };
  const auto left = prepared(0, a);
  const auto right = prepared(1, b);
  const auto y = call.write<int32_t>();
  const Rescale::Factor factor = result.factor(0);
  for_each_broadcast<2>(call, [&](const auto& at) {
    y[at[2]] = result.apply(static_cast<int32_t>(combine_integers(kind, left[at[0]], right[at[1]])), factor);
  });
}

std::string QuantizedBinary::describe() const {
  const auto affine = [](Affine x) { return text(" ", x.scale, "/", x.zero); };
  return text("quantized_", Binary{kind}.describe(), affine(a), affine(b), affine(result), ties_text(ties), " in ",
              bounds.low, "..", bounds.high);
}

TensorType QuantizedBinary::infer(const Operands& in) const {
  Rescale{.low = bounds.low, .high = bounds.high}.check(to);
  return binary_type(in, kind, to);
}

void QuantizedBinary::evaluate(Call& call) const {
  const auto left = call.read<int32_t>(0);
  const auto right = call.read<int32_t>(1);
  const auto y = call.write<int32_t>();
  for_each_broadcast<2>(call, [&](const auto& at) {
    const float real =
        combine_integers(kind, dequantize(left[at[0]], a.scale, a.zero), dequantize(right[at[1]], b.scale, b.zero));
    y[at[2]] = quantize(real, result.scale, result.zero, ties, bounds);
  });
}

}  // namespace tercel::ir
