// The tails of object detectors.

#include "ir/ops/detection.h"

#include <algorithm>
#include <cmath>

#include "formats/common/shapes.h"
#include "formats/mnn/lowering.h"
#include "ir/ops/suppression.h"
#include "ir/ops/top_k.h"

namespace tercel::formats::mnn {
namespace {

using namespace ir;
using enum BinaryKind;

ValueId real(Builder& b, float value) { return b.scalar(DType::kFloat32, value); }
ValueId float_constant(Builder& b, const std::vector<int64_t>& shape, const std::vector<float>& values) {
  return b.constant(Tensor::of(shape, values));
}
ValueId column(Builder& b, ValueId matrix, int index) {
  return b.add(Gather{1}, {matrix, b.scalar(DType::kInt64, index)});
}

// (boxes, scores, the most to keep, overlap limit?, least score?) -> the indices of those kept. With scores for batches
// and classes, it is ONNX's operator.
ValueId lower_non_max_suppression(Context& c) {
  Builder& b = c.b;
  const bool is_batch = b[c.input(1)].rank() > 1;
  const ValueId boxes = b[c.input(0)].rank() == 2 ? unsqueeze(b, c.input(0), Shape{0}) : c.input(0);
  const ValueId scores = is_batch ? c.input(1) : reshape(b, c.input(1), {1, 1, -1});
  const ValueId most = non_negative(b, c.list_input(2), "the number of boxes");
  const ValueId kept = b.add(NonMaxSuppression{}, {boxes, scores, most, c.has_input(3) ? c.input(3) : real(b, 0),
                                                   c.has_input(4) ? c.input(4) : kNoValue});
  return cast(b, is_batch ? kept : column(b, kept, 2), DType::kInt32);
}

ValueIds lower_detection_post_process(Context& c) {
  using enum DetectBoxes::Suppression;
  const auto& table = c.parameters<schema::DetectionPostProcessParam>();
  const auto& scales = items(table.center_size_encoding());
  require(scales.size() == 4, "expected 4 scales, got ", scales.size());
  const DetectBoxes op{{.classes = table.class_count(),
                        .max_detections = table.max_detections(),
                        .classes_per_box = table.max_classes_per_detection(),
                        .max_per_class = table.detections_per_class(),
                        .suppression = table.use_regular_nms() ? kWithinClasses : kAcrossClasses,
                        .min_score = table.score_threshold(),
                        .max_overlap = table.iou_threshold(),
                        .y_scale = scales[0],
                        .x_scale = scales[1],
                        .height_scale = scales[2],
                        .width_scale = scales[3]}};
  return c.b.add_node(op, c.inputs());
}

// (left, top, right, bottom) about their centre, in pixels, for the boxes of one cell.
std::vector<float> prior_corners(const schema::PriorBox& table) {
  constexpr size_t kMostEntries = 256;
  const auto& min_sizes = items(table.min_sizes());
  const auto& max_sizes = items(table.max_sizes());
  require(min_sizes.size() > 0 && (max_sizes.size() == 0 || max_sizes.size() == min_sizes.size()), "there are ",
          min_sizes.size(), " least and ", max_sizes.size(), " greatest sizes");
  if (std::max(min_sizes.size(), items(table.aspect_ratios()).size()) > kMostEntries) {
    unsupported("more than ", kMostEntries, " sizes or aspect ratios");
  }
  std::vector<float> ratios = {1};
  for (const float ratio : items(table.aspect_ratios())) {
    require(ratio > 0, "an aspect ratio is ", ratio);
    if (std::ranges::any_of(ratios, [&](float other) { return std::abs(other - ratio) < 1e-6F; })) continue;
    ratios.push_back(ratio);
    if (table.flip()) ratios.push_back(1 / ratio);
  }
  std::vector<float> corners;
  const auto add = [&](float size, float ratio) {
    const float right = size * std::sqrt(ratio) / 2;
    const float bottom = size / std::sqrt(ratio) / 2;
    corners.insert(corners.end(), {-right, -bottom, right, bottom});
  };
  for (uint32_t i = 0; i < min_sizes.size(); ++i) {
    add(min_sizes[i], 1);
    if (max_sizes.size() > 0) add(std::sqrt(min_sizes[i] * max_sizes[i]), 1);
    for (const float ratio : std::span(ratios).subspan(1)) add(min_sizes[i], ratio);
  }
  return corners;
}

// (features, image) -> [1, 2, 4 * boxes, 1]: the corners of each cell's boxes as fractions of the image, then their
// variances. Only the inputs' sizes matter.
Operand lower_prior_box(Context& c) {
  Builder& b = c.b;
  const auto& table = c.parameters<schema::PriorBox>();
  const auto size_of_input = [&](size_t index, int spatial_axis) {
    return axis_size(b, c.input_of_rank(index, 4), spatial_axis + (has_channels_last(c.layout(index)) ? 1 : 2));
  };
  // What one axis adds to the four corners of each cell, and to the image's four sizes.
  const auto along = [&](int axis, int32_t pixels, int32_t step, const std::vector<float>& shares) {
    const ValueId cells = size_of_input(0, axis);
    const ValueId side =
        pixels > 0 ? real(b, static_cast<float>(pixels)) : cast(b, size_of_input(1, axis), DType::kFloat32);
    const ValueId pitch =
        step > 0 ? real(b, static_cast<float>(step)) : binary(b, kDiv, side, cast(b, cells, DType::kFloat32));
    const ValueId middles = binary_scalar(b, kAdd, cast(b, count_up(b, cells), DType::kFloat32), table.offset());
    const ValueId mask = float_constant(b, {4}, shares);
    return std::pair{binary(b, kMul, laid_along(b, binary(b, kMul, middles, pitch), axis, 4), mask),
                     binary(b, kMul, side, mask)};
  };
  const auto [rows, height] = along(0, table.image_height(), table.step_height(), {0, 1, 0, 1});
  const auto [columns, width] = along(1, table.image_width(), table.step_width(), {1, 0, 1, 0});
  const std::vector<float> corners = prior_corners(table);
  const ValueId centres = binary(b, kAdd, rows, columns);
  const ValueId in_pixels = binary(b, kAdd, centres, float_constant(b, {std::ssize(corners) / 4, 4}, corners));
  ValueId boxes = binary(b, kDiv, in_pixels, binary(b, kAdd, height, width));
  if (table.clip()) boxes = binary_scalar(b, kMin, binary_scalar(b, kMax, boxes, 0), 1);

  const std::vector<float> listed(items(table.variances()).begin(), items(table.variances()).end());
  require(listed.size() == 1 || listed.size() == 4, "expected 1 or 4 variances, got ", listed.size());
  const ValueId variances = b.add(Broadcast{}, {float_constant(b, {std::ssize(listed)}, listed), shape_of(b, boxes)});
  return {reshape(b, concat(b, {boxes, variances}), {1, 2, -1, 1}), Layout::NC4HW4};
}

// All are [boxes, 4]. The shifts move each box's centre, and scale its size by their exponential.
ValueId shifted_boxes(Builder& b, ValueId boxes, ValueId shifts) {
  const ValueId low = slice(b, boxes, 1, 0, 2);
  const ValueId high = slice(b, boxes, 1, 2, 4);
  const ValueId size = binary(b, kSub, high, low);
  const ValueId old_centre = binary_scalar(b, kMul, binary(b, kAdd, low, high), 0.5);
  const ValueId centre = binary(b, kAdd, binary(b, kMul, slice(b, shifts, 1, 0, 2), size), old_centre);
  const ValueId new_size = binary(b, kMul, unary(b, UnaryKind::kExp, slice(b, shifts, 1, 2, 4)), size);
  const ValueId half = binary_scalar(b, kMul, new_size, 0.5);
  return concat(b, {binary(b, kSub, centre, half), binary(b, kAdd, centre, half)}, 1);
}

// Caffe's SSD: (shifts, scores, priors), and for RefineDet also (objectness, first shifts) -> [1, 1, found, 6] of
// (class, score, left, top, right, bottom), best first. As in MNN, class 0 is the background, all classes share their
// boxes and these are coded by centre and size, whatever the table says.
Operand lower_detection_output(Context& c) {
  Builder& b = c.b;
  const auto& table = c.parameters<schema::DetectionOutput>();
  require(table.class_count() > 1, "there are ", table.class_count(), " classes with the background");
  require(table.keep_top_k() > 0, "it keeps ", table.keep_top_k(), " boxes");
  const ValueId priors = reshape(b, c.input(2), {2, -1, 4});
  const ValueId variances = b.add(Gather{}, {priors, b.scalar(DType::kInt64, 1)});
  ValueId boxes = b.add(Gather{}, {priors, b.scalar(DType::kInt64, 0)});
  const auto per_box = [&](size_t index, int64_t count) {
    return reshape_to(b, c.input(index), {axis_size(b, priors, 1), b.integers({count})});
  };
  ValueId scores = slice(b, per_box(1, table.class_count()), 1, 1, table.class_count());
  if (c.has_input(4)) {
    boxes = shifted_boxes(b, boxes, binary(b, kMul, per_box(4, 4), variances));
    const ValueId is_nothing = binary_scalar(b, kLess, slice(b, per_box(3, 2), 1, 1, 2), table.objectness_score());
    scores = b.add(Select{}, {is_nothing, real(b, 0), scores});
  }
  boxes = shifted_boxes(b, boxes, binary(b, kMul, per_box(0, 4), variances));

  const ValueId most = b.integers({table.keep_top_k()});
  const ValueIds kept =
      b.add_node(NonMaxSuppression{}, {unsqueeze(b, boxes, Shape{0}), unsqueeze(b, swap_last_axes(b, scores), Shape{0}),
                                       most, real(b, table.nms_threshold()), real(b, table.confidence_threshold())});
  const ValueId kept_scores = kept[NonMaxSuppression::kKeptScores];
  const ValueIds best = b.add_node(TopK{}, {kept_scores, binary(b, kMin, most, axis_size(b, kept_scores, 0))});
  const ValueId found = b.add(Gather{}, {kept[NonMaxSuppression::kKept], best[TopK::kIndices]});
  const ValueId classes = cast(b, binary_scalar(b, kAdd, slice(b, found, 1, 1, 2), 1), DType::kFloat32);
  const ValueId rows =
      concat(b, {classes, with_rank(b, best[TopK::kValues], 2), b.add(Gather{}, {boxes, column(b, found, 2)})}, 1);
  return {unsqueeze(b, rows, Shape{0, 1}), Layout::NC4HW4};
}

using Type = schema::OpType;

constexpr Lowering kDetectionLowerings[] = {
    {Type::DetectionOutput, lower_detection_output},
    {Type::DetectionPostProcess, lower_detection_post_process},
    {Type::NonMaxSuppression, lower_non_max_suppression},
    {Type::NonMaxSuppressionV2, lower_non_max_suppression},
    {Type::PriorBox, lower_prior_box},
};

}  // namespace

Lowerings detection_lowerings() { return kDetectionLowerings; }

}  // namespace tercel::formats::mnn
