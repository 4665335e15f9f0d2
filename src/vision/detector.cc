#include "vision/detector.h"

#include <algorithm>
#include <cmath>

#include "api/diagnostics.h"
#include "ir/ops/detection.h"

namespace tercel::vision {
namespace {

using enum ir::DetectBoxes::Result;

float to_pixels(float fraction, int64_t side) {
  return fraction > 0 ? std::min(fraction, 1.0F) * static_cast<float>(side) : 0;
}

}  // namespace

Detector::Tail Detector::find_tail(const Model& model) {
  constexpr std::string_view kKind = "an object detector";
  expect_image_input(model, kKind);
  const ir::Graph& graph = model_file(model).main.graph;
  const ir::Uses uses(graph);
  for (const ir::Node& node : graph.nodes) {
    const auto* const op = node.op.as<ir::DetectBoxes>();
    if (op == nullptr) continue;
    Tail tail{.classes = op->classes};
    for (size_t output = 0; output < graph.outputs.size(); ++output) {
      const auto result = std::ranges::find(node.outputs, origin_of(uses, graph.outputs[output].value));
      if (result != node.outputs.end()) tail.outputs[result - node.outputs.begin()] = output;
    }
    if (tail.outputs[kBoxes] && tail.outputs[kClasses] && tail.outputs[kScores]) return tail;
  }
  refuse_model(model, kKind, "its outputs are not the boxes, classes and scores of a detection operator");
}

Detector::Detector(const Model& model, const Options& options)
    : tail_(find_tail(model)), pipeline_(model, options, *tail_.outputs[kClasses], {tail_.classes}) {}

std::vector<Detection> Detector::operator()(const Image& image, size_t top, float threshold) {
  const std::vector<std::vector<float>> outputs = pipeline_.run(image);
  const std::vector<float>& boxes = outputs[*tail_.outputs[kBoxes]];
  const std::vector<float>& classes = outputs[*tail_.outputs[kClasses]];
  const std::vector<float>& scores = outputs[*tail_.outputs[kScores]];

  std::vector<Detection> found;
  for (size_t slot = 0; slot < scores.size(); ++slot) {
    const std::span box(&boxes[4 * slot], 4);
    const bool unused = box[0] == box[2] && box[1] == box[3];
    if (unused || !(scores[slot] >= threshold)) continue;
    const int64_t class_index = std::llround(classes[slot]);
    found.push_back({pipeline_.labels()[class_index],
                     class_index,
                     scores[slot],
                     {to_pixels(box[1], image.width()), to_pixels(box[0], image.height()),
                      to_pixels(box[3], image.width()), to_pixels(box[2], image.height())}});
  }
  std::ranges::stable_sort(found, std::greater(), &Detection::score);
  found.resize(std::min(found.size(), top));
  return found;
}

}  // namespace tercel::vision
