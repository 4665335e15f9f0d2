// DequantizePacked, for GGUF's block formats but those that look vectors up in a large codebook (IQ1, IQ2 and IQ3).
#include <algorithm>
#include <cmath>

#include "formats/onnx/lowering.h"
#include "formats/onnx/tensors.h"
#include "ir/ops/bitcast.h"

namespace tercel::formats::onnx {
namespace {

using namespace ir;
using enum BinaryKind;

// Reads the fields of all blocks at once, in the order in which they are stored. Every value has a row for each block.
class Blocks {
 public:
  Blocks(Builder& builder, ValueId rows) : b(builder), rows_(rows), count_(builder[rows].dims()[0].number()) {}

  Builder& b;

  ValueId bytes(int64_t count) {
    next_ += count;
    return slice(b, rows_, 1, next_ - count, next_);
  }
  // As float32.
  ValueId numbers(DType dtype, int64_t count) {
    const auto size = static_cast<int64_t>(size_of(dtype));
    const ValueId raw = bytes(count * size);
    return real(b.add(Bitcast{dtype}, {size == 1 ? raw : grouped(raw, size)}));
  }
  ValueId half() { return numbers(DType::kFloat16, 1); }
  // Each run of `run` bytes has its first codes in the lowest bits of all its bytes, the next ones above those, and so
  // on.
  ValueId codes(int64_t count, int bits, int64_t run) {
    std::vector<uint8_t> shifts;
    for (int shift = 0; shift < 8; shift += bits) shifts.push_back(shift);
    const ValueId runs = unsqueeze(b, grouped(bytes(count * bits / 8), run), Shape{2});
    const ValueId shifted = binary(b, kShiftRight, runs, b.constant(Tensor::of({std::ssize(shifts), 1}, shifts)));
    return flatten(b, binary_scalar(b, kAnd, shifted, (1 << bits) - 1), 1);
  }

  ValueId real(ValueId x) { return cast(b, x, DType::kFloat32); }
  ValueId less(ValueId codes, double bias) { return binary_scalar(b, kSub, real(codes), bias); }
  ValueId joined(ValueId low, int low_bits, ValueId high) {
    return binary(b, kOr, low, binary_scalar(b, kShiftLeft, high, low_bits));
  }
  ValueId looked_up(const std::vector<float>& table, ValueId codes) {
    return b.add(Gather{}, {b.constant(Tensor::of({std::ssize(table)}, table)), codes});
  }
  // Each of `factors` goes with an equal share of x's row.
  ValueId apply(BinaryKind kind, ValueId x, ValueId factors) {
    const ValueId shares = grouped(real(x), width(x) / width(factors));
    return flatten(b, binary(b, kind, shares, unsqueeze(b, factors, Shape{2})), 1);
  }
  ValueId times(ValueId x, ValueId factors) { return apply(kMul, x, factors); }

 private:
  int64_t width(ValueId x) const { return b[x].dims()[1].number(); }
  ValueId grouped(ValueId x, int64_t size) { return reshape(b, x, {count_, width(x) / size, size}); }

