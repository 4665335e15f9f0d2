// Operators that sum or search along axes, and the tails of detectors.
#include "formats/common/movement.h"
#include "formats/mnn/writer/nodes.h"
#include "ir/ops/cumulative.h"
#include "ir/ops/detection.h"
#include "ir/ops/nonzero.h"
#include "ir/ops/random.h"
#include "ir/ops/suppression.h"
#include "ir/ops/top_k.h"

namespace tercel::formats::mnn {
namespace {

using namespace ir;
using namespace writing;
using enum BinaryKind;

// Whether sums of this type have to wrap, which those of floats don't.
bool wraps(DType dtype) { return is_integer(dtype) && is_held_as_float(dtype); }

Handles write_global_pool(NodeWriter& w, const Site& site, Reduce::Kind kind) {
  const Handle x = w.in_form(site, 0, Form::kPacked);
  schema::PoolBuilder table(w.file());
  table.add_is_global(true);
  table.add_type(kind == Reduce::Kind::kMax ? schema::PoolType::MAXPOOL : schema::PoolType::AVEPOOL);
  return {w.add(OpType::Pooling, {x}, table.Finish(), Form::kPacked)};
}

Handles write_reduce(NodeWriter& w, Site& site, Reduce::Kind kind) {
  using enum schema::ReductionKind;
  constexpr std::array kKinds{SUM, MEAN, PROD, MAXIMUM, MINIMUM};
  if (wraps(site[0].dtype()) && kind < Reduce::Kind::kMax)
    return w.expand(site, computed_as(site[0].dtype(), DType::kInt32));
  const int rank = site[0].rank();
  Handles inputs;
  Shape axes;
  if (const auto listed = site[1].integers()) {
    for (int axis = 0; axis < rank; ++axis) {
      if (std::ranges::count(*listed, axis) + std::ranges::count(*listed, axis - rank) > 0) axes.push_back(axis);
    }
    if (axes.empty()) return {w.operand(site, 0)};
    const bool is_pool = kind == Reduce::Kind::kMean || kind == Reduce::Kind::kMax;
    if (is_pool && w.is_packed(site, 0) && axes == identity_permutation(rank).slice(2, rank))
      return write_global_pool(w, site, kind);
    inputs = {w.plain(site, 0)};
  } else {
    // To MNN, an empty list means all axes.
    if (!site[1].type.is_static()) unsupported("an open number of axes");
    inputs = {w.plain(site, 0), w.list_operand(site, 1)};
  }
  const List<int32_t> list = axes.empty() ? List<int32_t>() : w.draft().integers(axes);
  return {w.add(OpType::Reduction, inputs,
                schema::CreateReductionParam(w.file(), kKinds.at(static_cast<size_t>(kind)), list, 0, true))};
}

// The least or the greatest of the positions that have the best value.
Results arg_reduce_by_comparing(Builder& b, const Node& node) {
  using enum Reduce::Kind;
  const ArgReduce& op = *node.op.as<ArgReduce>();
  const Term x(b, node.input(0));
  const Term places = x.with(with_rank(b, positions(x.size(op.axis)), x.rank() - op.axis));
  const Term is_best = x.apply(kEqual, x.reduce(op.kind == ArgReduce::Kind::kMax ? kMax : kMin, {op.axis}));
  const double none = op.last_of_equals ? -1 : std::numeric_limits<int32_t>::max();
  return where(is_best, places, none).reduce(op.last_of_equals ? kMax : kMin, {op.axis});
}

Handles write_arg_reduce(NodeWriter& w, Site& site, const ArgReduce& op) {
  if (!is_held_as_float(site[0].dtype()) || op.last_of_equals) return w.expand(site, arg_reduce_by_comparing);
  const OpType type = op.kind == ArgReduce::Kind::kMax ? OpType::ArgMax : OpType::ArgMin;
  const Handle best = w.add(type, {w.plain(site, 0)}, schema::CreateArgMax(w.file(), 0, 1, op.axis));
  return {w.add(OpType::Unsqueeze, {best}, schema::CreateSqueezeParam(w.file(), w.draft().integers(Shape{op.axis})))};
}

// An element's rank is the number of those that come before it.
Results top_k_by_comparing(Builder& b, const Node& node) {
  const Term x(b, node.input(0));
  const Term places = positions(x.size(-1));
  const Term own = x.unsqueeze({-1});
  const Term others = x.unsqueeze({-2});
  const Term is_earlier = places < places.unsqueeze({1});
  const Term wins_tie = own.apply(kEqual, others) & is_earlier;
  const Term comes_before = (own < others).apply(kOr, wins_tie).to(DType::kInt64);
  const Term ranks = x.with(reduce(b, Reduce::Kind::kSum, comes_before, Shape{-1}, false)).unsqueeze({-2});
  const Term wanted = positions(x.with(reshape(b, node.input(1), {1})).to(DType::kInt64)).unsqueeze({1});
  const Term is_picked = ranks.apply(kEqual, wanted);
  const auto picked = [&](Term values) {
    return reduce(b, Reduce::Kind::kSum, where(is_picked, values, 0), Shape{-1}, false);
  };
  return ValueIds{picked(others), picked(places)};
}

// MNN's kernel leaves equals in any order. Short lists of integers are often axes and sizes, where that matters.
Handles write_top_k(NodeWriter& w, Site& site, const TopK& op) {
  constexpr int64_t kMostCompared = 64;
  if (op.axis != site[0].rank() - 1 || !op.greatest) return w.expand(site, along_last_axis);
  const Dim& length = site[0].dims().back();
  if (is_integer(site[0].dtype()) && length.is_number() && length.number() <= kMostCompared)
    return w.expand(site, top_k_by_comparing);
  w.note("MNN's TopK may put equal elements in another order");
  return w.add_node(OpType::TopKV2, {w.plain(site, 0), w.list_operand(site, 1)}, 2,
                    schema::CreateTopKV2(w.file(), true));
}

Handles write_cumulative(NodeWriter& w, Site& site, const Cumulative& op) {
  if (op.kind != Cumulative::Kind::kSum) return {};
  if (wraps(site[0].dtype())) return w.expand(site, computed_as(site[0].dtype(), DType::kInt32));
  return {w.add(OpType::CumSum, {w.plain(site, 0), w.list_operand(site, 1)},
                schema::CreateCumSum(w.file(), op.exclusive, op.reverse))};
}

Results with_corners(Builder& b, const Node& node) {
  const Term boxes(b, node.input(NonMaxSuppression::kBoxes));
  const Term centres = boxes.slice(2, 0, 2);
  const Term half = boxes.slice(2, 2, 4) * 0.5;
  return concat(b, {centres - half, centres + half}, 2);
}

Handles write_suppression(NodeWriter& w, const Site& site, const NonMaxSuppression& op) {
  using enum NonMaxSuppression::Operand;
  if (site.has(kSigma) && site[kSigma].scalar() != 0.0) unsupported("soft suppression");
  const Handles parts = w.derive_plain(site, [&](Builder& b, const Node& node) {
    const Term scores(b, node.input(kScores));
    const Term limit = scores.with(node.input(kMaxOverlap));
    const Term classes_and_boxes = scores.with(size_product(b, scores, 1, 3));
    return ValueIds{op.centred ? with_corners(b, node).ids[0] : node.input(kBoxes),
                    scores,
                    scores.with(node.input(kMaxPerClass)).to(DType::kInt64).apply(kMax, 0.0),
                    op.drops_at_limit ? limit * (1 - 0x1p-24) : limit,
                    site.has(kMinScore) ? node.input(kMinScore) : scores.constant(std::numeric_limits<float>::lowest()),
                    reshape(b, scores, {-1}),
                    concat(b, {classes_and_boxes, scores.size(2), count_of(b, 1)})};
  });
  const Handle kept = w.add(OpType::NonMaxSuppressionV2, {parts.begin(), parts.begin() + 5});
  const Handle terms = w.binary(schema::BinaryKind::MUL, kept, parts[6]);
  const Handle places =
      w.add(OpType::Reduction, {terms},
            schema::CreateReductionParam(w.file(), schema::ReductionKind::SUM, w.draft().integers(Shape{1})));
  return {kept, w.add(OpType::GatherV2, {parts[5], places, w.scalar(DType::kInt32, 0)})};
}

// MNN's kernel has only the fast kind of suppression, counts boxes for slots, and leaves the unused slots as they were.
Handles write_detection(NodeWriter& w, const Site& site, const DetectBoxes& op) {
  const bool takes_floats = is_float(site[0].dtype()) && is_float(site[1].dtype()) && is_float(site[2].dtype());
  if (op.suppression != DetectBoxes::Suppression::kAcrossClasses || op.classes_per_box != 1 || !takes_floats) return {};
  const auto scales = w.file().CreateVector(std::vector{op.y_scale, op.x_scale, op.height_scale, op.width_scale});
  const DraftTable table = schema::CreateDetectionPostProcessParam(
      w.file(), static_cast<int32_t>(op.max_detections), 1, static_cast<int32_t>(op.max_per_class), op.min_score,
      op.max_overlap, static_cast<int32_t>(op.classes), false, scales);
  Handles results =
      w.add_node(OpType::DetectionPostProcess, {w.plain(site, 0), w.plain(site, 1), w.plain(site, 2)}, 4, table);
  for (size_t i = 0; i < DetectBoxes::kCount; ++i) {
    const Handle slots = w.derive_plain(site, [&](Builder& b, const Node& /*node*/) {
      return with_rank(b, positions(count_of(b, op.max_detections)).to(DType::kFloat32),
                       i == DetectBoxes::kBoxes ? 2 : 1);
    })[0];
    const Handle is_used = w.binary(schema::BinaryKind::LESS, slots, results[DetectBoxes::kCount]);
    results[i] = w.add(OpType::Select, {is_used, results[i], w.scalar(DType::kFloat32, 0)});
  }
  return results;
}

// It finds the positive elements. Without a table, its result has a row for every element.
Handles write_non_zero(NodeWriter& w, const Site& site) {
  const Handles truths =
      w.derive_plain(site, [](Builder& b, const Node& node) { return cast(b, node.input(0), DType::kBool); });
  return {w.add(OpType::Where, truths, schema::CreateExtra(w.file()))};
}

Handles write_random(NodeWriter& w, const Site& site, const Random& op) {
  w.note("random numbers are drawn by the runtime, and differ from the source's");
  const OpType type = op.distribution == Random::Distribution::kUniform ? OpType::RandomUniform : OpType::RandomNormal;
  return {w.add(type, {w.list_operand(site, 0)}, schema::CreateRandomUniform(w.file()))};
}

}  // namespace

Handles write_search(NodeWriter& w, Site& site) {
  if (const auto* const op = site.as<Reduce>()) return write_reduce(w, site, op->kind);
  if (const auto* const op = site.as<ArgReduce>()) return write_arg_reduce(w, site, *op);
  if (const auto* const op = site.as<TopK>()) return write_top_k(w, site, *op);
  if (const auto* const op = site.as<Cumulative>()) return write_cumulative(w, site, *op);
  if (const auto* const op = site.as<NonMaxSuppression>()) return write_suppression(w, site, *op);
  if (const auto* const op = site.as<DetectBoxes>()) return write_detection(w, site, *op);
  if (const auto* const op = site.as<Random>()) return write_random(w, site, *op);

  return site.as<NonZero>() != nullptr ? write_non_zero(w, site) : Handles();
}

}  // namespace tercel::formats::mnn
