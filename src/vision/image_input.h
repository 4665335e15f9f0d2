#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tercel/model.h"
#include "vision/image.h"

namespace tercel::vision {

// Which axes of a tensor hold an image.
struct ImageLayout {
  bool channels_first = false;
  int64_t channels = 0;
  Size size;  // Either side may be TensorInfo::kOpen.
};

// Nothing if the tensor can't hold one grey or colour image.
std::optional<ImageLayout> image_layout(const TensorInfo& input);

// "float32[?,9,37]"
std::string type_text(DType dtype, std::span<const int64_t> shape);

// Makes images into tensors for one input of a model.
class ImageInput {
 public:
  // Throws if that input takes no images, or the options don't suit it.
  ImageInput(const Model& model, size_t index, const ImageOptions& options);

  Tensor operator()(const Image& image) const;

  // The choices made, and what they rest on.
  const std::string& description() const { return description_; }
  // Both are empty if pixels go in as they are.
  const std::vector<float>& mean() const { return mean_; }
  const std::vector<float>& std() const { return std_; }

 private:
  Size size_for(const Image& image) const;

  TensorInfo info_;
  ImageLayout layout_;
  bool bgr_;
  int64_t max_pixels_;
  Tensor elements_;  // [channels, 256]: what each value of a pixel becomes.
  std::vector<float> mean_;
  std::vector<float> std_;
  std::string description_;
};

}  // namespace tercel::vision
