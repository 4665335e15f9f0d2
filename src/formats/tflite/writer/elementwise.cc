// Operators on each element alone, and reductions.
#include "formats/tflite/writer/nodes.h"
#include "formats/writing/weights.h"
#include "ir/ops/cumulative.h"
#include "ir/ops/top_k.h"

namespace tercel::formats::tflite {
namespace {

using namespace ir;
using namespace writing;
using enum schema::Builtin;
using enum BinaryKind;
using enum UnaryKind;

constexpr std::pair<UnaryKind, schema::Builtin> kFloatFunctions[] = {
    {kAbs, ABS},   {kNeg, NEG},     {kSign, SIGN}, {kFloor, FLOOR}, {kCeil, CEIL}, {kRound, ROUND},
    {kSqrt, SQRT}, {kRsqrt, RSQRT}, {kExp, EXP},   {kLog, LOG},     {kSin, SIN},   {kCos, COS}};

// Those that TFLite also has for 8 bits.
Handles write_activation(NodeWriter& w, Site& site, const Unary& op) {
  Layer layer(w, site);
  switch (op.kind) {
    case kSigmoid: return layer.finish(LOGISTIC, {layer.input(0)}, {}, Affine{0x1p-8F, -128});
    case kTanh: return layer.finish(TANH, {layer.input(0)}, {}, Affine{0x1p-7F, 0});
    case kHardSwish: return layer.finish(HARD_SWISH, {layer.input(0)});
    case kLeakyRelu:
      return layer.finish(LEAKY_RELU, {layer.input(0)},
                          schema::CreateLeakyReluOptions(w.out, static_cast<float>(op.alpha)));
    case kGelu:
    case kGeluTanh: return layer.finish(GELU, {layer.input(0)}, schema::CreateGeluOptions(w.out, op.kind == kGeluTanh));
    default: return {};
  }
}

Handles write_unary(NodeWriter& w, Site& site, const Unary& op) {
  const auto add = [&](schema::Builtin code) { return Handles{w.add(code, w.exact(site), site.result().type)}; };
  if (site.scaled() != nullptr) return write_activation(w, site, op);
  if (site[0].dtype() == DType::kBool) return add(LOGICAL_NOT);
  if (site[0].dtype() != DType::kFloat32) return op.kind == kNeg ? add(NEG) : Handles();
  for (const auto& [kind, code] : kFloatFunctions) {
    if (kind == op.kind) return add(code);
  }
  if (op.kind == kElu && op.alpha == 1) return add(ELU);
  const std::optional<schema::Activation> clamp = op.kind == kClamp ? as_activation(op) : std::nullopt;
  if (!clamp) return write_activation(w, site, op);
  return add(clamp == schema::Activation::RELU ? RELU : clamp == schema::Activation::RELU6 ? RELU6 : RELU_N1_TO_1);
}

// Whether its kernel would have to broadcast over more axes than it can.
bool is_too_wide(const Site& site, int most_axes) {
  if (site.result().rank() <= most_axes) return false;
  for (size_t i = 0; i < site.size(); ++i) {
    if (!same_dims(site[i].dims(), site.result().dims())) return true;
  }
  return false;
}

Handles write_arithmetic(NodeWriter& w, Site& site, BinaryKind kind) {
  Layer layer(w, site);
  const Handles inputs{layer.input(0), layer.input(1)};
  switch (kind) {
    case kAdd: return layer.finish(ADD, inputs, schema::CreateAddOptions(w.out, layer.activation()));
    case kSub: return layer.finish(SUB, inputs, schema::CreateSubOptions(w.out, layer.activation()));
    case kMul: return layer.finish(MUL, inputs, schema::CreateMulOptions(w.out, layer.activation()));
    case kDiv: return layer.finish(DIV, inputs, schema::CreateDivOptions(w.out, layer.activation()));
    default: return layer.finish(PRELU, inputs);
  }
}

Handles write_binary(NodeWriter& w, Site& site, BinaryKind kind) {
  const DType dtype = site[0].dtype();
  const auto add = [&](schema::Builtin code) { return Handles{w.add(code, w.exact(site), site.result().type)}; };
  if (is_too_wide(site, kind <= kMul ? 6 : 4)) return w.expand(site, site.scaled() != nullptr ? spell_out : on_lists);
  if (dtype == DType::kBool)
    return kind == kAnd ? add(LOGICAL_AND) : kind == kOr ? add(LOGICAL_OR) : kind == kXor ? add(NOT_EQUAL) : Handles();
  if (dtype == DType::kInt64 &&
      (kind == kDiv || kind == kFloorDiv || kind == kPow || kind == kXor || kind == kShiftRight)) {
    if (!is_tracked(site.result().type)) w.note(text("int64 is computed as int32 in ", Binary{kind}.describe()));
    return w.expand(site, computed_as(dtype, DType::kInt32));
  }
  switch (kind) {
    case kAdd:
    case kSub:
    case kMul:
    case kDiv: return write_arithmetic(w, site, kind);
    case kPRelu:
      return site[0].rank() == site.result().rank() && dtype != DType::kInt32 && dtype != DType::kInt64
                 ? write_arithmetic(w, site, kind)
                 : Handles();
    case kFloorDiv: return add(FLOOR_DIV);
    case kFloorMod: return add(FLOOR_MOD);
    case kPow: return add(POW);
    case kMax: return add(MAXIMUM);
    case kMin: return add(MINIMUM);
    case kEqual: return add(EQUAL);
    case kLess: return add(LESS);
    case kLessEqual: return add(LESS_EQUAL);
    case kXor: return add(BITWISE_XOR);
    case kShiftRight: return add(RIGHT_SHIFT);
    case kAtan2:
      return site[0].rank() > 1 || site[1].rank() > 1 || site[0].rank() != site[1].rank() ? w.expand(site, on_lists)
                                                                                          : add(ATAN2);
    default: return {};
  }
}

std::optional<Quantization> one_scale(const Site& site) {
  const std::optional<double> scale = site[1].scalar();
  const std::optional<double> zero = site[2].scalar();
  const bool suits = site[1].dtype() == DType::kFloat32 &&
                     (size_of(site[2].dtype()) == 1 || (site[2].dtype() == DType::kInt16 && zero == 0.0));
  if (!scale || !zero || !(*scale > 0) || !suits || site[0].rank() != site.result().rank()) return std::nullopt;
  return Quantization{{static_cast<float>(*scale)}, {static_cast<int32_t>(*zero)}};
}

Handles write_conversion(NodeWriter& w, Site& site) {
  if (site.scaled() != nullptr) {
    return {Layer(w, site).rescaled(w.with_meaning(w.operand(site, 0), site[0].dtype(), site.scaled()->operands[0]))};
  }
  if (site.as<Cast>() != nullptr) {
    if (site[0].dtype() == DType::kUInt64 || site.result().dtype() == DType::kUInt64)
      unsupported("it can't compute with uint64");
    return {w.add(CAST, w.exact(site), site.result().type)};
  }
  const std::optional<Quantization> meaning = one_scale(site);
  if (!meaning) return {};
  if (site.as<Dequantize>() != nullptr)
    return {w.add(DEQUANTIZE, {w.with_meaning(w.operand(site, 0), site[0].dtype(), *meaning)}, site.result().type)};
  return {w.with_meaning(w.add(QUANTIZE, {w.operand(site, 0)}, site.result().type), site.result().dtype(), *meaning)};
}

Handles write_reduce(NodeWriter& w, Site& site, Reduce::Kind kind) {
  constexpr std::array kCodes{SUM, MEAN, REDUCE_PROD, REDUCE_MAX, REDUCE_MIN};
  if (site.scaled() != nullptr && kind != Reduce::Kind::kMean) return {};
  if (site.scaled() == nullptr && site[1].type.is_static() && site[1].type.size() == 0) return {w.operand(site, 0)};
  schema::Builtin code = kCodes.at(static_cast<size_t>(kind));
  if (site[0].dtype() == DType::kBool) code = kind == Reduce::Kind::kMax ? REDUCE_ANY : REDUCE_ALL;
  Layer layer(w, site);
  return layer.finish(code, {layer.input(0), w.list_operand(site, 1)}, schema::CreateReducerOptions(w.out, true));
}

Handles write_arg_reduce(NodeWriter& w, Site& site, const ArgReduce& op) {
  if (op.last_of_equals) return w.expand(site, spell_arg_reduce);
  if (site[0].dtype() == DType::kInt64) {
    w.note("int64 is computed as int32 in a search for the greatest or least");
    return w.expand(site, computed_as(DType::kInt64, DType::kInt32));
  }
  TensorType found = site.result().type;
  found.dims.erase(found.dims.begin() + op.axis);
  const Handles inputs{w.exact(site, 0), w.scalar(op.axis)};
  const Handle places =
      op.kind == ArgReduce::Kind::kMax
          ? w.add(ARG_MAX, inputs, found, schema::CreateArgMaxOptions(w.out, schema::TensorType::INT64))
          : w.add(ARG_MIN, inputs, found, schema::CreateArgMinOptions(w.out, schema::TensorType::INT64));
  return {w.add_move(EXPAND_DIMS, {places, w.scalar(op.axis)}, site.result().dims())};
}

Handle scalar_operand(NodeWriter& w, const Site& site, size_t index) {
  return w.narrowed(site, [&](Builder& b, const Node& node) { return reshape(b, node.input(index), {}); });
}

Handles write_top_k(NodeWriter& w, Site& site, const TopK& op) {
  if (!op.greatest || op.axis != site[0].rank() - 1) return w.expand(site, along_last_axis);
  const Handle best = w.add(TOPK_V2, {w.exact(site, 0), scalar_operand(w, site, 1)}, site.result().type);
  const Handle places = w.last_operator().outputs.emplace_back(w.tensor({DType::kInt32, site.result().dims()}));
  return {best, site.is_used(TopK::kIndices) ? w.add(CAST, {places}, site.result(TopK::kIndices).type) : places};
}

}  // namespace

Handles write_elementwise(NodeWriter& w, Site& site) {
  if (const auto* const op = site.as<Unary>()) return write_unary(w, site, *op);
  if (const auto* const op = site.as<Binary>()) return write_binary(w, site, op->kind);
  if (const auto* const op = site.as<Reduce>()) return write_reduce(w, site, op->kind);
  if (const auto* const op = site.as<ArgReduce>()) return write_arg_reduce(w, site, *op);
  if (const auto* const op = site.as<TopK>()) return write_top_k(w, site, *op);
  if (const auto* const op = site.as<Cumulative>(); op != nullptr && op->kind == Cumulative::Kind::kSum) {
    return {w.add(CUMSUM, {w.exact(site, 0), scalar_operand(w, site, 1)}, site.result().type,
                  schema::CreateCumsumOptions(w.out, op->exclusive, op->reverse))};
  }
  if (site.as<Select>() != nullptr)
    return is_too_wide(site, 5) ? w.expand(site, on_lists)
                                : Handles{w.add(SELECT_V2, w.exact(site), site.result().type)};
  return core_of(site.node.op).is<Cast, Quantize, Dequantize>() ? write_conversion(w, site) : Handles();
}

}  // namespace tercel::formats::tflite
