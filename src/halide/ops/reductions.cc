// Poolings, reductions, running totals and normalisations of floats.
#include "halide/ops/reductions.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/check.h"
#include "ir/constant.h"
#include "ir/ops/cumulative.h"
#include "ir/ops/fixed_reduce.h"
#include "ir/ops/layer_norm.h"
#include "ir/ops/normalize.h"
#include "ir/ops/pool.h"
#include "ir/ops/reduce.h"

namespace tercel::halide {
namespace {

Python window(const ir::WindowAxis& axis) {
  if (axis.output * axis.stride + axis.extent() > INT32_MAX / 2) unsupported("a window that reaches so far");
  std::vector<Python> arguments = {named("results", axis.output), named("taps", axis.taps)};
  if (axis.stride != 1) arguments.push_back(named("stride", axis.stride));
  if (axis.dilation != 1) arguments.push_back(named("dilation", axis.dilation));
  if (axis.pad_before != 0) arguments.push_back(named("before", axis.pad_before));
  return call("folds.Window", arguments);
}

// One number if they are all the same.
Python divisors(Stage& s, const ir::Pool& pool, const ir::WindowAxes& axes) {
  Shape shape = ir::spatial(s.result().type.shape());
  std::vector<int64_t> counts;
  for_each_position(shape, [&](const Shape& position) {
    int64_t count = 1;
    for (int axis = 0; axis < position.rank(); ++axis) count *= pool.counted_taps(axes[axis], position[axis]);
    counts.push_back(std::max<int64_t>(count, 1));
  });
  if (std::ranges::min(counts) == std::ranges::max(counts)) return counts[0];
  shape.push_back(1);
  return s.table(Tensor::of<int32_t>({shape.begin(), shape.end()}, {counts.begin(), counts.end()}));
}

Python pooling(Stage& s, const ir::Pool& pool) {
  if (element_count(pool.taps) > INT32_MAX) unsupported("a window of ", pool.taps);
  const ir::WindowAxes axes = pool.resolve(s.operand(0).type.shape());
  std::vector<Python> windows;
  std::transform(axes.begin(), axes.begin() + pool.taps.rank(), std::back_inserter(windows), window);
  if (pool.kind == ir::Pool::Kind::kMax) return call("pooling.maximum", {s.input(0), windows});
  return call("pooling.average", {s.input(0), windows, divisors(s, pool, axes)});
}

// Each pass totals 16 results of the one before, so that all positions are computed independently.
Python running_totals(Stage& s, const ir::Cumulative& op) {
  constexpr std::array kOperations = {"folds.SUM", "folds.PRODUCT", "reductions.LOG_SUM_EXP"};
  constexpr int64_t kTaps = 16;
  const DType dtype = s.result().dtype();
  const Shape shape = s.result().type.shape();
  const int axis = normalize_axis(s.integers(1)[0], shape.rank());
  Python totals = s.input(0);
  for (int64_t spacing = 1;; spacing *= kTaps) {
    ir::WindowAxis pass{.output = shape[axis], .dilation = spacing};
    pass.taps = std::min(kTaps, divide_up(shape[axis], spacing));
    const int64_t gap = op.exclusive && spacing == 1 ? 1 : 0;
    pass.pad_before = op.reverse ? -gap : pass.extent() - 1 + gap;
    const bool is_last = spacing * kTaps >= shape[axis];
    const DType kept = is_last || !is_float(dtype) ? dtype : DType::kFloat64;
    totals = call("reductions.running", {totals, axis, kOperations[static_cast<size_t>(op.kind)], window(pass), kept});
    if (is_last) return totals;
    totals = s.store("partial_totals", totals, kept, shape);
  }
}

Python layer_norm(Stage& s, const ir::LayerNorm& op) {
  const Shape shape = s.result().type.shape();
  const auto parameter = [&](size_t index) -> Python {
    if (!s.has_operand(index)) return "None";
    return s.pipeline.input(s.scope.array_of(s.node().input(index)).with_shape(shape.slice(op.axis, shape.rank())));
  };
  return call("normalization.layer_norm", {s.input(0), parameter(1), parameter(2), named("axis", op.axis),
                                           named("epsilon", op.epsilon), named("centred", op.centred)});
}

}  // namespace

Shape reduced_axes(const Stage& s) {
  Shape axes;
  for (int axis = 0; axis < s.result().rank(); ++axis) {
    if (s.operand(0).type.shape()[axis] != s.result().type.shape()[axis]) axes.push_back(axis);
  }
  return axes;
}

std::optional<Python> translate_reduction(Stage& s) {
  if (const auto* pool = s.op<ir::Pool>()) return pooling(s, *pool);
  if (const auto* reduce = s.op<ir::Reduce>()) {
    constexpr std::array kNames = {"total", "mean", "product", "maximum", "minimum"};
    return call(text("reductions.", kNames[static_cast<size_t>(reduce->kind)]), {s.input(0), reduced_axes(s)});
  }
  if (const auto* arg = s.op<ir::ArgReduce>()) {
    return call("reductions.index_of_extreme",
                {s.input(0), arg->axis, named("greatest", arg->kind == ir::ArgReduce::Kind::kMax),
                 named("last_of_equals", arg->last_of_equals)});
  }
  if (const auto* cumulative = s.op<ir::Cumulative>()) return running_totals(s, *cumulative);
  if (const auto* softmax = s.op<ir::Softmax>()) {
    return call(softmax->log ? "normalization.log_softmax" : "normalization.softmax",
                {s.input(0), named("axis", softmax->axis), named("beta", softmax->beta)});
  }
  if (const auto* lrn = s.op<ir::Lrn>()) {
    constexpr int64_t kMostChannels = 1 << 14;  // A pixel's squares lie on the stack.
    if (s.result().type.shape().back() > kMostChannels) unsupported("more than ", kMostChannels, " channels");
    return call("normalization.local_response",
                {s.input(0), named("before", lrn->before), named("after", lrn->after), named("bias", lrn->bias),
                 named("alpha", lrn->alpha), named("beta", lrn->beta)});
  }
  if (const auto* norm = s.op<ir::LayerNorm>()) return layer_norm(s, *norm);
  return std::nullopt;
}

bool reduce_nothing(Scope& scope, const ir::Node& node) {
  if (!node.op.is<ir::Pool, ir::Reduce, ir::FixedProduct>()) return false;
  const ir::TensorType& type = scope.graph[node.inputs[0]].type;
  if (type.size() > 0) return false;
  std::vector operands = {ir::Constant::stored(Tensor(type.dtype, type.shape()))};
  if (node.inputs.size() > 1) operands.push_back(ir::Constant::stored(scope.graph[node.inputs[1]].known));
  const Tensor result = ir::Constant::derived(scope.graph[node.output()].type, node.op, operands)->load();
  scope.alias(node.output(), scope.program.constant(result));
  return true;
}

}  // namespace tercel::halide
