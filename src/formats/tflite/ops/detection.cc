// The custom operator that the TensorFlow Object Detection API ends its models with.
#include "ir/ops/detection.h"

// No string is read as a number here. This keeps the code for that from needing the compiled library.
#define FLATBUFFERS_LOCALE_INDEPENDENT 0
#include <flatbuffers/flexbuffers.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "formats/tflite/lowering.h"

namespace tercel::formats::tflite {
namespace {

using namespace ir;

// A FlexBuffer map of numbers.
class Options {
 public:
  // The copy is aligned, and a zero follows it, since the library's verifier doesn't check that keys end.
  explicit Options(std::span<const std::byte> stored) : size_(stored.size()), bytes_(size_ + 1) {
    require(size_ > 0, "it has no options");
    std::memcpy(bytes_.data(), stored.data(), size_);
    std::vector<uint8_t> seen;  // Without it, values that are shared would be verified again and again.
    require(flexbuffers::VerifyBuffer(bytes_.data(), size_, &seen) && root().IsMap(), "its options are corrupt");
  }

  float real(const char* name) const { return static_cast<float>(number(name, std::numeric_limits<float>::max())); }
  int32_t integer(const char* name) const {
    return static_cast<int32_t>(number(name, std::numeric_limits<int32_t>::max()));
  }
  int32_t integer_or(const char* name, int32_t otherwise) const {
    return find(name).IsNull() ? otherwise : integer(name);
  }

 private:
  flexbuffers::Reference root() const { return flexbuffers::GetRoot(bytes_.data(), size_); }

  // The library's own search trusts that a map has as many keys as values.
  flexbuffers::Reference find(std::string_view name) const {
    const flexbuffers::Map map = root().AsMap();
    const flexbuffers::TypedVector keys = map.Keys();
    for (size_t i = 0; i < std::min(keys.size(), map.size()); ++i) {
      if (keys[i].AsKey() == name) return map.Values()[i];
    }
    return {};
  }

  double number(const char* name, double limit) const {
    const flexbuffers::Reference value = find(name);
    require(!value.IsNull(), "the option ", name, " is missing");
    require((value.IsNumeric() || value.IsBool()) && !std::isnan(value.AsDouble()), "the option ", name,
            " is not a number");
    return std::clamp(value.AsDouble(), -limit, limit);
  }

  size_t size_;
  std::vector<uint8_t> bytes_;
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
  const DetectBoxes op{.classes = options.integer("num_classes"),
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
                       .anchors = encoding_of(c, 2)};
  return c.b.add_node(op, c.inputs());
}

constexpr Lowering kLowerings[] = {
    {schema::Builtin::CUSTOM, 3, lower_detection, Elements::kAny, "TFLite_Detection_PostProcess", lower_detection},
};

}  // namespace

Lowerings detection_lowerings() { return kLowerings; }

}  // namespace tercel::formats::tflite
