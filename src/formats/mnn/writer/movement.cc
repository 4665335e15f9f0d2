// Operators that move elements.
#include "formats/common/movement.h"

#include "formats/mnn/writer/nodes.h"
#include "ir/ops/scatter.h"

namespace tercel::formats::mnn {
namespace {

using namespace ir;
using namespace writing;
using enum BinaryKind;
using schema::Layout;

// For an operator that names axes, and so can only take an image packed.
Handle image_or_plain(NodeWriter& w, const Site& site) {
  return w.in_form(site, 0, site[0].rank() == 4 && w.is_packed(site, 0) ? Form::kPacked : Form::kPlain);
}

// A 0 keeps a size, unless it is in a list whose layout is NHWC.
Handles write_reshape(NodeWriter& w, const Site& site, const Reshape& op) {
  const Handle x = w.plain(site, 0);
  const auto sizes = site[1].integers();
  if (sizes && (op.zero_keeps_size || std::ranges::count(*sizes, 0) == 0)) {
    return {w.add(OpType::Reshape, {x}, schema::CreateReshape(w.file(), w.draft().integers(*sizes), Layout::NCHW))};
  }
  Handle shape = w.list_operand(site, 1);
  if (!op.zero_keeps_size) {
    // MNN can't change the layout of a single axis.
    shape = w.add(OpType::Unsqueeze, {shape}, schema::CreateSqueezeParam(w.file(), w.draft().integers(Shape{0})));
    shape =
        w.add(OpType::ConvertTensor, {shape}, schema::CreateTensorConvertInfo(w.file(), Layout::NCHW, Layout::NHWC));
  }
  return {w.add(OpType::Reshape, {x, shape}, schema::CreateReshape(w.file(), 0, Layout::NCHW))};
}

// MNN counts a bound from the end twice if once leaves it negative.
Handles write_slice(NodeWriter& w, const Site& site) {
  const Handles lists = w.derive_plain(site, [&](Builder& b, const Node& node) {
    const auto list = [&](size_t index) { return Term(b, node.input(index)).to(DType::kInt64); };
    const Term axes = list(3);
    const Term steps = site.has(4) ? list(4) : axes.constant(1).broadcast({axes.shape()});
    const Term first = axes.with(node.input(0)).shape().gather(axes).apply(UnaryKind::kNeg);
    const auto not_before = [&](size_t index, Term least) {
      const auto known = site[index].integers();
      const bool is_safe = known && std::ranges::all_of(*known, [](int64_t bound) { return bound >= -1; });
      return is_safe ? list(index) : list(index).apply(kMax, least);
    };
    return ValueIds{not_before(1, first), not_before(2, first - (steps < 0.0).to(DType::kInt64)), axes, steps};
  });
  const Handle x = image_or_plain(w, site);
  constexpr int32_t kListsAxes = 1;
  return {w.add(OpType::StridedSlice, {x, lists[0], lists[1], lists[2], lists[3]},
                schema::CreateStridedSliceParam(w.file(), 0, 0, 0, 0, 0, kListsAxes), w.form_of(x))};
}

Handles write_concat(NodeWriter& w, const Site& site, int axis) {
  Form form = Form::kPlain;
  for (size_t i = 0; i < site.size(); ++i) {
    if (w.is_packed(site, i)) form = Form::kPacked;
  }
  if (form == Form::kPacked && axis == 2 && site[0].rank() == 3) axis = 3;
  Handles parts;
  for (size_t i = 0; i < site.size(); ++i) {
    if (!site[i].type.is_static() || site[i].type.size() > 0) parts.push_back(w.in_form(site, i, form));
  }
  return {w.add(OpType::Concat, parts, schema::CreateAxis(w.file(), axis), form)};
}

Handles write_pad(NodeWriter& w, const Site& site) {
  const Handle x = image_or_plain(w, site);
  Handles inputs = w.derive_plain(site, [&](Builder& b, const Node& node) {
    ValueIds values{transpose(b, reshape(b, cast(b, node.input(1), DType::kInt64), {2, site[0].rank()}), {1, 0})};
    if (site.has(2) && site[2].scalar() != 0.0) values.push_back(reshape(b, node.input(2), {}));
    return values;
  });
  inputs.insert(inputs.begin(), x);
  return {w.add(OpType::Padding, inputs, schema::CreatePadParam(w.file()), w.form_of(x))};
}

Handles write_gather(NodeWriter& w, const Site& site, const Gather& op) {
  if (op.batch_dims > 0) return {};
  return {w.add(OpType::GatherV2, {w.weights(site, 0, op.axis), w.derive_plain(site, gather_indices)[0],
                                   w.scalar(DType::kInt32, op.axis)})};
}

Handles write_scatter(NodeWriter& w, Site& site, ScatterNd::Reduction reduction) {
  using enum ScatterNd::Reduction;
  using Kind = schema::BinaryKind;
  const DType dtype = site[0].dtype();
  if (reduction != kNone && !is_float(dtype) && size_of(dtype) < 4)
    return w.expand(site, computed_as(dtype, DType::kInt32));
  const Kind kind = reduction == kNone  ? static_cast<Kind>(-1)
                    : reduction == kAdd ? Kind::ADD
                    : reduction == kMul ? Kind::MUL
                    : reduction == kMin ? Kind::MINIMUM
                                        : Kind::MAXIMUM;
  // MNN counts the updates by the first axis of the indices.
  const Handles parts = w.derive_plain(site, [](Builder& b, const Node& node) {
    const Term x(b, node.input(0));
    const Term indices = x.with(nd_indices(b, node).ids[0]);
    const auto depth = static_cast<int>(indices.value().dims().back().number());
    const ValueId count = size_product(b, indices, 0, indices.rank() - 1);
    return ValueIds{indices.reshape({count, count_of(b, depth)}),
                    x.with(node.input(2)).reshape({count, x.sizes(depth, x.rank())}), x.shape(), x};
  });
  return {w.add(OpType::ScatterNd, parts, schema::CreateBinaryOp(w.file(), kind))};
}

Handles write_block_move(NodeWriter& w, const Site& site, const BlockMove& op) {
  if (!op.channels_first) return {};
  const Handle x = image_or_plain(w, site);
  const schema::DepthOrder order = op.channel_major ? schema::DepthOrder::CRD : schema::DepthOrder::DCR;
  return {w.add(op.to_space ? OpType::DepthToSpace : OpType::SpaceToDepth, {x},
                schema::CreateDepthSpaceParam(w.file(), static_cast<int32_t>(op.block), order), w.form_of(x))};
}

Handles write_range(NodeWriter& w, const Site& site) {
  return {w.add(OpType::Range, w.derive_plain(site, [](Builder& b, const Node& node) {
    ValueIds scalars = node.inputs;
    for (ValueId& id : scalars) id = reshape(b, id, {});
    return scalars;
  }))};
}

}  // namespace

Handles write_movement(NodeWriter& w, Site& site) {
  if (const auto* const op = site.as<Reshape>()) return write_reshape(w, site, *op);
  if (const auto* const op = site.as<Concat>()) return write_concat(w, site, op->axis);
  if (const auto* const op = site.as<Gather>()) return write_gather(w, site, *op);
  if (const auto* const op = site.as<ScatterNd>()) return write_scatter(w, site, op->reduction);
  if (const auto* const op = site.as<BlockMove>()) return write_block_move(w, site, *op);
  if (const auto* const op = site.as<Transpose>()) {
    return {w.add(OpType::Permute, {w.plain(site, 0)},
                  schema::CreatePermute(w.file(), w.draft().integers(op->permutation)))};
  }
  if (const auto* const op = site.as<Pad>())
    return op->mode == Pad::Mode::kConstant && pads_outwards(site) ? write_pad(w, site) : Handles();
  if (site.as<PadOutwards>() != nullptr) return write_pad(w, site);
  if (site.as<Slice>() != nullptr) return write_slice(w, site);
  if (site.as<Range>() != nullptr) return write_range(w, site);
  if (site.as<Broadcast>() != nullptr)
    return {w.add(OpType::BroadcastTo, {w.plain(site, 0), w.derive_plain(site, broadcast_shape)[0]})};
  if (site.as<ShapeOf>() != nullptr)
    return {w.add(OpType::Shape, {site[0].rank() == 4 ? w.operand(site, 0) : w.plain(site, 0)})};
  return {};
}

}  // namespace tercel::formats::mnn
