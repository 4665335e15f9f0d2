#include "formats/writing/ops.h"

#include "formats/common/movement.h"

namespace tercel::formats::writing {
namespace {

using namespace ir;

// The results of `op` on operands whose types `change(index, type)` has changed.
template <class Change>
std::vector<TensorType> infer_changed(const Op& op, const Operands& in, size_t count, const Change& change) {
  std::vector<Value> values(std::min(count, in.size()));
  std::vector<const Value*> operands(values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    if (!in.has(i)) continue;
    operands[i] = &(values[i] = in[i]);
    change(i, values[i].type);
  }
  return op.infer(Operands(operands));
}

}  // namespace

TensorType Scaled::infer(const Operands& in) const {
  const auto to_reals = [&](size_t i, TensorType& type) {
    if (!operands[i].scales.empty()) type.dtype = DType::kFloat32;
  };
  return {to, infer_changed(op, in, in.size(), to_reals)[0].dims};
}

size_t ChannelsFirst::transposed_operands() const { return core_of(op).is<Conv, ConvTranspose>() ? 2 : 1; }

TensorType ChannelsFirst::infer(const Operands& in) const {
  const Shape order = channels_last_order(in[0].rank());
  const TensorType type = infer_changed(op, in, in.size(), [&](size_t i, TensorType& operand) {
    if (i < transposed_operands()) operand.dims = permute(operand.dims, order);
  })[0];
  return type.with_dims(permute(type.dims, inverse_permutation(order)));
}

ValueId BlockMove::spell_out(Builder& b, ValueId x) const {
  if (channels_first) x = to_channels_last(b, x);
  x = to_space ? depth_to_space(b, x, block, channel_major) : space_to_ordered_depth(b, x, block, channel_major);
  return channels_first ? to_channels_first(b, x) : x;
}

TensorType BlockMove::infer(const Operands& in) const {
  Builder b;
  TensorType type = b[spell_out(b, b.input("", in[0].type))].type;
  type.dims[0] = in[0].dims()[0];
  return type;
}

std::vector<TensorType> RecurrentLayer::infer(const Operands& in) const {
  return infer_changed(cell, in, Recurrent::kFirstState + state_count(cell.cell), [&](size_t i, TensorType& type) {
    if (i == 0) type.dims.back() = in[kInputWeights].dims()[0];
  });
}

const Op& core_of(const Op& op) {
  if (const auto* const outer = op.as<ChannelsFirst>()) return core_of(outer->op);
  return op.is<Scaled>() ? op.as<Scaled>()->op : op;  // NOLINT(bugprone-return-const-ref-from-parameter)
}

const Scaled* scaled_in(const Op& op) {
  return (op.is<ChannelsFirst>() ? op.as<ChannelsFirst>()->op : op).as<Scaled>();
}

Op with_core(const Op& op, const Op& core) {
  if (const auto* const outer = op.as<ChannelsFirst>()) return ChannelsFirst{{}, with_core(outer->op, core)};
  if (!op.is<Scaled>()) return core;
  Scaled scaled = *op.as<Scaled>();
  scaled.op = core;
  return scaled;
}

}  // namespace tercel::formats::writing
