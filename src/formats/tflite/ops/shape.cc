// Operators that ask for a shape, change it, or make a tensor from one.
#include "formats/common/movement.h"
#include "formats/tflite/lowering.h"
#include "formats/tflite/ops/axes.h"

namespace tercel::formats::tflite {
namespace {

using namespace ir;
using enum schema::Builtin;

Shape stored_shape(const flatbuffers::Vector<int32_t>* numbers) {
  Shape list;
  for (const int32_t number : items(numbers)) list.push_back(number);
  return list;
}

ValueId lower_shape(Context& c) {
  return cast(c.b, c.b.add(ShapeOf{}, {c.input(0)}), to_dtype(c.options<schema::ShapeOptions>().out_type()));
}

ValueId lower_rank(Context& c) { return c.b.scalar(DType::kInt32, c.b[c.input(0)].rank()); }

// The shape is the second input if that is an int32 list, and else an option, where [0] stands for a scalar.
ValueId lower_reshape(Context& c) {
  const ValueId x = c.input(0);
  const Shape option = stored_shape(c.options<schema::ReshapeOptions>().new_shape());
  if (c.has_input(1) && c.b[c.input(1)].rank() == 1 && c.b[c.input(1)].dtype() == DType::kInt32) {
    return c.b.add(Reshape{}, {x, c.input(1)});
  }
  return reshape(c.b, x, option == Shape{0} ? Shape() : option);
}

// Which axes have size 1 shows only in a run, but the file says how many others there are.
ValueId squeeze_to_declared_rank(Context& c) {
  const auto rank = static_cast<int>(items(c.output_tensor(0).shape()).size());
  if (rank == 0) unsupported("open dimensions and no list of axes");
  const ValueId is_one = binary_scalar(c.b, BinaryKind::kEqual, c.b.add(ShapeOf{}, {c.input(0)}), 1);
  return keep_axes(c, c.input(0), unary(c.b, UnaryKind::kNot, is_one), rank, text("the result's rank is not ", rank));
}

// Without a list of axes, all those of size 1 go.
ValueId lower_squeeze(Context& c) {
  const Value& x = c.b[c.input(0)];
  Shape axes = stored_shape(c.options<schema::SqueezeOptions>().squeeze_dims());
  if (axes.empty()) {
    if (!x.type.is_static()) return squeeze_to_declared_rank(c);
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (x.dims()[axis].is(1)) axes.push_back(axis);
    }
  }
  return squeeze(c.b, c.input(0), axes);
}

ValueId lower_expand_dims(Context& c) {
  Builder& b = c.b;
  const ValueId x = c.input(0);
  const int rank = b[x].rank() + 1;
  if (is_known(c, 1)) return unsqueeze(b, x, Shape{c.known_axis(1, rank)});
  const ValueId axis = axes_input(c, 1, 1, rank);
  const ValueId axes = b.integers(identity_permutation(rank));
  // The axes after the new one take the size of the one before them, and it takes the 1 at the end of the list.
  const ValueId moved =
      binary(b, BinaryKind::kSub, axes, cast(b, binary(b, BinaryKind::kLess, axis, axes), DType::kInt64));
  const ValueId sources = b.add(Select{}, {binary(b, BinaryKind::kEqual, axes, axis), b.integers({-1}), moved});
  return reshape_to(b, x, {b.add(Gather{}, {concat(b, {b.add(ShapeOf{}, {x}), b.integers({1})}), sources})});
}

ValueId lower_broadcast_to(Context& c) {
  const ValueId result = c.b.add(Broadcast{}, {c.input(0), c.input(1)});
  // The IR would let the shape grow to fit x, too. Where that can't be ruled out yet, the reshape fails instead.
  const Dims wanted = c.b[c.input(1)].elements();
  require(std::ranges::equal(wanted, c.b[result].dims(), &Dim::may_be), "can't broadcast ", c.b[c.input(0)].dims(),
          " to ", wanted);
  return same_dims(wanted, c.b[result].dims()) && c.b[c.input(0)].type.is_static()
             ? result
             : reshape_to(c.b, result, {c.input(1)});
}

ValueId lower_broadcast_args(Context& c) {
  Builder& b = c.b;
  ValueIds shapes = {c.input_of_rank(0, 1), c.input_of_rank(1, 1)};
  const Dims first = b[shapes[0]].elements();
  const auto rank = std::ssize(broadcast(first, b[shapes[1]].elements()));
  const ValueId one = b.scalar(b[shapes[0]].dtype(), 1);
  for (ValueId& shape : shapes) shape = b.add(Pad{}, {shape, b.integers({rank - b[shape].type.size(), 0}), one});
  const auto stretched = [&](ValueId shape, ValueId other) {
    return b.add(Select{}, {binary(b, BinaryKind::kEqual, shape, one), other, shape});
  };
  const ValueId result = stretched(shapes[0], shapes[1]);
  return c.expect(result, binary(b, BinaryKind::kEqual, result, stretched(shapes[1], shapes[0])),
                  "the shapes can't be broadcast together");
}

ValueId lower_fill(Context& c) { return c.b.add(Broadcast{}, {c.input_of_rank(1, 0), c.input(0)}); }

ValueId lower_zeros_like(Context& c) {
  const ValueId x = c.input(0);
  return c.b.add(Broadcast{}, {c.b.scalar(c.b[x].dtype(), 0), c.b.add(ShapeOf{}, {x})});
}

// A sparse constant is dense once it is read.
ValueId lower_densify(Context& c) { return c.input(0); }

ValueId lower_range(Context& c) { return c.b.add(Range{}, c.inputs()); }

// (indices, depth, on, off)
ValueId lower_one_hot(Context& c) {
  Builder& b = c.b;
  const ValueId indices = c.input(0);
  const ValueId depth = c.non_negative(c.input(1), "the depth");
  const ValueId hot = one_hot(b, indices, depth, c.options<schema::OneHotOptions>().axis());
  return b.add(Select{}, {hot, reshape(b, c.input(2), {}), reshape(b, c.input(3), {})});
}

constexpr Lowering kShapeLowerings[] = {
    {BROADCAST_ARGS, 2, lower_broadcast_args},
    {BROADCAST_TO, 2, lower_broadcast_to, Elements::kStored},
    {DENSIFY, 1, lower_densify, Elements::kStored},
    {EXPAND_DIMS, 2, lower_expand_dims, Elements::kStored},
    {FILL, 2, lower_fill, Elements::kStored},
    {ONE_HOT, 4, lower_one_hot, Elements::kStored},
    {RANGE, 3, lower_range},
    {RANK, 1, lower_rank, Elements::kStored},
    {RESHAPE, 2, lower_reshape, Elements::kStored},
    {SHAPE, 1, lower_shape, Elements::kStored},
    {SQUEEZE, 1, lower_squeeze, Elements::kStored},
    {ZEROS_LIKE, 1, lower_zeros_like, Elements::kStored},
};

}  // namespace

Lowerings shape_lowerings() { return kShapeLowerings; }

}  // namespace tercel::formats::tflite
