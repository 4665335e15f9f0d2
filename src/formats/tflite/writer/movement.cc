// Operators that move elements, or find them.
#include "formats/common/movement.h"
#include "formats/tflite/writer/nodes.h"
#include "formats/writing/weights.h"
#include "ir/ops/nonzero.h"
#include "ir/ops/scatter.h"

namespace tercel::formats::tflite {
namespace {

using namespace ir;
using namespace writing;
using enum schema::Builtin;

// What the kernels take.
constexpr int kMostSlicedAxes = 5;
constexpr int kMostPaddedAxes = 5;
constexpr int kMostTransposedAxes = 6;

Handle int32_of(NodeWriter& w, const Site& site, const Expansion& expansion) {
  return w.derive(site,
                  [&](Builder& b, const Node& node) { return cast(b, expansion(b, node).ids[0], DType::kInt32); })[0];
}

Handles write_reshape(NodeWriter& w, const Site& site, const Reshape& op) {
  const Handle x = w.operand(site, 0);
  const TensorType& type = site.result().type;
  if (type.rank() == 0)
    return {
        w.add_move(RESHAPE, {x}, {}, schema::CreateReshapeOptions(w.out, w.out.CreateVector(std::vector<int32_t>())))};
  const Handle shape = type.is_static() ? w.list(type.shape()) : int32_of(w, site, [&](Builder& b, const Node& node) {
    const Term wanted = Term(b, reshape(b, node.input(1), {-1})).to(DType::kInt64);
    if (!op.zero_keeps_size) return wanted;
    const Term own =
        wanted.with(concat(b, {wanted.with(node.input(0)).shape(), b.integers(Shape::filled(type.rank(), 0))}))
            .slice(0, 0, type.rank());
    return where(wanted.apply(BinaryKind::kEqual, 0.0), own, wanted);
  });
  return {w.add_move(RESHAPE, {x, shape}, type.dims)};
}

Handles write_concat(NodeWriter& w, Site& site, int axis) {
  Handles parts;
  Layer layer(w, site);
  for (size_t i = 0; i < site.size(); ++i) {
    if (site[i].dims()[axis].is(0) && !(parts.empty() && i + 1 == site.size())) continue;
    Handle part = site.scaled() != nullptr ? layer.rescaled(layer.input(i)) : w.operand(site, i);
    if (!parts.empty()) {
      part = w.held_as(part, w.type_of(parts[0]).dtype);
      part = w.with_meaning(part, w.type_of(part).dtype, w.draft.quantization_of(parts[0]));
      w.draft.share_quantization(parts[0], part);
    }
    parts.push_back(part);
  }
  return {w.add_move(CONCATENATION, parts, site.result().dims(), schema::CreateConcatenationOptions(w.out, axis))};
}

Handles write_slice(NodeWriter& w, Site& site) {
  const int rank = site[0].rank();
  const TensorType& type = site.result().type;
  if (type.is_static() && type.size() == 0) return {w.constant(Tensor(type.dtype, type.shape()))};
  if (rank > kMostSlicedAxes) return w.expand(site, spell_slice);
  const auto axes = site[3].integers();
  if (!axes) unsupported("axes that only a run decides");

  // One of the lists, with an entry for every axis. The kernels add them up in int32.
  const auto for_all_axes = [&](size_t index, int64_t otherwise) {
    constexpr double kFarEnough = 1 << 29;
    return w.narrowed(site, [&](Builder& b, const Node& node) {
      ValueIds entries(rank, count_of(b, otherwise));
      for (int64_t i = 0; site.has(index) && i < std::ssize(*axes); ++i) {
        const int axis = normalize_axis((*axes)[i], rank);
        const Term entry = Term(b, node.input(index)).to(DType::kInt64).at(i);
        entries[axis] = unary(b, UnaryKind::kClamp, entry, -kFarEnough, kFarEnough);
      }
      return concat(b, entries);
    });
  };
  const auto starts = site[1].integers();
  const auto steps = site.has(4) ? site[4].integers() : std::vector<int64_t>();
  bool is_block = site[0].type.is_static() && type.is_static() && starts && steps;
  for (size_t i = 0; is_block && i < steps->size(); ++i) {
    is_block = (*steps)[i] == 1 || ((*steps)[i] > 0 && type.dims[normalize_axis((*axes)[i], rank)].is(1));
  }
  if (is_block) {
    Shape begin = Shape::filled(rank, 0);
    for (size_t i = 0; i < axes->size(); ++i) {
      const int axis = normalize_axis((*axes)[i], rank);
      begin[axis] = std::max<int64_t>((*starts)[i] + ((*starts)[i] < 0 ? site[0].dims()[axis].number() : 0), 0);
    }
    return {w.add_move(SLICE, {w.operand(site, 0), w.list(begin), w.list(type.shape())}, type.dims)};
  }
  int32_t whole_axes = (1 << rank) - 1;
  for (const int64_t axis : *axes) whole_axes &= ~(1 << normalize_axis(axis, rank));
  const Handles inputs{w.operand(site, 0), for_all_axes(1, 0), for_all_axes(2, 0), for_all_axes(4, 1)};
  return {
      w.add_move(STRIDED_SLICE, inputs, type.dims, schema::CreateStridedSliceOptions(w.out, whole_axes, whole_axes))};
}

bool mirrors_once(const Site& site, Pad::Mode mode) {
  const auto pads = site[1].integers();
  for (size_t i = 0; pads && i < pads->size(); ++i) {
    const Dim& size = site[0].dims()[i % site[0].dims().size()];
    if (size.is_number() && (*pads)[i] > size.number() - (mode == Pad::Mode::kReflect ? 1 : 0)) return false;
  }
  return true;
}

Handles write_pad(NodeWriter& w, Site& site, Pad::Mode mode) {
  const int rank = site[0].rank();
  const bool mirrors = mode == Pad::Mode::kReflect || mode == Pad::Mode::kSymmetric;
  if (!pads_outwards(site) || (mode != Pad::Mode::kConstant && !(mirrors && mirrors_once(site, mode)))) return {};
  if (site[0].dtype() == DType::kBool) return w.expand(site, computed_as(DType::kBool, DType::kInt32));
  if (rank > kMostPaddedAxes && !mirrors) unsupported("padding of more than ", kMostPaddedAxes, " axes");

  const Handle pairs = int32_of(w, site, [&](Builder& b, const Node& node) {
    return transpose(b, reshape(b, node.input(1), {2, rank}), {1, 0});
  });
  const Dims& dims = site.result().dims();
  if (mirrors) {
    const auto its_mode =
        mode == Pad::Mode::kReflect ? schema::MirrorPadMode::REFLECT : schema::MirrorPadMode::SYMMETRIC;
    return {w.add_move(MIRROR_PAD, {w.operand(site, 0), pairs}, dims, schema::CreateMirrorPadOptions(w.out, its_mode))};
  }
  const std::optional<double> given = site.has(2) ? site[2].scalar() : 0.0;
  const Handle x = given ? w.operand(site, 0) : w.exact(site, 0);
  const DType held = w.type_of(x).dtype;
  Handle fill = kNoHandle;
  if (given) {
    const double number = *given + (held == site[0].dtype() ? 0 : held == DType::kInt8 ? -128 : 128);
    // PAD fills with the zero point, and a narrow tensor that has none may yet get one.
    const std::vector<int32_t>& zeros = w.draft.quantization_of(x).zero_points;
    if (zeros.empty() ? number == 0 && size_of(held) > 2 : number == zeros[0])
      return {w.add_move(PAD, {x, pairs}, dims)};
    fill = w.constant(tensor_from(held, {}, std::vector{number}));
  } else {
    fill = w.copy_of(w.exact(site, 2));
  }
  w.draft.share_quantization(x, fill);
  return {w.add_move(PADV2, {x, pairs, fill}, dims)};
}

Handles write_gather(NodeWriter& w, const Site& site, const Gather& op) {
  const Handle x = site[0].constant ? w.weights(site.contents(0), op.axis) : w.operand(site, 0);
  return {w.add_move(GATHER, {x, int32_of(w, site, gather_indices)}, site.result().dims(),
                     schema::CreateGatherOptions(w.out, op.axis, op.batch_dims))};
}

// SCATTER_ND adds to zeros.
Handles write_scatter(NodeWriter& w, const Site& site) {
  const Handle shape = int32_of(w, site, [](Builder& b, const Node& node) { return Term(b, node.input(0)).shape(); });
  const Handle sums = w.add(SCATTER_ND, {int32_of(w, site, nd_indices), w.exact(site, 2), shape}, site.result().type);
  return {w.add(ADD, {w.exact(site, 0), sums}, site.result().type, schema::CreateAddOptions(w.out))};
}

Handles write_broadcast(NodeWriter& w, const Site& site) {
  const Handle y =
      w.add_move(BROADCAST_TO, {w.operand(site, 0), int32_of(w, site, broadcast_shape)}, site.result().dims());
  w.last_operator().version = 2;  // There is no first.
  return {y};
}

Handles write_range(NodeWriter& w, const Site& site) {
  const Handles bounds = w.derive(site, [](Builder& b, const Node& node) {
    ValueIds scalars = node.inputs;
    for (ValueId& id : scalars) id = reshape(b, id, {});
    return scalars;
  });
  return {w.add(RANGE, bounds, site.result().type)};
}

}  // namespace

Handles write_movement(NodeWriter& w, Site& site) {
  const TensorType& type = site.result().type;
  if (const auto* const op = site.as<Concat>()) return write_concat(w, site, op->axis);
  if (const auto* const op = site.as<Reshape>()) return write_reshape(w, site, *op);
  if (const auto* const op = site.as<Pad>()) return write_pad(w, site, op->mode);
  if (const auto* const op = site.as<Gather>()) return write_gather(w, site, *op);
  if (const auto* const op = site.as<Transpose>()) {
    if (type.rank() > kMostTransposedAxes) return w.expand(site, spell_transpose);
    return {w.add_move(TRANSPOSE, {w.operand(site, 0), w.list(op->permutation)}, type.dims)};
  }
  if (const auto* const op = site.as<GatherNd>(); op != nullptr && op->batch_dims == 0) {
    return {w.add_move(GATHER_ND, {w.operand(site, 0), int32_of(w, site, nd_indices)}, type.dims)};
  }
  if (const auto* const op = site.as<ScatterNd>(); op != nullptr && op->reduction == ScatterNd::Reduction::kAdd)
    return write_scatter(w, site);
  if (const auto* const op = site.as<BlockMove>();
      op != nullptr && size_of(type.dtype) != 2 && type.dtype != DType::kBool) {
    const auto block = static_cast<int32_t>(op->block);
    return {
        op->to_space
            ? w.add_move(DEPTH_TO_SPACE, w.operands(site), type.dims, schema::CreateDepthToSpaceOptions(w.out, block))
            : w.add_move(SPACE_TO_DEPTH, w.operands(site), type.dims, schema::CreateSpaceToDepthOptions(w.out, block))};
  }
  if (site.as<PadOutwards>() != nullptr) return write_pad(w, site, Pad::Mode::kConstant);
  if (site.as<Slice>() != nullptr) return write_slice(w, site);
  if (site.as<Broadcast>() != nullptr) return write_broadcast(w, site);
  if (site.as<Range>() != nullptr) return write_range(w, site);
  if (site.as<ShapeOf>() != nullptr)
    return {w.add(SHAPE, w.operands(site), type, schema::CreateShapeOptions(w.out, schema::TensorType::INT64))};
  if (site.as<NonZero>() != nullptr)
    return {w.add(WHERE,
                  w.derive(site, [](Builder& b, const Node& node) { return cast(b, node.input(0), DType::kBool); }),
                  type)};
  return {};
}

}  // namespace tercel::formats::tflite
