#include "ir/ops/detection.h"

#include <cmath>
#include <limits>

#include "base/check.h"

namespace tercel::ir {
namespace {

constexpr int kCoordinates = DetectBoxes::kCoordinates;
constexpr int32_t kMaxIndex = std::numeric_limits<int32_t>::max();
constexpr int64_t kMaxSlots = 1 << 20;  // Real models have hundreds.

bool is_byte(DType dtype) { return dtype == DType::kUInt8 || dtype == DType::kInt8; }

plain::Rows rows_of(Call& call, size_t index, DetectBoxes::Encoding encoding) {
  const View& view = call.input(index);
  if (view.dtype() == DType::kUInt8) return {call.read<uint8_t>(index), view.shape.back(), encoding};
  if (view.dtype() == DType::kInt8) return {call.read<int8_t>(index), view.shape.back(), encoding};
  return {call.read<float>(index), view.shape.back(), encoding};
}

void check_operand(const Value& operand, std::string_view what, int rank, DetectBoxes::Encoding encoding) {
  if (!is_float(operand.dtype()) && !is_byte(operand.dtype())) unsupported(what, " of type ", operand.dtype());
  require(operand.rank() == rank, "expected ", rank, " dimensions in the ", what, ", got the shape ", operand.dims());
  require(encoding.scale > 0 && std::isfinite(encoding.scale), "the ", what, " have the scale ", encoding.scale);
}

void check_attributes(const DetectBoxes& op) {
  const auto expect_positive = [](int32_t count, std::string_view what) {
    require(count > 0, "expected a positive number of ", what, ", got ", count);
  };
  expect_positive(op.classes, "classes");
  expect_positive(op.max_detections, "detections");
  expect_positive(op.classes_per_box, "classes per detection");
  if (op.suppression == DetectBoxes::Suppression::kWithinClasses) {
    expect_positive(op.max_per_class, "detections per class");
  }
  require(op.max_overlap > 0 && op.max_overlap <= 1, "expected an overlap threshold in (0, 1], got ", op.max_overlap);
  require(!std::isnan(op.min_score), "the score threshold is NaN");
  for (const float scale : {op.y_scale, op.x_scale, op.height_scale, op.width_scale}) {
    require(scale != 0 && std::isfinite(scale), "the box offsets can't be divided by ", scale);
  }
}

void check_anchor_shapes(const Dims& offsets, const Dims& scores, const Dims& anchors, int64_t classes) {
  if (!offsets[0].may_be(1) || !scores[0].may_be(1)) unsupported("a batch of several images");
  require(offsets[1].may_be(anchors[0]) && scores[1].may_be(anchors[0]), "the box offsets ", offsets, ", scores ",
          scores, " and anchors ", anchors, " differ in their number of boxes");
  require((!offsets[2].is_number() || offsets[2].number() >= kCoordinates) && anchors[1].may_be(kCoordinates),
          "expected four coordinates a box, got the offsets ", offsets, " and anchors ", anchors);
  require(scores[2].may_be(classes) || scores[2].may_be(classes + 1), "expected scores for ", classes,
          " classes, with or without the background, got the shape ", scores);
  if (anchors[0].is_number() && anchors[0].number() > kMaxIndex) {
    fail(ErrorKind::kLimitExceeded, "there are more than ", kMaxIndex, " anchors");
  }
}

}  // namespace

std::string DetectBoxes::describe() const {
  return text("detect_boxes classes=", classes, " max=", max_detections,
              suppression == Suppression::kWithinClasses ? text(" per_class=", max_per_class) : "",
              classes_per_box == 1 ? "" : text(" classes_per_box=", classes_per_box), " min_score=", min_score,
              " max_overlap=", max_overlap);
}

std::vector<TensorType> DetectBoxes::infer(const Operands& in) const {
  in.expect_at_most(3);
  check_attributes(*this);
  check_operand(in[0], "box offsets", 3, offsets);
  check_operand(in[1], "scores", 3, scores);
  check_operand(in[2], "anchors", 2, anchors);
  check_anchor_shapes(in[0].dims(), in[1].dims(), in[2].dims(), classes);
  const int64_t slots = int64_t{max_detections} * classes_per_box;
  if (slots > kMaxSlots) fail(ErrorKind::kLimitExceeded, slots, " detections are over the limit of ", kMaxSlots);
  const TensorType list{DType::kFloat32, {1, slots}};
  return {list.with_dims({1, slots, kCoordinates}), list, list, list.with_dims({1})};
}

void DetectBoxes::evaluate(Call& call) const {
  plain::detect_boxes(
      *this, rows_of(call, 0, offsets), rows_of(call, 1, scores), rows_of(call, 2, anchors),
      {call.write<float>(kBoxes), call.write<float>(kClasses), call.write<float>(kScores), call.write<float>(kCount)},
      call.temporary<uint8_t>(plain::detection_scratch_bytes(*this, call.input(2).shape[0])));
}

}  // namespace tercel::ir
