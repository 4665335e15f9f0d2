// What MNN turns operators into once their shapes are known, and saves as a static model: copies between strided views
// of flat tensors, and loops of commands on such views.
#include <algorithm>
#include <map>

#include "formats/mnn/lowering.h"
#include "formats/mnn/ops/control.h"
#include "ir/ops/scatter.h"

namespace tercel::formats::mnn {
namespace {

using namespace ir;
using enum BinaryKind;
using Reduction = ScatterNd::Reduction;

constexpr int kAxes = 3;

// Some elements of a flat tensor.
struct View {
  Shape sizes;
  Shape strides;
  int64_t offset = 0;
  // If present, a list of what each position along the first axis adds to the offset. Its stride is then 0.
  ValueId starts = kNoValue;

  // The axes of more than one element, by falling stride, then the others.
  Shape order() const {
    Shape axes = identity_permutation(sizes.rank());
    std::ranges::stable_sort(axes, std::greater(), [&](int64_t axis) { return sizes[axis] > 1 ? strides[axis] : -1; });
    return axes;
  }

  // The same elements in that order, with no more axes than it takes.
  View simplified() const {
    View view{.offset = offset};
    for (const int64_t axis : order()) {
      if (sizes[axis] == 1) continue;
      if (view.sizes.empty() || view.strides.back() != sizes[axis] * strides[axis]) {
        view.sizes.push_back(1);
        view.strides.push_back(0);
      }
      view.sizes.back() *= sizes[axis];
      view.strides.back() = strides[axis];
    }
    return view;
  }

