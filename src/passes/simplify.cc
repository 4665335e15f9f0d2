// Operators that do nothing, and those that have a plainer spelling.
#include <algorithm>

#include "base/dtype.h"
#include "ir/ops/expect.h"
#include "passes/rules.h"

namespace tercel::passes {
namespace {

using ir::Dim;
using ir::Dims;

bool is_filled_with(const Value& value, double number) {
  return value.known && std::ranges::all_of(to_vector<double>(value.known), [&](double x) { return x == number; });
}

bool takes_everything(const Rewriter& r, const Node& slice) {
  const Dims& from = r[slice.input(0)].dims();
  const Dims& to = r[slice.output()].dims();
  const auto axes = r[slice.input(3)].integers();
  if (!axes || (slice.input(4) != kNoValue && !is_filled_with(r[slice.input(4)], 1))) return false;
  const Dims starts = r[slice.input(1)].elements();
  const Dims ends = r[slice.input(2)].elements();
  for (size_t i = 0; i < axes->size(); ++i) {
    const int axis = normalize_axis((*axes)[i], static_cast<int>(from.size()));
    const bool is_unbounded = starts[i].is(0) && ends[i].is_number() && ends[i].number() >= kMaxElements;
    if (!is_unbounded && !from[axis].is(to[axis])) return false;
  }
  return true;
}

bool has_neutral_operand(const Rewriter& r, const Node& node, BinaryKind kind) {
  using enum BinaryKind;
  const Value& operand = r[node.input(1)];
  if (!fits_within(operand.dims(), r[node.input(0)].dims())) return false;
  return ((kind == kAdd || kind == kSub) && is_filled_with(operand, 0)) ||
         ((kind == kMul || kind == kDiv) && is_filled_with(operand, 1));
}

bool returns_first_operand(const Rewriter& r, const Node& node) {
  const ir::Op& op = node.op;
  if (node.input(0) == kNoValue) return false;
  const Value& x = r[node.input(0)];
  if (op.is<ir::Reshape>()) return same_dims(x.dims(), r[node.output()].dims());
  if (op.is<ir::Broadcast>()) return fits_within(r[node.input(1)].elements(), x.dims());
  if (op.is<ir::Slice>()) return takes_everything(r, node);
  if (op.is<ir::Pad>()) return is_filled_with(r[node.input(1)], 0);
  if (op.is<ir::Expect>()) return is_filled_with(r[node.input(1)], 1);
  if (op.is<ir::Concat>()) return node.inputs.size() == 1;
  if (const auto* cast = op.as<ir::Cast>()) return cast->to == x.dtype();
  if (const auto* resize = op.as<ir::Resize>()) return resize->axes.empty();
  if (const auto* binary = op.as<ir::Binary>()) return has_neutral_operand(r, node, binary->kind);
  return false;
}

// A count of elements: a number times some symbols and unknowns.
struct Product {
  int64_t number = 1;
  Dims open;

  explicit Product(const Dims& dims) {
    for (const Dim& dim : dims) {
      if (dim.is_number()) {
        number = checked_mul(number, dim.number());
      } else {
        open.push_back(dim);
      }
    }
  }

