// Operators on each element alone, and reductions.
#include "formats/onnx/writer/nodes.h"
#include "formats/writing/weights.h"
#include "ir/ops/cumulative.h"
#include "ir/ops/top_k.h"

namespace tercel::formats::onnx {
namespace {

using namespace ir;
using namespace writing;
using enum BinaryKind;
using enum UnaryKind;

constexpr std::pair<UnaryKind, std::string_view> kFunctions[] = {{kAbs, "Abs"},
                                                                 {kNeg, "Neg"},
                                                                 {kSign, "Sign"},
                                                                 {kFloor, "Floor"},
                                                                 {kCeil, "Ceil"},
                                                                 {kRound, "Round"},
                                                                 {kReciprocal, "Reciprocal"},
                                                                 {kSqrt, "Sqrt"},
                                                                 {kExp, "Exp"},
                                                                 {kLog, "Log"},
                                                                 {kSin, "Sin"},
                                                                 {kCos, "Cos"},
                                                                 {kTan, "Tan"},
                                                                 {kAsin, "Asin"},
                                                                 {kAcos, "Acos"},
                                                                 {kAtan, "Atan"},
                                                                 {kSinh, "Sinh"},
                                                                 {kCosh, "Cosh"},
                                                                 {kAsinh, "Asinh"},
                                                                 {kAcosh, "Acosh"},
                                                                 {kAtanh, "Atanh"},
                                                                 {kErf, "Erf"},
                                                                 {kTanh, "Tanh"},
                                                                 {kSigmoid, "Sigmoid"},
                                                                 {kSoftplus, "Softplus"},
                                                                 {kGelu, "Gelu"},
                                                                 {kHardSwish, "HardSwish"}};

constexpr std::pair<BinaryKind, std::string_view> kOperations[] = {
    {kAdd, "Add"}, {kSub, "Sub"}, {kMul, "Mul"},     {kDiv, "Div"},   {kPow, "Pow"},
    {kMax, "Max"}, {kMin, "Min"}, {kEqual, "Equal"}, {kLess, "Less"}, {kLessEqual, "LessOrEqual"}};

template <class Kind, size_t kCount>
std::string_view name_in(const std::pair<Kind, std::string_view> (&table)[kCount], Kind kind) {
  const auto* const found = std::ranges::find(table, kind, &std::pair<Kind, std::string_view>::first);
  return found != std::end(table) ? found->second : "";
}

Handles write_clamp(NodeWriter& w, const Site& site, const Unary& op) {
  const Handle x = w.operand(site, 0);
  if (op.alpha == 0 && std::isinf(op.beta) && site[0].dtype() == DType::kFloat32) return {w.add("Relu", {x})};
  const auto bound = [&](double value) { return w.constant(tensor_from(site[0].dtype(), {}, std::vector{value})); };
  return {w.add("Clip", {x, bound(op.alpha), bound(op.beta)})};
}

Handles write_unary(NodeWriter& w, const Site& site, const Unary& op) {
  const auto add = [&](std::string_view type, Settings settings = {}) {
    return Handles{w.add(type, {w.operand(site, 0)}, std::move(settings))};
  };
  switch (op.kind) {
    case kClamp: return write_clamp(w, site, op);
    case kGeluTanh: return add("Gelu", {{"approximate", "tanh"}});
    case kElu: return add("Elu", {{"alpha", op.alpha}});
    case kLeakyRelu: return add("LeakyRelu", {{"alpha", op.alpha}});
    case kHardSigmoid: return add("HardSigmoid", {{"alpha", op.alpha}, {"beta", op.beta}});
    case kNot: return add(site[0].dtype() == DType::kBool ? "Not" : "BitwiseNot");
    default: return name_in(kFunctions, op.kind).empty() ? Handles() : add(name_in(kFunctions, op.kind));
  }
}

Handles write_binary(NodeWriter& w, const Site& site, BinaryKind kind) {
  const DType dtype = site[0].dtype();
  const auto add = [&](std::string_view type, Settings settings = {}) {
    return Handles{w.add(type, w.operands(site), std::move(settings))};
  };
  const std::string bitwise = dtype == DType::kBool ? "" : "Bitwise";
  switch (kind) {
    case kAnd: return add(bitwise + "And");
    case kOr: return add(bitwise + "Or");
    case kXor: return add(bitwise + "Xor");
    case kMod: return is_float(dtype) ? add("Mod", {{"fmod", 1}}) : Handles();
    case kFloorMod: return is_float(dtype) ? Handles() : add("Mod");
    case kPRelu:
      return same_dims(site[0].dims(), site.result().dims()) && dtype == DType::kFloat32 ? add("PRelu") : Handles();
    case kShiftLeft:
    case kShiftRight:
      return is_signed_integer(dtype) ? Handles()
                                      : add("BitShift", {{"direction", kind == kShiftLeft ? "LEFT" : "RIGHT"}});
    default: return name_in(kOperations, kind).empty() ? Handles() : add(name_in(kOperations, kind));
  }
}

// Whether ONNX Runtime has the node for every type that the IR allows.
bool takes_any_type(const Site& site) {
  if (const auto* const unary = site.as<Unary>()) return unary->kind == kNot;
  const auto* const binary = site.as<Binary>();
  return binary != nullptr && (binary->kind >= kAnd || binary->kind == kShiftLeft || binary->kind == kShiftRight);
}

// The operators have one scale, or a list of them along an axis.
Handles write_affine(NodeWriter& w, Site& site, std::string_view type) {
  const Dims& dims = site[1].dims();
  const auto is_long = [](const Dim& dim) { return !dim.is(1); };
  const auto axis = std::ranges::find_if(dims, is_long);
  const bool zeros_follow = std::ranges::none_of(site[2].dims(), is_long) || same_dims(site[2].dims(), dims);
  const bool has_types = site[1].dtype() == DType::kFloat32 && size_of(site[2].dtype()) == 1;
  if (std::ranges::count_if(dims, is_long) > 1 || !zeros_follow || site.result().rank() != site[0].rank() ||
      !has_types) {
    return {};
  }
  const Handles parameters = w.derive(site, [&](Builder& b, const Node& node) {
    const Shape shape = axis == dims.end() ? Shape() : Shape{-1};
    const Term zeros = Term(b, node.input(2)).broadcast({Term(b, node.input(1)).shape()});
    return ValueIds{reshape(b, node.input(1), shape), reshape(b, axis == dims.end() ? node.input(2) : zeros, shape)};
  });
  return {w.add(type, {w.operand(site, 0), parameters[0], parameters[1]},
                axis == dims.end() ? Settings() : Settings{{"axis", axis - dims.end()}})};
}

Handles write_reduce(NodeWriter& w, const Site& site, Reduce::Kind kind) {
  constexpr std::array kNames{"ReduceSum", "ReduceMean", "ReduceProd", "ReduceMax", "ReduceMin"};
  const int rank = site[0].rank();
  Shape axes = site[1].known && site[1].type.size() <= rank ? Shape(*site[1].integers()) : Shape();
  for (int64_t& axis : axes) axis = normalize_axis(axis, rank);
  std::ranges::sort(axes);
  const bool is_global =
      rank > 2 && axes == identity_permutation(rank).slice(2, rank) && site[0].dtype() == DType::kFloat32;
  if (is_global && kind == Reduce::Kind::kMean) return {w.add("GlobalAveragePool", {w.operand(site, 0)})};
  return {w.add(kNames.at(static_cast<size_t>(kind)), {w.operand(site, 0), w.list_operand(site, 1)},
                axes.empty() ? Settings{{"noop_with_empty_axes", 1}} : Settings())};
}

Handles write_arithmetic(NodeWriter& w, Site& site) {
  if (const auto* const op = site.as<Unary>()) return write_unary(w, site, *op);
  if (const auto* const op = site.as<Binary>()) return write_binary(w, site, op->kind);
  if (const auto* const op = site.as<Reduce>()) return write_reduce(w, site, op->kind);
  if (const auto* const op = site.as<ArgReduce>()) {
    return {w.add(op->kind == ArgReduce::Kind::kMax ? "ArgMax" : "ArgMin", w.operands(site),
                  {{"axis", op->axis}, {"select_last_index", op->last_of_equals}})};
  }
  if (const auto* const op = site.as<TopK>()) {
    return w.add_node("TopK", {w.operand(site, 0), w.list_operand(site, 1)}, 2,
                      {{"axis", op->axis}, {"largest", op->greatest}});
  }
  if (const auto* const op = site.as<Cumulative>()) {
    if (op->kind != Cumulative::Kind::kSum) return {};
    return {w.add("CumSum", {w.operand(site, 0), w.list_operand(site, 1)},
                  {{"exclusive", op->exclusive}, {"reverse", op->reverse}})};
  }
  return {w.add("Where", w.operands(site))};
}

}  // namespace

Handles write_elementwise(NodeWriter& w, Site& site) {
  const Op& op = site.node.op;
  if (op.is<Cast>()) return {w.add("Cast", w.operands(site), {{"to", to_data_type(site.result().dtype())}})};
  if (op.is<Quantize>()) return write_affine(w, site, "QuantizeLinear");
  if (op.is<Dequantize>()) return write_affine(w, site, "DequantizeLinear");
  if (!op.is<Unary, Binary, Select, Reduce, ArgReduce, TopK, Cumulative>()) return {};

  const DType dtype = site[op.is<Select>() ? 1 : 0].dtype();
  if (dtype != arithmetic_type(dtype) && !takes_any_type(site)) {
    if (dtype == DType::kUInt64) w.note("uint64 is computed as int64");
    return w.expand(site, computed_as(dtype, arithmetic_type(dtype)));
  }
  if (const auto* const unary = op.as<Unary>(); unary != nullptr && dtype == DType::kFloat64) {
    if (unary->kind > kCos && unary->kind != kTanh && unary->kind != kSigmoid) return in_float32(w, site);
  }
  return write_arithmetic(w, site);
}

}  // namespace tercel::formats::onnx
