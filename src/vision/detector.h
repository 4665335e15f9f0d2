#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "vision/pipeline.h"

namespace tercel::vision {

struct Detection {
  std::string label;
  int64_t class_index;
  float score;
  std::array<float, 4> box;  // Left, top, right and bottom, in the image's pixels and within it.
};

// For a model that takes one image and ends in ir::DetectBoxes.
class Detector {
 public:
  Detector(const Model& model, const Options& options);

  // The `top` best detections that reach `threshold`, by falling score.
  std::vector<Detection> operator()(const Image& image, size_t top, float threshold);

  const std::vector<std::string>& notes() const { return pipeline_.notes(); }

 private:
  // How to read the model's outputs.
  struct Tail {
    // For each result of the operator. The count isn't needed, since an unused slot has an empty box.
    std::array<std::optional<size_t>, 4> outputs;
    int64_t classes;
  };
  static Tail find_tail(const Model& model);

  Tail tail_;
  Pipeline pipeline_;
};

}  // namespace tercel::vision
