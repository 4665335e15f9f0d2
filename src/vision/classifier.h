#pragma once

#include <string>
#include <vector>

#include "vision/pipeline.h"

namespace tercel::vision {

struct Classification {
  std::string label;
  int64_t class_index;
  float score;
};

// For a model that takes one image and gives one list of scores.
class Classifier {
 public:
  Classifier(const Model& model, const Options& options);

  // The `top` likeliest classes that reach `threshold`, by falling probability.
  std::vector<Classification> operator()(const Image& image, size_t top, float threshold);

  const std::vector<std::string>& notes() const { return pipeline_.notes(); }

 private:
  int64_t classes_;
  bool ends_in_probabilities_;
  Pipeline pipeline_;
};

}  // namespace tercel::vision
