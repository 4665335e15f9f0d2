#include "formats/writing/expansions.h"
#include "ir/ops/detection.h"
#include "ir/ops/suppression.h"
#include "ir/ops/top_k.h"

namespace tercel::formats::writing {
namespace {

using namespace ir;
using enum BinaryKind;

constexpr float kLowest = std::numeric_limits<float>::lowest();

Term column(Term matrix, int64_t index) {
  return matrix.gather(matrix.builder().scalar(DType::kInt64, static_cast<double>(index)), 1);
}

// x with `count` more entries along the first axis.
Term extended(Term x, int64_t count, double fill) {
  if (count == 0) return x;
  Builder& b = x.builder();
  return x.with(concat(b, {x, x.constant(fill).broadcast({count_of(b, count), x.sizes(1, x.rank())})}));
}

Term corners_of(Term centres, Term sizes) {
  const Term half = sizes * 0.5;
  return centres.with(concat(centres.builder(), {centres - half, centres + half}, centres.rank() - 1));
}

// [anchors, 4]
Term decoded_boxes(const DetectBoxes& op, Term offsets, Term anchors) {
  const Term scales = offsets.with(
      offsets.builder().constant(Tensor::of<float>({4}, {op.y_scale, op.x_scale, op.height_scale, op.width_scale})));
  const Term steps = offsets.slice(1, 0, 4) / scales;
  const Term sizes = anchors.slice(1, 2, 4);
  const Term centres = steps.slice(1, 0, 2) * sizes + anchors.slice(1, 0, 2);
  return corners_of(centres, steps.slice(1, 2, 4).apply(UnaryKind::kExp) * sizes);
}

}  // namespace

// The lists are filled up to their fixed lengths at once, so that no runtime meets an empty one.
Results spell_detection(Builder& b, const Node& node) {
  const DetectBoxes& op = *node.op.as<DetectBoxes>();
  const Term boxes = decoded_boxes(op, Term(b, node.input(0)).squeeze({0}), {b, node.input(2)});
  const Term scores = Term(b, node.input(1)).squeeze({0}).slice(1, -op.classes, kMaxElements);
  const bool is_across = op.suppression == DetectBoxes::Suppression::kAcrossClasses;
  const Term rivals = (is_across ? scores.reduce(Reduce::Kind::kMax, {1}) : scores).transpose({1, 0});
  const int64_t most = op.max_detections;
  const ValueIds kept =
      b.add_node(NonMaxSuppression{},
                 {boxes.unsqueeze({0}), rivals.unsqueeze({0}), count_of(b, is_across ? most : op.max_per_class),
                  boxes.constant(op.max_overlap), boxes.constant(std::nextafter(op.min_score, kLowest))});
  const Term found = boxes.with(kept[NonMaxSuppression::kKept]);
  const Term count = found.size(0).apply(kMin, count_of(b, most));
  const ValueIds best = b.add_node(
      TopK{}, {extended(boxes.with(kept[NonMaxSuppression::kKeptScores]), most, kLowest), count_of(b, most)});
  const Term chosen = extended(found, most, 0).gather(best[TopK::kIndices]);
  const Term anchors = column(chosen, 2);

  ValueIds named{unsqueeze(b, best[TopK::kValues], Shape{1}), chosen.slice(1, 1, 2)};
  const int64_t each = std::min(op.slots_per_detection(), op.classes);
  if (is_across) named = b.add_node(TopK{1}, {scores.gather(anchors), count_of(b, each)});
  const Term is_used = (positions(count_of(b, most)) < count).unsqueeze({1, 2});
  const auto in_slots = [&](Term values, int64_t width) {
    const Term all = where(is_used, values.to(DType::kFloat32), 0).broadcast({b.integers({most, each, width})});
    const Term wide = extended(all.transpose({1, 0, 2}), op.slots_per_detection() - each, 0).transpose({1, 0, 2});
    const int64_t unused = most * (op.classes_per_box - op.slots_per_detection());
    return extended(all.with(reshape(b, wide, {-1, width})), unused, 0);
  };
  const auto per_slot = [&](ValueId values) {
    return reshape(b, in_slots(boxes.with(values).unsqueeze({2}), 1), {1, -1});
  };
  return ValueIds{in_slots(boxes.gather(anchors).unsqueeze({1}), 4).unsqueeze({0}), per_slot(named[TopK::kIndices]),
                  per_slot(named[TopK::kValues]), count.to(DType::kFloat32)};
}

Results spell_suppression(Builder& b, const Node& node) {
  using enum NonMaxSuppression::Operand;
  constexpr int64_t kMostLists = 1024;
  const NonMaxSuppression& op = *node.op.as<NonMaxSuppression>();
  Term boxes(b, node.input(kBoxes));
  const Term scores = boxes.with(node.input(kScores));
  const Dims lists(scores.value().dims().begin(), scores.value().dims().begin() + 2);
  if (!all_numbers(lists) || element_count(to_shape(lists)) > kMostLists)
    unsupported("suppression for ", lists, " images and classes");
  if (node.input(kSigma) != kNoValue && b[node.input(kSigma)].scalar() != 0.0) unsupported("soft suppression");
  if (op.centred) boxes = corners_of(boxes.slice(2, 0, 2), boxes.slice(2, 2, 4));

  const auto scalar = [&](ValueId id) { return boxes.with(reshape(b, id, {})); };
  const Term most = scalar(node.input(kMaxPerClass))
                        .to(DType::kInt64)
                        .apply(kMin, scalar(scores.size(2)))
                        .apply(kMax, 0.0)
                        .to(DType::kInt32);
  const Term overlap = scalar(node.input(kMaxOverlap));
  const Term least = node.input(kMinScore) != kNoValue ? scalar(node.input(kMinScore)) : scores.constant(kLowest);
  ValueIds rows;
  ValueIds kept_scores;
  for_each_position(to_shape(lists), [&](const Shape& list) {
    const auto at = [&](Term x, int64_t index) {
      return x.gather(b.scalar(DType::kInt64, static_cast<double>(index)));
    };
    const Term own = at(at(scores, list[0]), list[1]);
    const Term kept =
        boxes.with(b.add(SuppressInList{{}, op.drops_at_limit}, {at(boxes, list[0]), own, most, overlap, least}));
    const Term last = kept.to(DType::kInt64).unsqueeze({1}) * boxes.with(b.integers({0, 0, 1}));
    rows.push_back(last + boxes.with(b.integers({list[0], list[1], 0})));
    kept_scores.push_back(own.gather(kept));
  });
  return ValueIds{concat(b, rows), concat(b, kept_scores)};
}

}  // namespace tercel::formats::writing
