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

DraftTable first_axis(NodeWriter& w) { return schema::CreateSqueezeParam(w.file(), w.draft().integers(Shape{0})); }

// A 0 keeps a size, unless it is in a list whose layout is NHWC.
Handles write_reshape(NodeWriter& w, const Site& site, const Reshape& op) {
  const Handle x = w.plain(site, 0);
  const auto sizes = site[1].integers();
  // MNN loses an empty list when it loads a subgraph.
  if (site.result().rank() == 0) {
    const Handle list =
        w.add(OpType::Reshape, {x}, schema::CreateReshape(w.file(), w.draft().integers(Shape{1}), Layout::NCHW));
    return {w.add(OpType::Squeeze, {list}, first_axis(w))};
  }
  if (sizes && (op.zero_keeps_size || std::ranges::count(*sizes, 0) == 0)) {
    return {w.add(OpType::Reshape, {x}, schema::CreateReshape(w.file(), w.draft().integers(*sizes), Layout::NCHW))};
  }
  Handle shape = w.list_operand(site, 1);
  if (!op.zero_keeps_size) {
    // MNN can't change the layout of a single axis.
    shape = w.add(OpType::Unsqueeze, {shape}, first_axis(w));
    shape =
        w.add(OpType::ConvertTensor, {shape}, schema::CreateTensorConvertInfo(w.file(), Layout::NCHW, Layout::NHWC));
  }
  return {w.add(OpType::Reshape, {x, shape}, schema::CreateReshape(w.file(), 0, Layout::NCHW))};
}

Results slice_by_gathering(Builder& b, const Node& node) {
  const auto axes = b[node.input(3)].integers();
  if (!axes) unsupported("axes and steps that only a run decides");
  Term x(b, node.input(0));
  for (int64_t i = 0; i < std::ssize(*axes); ++i) {
    const int axis = normalize_axis((*axes)[i], x.rank());
    const auto entry = [&](size_t index) { return x.with(node.input(index)).to(DType::kInt64).at(i); };
    const Term size = x.size(axis);
    const Term step = entry(4);
    const Term least = size.constant(0) - (step < 0.0).to(DType::kInt64);
    const auto bound = [&](size_t index) {
      const Term given = entry(index);
      const Term from_front = given + (given < 0.0).to(DType::kInt64) * size;
      return from_front.apply(kMax, least).apply(kMin, size + least);
    };
    x = x.gather(b.add(Range{}, {bound(1), bound(2), step}), axis);
  }
  return x;
}

// MNN counts a bound from the end twice if once leaves it negative, and goes backwards only along short, late axes.
Handles write_slice(NodeWriter& w, Site& site) {
  if (site.has(4)) {
    const auto steps = site[4].integers();
    if (!steps || std::ranges::any_of(*steps, [](int64_t step) { return step < 0; }))
      return w.expand(site, slice_by_gathering);
  }
  const Handles lists = w.derive_plain(site, [&](Builder& b, const Node& node) {
    const auto list = [&](size_t index) { return Term(b, node.input(index)).to(DType::kInt64); };
    const Term axes = list(3);
    const Term steps = site.has(4) ? list(4) : axes.constant(1).broadcast({axes.shape()});
    const Term first = axes.with(node.input(0)).shape().gather(axes).apply(UnaryKind::kNeg);
    const auto within_reach = [&](size_t index) {
      const auto known = site[index].integers();
      const bool is_safe = known && std::ranges::all_of(*known, [](int64_t bound) { return bound >= -1; });
      return is_safe ? list(index) : list(index).apply(kMax, first);
    };
    return ValueIds{within_reach(1), within_reach(2), axes, steps};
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

// As one that picks rows of a matrix.
Results scatter_rows(Builder& b, const Node& node) {
  const Term x(b, node.input(0));
  const Term indices = x.with(nd_indices(b, node).ids[0]).to(DType::kInt64);
  const auto depth = static_cast<int>(indices.value().dims().back().number());
  const ValueId count = size_product(b, indices, 0, indices.rank() - 1);
  const Term places = (indices * x.with(strides_for(b, x.sizes(0, depth)))).sum({-1}).reshape({count, count_of(b, 1)});
  const Term rows = x.with(flatten(b, x, depth));
  return x.with(b.add(node.op, {rows, places, x.with(node.input(2)).reshape({count, rows.size(1)})}))
      .reshape({x.shape()});
}

Results scatter_floats(Builder& b, const Node& node) {
  const Term x(b, node.input(0));
  const ValueId y = b.add(node.op, {x.to(DType::kFloat32), node.input(1), cast(b, node.input(2), DType::kFloat32)});
  return x.with(y).to(DType::kInt32).to(x.dtype());
}

// MNN is only right for a column of indices, and has no minimum or maximum.
Handles write_scatter(NodeWriter& w, Site& site, ScatterNd::Reduction reduction) {
  using enum ScatterNd::Reduction;
  using Kind = schema::BinaryKind;
  if (reduction == kMin || reduction == kMax) return {};
  if (site[1].rank() != 2 || !site[1].dims()[1].is(1)) return w.expand(site, scatter_rows);
  if (reduction != kNone && !is_float(site[0].dtype())) {
    w.note("MNN combines scattered updates only as float32, which is exact for integers up to 2^24");
    return w.expand(site, scatter_floats);
  }
  const Handles operands = w.derive_plain(site, [](Builder& b, const Node& node) {
    return ValueIds{nd_indices(b, node).ids[0], node.input(2), shape_of(b, node.input(0)), node.input(0)};
  });
  const Kind kind = reduction == kAdd ? Kind::ADD : reduction == kMul ? Kind::MUL : static_cast<Kind>(-1);
  return {w.add(OpType::ScatterNd, operands, schema::CreateBinaryOp(w.file(), kind))};
}

Handles write_block_move(NodeWriter& w, const Site& site, const BlockMove& op) {
  if (!op.channels_first) return {};
  const Handle x = image_or_plain(w, site);
  const schema::DepthOrder order = op.channel_major ? schema::DepthOrder::CRD : schema::DepthOrder::DCR;
  return {w.add(op.to_space ? OpType::DepthToSpace : OpType::SpaceToDepth, {x},
                schema::CreateDepthSpaceParam(w.file(), static_cast<int32_t>(op.block), order), w.form_of(x))};
}

// MNN counts the steps to a limit that lies behind the start.
Handles write_range(NodeWriter& w, const Site& site) {
  const Handles scalars = w.derive_plain(site, [](Builder& b, const Node& node) {
    const auto scalar = [&](size_t index) { return Term(b, reshape(b, node.input(index), {})); };
    const std::array given{scalar(0), scalar(1), scalar(2)};
    const auto& [start, limit, step] = given;
    if (const std::optional<double> known = step.value().scalar())
      return ValueIds{start, limit.apply(*known < 0 ? kMin : kMax, start), step};
    const Term goes_down = step < 0.0;
    const Term is_ahead = (limit < start).apply(kEqual, goes_down);
    return ValueIds{start, where(is_ahead, limit, start), step};
  });
  return {w.add(OpType::Range, scalars)};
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
