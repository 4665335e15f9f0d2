#include <algorithm>
#include <utility>

#include "halide/ops/factors.h"
#include "halide/translation.h"
#include "ir/ops/linear.h"

namespace tercel::halide {
namespace {

// A window's axes, one list for each property.
struct WindowLists {
  Shape taps, strides, dilations, pads;

  WindowLists(const ir::WindowAxes& axes, int rank) {
    for (const ir::WindowAxis& axis : std::span(axes).first(rank)) {
      taps.push_back(axis.taps);
      strides.push_back(axis.stride);
      dilations.push_back(axis.dilation);
      pads.push_back(axis.pad_before);
    }
  }

  Python arguments() const {
    return text(named("taps", taps), ", ", named("strides", strides), ", ", named("dilations", dilations));
  }
};

int64_t pixel_count(const Shape& shape) { return element_count(shape) / shape.back(); }

Python dense_convolution(Stage& s, Factors& factors, const WindowLists& window, const Shape& padded,
                         const Shape& result, int64_t groups) {
  const Shape x = s.operand(0).type.shape();
  Shape before{0};
  for (const int64_t pad : window.pads) before.push_back(pad);
  before.push_back(0);
  return factors.multiply(
      factors.rows(x, before, padded), result, [&](const Python& rows, const Python& weights, const Shape& shape) {
        return call("products.convolve", {rows, weights, shape, factors.sums(), named("run", factors.run()),
                                          named("channels", x.back()), named("groups", groups), window.arguments()});
      });
}

Python convolution(Stage& s, const ir::Conv& conv) {
  const Shape x = s.operand(0).type.shape();
  const Shape weights = s.operand(1).type.shape();
  const Shape result = s.result().type.shape();
  const ir::WindowAxes axes = conv.resolve(x, weights);
  WindowLists window(axes, x.rank() - 2);
  const bool is_depthwise = conv.groups > 1 && weights.back() == 1;

  int64_t depth = weights.back();
  // The taps of a row lie side by side in the input, and so are one deep tap.
  if (conv.groups == 1 && window.dilations.back() == 1) depth *= std::exchange(window.taps.back(), 1);
  const Shape shape{1, weights[0], element_count(window.taps), depth};
  Factors factors(s, conv.integers,
                  {.stored = shape,
                   .shape = shape,
                   .groups = conv.groups,
                   .pixels = pixel_count(result),
                   .is_depthwise = is_depthwise});
  if (is_depthwise) {
    return factors.add_bias(
        s.pipeline.let(call("products.depthwise", {factors.input(), factors.weights(), result, factors.sums(),
                                                   window.arguments(), named("pads", window.pads)})));
  }
  Shape padded = x;
  for (int axis = 0; axis < x.rank() - 2; ++axis) {
    const ir::WindowAxis& a = axes[axis];
    padded[axis + 1] = std::max(a.input + a.pad_before, (a.output - 1) * a.stride + a.extent());
  }
  return factors.add_bias(dense_convolution(s, factors, window, padded, result, conv.groups));
}

// Each pixel is multiplied by all taps, and a second pipeline adds the products where they belong.
Python transposed_convolution(Stage& s, const ir::ConvTranspose& conv) {
  const Shape x = s.operand(0).type.shape();
  const Shape weights = s.operand(1).type.shape();
  const Shape result = s.result().type.shape();
  const WindowLists window(conv.resolve(x, weights, result), x.rank() - 2);
  const int64_t taps = element_count(window.taps);
  Shape parts = x;
  parts.back() = weights[0] * taps;

  Factors factors(s, conv.integers,
                  {.stored = {conv.groups, weights[0] / conv.groups, taps, weights.back()},
                   .order = {0, 2, 1, 3},
                   .shape = {1, parts.back(), 1, weights.back()},
                   .groups = conv.groups,
                   .pixels = pixel_count(x),
                   .sharing_filters = taps});
  const Python products = dense_convolution(s, factors, WindowLists({}, x.rank() - 2), x, parts, conv.groups);
  const Python stored = s.store("tap_products", products, factors.sums(), parts);
  return factors.add_bias(
      s.pipeline.let(call("products.overlap_add", {stored, result, named("groups", conv.groups), window.arguments(),
                                                   named("pads", window.pads)})));
}

Python matrix_product(Stage& s, const ir::MatMul& matmul) {
  const Shape a = s.operand(0).type.shape();
  const Shape result = s.result().type.shape();
  const Shape matrices = s.operand(1).type.shape().slice(0, s.operand(1).rank() - 2);
  const Shape shape{element_count(matrices), result.back(), 1, a.back()};
  const Shape order = matmul.transpose_b ? Shape{0, 1, 2, 3} : Shape{0, 3, 2, 1};
  Factors factors(
      s, matmul.integers,
      {.stored = permute(shape, order), .order = order, .shape = shape, .pixels = pixel_count(result) / shape[0]});
  const auto product = [&](const Python& rows, const Python& weights, const Shape& sums) {
    return call("products.matmul", {rows, weights, sums, factors.sums(), named("run", factors.run()),
                                    named("depth", a.back()), named("matrices", matrices)});
  };
  return factors.add_bias(factors.multiply(factors.rows(a, Shape::filled(a.rank(), 0), a), result, product));
}

}  // namespace

std::optional<Python> translate_products(Stage& s) {
  if (!s.node().op.is<ir::Conv, ir::ConvTranspose, ir::MatMul>()) return std::nullopt;
  if (s.operand(0).type.size() == 0 || s.operand(1).type.size() == 0) {
    const DType dtype = s.result().dtype();
    return call("products.add_bias", {call("products.no_terms", {s.result().type.shape(), dtype}), s.input(2), dtype});
  }
  if (const auto* conv = s.op<ir::Conv>()) return convolution(s, *conv);
  if (const auto* conv = s.op<ir::ConvTranspose>()) return transposed_convolution(s, *conv);
  return matrix_product(s, *s.op<ir::MatMul>());
}

}  // namespace tercel::halide
