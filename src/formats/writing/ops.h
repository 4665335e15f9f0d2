// Operators that formats have and the IR spells out. Only graphs on their way to a writer have them.
#pragma once

#include "formats/common/fixed_arithmetic.h"
#include "ir/ops.h"
#include "ir/ops/recurrent.h"

namespace tercel::formats::writing {

// They count as dynamic, so that no pass folds them.
struct NeverRun {
  std::vector<Tensor> run(std::span<const Tensor> /*operands*/, const ir::RunGraph& /*run_graph*/) const {
    unsupported("this graph can only be written");
  }
};

// `op` on the reals that its 8-bit operands stand for, with its result quantized again. It leaves the rounding to the
// format. A product's weights are constants with their channels first, and its bias is int32 in the units of the sums.
// A Cast as `op` only changes the scale.
struct Scaled : NeverRun {
  ir::Op op;
  std::vector<Quantization> operands;  // Without scales for one that is no real.
  DType to;
  Affine result;
  IntegerRange bounds;

  std::string describe() const { return "scaled " + op.describe(); }
  ir::TensorType infer(const ir::Operands& in) const;
  bool is_elementwise() const { return op.is_elementwise(); }
  Affine affine(size_t index) const { return {operands[index].scales[0], operands[index].zero_points[0]}; }
  bool clamps() const { return bounds.low > range_of(to).low || bounds.high < range_of(to).high; }
};

// `op`, but its image, its result and its weights have their last axis second.
struct ChannelsFirst : NeverRun {
  ir::Op op;

  std::string describe() const { return "channels_first " + op.describe(); }
  ir::TensorType infer(const ir::Operands& in) const;
  size_t transposed_operands() const;
};

// (x) of rank 4, as ir::space_to_depth and ir::depth_to_space have it.
struct BlockMove : NeverRun {
  bool to_space = false;
  int64_t block = 1;
  bool channel_major = false;
  bool channels_first = false;

  std::string describe() const { return to_space ? "depth_to_space" : "space_to_depth"; }
  ir::TensorType infer(const ir::Operands& in) const;
  ir::ValueId spell_out(ir::Builder& b, ir::ValueId x) const;
};

// The operands of `cell`, of which x is [steps, batch, I], and then weights [G * H, I] and a bias? for x.
struct RecurrentLayer : NeverRun {
  enum Operand : uint8_t { kInputWeights = 5, kInputBias };

  ir::Recurrent cell;

  std::string describe() const { return cell.describe(); }
  std::vector<ir::TensorType> infer(const ir::Operands& in) const;
};

// An ir::Pad with a constant, of which no amount is negative.
struct PadOutwards : NeverRun {
  std::string describe() const { return "pad"; }
  ir::TensorType infer(const ir::Operands& in) const { return ir::Pad{}.infer(in); }
};

// (boxes [n, 4], scores [n], the int32 most to keep, max_overlap, min_score) -> the int32 indices of the boxes that are
// kept. The last three operands are scalars, and mean what they do for ir::NonMaxSuppression.
struct SuppressInList : NeverRun {
  bool drops_at_limit = false;

  std::string describe() const { return "non_max_suppression"; }
  ir::TensorType infer(const ir::Operands& /*in*/) const { return {DType::kInt32, {ir::Dim::unknown()}}; }
};

// What is inside any ChannelsFirst and Scaled.
const ir::Op& core_of(const ir::Op& op);
// Null if there is none.
const Scaled* scaled_in(const ir::Op& op);
// The same wrappers around another core.
ir::Op with_core(const ir::Op& op, const ir::Op& core);

inline Quantization to_quantization(Affine affine) { return {{affine.scale}, {affine.zero}}; }

inline bool operator==(const Quantization& a, const Quantization& b) {
  return a.scales == b.scales && a.zero_points == b.zero_points && (a.scales.size() <= 1 || a.axis == b.axis);
}

}  // namespace tercel::formats::writing
