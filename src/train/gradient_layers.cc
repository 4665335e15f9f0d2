// Products and pooling.
#include <utility>

#include "runtime/by_samples.h"
#include "train/gradient_rules.h"
#include "train/ops.h"

namespace tercel::train {
namespace {

using namespace ir;
using Gradient = std::optional<Term>;
using runtime::BySamples;

// A convolution between images of known sizes. A transposed one is the same, read from right to left.
struct Linkage {
  Builder& b;
  WindowAxes axes;
  int rank;  // Of the images.
  int64_t groups;

  // With the padding that gives just the results that there are, as far as that needs no cropping.
  Window window() const {
    Window window;
    for (const WindowAxis& a : std::span(axes).first(rank - 2)) {
      window.strides.push_back(a.stride);
      window.dilations.push_back(a.dilation);
      window.pads_before.push_back(a.pad_before);
      window.pads_after.push_back(std::max<int64_t>(a.source(a.output - 1, a.taps - 1) + 1 - a.input, 0));
    }
    return window;
  }

  Shape list_of(int64_t WindowAxis::*member) const {
    Shape list;
    for (const WindowAxis& a : std::span(axes).first(rank - 2)) list.push_back(a.*member);
    return list;
  }

  Term cropped(Term image, const Shape& sizes) const {
    for (int axis = 0; axis < sizes.rank(); ++axis) image = image.slice(1 + axis, 0, sizes[axis]);
    return image;
  }

  // [O, taps..., C / groups] to [C, taps..., O / groups]
  Term swapped(Term weights) const {
    Shape shape = shape_of(weights);
    const Term by_group = reshaped(weights, {groups, shape[0] / groups, element_count(spatial(shape)), shape.back()});
    shape[0] = std::exchange(shape.back(), shape[0] / groups) * groups;
    return reshaped(by_group.transpose({0, 3, 2, 1}), shape);
  }

  Term forwards(Term x, Term weights) const {
    return cropped(x.with(b.add(Conv{window(), groups}, {x, weights})), list_of(&WindowAxis::output));
  }

  // The gradient of the input. Without strides it is a plain convolution, which has the better kernels.
  Term backwards(Term gradient, Term weights) const {
    Term filters = swapped(weights);
    Window mirrored{.dilations = list_of(&WindowAxis::dilation)};
    for (const WindowAxis& a : std::span(axes).first(rank - 2)) {
      mirrored.pads_before.push_back(a.extent() - 1 - a.pad_before);
      mirrored.pads_after.push_back(a.input + a.pad_before - a.output);
      if (a.stride > 1 || mirrored.pads_before.back() < 0 || mirrored.pads_after.back() < 0) {
        return gradient.with(b.add(ConvTranspose{window(), groups},
                                   {gradient, filters, kNoValue, b.integers(list_of(&WindowAxis::input))}));
      }
    }
    // Reversing the taps as one axis mirrors them along each.
    const Shape shape = shape_of(filters);
    const auto number = [&](int64_t value) { return b.integers({value}); };
    const ValueId reversed = b.add(Slice{}, {reshaped(filters, {shape[0], -1, shape.back()}), number(-1),
                                             number(-kMaxElements - 1), number(1), number(-1)});
    return gradient.with(b.add(Conv{mirrored, groups}, {gradient, reshape(b, reversed, shape)}));
  }

  // The gradient of the weights.
  Term correlation(Term x, Term gradient) const {
    const Shape taps = list_of(&WindowAxis::taps);
    const int64_t depth = shape_of(x).back() / groups;
    const int64_t filters = shape_of(gradient).back() / groups;
    Shape ends_swapped = identity_permutation(rank);
    std::swap(ends_swapped[0], ends_swapped.back());
    if (groups > 1 && depth == 1) {
      const Term shares = x.with(b.add(BySamples::of(DepthwiseGradient{window(), taps}), {x, gradient}));
      return shares.sum({0}).transpose(ends_swapped);
    }

    // With the samples as channels, it is a convolution of x by the gradient, whose strides are the dilations.
    Window across = window();
    std::swap(across.strides, across.dilations);
    ValueIds parts;
    for (int64_t group = 0; group < groups; ++group) {
      const auto part = [&](Term image, int64_t size) {
        return image.slice(rank - 1, group * size, (group + 1) * size).transpose(ends_swapped);
      };
      parts.push_back(cropped(x.with(b.add(Conv{across}, {part(x, depth), part(gradient, filters)})), taps)
                          .transpose(ends_swapped));
    }
    return x.with(concat(b, parts));
  }
};

Term of_bias(const Backward& at) { return summed_to(at.gradient, shape_of(at.operand(2))); }

Gradient of_conv(const Backward& at, size_t operand) {
  if (operand == 2) return of_bias(at);
  const Conv& op = *at.node.op.as<Conv>();
  const Term x = at.operand(0);
  const Linkage linkage{at.b, op.resolve(shape_of(x), shape_of(at.operand(1))), x.rank(), op.groups};
  return operand == 0 ? linkage.backwards(at.gradient, at.operand(1)) : linkage.correlation(x, at.gradient);
}

Gradient of_conv_transpose(const Backward& at, size_t operand) {
  if (operand == 2) return of_bias(at);
  const ConvTranspose& op = *at.node.op.as<ConvTranspose>();
  const Term x = at.operand(0);
  const Linkage linkage{at.b, op.resolve(shape_of(x), shape_of(at.operand(1)), shape_of(at.gradient)), x.rank(),
                        op.groups};
  return operand == 0 ? linkage.forwards(at.gradient, linkage.swapped(at.operand(1)))
                      : linkage.swapped(linkage.correlation(at.gradient, x));
}

Gradient of_matmul(const Backward& at, size_t operand) {
  if (operand == 2) return of_bias(at);
  Builder& b = at.b;
  const bool is_transposed = at.node.op.as<MatMul>()->transpose_b;
  Term g = at.gradient;
  Term x = at.operand(0);
  if (operand == 0) return summed_to(g.with(b.add(MatMul{!is_transposed}, {g, at.operand(1)})), shape_of(x));
  // One matrix of weights takes the rows of all the batch in one product.
  if (at.operand(1).rank() == 2) {
    x = reshaped(x, {-1, shape_of(x).back()});
    g = reshaped(g, {-1, shape_of(g).back()});
  }
  const ValueId product =
      is_transposed ? b.add(MatMul{}, {swap_last_axes(b, g), x}) : b.add(MatMul{}, {swap_last_axes(b, x), g});
  return summed_to(g.with(product), shape_of(at.operand(1)));
}

Gradient of_pool(const Backward& at, size_t /*operand*/) {
  return at.gradient.with(at.b.add(BySamples::of(PoolGradient{*at.node.op.as<Pool>()}), {at.operand(0), at.gradient}));
}

}  // namespace

GradientRule layer_rule(const Op& op) {
  if (op.is<Conv>()) return of_conv;
  if (op.is<ConvTranspose>()) return of_conv_transpose;
  if (op.is<MatMul>()) return of_matmul;
  return op.is<Pool>() ? of_pool : nullptr;
}

}  // namespace tercel::train
