#include "formats/mnn/int8_tensors.h"

#include <algorithm>
#include <cmath>

#include "formats/mnn/weights.h"

namespace tercel::formats::mnn {
namespace {

using Type = schema::OpType;

bool is_among(const schema::Op& op, std::initializer_list<schema::OpType> types) {
  return std::ranges::count(types, op.type()) > 0;
}

bool only_moves(const schema::Op& op) {
  return is_among(
      op,
      {Type::BatchToSpaceND, Type::BroadcastTo,  Type::Concat,  Type::ConvertTensor, Type::Crop,     Type::DepthToSpace,
       Type::ExpandDims,     Type::Flatten,      Type::Gather,  Type::GatherV2,      Type::Identity, Type::Pack,
       Type::Padding,        Type::Permute,      Type::Raster,  Type::Reshape,       Type::Slice,    Type::SliceTf,
       Type::SpaceToBatchND, Type::SpaceToDepth, Type::Squeeze, Type::StridedSlice,  Type::Tile,     Type::Transpose,
       Type::Unpack,         Type::Unsqueeze});
}

bool is_convolution(const schema::Op& op) {
  const schema::Convolution2D* const table = op.parameters_as_Convolution2D();
  if (table == nullptr || items(op.inputs()).size() != 1) return false;
  if (is_among(op, {Type::ConvInt8, Type::DepthwiseConvInt8})) return true;
  return is_among(op, {Type::Convolution, Type::ConvolutionDepthwise}) && table->weight() == nullptr &&
         has_integer_weights(fields_of(*table));
}

bool same_scale(const Steps& a, const Steps& b) {
  return a.affine.scale == b.affine.scale && a.affine.zero == b.affine.zero;
}

// Nothing for a tensor that can only be float.
std::optional<Steps> read_steps(const schema::TensorQuantInfo& info) {
  const auto fits = [](float x) { return x >= -128 && x <= 127; };
  if (info.type() != schema::DataType::INT8 && info.type() != schema::DataType::INVALID) return std::nullopt;
  if (!std::isnormal(info.scale()) || info.scale() < 0 || !fits(info.zero())) return std::nullopt;
  if (!fits(info.min()) || !fits(info.max()) || info.min() > info.max()) return std::nullopt;
  const auto whole = [](float x) { return static_cast<int32_t>(std::lround(x)); };
  return Steps{{info.scale(), whole(info.zero())}, {whole(info.min()), whole(info.max())}};
}

// The converter's table for a function has no entry for -128.
std::optional<ir::Table> table_of(const schema::Op& op) {
  const schema::UnaryOp* const unary = op.parameters_as_UnaryOp();
  if (unary == nullptr || unary->table_int8() == nullptr) return std::nullopt;
  const auto& entries = *unary->table_int8();
  require(entries.size() >= 255, "expected a table of 255 entries, got ", entries.size());
  return integer_table(DType::kInt8, [&](int32_t x) { return entries[std::max(x + 127, 0)]; });
}

}  // namespace

Int8Tensors::Int8Tensors(const Body& body) {
  for (const schema::TensorDescription* description : *body.descriptions) {
    if (description->quant_info() == nullptr) continue;
    if (const auto steps = read_steps(*description->quant_info())) steps_[description->index()] = *steps;
  }
  if (steps_.empty()) return;
  for (const schema::Op* op : *body.operators) share_steps(*op, true);
  for (uint32_t i = body.operators->size(); i-- > 0;) share_steps(*body.operators->Get(i), false);
}

const Steps* Int8Tensors::steps_of(int32_t tensor) const {
  const auto found = steps_.find(tensor);
  return found != steps_.end() ? &found->second : nullptr;
}

// A tensor without a scale takes that on the other side of an operator that keeps the range of its elements.
void Int8Tensors::share_steps(const schema::Op& op, bool forwards) {
  if (!only_moves(op) &&
      !is_among(op, {Type::CropAndResize, Type::Interp, Type::Pooling, Type::ReLU, Type::ReLU6, Type::ROIPooling}))
    return;
  std::vector<int64_t> from = to_integers(op.inputs());
  std::vector<int64_t> to = to_integers(op.outputs());
  if (from.size() > 1 && !is_among(op, {Type::Concat, Type::Pack, Type::Raster})) from.resize(1);
  if (!forwards) std::swap(from, to);
  const Steps* const steps = from.size() == 1 ? steps_of(static_cast<int32_t>(from[0])) : nullptr;
  if (steps == nullptr) return;
  for (const int64_t tensor : to) steps_.emplace(tensor, *steps);
}

bool Int8Tensors::runs_on_integers(const Context& c) const {
  const schema::Op& op = c.op;
  if (!c.has_input(0) || c.b[c.input(0)].dtype() != DType::kFloat32 || c.output_count() == 0) return false;
  if (!std::ranges::all_of(*op.outputs(), [&](int32_t tensor) { return steps_of(tensor) != nullptr; })) return false;
  bool keeps_scale = true;
  for (uint32_t i = 0; i < c.input_count(); ++i) {
    if (!c.has_input(i) || !is_float(c.b[c.input(i)].dtype())) continue;
    const Steps* const steps = steps_of(op.inputs()->Get(i));
    if (steps == nullptr) return false;
    for (const int32_t tensor : *op.outputs()) keeps_scale = keeps_scale && same_scale(*steps, *steps_of(tensor));
  }
  if (only_moves(op) || op.type() == Type::Pooling) return keeps_scale;
  if (op.type() == Type::ReLU) return keeps_scale && c.parameters_or_defaults<schema::Relu>().slope() == 0;
  if (op.type() == Type::UnaryOp) {
    using enum schema::UnaryKind;
    const auto& table = c.parameters<schema::UnaryOp>();
    return table.table_int8() != nullptr || table.kind() == ABS || table.kind() == NEG || table.kind() == SIGN;
  }
  return is_convolution(op) ||
         is_among(op, {Type::BinaryOp, Type::Interp, Type::LayerNorm, Type::PReLU, Type::Scale, Type::Softmax});
}

Steps Int8Tensors::input_steps(int32_t tensor) const {
  return rounded_.contains(tensor) ? Steps{steps_of(tensor)->affine} : *steps_of(tensor);
}

Operands Int8Tensors::lower(const Lowering& lowering, Context& c) {
  if (steps_.empty() || !runs_on_integers(c)) return mnn::lower(lowering, c);
  const auto& sources = *c.op.inputs();
  const auto& targets = *c.op.outputs();
  const Steps& target = *steps_of(targets[0]);
  Operands results;
  if (is_convolution(c.op)) {
    results = {{int8_convolution(c, input_steps(sources[0]), target), c.layout(0)}};
  } else if (const std::optional<ir::Table> table = table_of(c.op)) {
    const ir::ValueId y = c.b.add(*table, {quantized(c.b, c.input(0), input_steps(sources[0]))});
    results = {{dequantized(c.b, y, target.affine), c.layout(0)}};
  } else {
    const auto round = [&](Operand& x, const Steps& steps) {
      if (c.b[x.value].dtype() != DType::kFloat32) return;
      x.value = dequantized(c.b, quantized(c.b, x.value, steps), steps.affine);
    };
    Operands inputs(c.input_count());
    for (uint32_t i = 0; i < inputs.size(); ++i) {
      if (!c.has_input(i)) continue;
      inputs[i] = c.operand(i);
      if (steps_of(sources[i]) != nullptr && !rounded_.contains(sources[i])) round(inputs[i], *steps_of(sources[i]));
    }
    Context on_steps(c.reading, c.b, c.body, c.op, std::move(inputs));
    results = mnn::lower(lowering, on_steps);
    for (uint32_t i = 0; i < targets.size() && !only_moves(c.op); ++i) round(results[i], *steps_of(targets[i]));
  }
  require(results.size() >= targets.size(), "expected one output, got ", targets.size());
  rounded_.insert(targets.begin(), targets.end());
  return results;
}

}  // namespace tercel::formats::mnn