  void check_within(int64_t length) const {
    int64_t first = offset;
    int64_t last = offset;
    for (int axis = 0; axis < sizes.rank(); ++axis) {
      int64_t& end = strides[axis] < 0 ? first : last;
      end = checked_add(end, checked_mul(sizes[axis] - 1, strides[axis]));
    }
    require(first >= 0 && last < length, "a region reaches from ", first, " to ", last, " in ", length, " elements");
  }
};

Shape three(const flatbuffers::Vector<int32_t>* list, std::string_view what) {
  require(items(list).size() == kAxes, "expected ", kAxes, " ", what, ", got ", items(list).size());
  return {to_integers(list)};
}

View to_view(const schema::View* table, const Shape& sizes) {
  const schema::View& view = Context::required(table, "view");
  return {sizes, three(view.stride(), "strides"), view.offset()};
}

ValueId flat(Builder& b, const Operand& x) {
  if (x.array || !b[x.value].type.is_static()) unsupported("an input whose size only a run decides");
  return reshape(b, x.value, {b[x.value].type.size()});
}

ValueId flat_zeros(Builder& b, DType dtype, int64_t length) {
  return b.add(Broadcast{}, {b.scalar(dtype, 0), b.integers({length})});
}

ValueId flat_positions(Builder& b, int64_t length) {
  return b.add(Range{}, {b.integers({0}), b.integers({length}), b.integers({1})});
}

ValueId along(Builder& b, ValueId list, const View& view, int axis) {
  Shape shape = Shape::filled(view.sizes.rank(), 1);
  shape[axis] = view.sizes[axis];
  return reshape(b, list, shape);
}

// The position of each element.
ValueId positions_of(Builder& b, const View& view) {
  ValueId sum = b.integers({view.offset});
  for (int axis = view.sizes.rank(); axis-- > 0;) {
    const ValueId steps = flat_positions(b, view.sizes[axis]);
    sum = binary(b, kAdd, along(b, binary(b, kMul, steps, b.integers({view.strides[axis]})), view, axis), sum);
  }
  return view.starts == kNoValue ? sum : binary(b, kAdd, sum, along(b, view.starts, view, 0));
}

// Where a view that starts outside the tensor would be, the result is `otherwise`.
ValueId unless_outside(Builder& b, const View& view, int64_t length, ValueId x, int64_t otherwise) {
  if (view.starts == kNoValue) return x;
  const ValueId starts = along(b, binary(b, kAdd, view.starts, b.integers({view.offset})), view, 0);
  const ValueId inside =
      b.add(Binary{kAnd}, {binary(b, kLess, b.integers({-1}), starts), binary(b, kLess, starts, b.integers({length}))});
  return b.add(Select{}, {inside, x, b.scalar(b[x].dtype(), static_cast<double>(otherwise))});
}

// The elements in rising order, if they are a slice of the tensor in some shape.
ValueId as_slice(Builder& b, ValueId x, const View& simple) {
  const int rank = simple.sizes.rank();
  Shape shape;
  Shape starts;
  Shape ends;
  int64_t outer = b[x].type.size();
  for (int axis = 0; axis <= rank; ++axis) {
    const int64_t stride = axis < rank ? simple.strides[axis] : 1;
    if (stride <= 0 || outer % stride != 0) return kNoValue;
    shape.push_back(outer / stride);
    starts.push_back(simple.offset % outer / stride);
    ends.push_back(starts.back() + (axis < rank ? simple.sizes[axis] : 1));
    if (ends.back() > shape.back()) return kNoValue;
    outer = stride;
  }
  return b.add(Slice{}, {reshape(b, x, shape), b.integers(starts), b.integers(ends),
                         b.integers(identity_permutation(rank + 1))});
}

ValueId load(Builder& b, ValueId x, const View& view) {
  const int64_t length = b[x].type.size();
  if (view.starts == kNoValue) {
    view.check_within(length);
    View once = view;
    for (int axis = 0; axis < view.sizes.rank(); ++axis) {
      if (view.strides[axis] == 0) once.sizes[axis] = 1;
    }
    if (const ValueId part = as_slice(b, x, once.simplified()); part != kNoValue) {
      const Shape order = once.order();
      const ValueId y = transpose(b, reshape(b, part, permute(once.sizes, order)), inverse_permutation(order));
      return once.sizes == view.sizes ? y : b.add(Broadcast{}, {y, b.integers(view.sizes)});
    }
  }
  const ValueId positions = unless_outside(b, view, length, positions_of(b, view), 0);
  return unless_outside(b, view, length, b.add(Gather{}, {x, positions}), 0);
}

// Elements in the shape of a view, and where they go.
struct Piece {
  ValueId values;
  View view;
};

// If the pieces are the columns of a matrix of `length` elements, side by side: that matrix.
ValueId as_concat(Builder& b, std::vector<Piece> pieces, int64_t length) {
  std::ranges::stable_sort(pieces, {}, [](const Piece& piece) { return piece.view.offset; });
  int64_t row = length;
  for (const Piece& piece : pieces) {
    const View simple = piece.view.simplified();
    if (!simple.sizes.empty() && simple.strides[0] > 1) row = simple.strides[0];
  }
  if (length % row != 0) return kNoValue;
  const int64_t rows = length / row;
  int64_t filled = 0;
  for (const Piece& piece : pieces) {
    const int64_t width = element_count(piece.view.sizes) / rows;
    const View wanted = View{{rows, width}, {row, 1}}.simplified();
    const View simple = piece.view.simplified();
    const bool fits = simple.sizes == wanted.sizes && simple.strides == wanted.strides && simple.offset == filled;
    if (!fits || piece.view.starts != kNoValue) return kNoValue;
    filled += width;
  }
  if (filled != row) return kNoValue;
  ValueIds parts;
  for (const Piece& piece : pieces)
    parts.push_back(reshape(b, transpose(b, piece.values, piece.view.order()), {rows, -1}));
  return reshape(b, concat(b, parts, 1), {length});
}

// The flat tensor x with the pieces in it. Of two that overlap, the later counts.
ValueId store(Builder& b, ValueId x, const std::vector<Piece>& pieces, Reduction reduction = Reduction::kNone) {
  const int64_t length = b[x].type.size();
  if (pieces.empty()) return x;
  for (const Piece& piece : pieces) {
    require(b[piece.values].dtype() == b[x].dtype(), "can't copy ", b[piece.values].dtype(), " to ", b[x].dtype());
    if (piece.view.starts == kNoValue) piece.view.check_within(length);
  }
  if (reduction == Reduction::kNone && length > 0) {
    if (const ValueId whole = as_concat(b, pieces, length); whole != kNoValue) return whole;
  }
  ValueIds positions;
  ValueIds values;
  for (const Piece& piece : pieces) {
    positions.push_back(
        reshape(b, unless_outside(b, piece.view, length, positions_of(b, piece.view), length), {-1, 1}));
    values.push_back(reshape(b, piece.values, {-1}));
  }
  // What starts outside goes to a spare element.
  const ValueIds operands = {concat(b, {x, flat_zeros(b, b[x].dtype(), 1)}), concat(b, positions), concat(b, values)};
  return slice(b, b.add(ScatterNd{reduction}, operands), 0, 0, length);
}

struct Result {
  DType dtype;
  Shape shape;
  Layout layout;
};

Result to_result(const schema::TensorDescription* description) {
  const auto& blob = Context::required(Context::required(description, "shape").blob(), "shape");
  return {to_dtype(blob.type()), to_shape(blob.dims()), blob.layout()};
}

const schema::Attribute* find_attribute(const schema::Extra& extra, std::string_view key) {
  for (const schema::Attribute* attribute : items(extra.attributes())) {
    if (view(attribute->key()) == key) return attribute;
  }
  return nullptr;
}

const flatbuffers::Vector<int32_t>* list_attribute(const schema::Extra& extra, std::string_view key) {
  return Context::required(Context::required(find_attribute(extra, key), key).list(), key).i();
}

// Halide's description of a type: a code for signed, unsigned or float, and a width.
DType halide_type(int code, int bits) {
  if (code == 2 && bits == 32) return DType::kFloat32;
  if (code == 0 && bits == 32) return DType::kInt32;
  if ((code == 0 || code == 1) && bits == 8) return code == 0 ? DType::kInt8 : DType::kUInt8;
  unsupported("elements of ", bits, " bits and the type code ", code);
}

// A region for each input, in the attributes or in the description of the result. What none covers is 0.
Operand raster(Context& c) {
  std::vector<std::pair<View, View>> regions;
  Result result{};
  if (const auto* extra = c.find_parameters<schema::Extra>()) {
    result = {c.has_input(0) ? c.b[c.input(0)].dtype() : DType::kFloat32, to_shape(list_attribute(*extra, "shape")),
              c.has_input(0) ? c.layout(0) : c.op.default_layout()};
    const schema::Attribute* const code = find_attribute(*extra, "code");
    const schema::Attribute* const bits = find_attribute(*extra, "bits");
    if (!c.has_input(0) && code != nullptr && bits != nullptr) result.dtype = halide_type(code->i(), bits->i());
    if (const auto* format = find_attribute(*extra, "format")) result.layout = static_cast<Layout>(format->i());
    constexpr size_t kNumbers = 11;
    const std::vector<int64_t> numbers = to_integers(list_attribute(*extra, "region"));
    require(numbers.size() == kNumbers * c.input_count(), "expected ", kNumbers, " numbers for each region");
    for (std::span rest = numbers; !rest.empty(); rest = rest.subspan(kNumbers)) {
      const Shape sizes = rest.subspan(8, kAxes);
      regions.emplace_back(View{sizes, rest.subspan(1, kAxes), rest[0]}, View{sizes, rest.subspan(5, kAxes), rest[4]});
    }
  } else {
    const schema::TensorDescription* const description = c.reading.description(c.body, c.op.outputs()->Get(0));
    result = to_result(description);
    for (const schema::Region* region : items(description->regions())) {
      const Shape sizes = three(region->size(), "sizes");
      regions.emplace_back(to_view(region->source(), sizes), to_view(region->target(), sizes));
    }
    require(regions.size() == c.input_count(), "it has ", c.input_count(), " inputs for ", regions.size(), " regions");
  }

  std::vector<Piece> pieces;
  for (size_t i = 0; i < regions.size(); ++i) {
    if (element_count(regions[i].first.sizes) == 0) continue;
    pieces.push_back({load(c.b, flat(c.b, c.operand(i)), regions[i].first), regions[i].second});
  }
  const DType dtype = pieces.empty() ? result.dtype : c.b[pieces[0].values].dtype();
  const ValueId y = store(c.b, flat_zeros(c.b, dtype, element_count(result.shape)), pieces);
  return {reshape(c.b, y, result.shape), result.layout};
}

// The tensor of the graph that an operand of a loop's commands is. One may be both an input and an output.
int32_t tensor_of(const schema::Op& op, int64_t number) {
  const schema::LoopParam& loop = *op.parameters_as_LoopParam();
  for (const auto& [numbers, tensors] : {std::pair(loop.inputs(), op.inputs()), {loop.outputs(), op.outputs()}}) {
    const auto found = std::find(items(numbers).begin(), items(numbers).end(), number);
    if (found != items(numbers).end()) return tensors->Get(found - numbers->begin());
  }
  invalid("its commands use the tensor ", number, ", which it isn't given");
}

int32_t tensor_of(const schema::Op& op, const schema::RegionCommand& command, size_t index) {
  require(index < items(command.tensors()).size(), "a command has no operand ", index);
  return tensor_of(op, command.tensors()->Get(index));
}

// Runs commands for some iterations at once: all of them, or the one that `iteration` counts.
class Commands {
 public:
  using Tensors = std::map<int32_t, ValueId>;  // Flat.

