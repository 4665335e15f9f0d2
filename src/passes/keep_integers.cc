// Float operators on dequantized values that give the same bits on the integers themselves.
#include <algorithm>
#include <cmath>

#include "base/dtype.h"
#include "passes/rules.h"

namespace tercel::passes {
namespace {

using Affine = ir::QuantizedBinary::Affine;

// The parameters of a Quantize or Dequantize between float32 and up to 16 bits, if they are two numbers that keep the
// order of values, and nothing made of them can overflow.
std::optional<Affine> affine_of(const Rewriter& r, const Node& node) {
  constexpr double kMaxScale = 1e12;
  const std::optional<double> scale = r[node.input(1)].scalar();
  const std::optional<double> zero = r[node.input(2)].scalar();
  if (!scale || !zero || std::isnan(*scale) || *scale <= 0 || *scale >= kMaxScale) return std::nullopt;
  if (r[node.input(1)].dtype() != DType::kFloat32 || size_of(r[node.input(2)].dtype()) > 2) return std::nullopt;
  if (r[node.output()].rank() != r[node.input(0)].rank()) return std::nullopt;
  return Affine{static_cast<float>(*scale), static_cast<int32_t>(*zero)};
}

struct Dequantized {
  ValueId integers;
  DType dtype;
  Affine affine;
};

std::optional<Dequantized> dequantized(Rewriter& r, ValueId id) {
  const std::optional<Node> folded = r.folded_dequantize(id);
  const Node* node = folded ? &*folded : r.producer(id);
  if (op_of<ir::Dequantize>(node) == nullptr) return std::nullopt;
  const std::optional<Affine> affine = affine_of(r, *node);
  if (!affine) return std::nullopt;
  return Dequantized{node->input(0), r[node->input(0)].dtype(), *affine};
}

// A window of nothing but padding has the maximum -inf, which no integer stands for.
bool always_sees_input(const ir::Pool& pool, const ir::Dims& image) {
  for (int axis = 0; axis < pool.taps.rank(); ++axis) {
    const ir::WindowAxis window = pool.window.attributes(axis, pool.taps[axis]);
    const bool pads = pool.window.padding != ir::Padding::kExplicit || window.pad_before + window.pad_after > 0;
    if (image[axis + 1].is(0) || (pads && window.dilation > 1)) return false;
    if (std::max(window.pad_before, window.pad_after) >= window.taps) return false;
  }
  return true;
}

// How many of the first operands the result's elements are picked from.
size_t picked_operands(const Rewriter& r, const Node& node) {
  if (node.op.is<ir::Concat>()) return node.inputs.size();
  if (const auto* pool = node.op.as<ir::Pool>()) {
    return pool->kind == ir::Pool::Kind::kMax && always_sees_input(*pool, r[node.input(0)].dims()) ? 1 : 0;
  }
  if (const auto* resize = node.op.as<ir::Resize>()) return resize->mode == ir::Resize::Mode::kNearest ? 1 : 0;
  if (node.op.is<ir::Pad>()) return node.input(2) == kNoValue || r[node.input(2)].scalar() == 0.0 ? 1 : 0;
  return node.op.is<ir::Transpose, ir::Reshape, ir::Slice, ir::Gather, ir::GatherNd>() ? 1 : 0;
}

// Whether quantizing `id` comes to a constant or a table.
bool comes_from_integers(const Rewriter& r, ValueId id) {
  const Node* node = r.producer(id);
  return r[id].constant || (node != nullptr && node->op.is<ir::Dequantize, ir::Table>());
}

// The Concat that `id` is, or that only it is picked from, with its parts quantized as `quantize` does it.
ValueId quantize_parts(Rewriter& r, const Node& quantize, ValueId id, int moves_left) {
  const Node* node = r.private_producer(id);
  if (node == nullptr || node->op.is<ir::Pad>() || picked_operands(r, *node) == 0) return kNoValue;
  ValueIds inputs = node->inputs;
  if (!node->op.is<ir::Concat>()) {
    inputs[0] = moves_left > 0 ? quantize_parts(r, quantize, inputs[0], moves_left - 1) : kNoValue;
    return inputs[0] == kNoValue ? kNoValue : r.add_instead_of(*node, node->op, inputs);
  }
  if (std::ranges::none_of(inputs, [&](ValueId part) { return !r[part].constant && comes_from_integers(r, part); })) {
    return kNoValue;
  }
  for (ValueId& part : inputs) part = r.add(quantize.op, {part, quantize.input(1), quantize.input(2)});
  return r.add_instead_of(*node, node->op, inputs);
}

}  // namespace

// move(dequantize(x)) -> dequantize(move(x)), also for a maximum, a nearest neighbour and parts of one scale
ValueId delay_dequantize(Rewriter& r, const Node& node) {
  const size_t count = picked_operands(r, node);
  const std::optional<Dequantized> first = count > 0 ? dequantized(r, node.input(0)) : std::nullopt;
  if (!first) return kNoValue;
  ValueIds inputs = node.inputs;
  for (size_t i = 0; i < count; ++i) {
    const std::optional<Dequantized> part = dequantized(r, inputs[i]);
    if (!part || part->dtype != first->dtype || part->affine.scale != first->affine.scale ||
        part->affine.zero != first->affine.zero) {
      return kNoValue;
    }
    inputs[i] = part->integers;
  }
  const ValueId zero = r.scalar(first->dtype, first->affine.zero);
  if (node.op.is<ir::Pad>()) inputs = {inputs[0], inputs[1], zero};
  const ValueId moved = r.add(node.op, inputs);
  return r.add(ir::Dequantize{}, {moved, r.scalar(DType::kFloat32, first->affine.scale), zero});
}

// quantize(move(concat(dequantize(a), b))) -> move(concat(quantize(dequantize(a)), quantize(b)))
ValueId quantize_before_concat(Rewriter& r, const Node& node) {
  constexpr int kMaxMoves = 4;
  if (!node.op.is<ir::Quantize>() || !affine_of(r, node)) return kNoValue;
  if (r[node.input(1)].rank() > 0 || r[node.input(2)].rank() > 0) return kNoValue;
  return quantize_parts(r, node, node.input(0), kMaxMoves);
}

// quantize(clamp(dequantize(a) op dequantize(b))) -> quantized_binary(a, b)
ValueId fuse_quantized_binary(Rewriter& r, const Node& node) {
  using enum BinaryKind;
  const auto* quantize = node.op.as<ir::Quantize>();
  const std::optional<Affine> result = quantize != nullptr ? affine_of(r, node) : std::nullopt;
  if (!result) return kNoValue;
  const IntegerRange range = range_of(quantize->to);
  IntegerRange bounds = range;
  const Node* producer = r.private_producer(node.input(0));
  if (const auto* clamp = op_of<ir::Unary>(producer)) {
    if (clamp->kind != UnaryKind::kClamp || !(clamp->alpha <= clamp->beta)) return kNoValue;
    const auto quantized = [&](double x) {
      const int64_t steps = round_to_integer(static_cast<float>(x) / result->scale, quantize->ties);
      return static_cast<int32_t>(std::clamp<int64_t>(steps + result->zero, range.low, range.high));
    };
    bounds = {quantized(clamp->alpha), quantized(clamp->beta)};
    producer = r.private_producer(producer->input(0));
  }
  if (!is_binary(producer, kAdd) && !is_binary(producer, kSub) && !is_binary(producer, kMul)) return kNoValue;
  const std::optional<Dequantized> a = dequantized(r, producer->input(0));
  const std::optional<Dequantized> b = dequantized(r, producer->input(1));
  if (!a || !b) return kNoValue;
  const ir::QuantizedBinary fused{
      producer->op.as<ir::Binary>()->kind, quantize->to, a->affine, b->affine, *result, quantize->ties, bounds};
  return r.add_instead_of(*producer, fused, {a->integers, b->integers});
}

// shape_of(dequantize(x)) -> shape_of(x), and the same for a table: neither need be computed for its shape
ValueId take_shape_of_integers(Rewriter& r, const Node& node) {
  const Node* producer = node.op.is<ir::ShapeOf>() ? r.producer(node.input(0)) : nullptr;
  if (producer == nullptr || !producer->op.is<ir::Dequantize, ir::Table>()) return kNoValue;
  const ValueId x = producer->input(0);
  const auto keeps_shape = [&](ValueId id) { return id == x || fits_within(r[id].dims(), r[x].dims()); };
  return std::ranges::all_of(producer->inputs, keeps_shape) ? r.add(node.op, {x}) : kNoValue;
}

}  // namespace tercel::passes