  bool is(const Product& other) const {
    const auto is_symbol = [](const Dim& dim) { return dim.is_symbol(); };
    return number == other.number && std::ranges::all_of(open, is_symbol) &&
           std::ranges::is_permutation(open, other.open, {}, &Dim::name, &Dim::name);
  }
};

bool infers_a_size(const Rewriter& r, const Node& reshape) {
  return std::ranges::any_of(r[reshape.input(1)].elements(), [](const Dim& size) { return size.is(-1); });
}

// A reshape also checks that the sizes agree, and may only be bypassed where they are certain to.
bool cannot_fail(const Rewriter& r, const Node& reshape) {
  const Product from(r[reshape.input(0)].dims());
  const Product to(r[reshape.output()].dims());
  return from.is(to) ||
         (infers_a_size(r, reshape) && to.open.size() == 1 && to.number != 0 && from.number % to.number == 0);
}

// The result's shape as a list of numbers and at most one -1, if that means the same.
std::optional<Shape> literal_shape(const Rewriter& r, const Node& reshape) {
  const Dims& dims = r[reshape.output()].dims();
  const Product size(dims);
  if (size.open.empty()) return to_shape(dims);
  if (size.open.size() > 1 || size.number == 0 || !cannot_fail(r, reshape)) return std::nullopt;
  Shape shape;
  for (const Dim& dim : dims) shape.push_back(dim.is_number() ? dim.number() : -1);
  return shape;
}

}  // namespace

ValueId remove_identity(Rewriter& r, const Node& node) {
  return returns_first_operand(r, node) ? node.input(0) : kNoValue;
}

// reshape(x, computed shape) -> reshape(x, literal shape)
// reshape(reshape(x, _), shape) -> reshape(x, shape)
ValueId simplify_reshape(Rewriter& r, const Node& node) {
  const auto* reshape = node.op.as<ir::Reshape>();
  if (reshape == nullptr) return kNoValue;
  if (const std::optional<Shape> shape = literal_shape(r, node)) {
    const auto given = r[node.input(1)].integers();
    if (reshape->zero_keeps_size || !given || Shape(*given) != *shape) return r.reshape(node.input(0), *shape);
  }
  const Node* inner = r.producer(node.input(0));
  if (op_of<ir::Reshape>(inner) == nullptr || reshape->zero_keeps_size || !cannot_fail(r, *inner)) return kNoValue;
  return r.add(*reshape, {inner->input(0), node.input(1)});
}

// reshape(softmax(reshape(x))) -> softmax(x), along one last axis, if the result has x's shape
ValueId unflatten_softmax(Rewriter& r, const Node& node) {
  const Node* const inner = node.op.is<ir::Reshape>() ? r.private_producer(node.input(0)) : nullptr;
  const Node* const flatten = op_of<ir::Softmax>(inner) != nullptr ? r.producer(inner->input(0)) : nullptr;
  if (op_of<ir::Reshape>(flatten) == nullptr || !cannot_fail(r, *flatten)) return kNoValue;
  const Value& x = r[flatten->input(0)];
  const Value& rows = r[flatten->output()];
  ir::Softmax softmax = *inner->op.as<ir::Softmax>();
  if (softmax.axis != rows.rank() - 1 || x.rank() == 0 || !x.dims().back().is(rows.dims().back()) ||
      !same_dims(x.dims(), r[node.output()].dims())) {
    return kNoValue;
  }
  softmax.axis = x.rank() - 1;
  return r.add_instead_of(*inner, softmax, {flatten->input(0)});
}

ValueId drop_unchanged_resize_axes(Rewriter& r, const Node& node) {
  const auto* resize = node.op.as<ir::Resize>();
  if (resize == nullptr) return kNoValue;
  const size_t list = node.input(1) != kNoValue ? 1 : 2;
  const auto is_unchanged = [&](int i) {
    const int64_t axis = resize->axes[i];
    if (list == 1) return r[node.input(0)].dims()[axis].is(r[node.output()].dims()[axis]);
    return r[node.input(2)].known && to_vector<float>(r[node.input(2)].known)[i] == 1;
  };
  ir::Resize narrowed = *resize;
  narrowed.axes = {};
  Shape kept;
  for (int i = 0; i < resize->axes.rank(); ++i) {
    if (is_unchanged(i)) continue;
    narrowed.axes.push_back(resize->axes[i]);
    kept.push_back(i);
  }
  if (narrowed.axes == resize->axes) return kNoValue;
  ValueIds inputs = node.inputs;
  inputs[list] = r.pick(inputs[list], kept);
  return r.add(narrowed, inputs);
}

// constant + x -> x + constant
ValueId put_constant_second(Rewriter& r, const Node& node) {
  using enum BinaryKind;
  const auto is = [&](BinaryKind kind) { return is_binary(&node, kind); };
  if (!std::ranges::any_of(std::array{kAdd, kMul, kMax, kMin, kEqual, kAnd, kOr, kXor}, is)) return kNoValue;
  if (!r[node.input(0)].constant || r[node.input(1)].constant) return kNoValue;
  return r.add(node.op, {node.input(1), node.input(0)});
}

// average_pool(x) with one window that counts the whole image and nothing else -> mean(x, spatial axes)
ValueId global_pool_to_mean(Rewriter& r, const Node& node) {
  const auto* pool = node.op.as<ir::Pool>();
  if (pool == nullptr || pool->kind != ir::Pool::Kind::kAverage) return kNoValue;
  if (!is_float(r[node.input(0)].dtype())) return kNoValue;  // A mean of integers rounds in another way.
  Shape axes;
  for (int axis = 0; axis < pool->taps.rank(); ++axis) {
    const Dim& size = r[node.input(0)].dims()[axis + 1];
    if (!size.is_number() || size.is(0)) return kNoValue;
    const ir::WindowAxis window = pool->window.resolve(axis, size.number(), pool->taps[axis]);
    const bool covers_image = window.extent() == window.taps && window.taps - window.pad_before >= window.input;
    if (window.output != 1 || !covers_image || pool->counted_taps(window, 0) != window.input) return kNoValue;
    axes.push_back(axis + 1);
  }
  return r.add(ir::Reduce{ir::Reduce::Kind::kMean}, {node.input(0), r.integers(axes)});
}

}  // namespace tercel::passes