  Commands(Context& c, Builder& b, Tensors& tensors, int64_t trips, ValueId iteration = kNoValue)
      : c_(c), b_(b), tensors_(tensors), trips_(trips), iteration_(iteration) {}

  void run(const schema::RegionCommand& command) {
    ValueId& target = tensor(command, 0);
    if (command.op() == nullptr) {
      target = flat_zeros(b_, b_[target].dtype(), b_[target].type.size());
      return;
    }
    const Shape sizes = three(command.size(), "sizes");
    if (element_count(sizes) == 0 || trips_ == 0) return;
    Piece piece = command.op()->type() == schema::OpType::MatMul ? multiply(command, sizes) : map(command, sizes);
    Reduction reduction = Reduction::kNone;
    switch (const auto kind = static_cast<schema::BinaryKind>(command.fuse())) {
      case schema::BinaryKind::SUB: piece.values = unary(b_, UnaryKind::kNeg, piece.values); [[fallthrough]];
      case schema::BinaryKind::ADD: reduction = Reduction::kAdd; break;
      case schema::BinaryKind::MUL: reduction = Reduction::kMul; break;
      default:
        if (command.fuse() >= 0) unsupported("a command that is fused with the binary kind ", static_cast<int>(kind));
    }
    target = store(b_, target, {piece}, reduction);
  }