  ValueId rows_;
  int64_t count_;
  int64_t next_ = 0;
};

// Q4_0, Q4_1, Q5_0 and Q5_1.
template <int kBits, bool kHasOffset>
ValueId decode_linear(Blocks& in) {
  const ValueId scale = in.half();
  const ValueId offset = kHasOffset ? in.half() : kNoValue;
  const ValueId high = kBits == 5 ? in.codes(32, 1, 1) : kNoValue;
  ValueId codes = in.codes(32, 4, 16);
  if (high != kNoValue) codes = in.joined(codes, 4, high);
  if (offset == kNoValue) return in.times(in.less(codes, 1 << (kBits - 1)), scale);
  return in.apply(kAdd, in.times(codes, scale), offset);
}

template <DType kScaleType, int kCount, int kUnusedBytes = 0>
ValueId decode_bytes(Blocks& in) {
  const ValueId scale = in.numbers(kScaleType, 1);
  in.bytes(kUnusedBytes);
  return in.times(in.numbers(DType::kInt8, kCount), scale);
}

ValueId decode_q2_k(Blocks& in) {
  const ValueId factors = in.codes(32, 4, 16);
  const ValueId codes = in.codes(256, 2, 32);
  const ValueId scales = in.times(slice(in.b, factors, 1, 0, 16), in.half());
  const ValueId offsets = in.times(slice(in.b, factors, 1, 16, 32), in.half());
  return in.apply(kSub, in.times(codes, scales), offsets);
}

ValueId decode_q3_k(Blocks& in) {
  const ValueId high = in.codes(256, 1, 32);
  const ValueId codes = in.less(in.joined(in.codes(256, 2, 32), 2, high), 4);
  const ValueId low_scales = in.codes(16, 4, 8);
  const ValueId scales = in.less(in.joined(low_scales, 4, in.codes(16, 2, 4)), 32);
  return in.times(codes, in.times(scales, in.half()));
}

// Q4_K and Q5_K. Of their eight 6-bit scales, and as many offsets, four have a byte each. The others have a nibble, and
// the top two bits of those bytes.
template <int kBits>
ValueId decode_q4_k(Blocks& in) {
  Builder& b = in.b;
  const ValueId scale = in.half();
  const ValueId offset = in.half();
  const ValueId whole = in.bytes(8);
  const ValueId nibbles = in.codes(8, 4, 4);
  const ValueId first = binary_scalar(b, kAnd, whole, 63);
  const ValueId second = in.joined(nibbles, 4, binary_scalar(b, kShiftRight, whole, 6));
  const auto factors = [&](int64_t start, ValueId unit) {
    return in.times(concat(b, {slice(b, first, 1, start, start + 4), slice(b, second, 1, start, start + 4)}, 1), unit);
  };
  const ValueId high = kBits == 5 ? in.codes(256, 1, 32) : kNoValue;
  ValueId codes = in.codes(256, 4, 32);
  if (high != kNoValue) codes = in.joined(codes, 4, high);
  const ValueId products = in.times(codes, factors(0, scale));
  return in.apply(kSub, products, factors(4, offset));
}

ValueId decode_q6_k(Blocks& in) {
  const ValueId low = in.codes(256, 4, 64);
  const ValueId codes = in.less(in.joined(low, 4, in.codes(256, 2, 32)), 32);
  const ValueId scales = in.numbers(DType::kInt8, 16);
  return in.times(codes, in.times(scales, in.half()));
}

ValueId nonlinear_codes(Blocks& in, int64_t count) {
  return in.looked_up({-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113},
                      in.codes(count, 4, 16));
}

ValueId decode_iq4_nl(Blocks& in) {
  const ValueId scale = in.half();
  return in.times(nonlinear_codes(in, 32), scale);
}

ValueId decode_iq4_xs(Blocks& in) {
  const ValueId scale = in.half();
  const ValueId high = in.codes(8, 2, 1);
  const ValueId scales = in.times(in.less(in.joined(in.codes(8, 4, 1), 4, high), 32), scale);
  return in.times(nonlinear_codes(in, 256), scales);
}

// A byte is a fraction of 256, and its codes are that fraction's ternary digits.
ValueId decode_tq1_0(Blocks& in) {
  Builder& b = in.b;
  const auto digits = [&](int64_t run, int64_t count) {
    const ValueId powers = slice(b, b.constant(Tensor::of<uint8_t>({5, 1}, {1, 3, 9, 27, 81})), 0, 0, count);
    const ValueId fractions = in.real(binary(b, kMul, unsqueeze(b, in.bytes(run), Shape{1}), powers));
    return flatten(b, unary(b, UnaryKind::kFloor, binary_scalar(b, kMul, fractions, 3.0 / 256)), 1);
  };
  const ValueId codes = in.less(concat(b, {digits(32, 5), digits(16, 5), digits(4, 4)}, 1), 1);
  return in.times(codes, in.half());
}

ValueId decode_tq2_0(Blocks& in) {
  const ValueId codes = in.less(in.codes(256, 2, 32), 1);
  return in.times(codes, in.half());
}

// 4-bit floats, with `scales` of a byte each. The floats are doubled, so `half_scale` gives half of a byte's value.
ValueId decode_fp4(Blocks& in, int64_t count, int64_t scales, float (*half_scale)(int)) {
  std::vector<float> table(256);
  for (int byte = 0; byte < 256; ++byte) table[byte] = half_scale(byte);
  const ValueId factors = in.looked_up(table, in.bytes(scales));
  const ValueId codes = in.codes(count, 4, count / scales / 2);
  return in.times(in.looked_up({0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12}, codes), factors);
}

ValueId decode_mxfp4(Blocks& in) {
  return decode_fp4(in, 32, 1, [](int exponent) { return std::ldexp(0.5F, exponent - 127); });
}

// Its scales are E4M3 floats without a sign, whose NaN counts as 0.
ValueId decode_nvfp4(Blocks& in) {
  return decode_fp4(in, 64, 4, [](int byte) {
    const int exponent = byte / 8 % 16;
    const auto significand = static_cast<float>(byte % 8 + (exponent > 0 ? 8 : 0));
    return byte == 127 ? 0.0F : std::ldexp(significand, std::max(exponent, 1) - 11);
  });
}

ValueId decode_q1_0(Blocks& in) {
  const ValueId scale = in.half();
  return in.times(in.looked_up({-1, 1}, in.codes(128, 1, 1)), scale);
}

ValueId decode_q2_0(Blocks& in) {
  const ValueId scale = in.half();
  return in.times(in.less(in.codes(64, 2, 1), 1), scale);
}

struct BlockFormat {
  int64_t elements;
  int64_t bytes;
  ValueId (*decode)(Blocks&);
};

BlockFormat block_format(Context& c) {
  c.attribute<std::string_view>("format");  // It has no default.
  return c.choice<BlockFormat>("format", {{"gguf:q1_0", {128, 18, decode_q1_0}},
                                          {"gguf:q2_0", {64, 18, decode_q2_0}},
                                          {"gguf:q4_0", {32, 18, decode_linear<4, false>}},
                                          {"gguf:q4_1", {32, 20, decode_linear<4, true>}},
                                          {"gguf:q5_0", {32, 22, decode_linear<5, false>}},
                                          {"gguf:q5_1", {32, 24, decode_linear<5, true>}},
                                          {"gguf:q8_0", {32, 34, decode_bytes<DType::kFloat16, 32>}},
                                          {"gguf:q8_1", {32, 36, decode_bytes<DType::kFloat16, 32, 2>}},
                                          {"gguf:q2_k", {256, 84, decode_q2_k}},
                                          {"gguf:q3_k", {256, 110, decode_q3_k}},
                                          {"gguf:q4_k", {256, 144, decode_q4_k<4>}},
                                          {"gguf:q5_k", {256, 176, decode_q4_k<5>}},
                                          {"gguf:q6_k", {256, 210, decode_q6_k}},
                                          {"gguf:q8_k", {256, 292, decode_bytes<DType::kFloat32, 256>}},
                                          {"gguf:iq4_nl", {32, 18, decode_iq4_nl}},
                                          {"gguf:iq4_xs", {256, 136, decode_iq4_xs}},
                                          {"gguf:tq1_0", {256, 54, decode_tq1_0}},
                                          {"gguf:tq2_0", {256, 66, decode_tq2_0}},
                                          {"gguf:mxfp4", {32, 17, decode_mxfp4}},
                                          {"gguf:nvfp4", {64, 36, decode_nvfp4}}});
}

ValueId lower_dequantize_packed(Context& c) {
  const ValueId x = c.input(0);
  require(c.b[x].dtype() == DType::kUInt8 && c.b[x].rank() == 1, "expected a list of bytes, got ", c.b[x].type);
  const BlockFormat format = block_format(c);
  const auto sizes = c.attribute<Integers>("shape");
  const Shape shape(sizes);
  require(!shape.empty() && shape.back() % format.elements == 0, "the rows of the shape ", sizes,
          " are not whole blocks of ", format.elements);
  Blocks blocks(c.b, reshape(c.b, x, {element_count(shape) / format.elements, format.bytes}));
  const auto dtype = c.optional_attribute<int64_t>("output_dtype");
  return cast(c.b, reshape(c.b, format.decode(blocks), shape), dtype ? to_dtype(*dtype) : DType::kFloat32);
}

constexpr Lowering kGgufLowerings[] = {{"DequantizePacked", lower_dequantize_packed}};

}  // namespace

Lowerings gguf_lowerings() { return kGgufLowerings; }

}  // namespace tercel::formats::onnx
