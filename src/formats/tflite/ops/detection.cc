// The custom operator that the TensorFlow Object Detection API ends its models with.
#include "ir/ops/detection.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "formats/tflite/flex_map.h"
#include "formats/tflite/lowering.h"

namespace tercel::formats::tflite {
namespace {

using namespace ir;

// A FlexBuffer map of numbers.
class Options {
 public:
  explicit Options(std::span<const std::byte> stored) {
    require(!stored.empty(), "it has no options");
    std::optional<FlexMap> map = read_flex_map(stored);
    if (!map) invalid("its options are corrupt");
    entries_ = std::move(map->entries);
  }

  float real(const char* name) const { return static_cast<float>(number(name, std::numeric_limits<float>::max())); }
  int32_t integer(const char* name) const {
    return static_cast<int32_t>(number(name, std::numeric_limits<int32_t>::max()));
  }
  int32_t integer_or(const char* name, int32_t otherwise) const {
    return entries_.contains(name) ? integer(name) : otherwise;
  }

 private:
  double number(const char* name, double limit) const {
    const auto found = entries_.find(name);
    require(found != entries_.end(), "the option ", name, " is missing");
    double value = std::numeric_limits<double>::quiet_NaN();
    if (const auto* const whole = std::get_if<int64_t>(&found->second)) value = static_cast<double>(*whole);
    if (const auto* const real = std::get_if<double>(&found->second)) value = *real;
    require(!std::isnan(value), "the option ", name, " is not a number");
    return std::clamp(value, -limit, limit);
  }

  Attributes entries_;
};

DetectBoxes::Encoding encoding_of(Context& c, size_t index) {
  if (is_float(c.b[c.input(index)].dtype())) return {};
  const Affine affine = c.input_affine(index);
  return {affine.scale, affine.zero};
}

ValueIds lower_detection(Context& c) {
  constexpr int32_t kUsualDetectionsPerClass = 100;
  using enum DetectBoxes::Suppression;
  const Options options(c.custom_options().data);
  const DetectBoxes op{{.classes = options.integer("num_classes"),
                        .max_detections = options.integer("max_detections"),
                        .classes_per_box = options.integer("max_classes_per_detection"),
                        .max_per_class = options.integer_or("detections_per_class", kUsualDetectionsPerClass),
                        .suppression = options.integer_or("use_regular_nms", 0) != 0 ? kWithinClasses : kAcrossClasses,
                        .min_score = options.real("nms_score_threshold"),
                        .max_overlap = options.real("nms_iou_threshold"),
                        .y_scale = options.real("y_scale"),
                        .x_scale = options.real("x_scale"),
                        .height_scale = options.real("h_scale"),
                        .width_scale = options.real("w_scale"),
                        .offsets = encoding_of(c, 0),
                        .scores = encoding_of(c, 1),
                        .anchors = encoding_of(c, 2)}};
  return c.b.add_node(op, c.inputs());
}

constexpr Lowering kDetectionLowerings[] = {
    {schema::Builtin::CUSTOM, 3, lower_detection, Elements::kAny, "TFLite_Detection_PostProcess", lower_detection},
};

}  // namespace

Lowerings detection_lowerings() { return kDetectionLowerings; }

}  // namespace tercel::formats::tflite