 private:
  ValueId& tensor(const schema::RegionCommand& command, size_t index) {
    return tensors_[tensor_of(c_.op, command, index)];
  }

  // The view of an operand, with an axis for the iterations in front. A product ignores its strides.
  View view_of(const schema::RegionCommand& command, size_t index, const Shape& sizes, const Shape& strides = {}) {
    require(index < items(command.views()).size(), "a command has no view ", index);
    const schema::View& given = *command.views()->Get(index);
    View view{{trips_}, {0}, given.offset()};
    for (const int64_t size : sizes) view.sizes.push_back(size);
    for (const int64_t stride : strides.empty() ? three(given.stride(), "strides") : strides)
      view.strides.push_back(stride);
    const int64_t step = index < items(command.steps()).size() ? command.steps()->Get(index) : 0;
    ValueId counts = iteration_;
    if (index < items(command.iterators()).size() && command.iterators()->Get(index) >= 0) {
      const ValueId list = cast(b_, tensors_[tensor_of(c_.op, command.iterators()->Get(index))], DType::kInt64);
      counts = iteration_ == kNoValue ? slice(b_, list, 0, 0, trips_) : b_.add(Gather{}, {list, iteration_});
    }
    if (counts == kNoValue || step == 0) {
      view.strides[0] = step;
    } else {
      view.starts = binary(b_, kMul, counts, b_.integers({step}));
    }
    return view;
  }

  ValueId input(const schema::RegionCommand& command, size_t index, const Shape& sizes, const Shape& strides = {}) {
    const View view = view_of(command, index, sizes, strides);
    return load(b_, tensor(command, index), view);
  }

  Piece map(const schema::RegionCommand& command, const Shape& sizes) {
    const schema::Op& op = *command.op();
    const bool is_binary = op.type() == schema::OpType::BinaryOp;
    if (!is_binary && op.type() != schema::OpType::UnaryOp) unsupported("the command ", op.type());
    Operands inputs = {{input(command, 1, sizes)}};
    if (is_binary) inputs.push_back({input(command, 2, sizes)});
    const View target = view_of(command, 0, sizes);
    if (!is_binary && op.parameters() == nullptr) return {inputs[0].value, target};
    Context context(c_.reading, b_, c_.body, op, inputs);
    return {lower(Context::required(find_lowering(op.type()), "such command"), context)[0].value, target};
  }

  Piece multiply(const schema::RegionCommand& command, const Shape& sizes) {
    const auto& table = Context::required(command.op()->parameters_as_MatMul(), "parameters for a product");
    const int64_t rows = sizes[0];
    const int64_t depth = sizes[1];
    const int64_t columns = sizes[2];
    const ValueId left = input(command, 1, {rows, depth}, table.transpose_a() ? Shape{1, rows} : Shape{depth, 1});
    const ValueId right =
        input(command, 2, {depth, columns}, table.transpose_b() ? Shape{1, depth} : Shape{columns, 1});
    ValueId product = b_.add(MatMul{}, {left, right});
    if (command.tensors()->size() > 3) product = binary(b_, kAdd, product, input(command, 3, {1, columns}, {0, 1}));
    const bool is_transposed = view_of(command, 0, sizes).strides[1] == 1;
    return {product, view_of(command, 0, {rows, columns}, is_transposed ? Shape{1, rows} : Shape{columns, 1})};
  }

