// Convolutions and matrix products.
#include "formats/onnx/lowering.h"
#include "formats/onnx/ops/arithmetic.h"
#include "formats/onnx/ops/window.h"

namespace tercel::formats::onnx {
namespace {

using namespace ir;
using enum BinaryKind;

// The weights, whose shape the attribute kernel_shape may repeat.
ValueId read_weights(Context& c) {
  const ValueId weights = c.image_input(1, 1);
  const Dims taps(c.b[weights].dims().begin() + 2, c.b[weights].dims().end());
  const auto declared = c.attribute<Integers>("kernel_shape", {});
  require(declared.empty() || std::ranges::equal(taps, to_dims(declared), &Dim::may_be), "the kernel_shape ", declared,
          " doesn't suit weights of shape ", c.b[weights].dims());
  return weights;
}

ValueId lower_conv(Context& c) {
  const ValueId x = to_channels_last(c.b, c.image_input(0, 1));
  const Conv conv{read_window(c, c.b[x].rank() - 2), c.integer("group", 1)};
  return to_channels_first(c.b, c.b.add(conv, {x, to_channels_last(c.b, read_weights(c)), c.optional_input(2)}));
}

// [C, O / groups, taps...] to [O, taps..., C / groups].
ValueId to_filters(Builder& b, ValueId weights, int64_t groups) {
  require(groups >= 1, "expected at least one group, got ", groups);
  const int rank = b[weights].rank();
  const ValueId group_count = b.integers({groups});
  const ValueId depth = binary(b, kDiv, sizes_of(b, weights, 0, 1), group_count);
  const ValueId filters = binary(b, kMul, sizes_of(b, weights, 1, 2), group_count);
  const ValueId grouped = reshape_to(b, weights, {group_count, depth, sizes_of(b, weights, 1, rank)});
  return reshape_to(b, to_channels_last(b, grouped), {filters, sizes_of(b, weights, 2, rank), depth});
}

ValueId lower_conv_transpose(Context& c) {
  const ValueId x = to_channels_last(c.b, c.image_input(0, 1));
  const int spatial_rank = c.b[x].rank() - 2;
  ConvTranspose conv{read_window(c, spatial_rank), c.integer("group", 1),
                     Shape(c.attribute<Integers>("output_padding", {}))};
  const ValueId weights = to_filters(c.b, read_weights(c), conv.groups);

  ValueId size = kNoValue;
  if (const auto wanted = c.attribute<Integers>("output_shape", {}); !wanted.empty()) {
    // It replaces the pads. Some exporters put the batch and the channels in front.
    size = c.b.integers(std::span(wanted).subspan(std::ssize(wanted) == spatial_rank + 2 ? 2 : 0));
    if (conv.window.padding == Padding::kExplicit) conv.window.padding = Padding::kSameLower;
    conv.window.pads_before = conv.window.pads_after = {};
  }
  return to_channels_first(c.b, c.b.add(conv, {x, weights, c.optional_input(2), size}));
}

// As in NumPy, a vector is a row on the left and a column on the right, and the result loses that axis.
ValueId multiply(Builder& b, const MatMul& matmul, ValueId left, ValueId right, ValueId bias = kNoValue) {
  Shape added;
  if (b[left].rank() == 1) {
    left = unsqueeze(b, left, Shape{0});
    added.push_back(-2);
  }
  if (b[right].rank() == 1) {
    right = unsqueeze(b, right, Shape{1});
    added.push_back(-1);
  }
  return squeeze(b, b.add(matmul, {left, right, bias}), added);
}

ValueId lower_matmul(Context& c) {
  const ValueId left = c.input(0);
  return multiply(c.b, MatMul{}, left, c.input(1));
}

ValueId matrix_input(Context& c, size_t index) {
  const ValueId x = c.input(index);
  require(c.b[x].rank() == 2, "expected input ", index, " to be a matrix, got the shape ", c.b[x].dims());
  return x;
}

ValueId lower_gemm(Context& c) {
  ValueId left = c.opset < 29 ? matrix_input(c, 0) : c.input(0);
  if (c.flag("transA") && c.b[left].rank() > 1) left = swap_last_axes(c.b, left);
  const ValueId right = matrix_input(c, 1);
  const ValueId addend = c.optional_input(2);
  const MatMul matmul{.transpose_b = c.flag("transB")};
  const float alpha = c.real("alpha", 1);
  const float beta = c.real("beta", 1);
  if (!is_float(c.b[left].dtype()) && (alpha != 1 || beta != 1)) unsupported("integers and an alpha or beta");
  const auto product = [&] { return scaled(c.b, multiply(c.b, matmul, left, right), alpha); };
  if (addend == kNoValue || beta == 0) return product();

  const Dim& columns = c.b[right].dims()[matmul.transpose_b ? 0 : 1];
  if (alpha == 1 && same_dims(c.b[addend].dims(), {columns})) {
    return multiply(c.b, matmul, left, right, scaled(c.b, addend, beta));
  }
  const ValueId y = product();
  check_broadcasts_to(c.b[addend], c.b[y]);
  return binary(c.b, kAdd, y, scaled(c.b, addend, beta));
}

constexpr Lowering kLowerings[] = {
    {"Conv", lower_conv},
    {"ConvTranspose", lower_conv_transpose},
    {"Gemm", lower_gemm},
    {"MatMul", lower_matmul},
};

}  // namespace

Lowerings linear_lowerings() { return kLowerings; }

}  // namespace tercel::formats::onnx
