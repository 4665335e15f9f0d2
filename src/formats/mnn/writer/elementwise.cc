// Operators on each element alone. They work on packed tensors where their operands are such.
#include <cmath>

#include "base/tensor_access.h"
#include "formats/mnn/writer/nodes.h"
#include "formats/writing/weights.h"

namespace tercel::formats::mnn {
namespace {

using namespace ir;
using namespace writing;
using enum BinaryKind;
using enum UnaryKind;
using Function = schema::UnaryKind;
using Operation = schema::BinaryKind;

struct NativeFunction {
  UnaryKind kind;
  Function function;
  bool is_tame = false;  // Whether it stays finite on the channels that fill up a packed tensor.
};

constexpr NativeFunction kFunctions[] = {{kAbs, Function::ABS, true},
                                         {kNeg, Function::NEG, true},
                                         {kSign, Function::SIGN, true},
                                         {kFloor, Function::FLOOR, true},
                                         {kCeil, Function::CEIL, true},
                                         {kSin, Function::SIN, true},
                                         {kCos, Function::COS, true},
                                         {kAtan, Function::ATAN, true},
                                         {kErf, Function::ERF, true},
                                         {kTanh, Function::TANH, true},
                                         {kSigmoid, Function::SIGMOID, true},
                                         {kSilu, Function::SILU, true},
                                         {kHardSwish, Function::HARDSWISH, true},
                                         {kGelu, Function::GELU_STANDARD, true},
                                         {kReciprocal, Function::RECIPROCAL},
                                         {kSqrt, Function::SQRT},
                                         {kRsqrt, Function::RSQRT},
                                         {kExp, Function::EXP},
                                         {kLog, Function::LOG},
                                         {kTan, Function::TAN},
                                         {kAsin, Function::ASIN},
                                         {kAcos, Function::ACOS},
                                         {kSinh, Function::SINH},
                                         {kCosh, Function::COSH},
                                         {kAsinh, Function::ASINH},
                                         {kAcosh, Function::ACOSH},
                                         {kAtanh, Function::ATANH}};

bool is_short_integer(DType dtype) { return is_integer(dtype) && is_held_as_float(dtype); }
bool has_one_element(const Value& value) { return value.type.is_static() && value.type.size() == 1; }
bool is_single(const Value& value) { return value.constant && has_one_element(value); }

// A convolution multiplies the filling by zero, so it must not become infinite. There is none if the widest vectors
// divide the channels.
Form form_for(NodeWriter& w, const Site& site, bool is_tame) {
  constexpr int64_t kWidestVector = 16;
  bool any_is_packed = false;
  for (size_t i = 0; i < site.size(); ++i) {
    if (!site[i].constant && site[i].rank() != site.result().rank()) return Form::kPlain;
    any_is_packed |= w.is_packed(site, i);
  }
  if (!any_is_packed || !is_held_as_float(site.result().dtype())) return Form::kPlain;
  const Dim& channels = site.result().dims()[1];
  return is_tame || (channels.is_number() && channels.number() % kWidestVector == 0) ? Form::kPacked : Form::kPlain;
}

// On x86, MNN does some arithmetic on int32 in floats, where the largest int32 would overflow.
Tensor saturated_for_arithmetic(const Tensor& integers) {
  constexpr int64_t kLargest = (int64_t{1} << 31) - 128;
  std::vector<int64_t> numbers = to_vector<int64_t>(integers);
  for (int64_t& number : numbers) number = std::clamp(number, -kLargest, kLargest);
  return tensor_from(DType::kInt32, integers.shape(), numbers);
}

Handle operand_in(NodeWriter& w, const Site& site, size_t index, Form form) {
  if (site[index].constant && site[index].dtype() == DType::kInt64)
    return w.constant(saturated_for_arithmetic(site.contents(index)));
  if (form == Form::kPlain || !site[index].constant) return w.in_form(site, index, form);
  if (is_single(site[index])) return w.constant(reshaped(site.contents(index), {}));
  Shape shape = Shape::filled(site.result().rank() - site[index].rank(), 1);
  for (const int64_t size : site[index].type.shape()) shape.push_back(size);
  return w.in_form(w.constant(reshaped(site.contents(index), shape)), form);
}

Handles write_unary(NodeWriter& w, Site& site, const Unary& op) {
  const DType dtype = site[0].dtype();
  const auto x = [&](bool is_tame) { return w.in_form(site, 0, form_for(w, site, is_tame)); };
  if (op.kind == kClamp && is_float(dtype)) return {w.clamp(x(true), op.alpha, op.beta)};
  if (op.kind == kClamp) return {};
  if (is_short_integer(dtype)) return w.expand(site, computed_as(dtype, DType::kInt32));
  if (op.kind == kLeakyRelu) {
    const Handle input = x(true);
    return {w.add(OpType::ReLU, {input}, schema::CreateRelu(w.file(), static_cast<float>(op.alpha)), w.form_of(input))};
  }
  const auto* const native = std::ranges::find(kFunctions, op.kind, &NativeFunction::kind);
  if (native == std::end(kFunctions)) return {};
  const Handle input = x(native->is_tame);
  return {w.add(OpType::UnaryOp, {input}, schema::CreateUnaryOp(w.file(), native->function), w.form_of(input))};
}

// On integers, MNN's two remainders have each other's signs.
std::optional<Operation> to_operation(BinaryKind kind, bool is_real) {
  switch (kind) {
    case kAdd: return Operation::ADD;
    case kSub: return Operation::SUB;
    case kMul: return Operation::MUL;
    case kDiv: return Operation::REALDIV;
    case kFloorDiv: return Operation::FLOORDIV;
    case kMod: return is_real ? Operation::MOD : Operation::FLOORMOD;
    case kFloorMod: return is_real ? Operation::FLOORMOD : Operation::MOD;
    case kPow: return Operation::POW;
    case kMax: return Operation::MAXIMUM;
    case kMin: return Operation::MINIMUM;
    case kAtan2: return Operation::ATAN2;
    case kEqual: return Operation::EQUAL;
    case kLess: return Operation::LESS;
    case kLessEqual: return Operation::LESS_EQUAL;
    case kAnd: return Operation::BITWISE_AND;
    case kOr: return Operation::BITWISE_OR;
    case kXor: return Operation::BITWISE_XOR;
    default: return std::nullopt;
  }
}

// The second operand, if it is a constant with a number for each channel of a packed first.
std::vector<float> per_channel(NodeWriter& w, const Site& site) {
  if (!w.is_packed(site, 0) || !site[1].constant || site[1].rank() > site[0].rank()) return {};
  const int axis = site[1].rank() - site[0].rank() + 1;
  const int64_t count = site[1].type.size();
  if (axis < 0 || !site[1].dims()[axis].is(count) || !site[0].dims()[1].is(count)) return {};
  return to_vector<float>(site.contents(1));
}

Handles write_on_channels(NodeWriter& w, const Site& site, BinaryKind kind, const std::vector<float>& numbers) {
  const Handle x = w.in_form(site, 0, Form::kPacked);
  const auto count = static_cast<int32_t>(numbers.size());
  const auto given = w.file().CreateVector(numbers);
  if (kind == kPRelu) return {w.add(OpType::PReLU, {x}, schema::CreatePRelu(w.file(), count, given), Form::kPacked)};
  const auto neutral = w.file().CreateVector(std::vector<float>(count, kind == kMul ? 0 : 1));
  return {w.add(OpType::Scale, {x},
                schema::CreateScale(w.file(), count, kind == kMul ? given : neutral, kind == kMul ? neutral : given),
                Form::kPacked)};
}

// MNN compares the bits of floats as if they were integers in LESS and EQUAL, and wherever it has to broadcast.
Handle compare_floats(NodeWriter& w, const Site& site, BinaryKind kind) {
  const bool are_alike =
      has_one_element(site[0]) || has_one_element(site[1]) || same_dims(site[0].dims(), site[1].dims());
  const Handles sides = w.derive_plain(site, [&](Builder& b, const Node& node) {
    if (are_alike) return node.inputs;
    const Term left(b, node.input(0));
    const Term right = left.with(node.input(1));
    return ValueIds{left.broadcast({right.shape()}), right.broadcast({left.shape()})};
  });
  if (kind == kLess) return w.binary(Operation::GREATER, sides[1], sides[0]);
  if (kind == kLessEqual) return w.binary(Operation::LESS_EQUAL, sides[0], sides[1]);
  const Handle differ = w.binary(Operation::NOTEQUAL, sides[0], sides[1]);
  return w.binary(Operation::BITWISE_XOR, differ, w.scalar(DType::kBool, 1));
}

// MNN takes the count modulo 32.
Handle write_shift(NodeWriter& w, const Site& site, BinaryKind kind) {
  const Handles sides = w.derive_plain(site, [&](Builder& b, const Node& node) {
    const Term x(b, node.input(0));
    const Term count = x.with(node.input(1));
    const bool is_small = count.value().scalar().value_or(32) < 32;
    return ValueIds{kind == kShiftRight || is_small ? x : x * (count < 32.0).to(x.dtype()), count.apply(kMin, 31.0)};
  });
  return w.binary(kind == kShiftLeft ? Operation::LEFTSHIFT : Operation::RIGHTSHIFT, sides[0], sides[1]);
}

Handles write_binary(NodeWriter& w, Site& site, BinaryKind kind) {
  const DType dtype = site[0].dtype();
  if (is_held_as_float(dtype) && site.result().dtype() == DType::kBool) return {compare_floats(w, site, kind)};
  const bool only_picks = kind == kMax || kind == kMin;
  if (is_short_integer(dtype) && !only_picks) return w.expand(site, computed_as(dtype, DType::kInt32));
  if (kind == kShiftLeft || kind == kShiftRight) return {write_shift(w, site, kind)};
  if (kind == kPRelu && is_float(dtype) && is_single(site[1]) && site[1].rank() <= site[0].rank()) {
    return w.expand(site, [](Builder& b, const Node& node) {
      return unary(b, kLeakyRelu, node.input(0), *b[node.input(1)].scalar());
    });
  }
  if (kind == kPRelu || kind == kMul || kind == kAdd) {
    if (const std::vector<float> numbers = per_channel(w, site); !numbers.empty())
      return write_on_channels(w, site, kind, numbers);
  }
  const std::optional<Operation> operation = to_operation(kind, is_float(dtype));
  if (!operation) return {};

  const Form form = form_for(w, site, kind <= kMul || only_picks || (kind == kDiv && is_single(site[1])));
  const Unary* const clamp = site.next_clamp();
  const bool rectifies =
      kind == kAdd && clamp != nullptr && clamp->alpha == 0 && clamp->beta == std::numeric_limits<double>::infinity();
  if (rectifies) site.absorb_clamp();
  const Handles operands{operand_in(w, site, 0, form), operand_in(w, site, 1, form)};
  const schema::DataType type = is_held_as_float(dtype) ? schema::DataType::FLOAT : schema::DataType::INT32;
  return {
      w.add(OpType::BinaryOp, operands, schema::CreateBinaryOp(w.file(), *operation, type, rectifies ? 1 : 0), form)};
}

// MNN broadcasts the last operand only together with the one before it.
Handle write_select(NodeWriter& w, const Site& site) {
  const Handles operands = w.derive_plain(site, [&](Builder& b, const Node& node) {
    if (has_one_element(site[2]) || same_dims(site[2].dims(), site.result().dims())) return node.inputs;
    Term otherwise(b, node.input(2));
    for (const size_t index : {0, 1}) otherwise = otherwise.broadcast({otherwise.with(node.input(index)).shape()});
    return ValueIds{node.input(0), node.input(1), otherwise};
  });
  return w.add(OpType::Select, operands);
}

// Floats saturate, and integers wrap.
Handle narrow(NodeWriter& w, const Site& site, DType from, DType to) {
  const auto [low, high] = range_of(to);
  Handle x = w.plain(site, 0);
  if (is_float(from)) return w.cast(w.clamp(x, low, high), schema::DataType::INT32);
  if (is_held_as_float(from)) x = w.cast(x, schema::DataType::INT32);
  x = w.binary(Operation::BITWISE_AND, x, w.scalar(DType::kInt32, high - low));
  if (low == 0) return x;
  const Handle sign = w.scalar(DType::kInt32, -low);
  return w.binary(Operation::SUB, w.binary(Operation::BITWISE_XOR, x, sign), sign);
}

Handle write_cast(NodeWriter& w, const Site& site) {
  const DType from = site[0].dtype();
  const DType to = site.result().dtype();
  if (to == DType::kBool) {
    const Handle x = w.plain(site, 0);
    return w.binary(Operation::NOTEQUAL, x, w.scalar(from, 0));
  }
  if (is_short_integer(to) && from != DType::kBool) {
    const bool fits =
        is_short_integer(from) && range_of(from).low >= range_of(to).low && range_of(from).high <= range_of(to).high;
    if (!fits) return w.cast(narrow(w, site, from, to), schema::DataType::FLOAT);
  }
  if (held_type(from) == held_type(to)) return w.operand(site, 0);
  return w.cast(w.plain(site, 0), is_held_as_float(to) ? schema::DataType::FLOAT : schema::DataType::INT32);
}

// If there is one scale, and the integers have 8 bits.
std::optional<Affine> int8_affine(const Site& site) {
  const std::optional<double> scale = site[1].scalar();
  const std::optional<double> zero = site[2].scalar();
  if (!scale || !zero || size_of(site[2].dtype()) != 1 || site.result().rank() != site[0].rank()) return std::nullopt;
  return Affine{static_cast<float>(*scale), static_cast<int32_t>(*zero)};
}

Handles write_quantize(NodeWriter& w, const Site& site, const Quantize& op) {
  if (!is_held_as_float(op.to)) return {};
  const std::optional<Affine> affine = int8_affine(site);
  const bool has_int8_form = affine && std::isfinite(1 / affine->scale) && site[0].rank() >= 2 && site[0].rank() <= 4;
  const auto as_int8 = [&] { return w.to_int8(w.in_form(site, 0, Form::kPacked), int8_form(op.to), *affine); };
  if (has_int8_form && w.is_packed(site, 0)) return {as_int8()};

  const Handles parts = w.derive_plain(site, [&](Builder& b, const Node& node) {
    const auto real = [&](size_t index) { return Term(b, node.input(index)).to(DType::kFloat32); };
    const Term x = real(0);
    const Term steps = x / real(1);
    return ValueIds{op.ties == Ties::kToEven ? steps.apply(kRound) : steps, real(2)};
  });
  const Handle steps = op.ties == Ties::kToEven
                           ? parts[0]
                           : w.add(OpType::UnaryOp, {parts[0]}, schema::CreateUnaryOp(w.file(), Function::ROUND));
  const Handle y = w.clamp(w.binary(Operation::ADD, steps, parts[1]), range_of(op.to).low, range_of(op.to).high);
  if (has_int8_form) w.add_form(y, as_int8());
  return {y};
}

Handles write_dequantize(NodeWriter& w, const Site& site) {
  const std::optional<Affine> affine = int8_affine(site);
  if (!affine || !w.is_packed(site, 0) || w.form_of(w.operand(site, 0)) != int8_form(site[0].dtype())) return {};
  return {w.from_int8(w.operand(site, 0), *affine)};
}

}  // namespace

Handles write_elementwise(NodeWriter& w, Site& site) {
  if (const auto* const op = site.as<Unary>()) return write_unary(w, site, *op);
  if (const auto* const op = site.as<Binary>()) return write_binary(w, site, op->kind);
  if (const auto* const op = site.as<Quantize>()) return write_quantize(w, site, *op);
  if (site.as<Dequantize>() != nullptr) return write_dequantize(w, site);
  if (site.as<Cast>() != nullptr) return {write_cast(w, site)};
  if (site.as<Select>() != nullptr) return {write_select(w, site)};
  return {};
}

}  // namespace tercel::formats::mnn