  Context& c_;
  Builder& b_;
  Tensors& tensors_;
  int64_t trips_;
  ValueId iteration_;
};

// Whether an iteration may read what another has written.
bool is_sequential(const schema::Op& op, const schema::LoopParam& loop) {
  const auto& commands = items(loop.commands());
  if (loop.trips() <= 1 || commands.size() == 0) return false;
  for (size_t i = 1; i < items(commands[0]->tensors()).size(); ++i) {
    if (tensor_of(op, *commands[0], i) == tensor_of(op, *commands[0], 0)) return true;
  }
  return commands.size() > 1;
}

void run_one_by_one(Context& c, const schema::LoopParam& loop, Commands::Tensors& tensors) {
  Commands::Tensors written;
  for (const schema::RegionCommand* command : *loop.commands()) {
    written.insert(*tensors.find(tensor_of(c.op, *command, 0)));
  }
  ValueIds initial;
  for (const auto& [tensor, value] : written) initial.push_back(value);
  const auto iterate = [&](Nested& body, ValueId iteration, const ValueIds& carried) {
    Commands::Tensors own;
    for (size_t i = 0; const auto& [tensor, value] : tensors) {
      own[tensor] = written.contains(tensor) ? carried[i++] : body.capture(value);
    }
    Commands commands(c, body.b, own, 1, reshape(body.b, iteration, {1}));
    for (const schema::RegionCommand* command : *loop.commands()) commands.run(*command);
    LoopStep step{kNoValue};
    for (const auto& [tensor, value] : written) step.carried.push_back(own[tensor]);
    return step;
  };
  const ValueIds last = add_loop(c.b, c.b.scalar(DType::kInt64, loop.trips()), kNoValue, initial, iterate);
  for (size_t i = 0; const auto& [tensor, value] : written) tensors[tensor] = last[i++];
}

constexpr Lowering kRegionLowerings[] = {{schema::OpType::Raster, raster}};

}  // namespace

Operands lower_command_loop(Context& c) {
  const auto& loop = c.parameters<schema::LoopParam>();
  const auto& inputs = items(c.op.inputs());
  const auto& outputs = items(c.op.outputs());
  require(items(loop.inputs()).size() == inputs.size() && items(loop.outputs()).size() == outputs.size(),
          "its commands have ", items(loop.inputs()).size(), " inputs and ", items(loop.outputs()).size(), " outputs");
  require(loop.trips() >= 0, "expected a number of trips, got ", loop.trips());
  Commands::Tensors tensors;
  for (size_t i = 0; i < inputs.size(); ++i) tensors[inputs[i]] = flat(c.b, c.operand(i));
  std::vector<Result> shapes;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Result& result = shapes.emplace_back(to_result(
        i < items(loop.temporaries()).size() ? loop.temporaries()->Get(i) : c.reading.description(c.body, outputs[i])));
    tensors[outputs[i]] = c.has_input(inputs.size() + i) ? flat(c.b, c.operand(inputs.size() + i))
                                                         : flat_zeros(c.b, result.dtype, element_count(result.shape));
  }
  const Commands::Tensors before = tensors;

  for (const schema::RegionCommand* command : items(loop.initial_commands()))
    Commands(c, c.b, tensors, 1).run(*command);
  if (is_sequential(c.op, loop)) {
    run_one_by_one(c, loop, tensors);
  } else {
    for (const schema::RegionCommand* command : items(loop.commands()))
      Commands(c, c.b, tensors, loop.trips()).run(*command);
  }

  Operands results;
  for (size_t i = 0; i < outputs.size(); ++i) {
    results.push_back({reshape(c.b, tensors[outputs[i]], shapes[i].shape), shapes[i].layout});
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    Operand& x = results.emplace_back(c.operand(i));
    if (tensors[inputs[i]] != before.at(inputs[i]))
      x.value = reshape(c.b, tensors[inputs[i]], c.b[x.value].type.shape());
  }
  return results;
}

Lowerings region_lowerings() { return kRegionLowerings; }

}  // namespace tercel::formats::mnn
