// Operators that move elements, or find them.
#include "formats/common/movement.h"
#include "formats/onnx/writer/nodes.h"
#include "formats/writing/weights.h"
#include "ir/ops/determinant.h"
#include "ir/ops/fft.h"
#include "ir/ops/nonzero.h"
#include "ir/ops/random.h"
#include "ir/ops/scatter.h"
#include "ir/ops/suppression.h"
#include "ir/ops/unique.h"

namespace tercel::formats::onnx {
namespace {

using namespace ir;
using namespace writing;

Handle int64_operand(NodeWriter& w, const Site& site, size_t index) {
  return w.derive(site, [&](Builder& b, const Node& node) { return cast(b, node.input(index), DType::kInt64); })[0];
}

Handle scalar_operand(NodeWriter& w, const Site& site, size_t index) {
  return site.has(index)
             ? w.derive(site, [&](Builder& b, const Node& node) { return reshape(b, node.input(index), {}); })[0]
             : kNoHandle;
}

Handles write_reshape(NodeWriter& w, const Site& site, const Reshape& op) {
  const auto sizes = site[1].integers();
  const bool may_hold_zero = !op.zero_keeps_size && (!sizes || std::ranges::count(*sizes, 0) > 0);
  return {w.add("Reshape", {w.operand(site, 0), w.list_operand(site, 1)},
                may_hold_zero ? Settings{{"allowzero", 1}} : Settings())};
}

// Going backwards, ONNX moves a start before the first element onto it, where Python takes nothing.
Handles write_slice(NodeWriter& w, const Site& site) {
  if (site.result().type.is_static() && site.result().type.size() == 0)
    return {w.constant(Tensor(site[0].dtype(), site.result().type.shape()))};
  return {w.add("Slice", {w.operand(site, 0), w.list_operand(site, 1), w.list_operand(site, 2), w.list_operand(site, 3),
                          w.list_operand(site, 4)})};
}

// ONNX Runtime reflects at most once.
bool reflects_once(const Site& site) {
  const auto pads = site[1].integers();
  for (size_t i = 0; pads && i < pads->size(); ++i) {
    const Dim& size = site[0].dims()[i % site[0].dims().size()];
    if (size.is_number() && (*pads)[i] >= size.number()) return false;
  }
  return true;
}

Handles write_pad(NodeWriter& w, Site& site, Pad::Mode mode) {
  constexpr std::array kModes{"constant", "edge", "reflect"};
  if (mode > Pad::Mode::kReflect || (mode == Pad::Mode::kReflect && !reflects_once(site)) ||
      (site[1].known && !pads_outwards(site)))
    return {};
  if (size_of(site[0].dtype()) == 2 && !is_float(site[0].dtype()))
    return w.expand(site, computed_as(site[0].dtype(), DType::kInt32));
  return {w.add("Pad", {w.operand(site, 0), w.list_operand(site, 1), scalar_operand(w, site, 2)},
                {{"mode", kModes.at(static_cast<size_t>(mode))}})};
}

Handles write_gather(NodeWriter& w, const Site& site, const Gather& op) {
  if (op.batch_dims > 0) return {};
  const Handle indices = site[1].dtype() == DType::kInt32 ? w.operand(site, 1) : int64_operand(w, site, 1);
  return {w.add("Gather", {w.weights(site, 0, op.axis), indices}, {{"axis", op.axis}})};
}

Handles write_suppression(NodeWriter& w, const Site& site, const NonMaxSuppression& op) {
  using enum NonMaxSuppression::Operand;
  if (site.has(kSigma) && site[kSigma].scalar() != 0.0) unsupported("soft suppression");
  Handle limit = w.operand(site, kMaxOverlap);
  if (const std::optional<double> known = site[kMaxOverlap].scalar(); known && op.drops_at_limit) {
    limit = w.constant(Tensor::of<float>({1}, {std::nextafter(static_cast<float>(*known), 0.0F)}));
  }
  const Handle scores = w.operand(site, kScores);
  const Handle kept =
      w.add("NonMaxSuppression",
            {w.operand(site, kBoxes), scores, w.list_operand(site, kMaxPerClass), limit, w.operand(site, kMinScore)},
            {{"center_point_box", op.centred}});
  return {kept, site.is_used(NonMaxSuppression::kKeptScores) ? w.add("GatherND", {scores, kept}) : kept};
}

Handles write_random(NodeWriter& w, const Site& site, const Random& op) {
  w.note("random numbers are drawn by the runtime, and differ from the source's");
  const Handle shaped = w.add("ConstantOfShape", {w.list_operand(site, 0)});
  return {w.add(op.distribution == Random::Distribution::kUniform ? "RandomUniformLike" : "RandomNormalLike", {shaped},
                {{"dtype", to_data_type(DType::kFloat64)}})};
}

Handles write_search(NodeWriter& w, Site& site) {
  const DType dtype = site.size() > 0 ? site[0].dtype() : DType::kFloat32;
  if (site.as<Determinant>() != nullptr && dtype == DType::kFloat64) return in_float32(w, site);
  if (site.node.op.is<Unique, NonZero>() && !is_float(dtype) && dtype != DType::kInt64)
    return w.expand(site, computed_as(dtype, DType::kInt64));
  if (const auto* const op = site.as<NonMaxSuppression>()) return write_suppression(w, site, *op);
  if (const auto* const op = site.as<Random>()) return write_random(w, site, *op);
  if (const auto* const op = site.as<Unique>())
    return w.add_node("Unique", w.operands(site), 4, {{"axis", op->axis}, {"sorted", op->sorted}});
  if (const auto* const op = site.as<Fft>()) return {w.add("DFT", w.operands(site), {{"inverse", op->inverse}})};
  if (site.as<Determinant>() != nullptr) return {w.add("Det", w.operands(site))};
  if (site.as<NonZero>() != nullptr)
    return {w.add("Transpose", {w.add("NonZero", w.operands(site))}, {{"perm", Shape{1, 0}}})};
  return {};
}

}  // namespace

Handles write_movement(NodeWriter& w, Site& site) {
  constexpr std::array kReductions{"none", "add", "mul", "min", "max"};
  if (site.scaled() != nullptr) return {};
  if (const auto* const op = site.as<Reshape>()) return write_reshape(w, site, *op);
  if (const auto* const op = site.as<Transpose>())
    return {w.add("Transpose", w.operands(site), {{"perm", op->permutation}})};
  if (const auto* const op = site.as<Concat>()) return {w.add("Concat", w.operands(site), {{"axis", op->axis}})};
  if (const auto* const op = site.as<Pad>()) return write_pad(w, site, op->mode);
  if (const auto* const op = site.as<Gather>()) return write_gather(w, site, *op);
  if (const auto* const op = site.as<GatherNd>())
    return {w.add("GatherND", {w.operand(site, 0), int64_operand(w, site, 1)}, {{"batch_dims", op->batch_dims}})};
  if (const auto* const op = site.as<ScatterNd>()) {
    return {w.add("ScatterND", {w.operand(site, 0), int64_operand(w, site, 1), w.operand(site, 2)},
                  {{"reduction", kReductions.at(static_cast<size_t>(op->reduction))}})};
  }
  if (const auto* const op = site.as<BlockMove>()) {
    if (site[0].dtype() != DType::kFloat32) return {};
    if (!op->to_space) return {w.add("SpaceToDepth", w.operands(site), {{"blocksize", op->block}})};
    return {w.add("DepthToSpace", w.operands(site),
                  {{"blocksize", op->block}, {"mode", op->channel_major ? "CRD" : "DCR"}})};
  }
  if (site.as<PadOutwards>() != nullptr) return write_pad(w, site, Pad::Mode::kConstant);
  if (site.as<Slice>() != nullptr) return write_slice(w, site);
  if (site.as<ShapeOf>() != nullptr) return {w.add("Shape", w.operands(site))};
  if (site.as<Broadcast>() != nullptr) return {w.add("Expand", {w.operand(site, 0), w.list_operand(site, 1)})};
  if (site.as<Range>() != nullptr)
    return {w.add("Range", {scalar_operand(w, site, 0), scalar_operand(w, site, 1), scalar_operand(w, site, 2)})};
  return write_search(w, site);
}

}  // namespace tercel::formats::onnx
