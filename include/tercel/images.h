// How pictures become a model's input, for the tools that read folders of them.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace tercel {

/// What is given overrides the model's metadata.
struct ImageOptions {
  struct Size {
    int64_t width = 0;
    int64_t height = 0;
  };

  /// The model gets (pixel - mean) / std, for pixels from 0 to 255. One number, or one for each of its channels.
  std::vector<float> mean;
  std::vector<float> std;
  bool bgr = false;  ///< The model takes blue first.
  /// For a model that leaves it open. Without one, each picture keeps its own.
  std::optional<Size> size;
  /// A larger picture is refused before it is decoded. The default is more than a 200-megapixel camera gives.
  int64_t max_pixels = 250'000'000;
};

}  // namespace tercel
