#pragma once

#include <optional>

#include "base/shape.h"
#include "vision/image_input.h"

namespace tercel::data {

// An array whose first axis counts samples, as values for one input of a model.
class FittedArray {
 public:
  // Throws unless the samples suit the input, and says what would.
  FittedArray(Tensor array, const Model& model, size_t input, const ImageOptions& options);

  size_t count() const { return array_.shape()[0]; }
  Tensor operator[](size_t index) const;

  // Set if the elements are taken as pixels.
  const std::optional<vision::ImageInput>& images() const { return images_; }

 private:
  Tensor array_;
  DType dtype_;
  Shape shape_;  // Of the input, for elements that go in as they are.
  std::optional<vision::ImageInput> images_;
  vision::ImageLayout pixels_;
};

}  // namespace tercel::data
