// Tensor arrays: TensorFlow's, and ONNX's sequences. The last input of an operator is the array as it is now; the first
// is a handle that says nothing more.
#include <algorithm>

#include "formats/mnn/lowering.h"
#include "formats/mnn/ops/control.h"
#include "ir/ops/expect.h"
#include "ir/ops/scatter.h"

namespace tercel::formats::mnn {
namespace {

using namespace ir;
using enum BinaryKind;

// Longer arrays are kept stacked, so that the graph stays small.
constexpr int64_t kMaxListed = 256;
constexpr int64_t kFirstAxis[] = {0};

const Operand& array_input(Context& c, size_t index) {
  require(c.operand(index).array.has_value(), "expected a tensor array as input ", index);
  return c.operand(index);
}

const Operand& tensor_input(Context& c, size_t index) {
  require(!c.operand(index).array, "expected a tensor as input ", index);
  return c.operand(index);
}

Array array_of(const Operand& x) { return x.array.value_or(Array()); }

// As a list of one.
ValueId position_input(Context& c, size_t index) { return reshape(c.b, c.list_input(index), {1}); }

ValueId length_of(Builder& b, const Operand& x) {
  return array_of(x).form == Array::kStacked ? sizes_of(b, x.value, 0, 1) : x.value;
}

ValueId zeros(Builder& b, DType dtype, const ValueIds& sizes) {
  return b.add(Broadcast{}, {b.scalar(dtype, 0), concat(b, sizes)});
}

ValueId item_sizes(Builder& b, ValueId stack) { return sizes_of(b, stack, 1, b[stack].rank()); }

Operand as_list(Builder& b, const Operand& x, ValueIds items, Layout layout) {
  const ValueId length = b.integers({std::ssize(items)});
  return {length, layout,
          Array{items.empty() ? Array::kUnwritten : Array::kListed, array_of(x).grows, std::move(items)}};
}

Operand as_stack(const Operand& x, ValueId stack, Layout layout) {
  return {stack, layout, Array{Array::kStacked, array_of(x).grows}};
}

// The items one by one, unless they are stacked or their number is open. Unwritten ones are zeros like `like`.
std::optional<ValueIds> as_list(Builder& b, const Operand& x, ValueId like) {
  if (array_of(x).form == Array::kListed) return array_of(x).items;
  const std::optional<double> length = b[x.value].scalar();
  if (array_of(x).form == Array::kStacked || !length || *length > kMaxListed) return std::nullopt;
  return ValueIds(static_cast<size_t>(*length), zeros(b, b[like].dtype(), {b.add(ShapeOf{}, {like})}));
}

// Counted from the front, if it is known. Throws unless it is in [-length, length + beyond).
std::optional<int64_t> known_position(const Builder& b, ValueId position, const ValueIds& items, int64_t beyond) {
  const auto known = b[position].integers();
  if (!known) return std::nullopt;
  const int64_t at = known->front();
  const int64_t length = std::ssize(items);
  require(at >= -length && at < length + beyond, "there is no position ", at, " in an array of ", length);
  return at < 0 ? at + length : at;
}

// The same for any position, as a list of one.
ValueId checked_position(Builder& b, ValueId position, ValueId length, int64_t beyond) {
  const ValueId wrapped = binary(b, kAdd, position, length);
  const ValueId at = b.add(Select{}, {binary_scalar(b, kLess, position, 0), wrapped, position});
  const ValueId limit = binary(b, kAdd, length, b.integers({beyond}));
  const ValueId inside = b.add(Binary{kAnd}, {binary(b, kLess, b.integers({-1}), at), binary(b, kLess, at, limit)});
  return b.add(Expect{"a position is outside the tensor array"}, {at, inside});
}

// The array as a stack of `length` items that have the shape of those in `added`.
ValueId make_room(Builder& b, const Operand& x, ValueId added, ValueId length) {
  const ValueId sizes = item_sizes(b, added);
  if (array_of(x).form == Array::kUnwritten) return zeros(b, b[added].dtype(), {length, sizes});
  ValueId stack = stacked(b, x, {}).value;
  const int rank = b[stack].rank();
  if (rank != b[added].rank()) unsupported("items of different ranks");
  // Where a size was open before the first item came, it is 0.
  const ValueId is_empty = binary_scalar(b, kEqual, size_product(b, stack, 1, rank), 0);
  const ValueId fits = b.add(Binary{kOr}, {binary(b, kEqual, item_sizes(b, stack), sizes), is_empty});
  stack = b.add(Expect{"the items of this tensor array must have one shape"}, {stack, fits});
  const ValueId wanted = concat(b, {length, sizes});
  const ValueId more = binary(b, kSub, wanted, b.add(ShapeOf{}, {stack}));
  return reshape_to(b, b.add(Pad{}, {stack, concat(b, {b.integers(Shape::filled(rank, 0)), more})}), {wanted});
}

ValueId part_of(Builder& b, ValueId stack, ValueId start, ValueId end) {
  return b.add(Slice{}, {stack, start, end, b.integers(kFirstAxis)});
}

// The stack of an array that is read.
ValueId written_stack(Context& c, const Operand& x) {
  const auto& table = c.parameters_or_defaults<schema::TensorArray>();
  Dims dims(1);
  for (const int32_t size : items(table.element_shape())) dims.emplace_back(std::max(size, 0));
  return stacked(c.b, x, {to_dtype(table.type()), dims}).value;
}

Operands create(Context& c) {
  const auto& table = c.parameters<schema::TensorArray>();
  const ValueId length = position_input(c, 0);
  require(c.b[length].scalar().value_or(0) >= 0, "expected a size, got ", c.b[length].elements()[0]);
  Operand x = {length, c.op.default_layout(), Array{Array::kUnwritten, table.dynamic_size()}};
  const auto& shape = items(table.element_shape());
  const bool is_fixed = shape.size() > 0 && std::ranges::all_of(to_integers(&shape), [](int64_t n) { return n > 0; });
  if (is_fixed) x = as_stack(x, written_stack(c, x), x.layout);
  return {x, x};
}

ValueId size(Context& c) { return cast(c.b, length_of(c.b, array_input(c, 1)), DType::kInt32); }

Operand read(Context& c) {
  const Operand& x = array_input(c, 2);
  const ValueId position = position_input(c, 1);
  if (const Array array = array_of(x); array.form == Array::kListed) {
    if (const auto at = known_position(c.b, position, array.items, 0)) return {array.items[*at], x.layout};
  }
  const ValueId stack = written_stack(c, x);
  return {c.b.add(Gather{}, {stack, reshape(c.b, position, {})}), x.layout};
}

Operand gather(Context& c) {
  const ValueId stack = written_stack(c, array_input(c, 2));
  return {c.b.add(Gather{}, {stack, c.list_input(1)}), c.layout(2)};
}

Operand replace_items(Context& c, ValueId positions, ValueId added) {
  Builder& b = c.b;
  const Operand& x = array_input(c, 3);
  require(b[added].rank() > 0, "expected a stack of items, got a scalar");
  ValueId length = length_of(b, x);
  if (array_of(x).grows) {
    const ValueId ends = binary_scalar(b, kAdd, positions, 1);
    length = reduce(b, Reduce::Kind::kMax, concat(b, {length, ends}), kFirstAxis, true);
  }
  const ValueId stack = make_room(b, x, added, length);
  return as_stack(x, b.add(ScatterNd{}, {stack, unsqueeze(b, positions, Shape{1}), added}), c.layout(2));
}

Operand scatter_items(Context& c) { return replace_items(c, c.list_input(1), tensor_input(c, 2).value); }

Operand write(Context& c) {
  const Operand& x = array_input(c, 3);
  const ValueId position = position_input(c, 1);
  const ValueId item = tensor_input(c, 2).value;
  std::optional<ValueIds> list = as_list(c.b, x, item);
  if (list && c.b[position].scalar().value_or(kMaxListed) < kMaxListed) {
    const int64_t at = known_position(c.b, position, *list, array_of(x).grows ? kMaxListed : 0).value_or(0);
    if (at >= std::ssize(*list)) list->resize(at + 1, zeros(c.b, c.b[item].dtype(), {c.b.add(ShapeOf{}, {item})}));
    (*list)[at] = item;
    return as_list(c.b, x, *list, c.layout(2));
  }
  return replace_items(c, position, unsqueeze(c.b, item, kFirstAxis));
}

Operand insert(Context& c) {
  Builder& b = c.b;
  const Operand& x = array_input(c, 3);
  const ValueId position = position_input(c, 1);
  const ValueId item = tensor_input(c, 2).value;
  if (std::optional<ValueIds> list = as_list(b, x, item); list && std::ssize(*list) < kMaxListed) {
    if (const auto at = known_position(b, position, *list, 1)) {
      list->insert(list->begin() + *at, item);
      return as_list(b, x, *list, c.layout(2));
    }
  }
  const ValueId length = length_of(b, x);
  const ValueId at = checked_position(b, position, length, 1);
  const ValueId added = unsqueeze(b, item, kFirstAxis);
  const ValueId stack = make_room(b, x, added, length);
  return as_stack(x, concat(b, {part_of(b, stack, b.integers({0}), at), added, part_of(b, stack, at, length)}),
                  c.layout(2));
}

Operand erase(Context& c) {
  Builder& b = c.b;
  const Operand& x = array_input(c, 2);
  const ValueId position = position_input(c, 1);
  if (Array array = array_of(x); array.form == Array::kListed) {
    if (const auto at = known_position(b, position, array.items, 0)) {
      array.items.erase(array.items.begin() + *at);
      return as_list(b, x, array.items, x.layout);
    }
  }
  const ValueId length = length_of(b, x);
  const ValueId at = checked_position(b, position, length, 0);
  const ValueId stack = written_stack(c, x);
  const ValueId before = part_of(b, stack, b.integers({0}), at);
  return as_stack(x, concat(b, {before, part_of(b, stack, binary_scalar(b, kAdd, at, 1), length)}), x.layout);
}

// The order that takes the first of `rank` axes to `axis`.
Shape first_axis_to(int axis, int rank) {
  Shape order = identity_permutation(rank);
  std::rotate(order.begin(), order.begin() + 1, order.begin() + axis + 1);
  return order;
}

// One length stands for as many parts of it as there is room for, and a shorter last one.
Operand split_into_items(Context& c) {
  Builder& b = c.b;
  const auto& table = c.parameters<schema::TensorArray>();
  const Operand& x = array_input(c, 3);
  const ValueId whole = tensor_input(c, 1).value;
  const ValueId lengths = c.list_input(2);
  const int rank = b[whole].rank();
  const int axis = normalize_axis(table.axis(), rank);
  if (!b[lengths].dims()[0].is(1)) {
    constexpr int64_t kMaxParts = 1 << 14;
    const Dim parts = b[lengths].dims()[0];
    if (parts.is_number() && parts.number() > kMaxParts) unsupported("more than ", kMaxParts, " lengths");
    return as_list(b, x, split(b, whole, axis, lengths), c.layout(1));
  }

  const Dim length = b[lengths].elements()[0];
  const Dim total = b[whole].dims()[axis];
  require(!length.is_number() || length.number() > 0, "expected a positive length, got ", length);
  if (all_numbers({length, total}) && total.number() <= kMaxListed * length.number()) {
    ValueIds parts;
    for (int64_t start = 0; start < total.number(); start += length.number()) {
      const ValueId part = slice(b, whole, axis, start, start + length.number());
      parts.push_back(table.keep_dims() ? part : squeeze(b, part, Shape{axis}));
    }
    return as_list(b, x, parts, c.layout(1));
  }
  const ValueId size = sizes_of(b, whole, axis, axis + 1);
  const ValueId is_even = binary_scalar(b, kEqual, binary(b, kMod, size, lengths), 0);
  const ValueId count =
      b.add(Expect{"the items of this tensor array must have one shape"}, {binary(b, kDiv, size, lengths), is_even});
  const ValueId parts =
      reshape_to(b, whole, {sizes_of(b, whole, 0, axis), count, lengths, sizes_of(b, whole, axis + 1, rank)});
  const ValueId stack = transpose(b, parts, inverse_permutation(first_axis_to(axis, rank + 1)));
  return as_stack(x, table.keep_dims() ? stack : squeeze(b, stack, Shape{axis + 1}), c.layout(1));
}

Operand concat_items(Context& c) {
  Builder& b = c.b;
  const auto& table = c.parameters<schema::TensorArray>();
  const Operand& x = array_input(c, 1);
  if (const Array array = array_of(x); array.form == Array::kListed && !table.new_axis()) {
    return {concat(b, array.items, normalize_axis(table.axis(), b[array.items[0]].rank())), x.layout};
  }
  const ValueId stack = written_stack(c, x);
  const int rank = b[stack].rank();
  const int axis = normalize_axis(table.axis(), table.new_axis() ? rank : rank - 1);
  const ValueId y = transpose(b, stack, first_axis_to(axis, rank));
  if (table.new_axis()) return {y, x.layout};
  return {
      reshape_to(b, y, {sizes_of(b, y, 0, axis), size_product(b, y, axis, axis + 2), sizes_of(b, y, axis + 2, rank)}),
      x.layout};
}

using Type = schema::OpType;

constexpr Lowering kArrayLowerings[] = {
    {Type::TensorArray, create},
    {Type::TensorArraySize, size},
    {Type::TensorArrayRead, read},
    {Type::TensorArrayWrite, write},
    {Type::TensorArrayGather, gather},
    {Type::TensorArrayScatter, scatter_items},
    {Type::TensorArraySplit, split_into_items},
    {Type::TensorArrayConcat, concat_items},
    {Type::TensorArrayInsert, insert},
    {Type::TensorArrayErase, erase},
};

}  // namespace

Operand stacked(Builder& b, const Operand& array, const TensorType& like) {
  const Array held = array_of(array);
  if (held.form == Array::kStacked) return array;
  if (held.form == Array::kUnwritten) {
    tercel::Shape sizes;
    for (const Dim& dim : std::span(like.dims).subspan(1)) sizes.push_back(dim.is_number() ? dim.number() : 0);
    return as_stack(array, zeros(b, like.dtype, {array.value, b.integers(sizes)}), array.layout);
  }
  ValueIds rows;
  for (const ValueId item : held.items) {
    if (!std::ranges::equal(b[item].dims(), b[held.items[0]].dims(), &Dim::may_be)) {
      unsupported("items of different shapes in a tensor array that a run indexes or changes");
    }
    rows.push_back(unsqueeze(b, item, kFirstAxis));
  }
  return as_stack(array, concat(b, rows), array.layout);
}

Lowerings array_lowerings() { return kArrayLowerings; }

}  // namespace tercel::formats::mnn
