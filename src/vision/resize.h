#pragma once

#include "vision/image.h"

namespace tercel::vision {

// Stretches the whole image to `size`. Bilinear, with the filter widened by a reduction so that every pixel counts.
Image resize(const Image& image, Size size);

}  // namespace tercel::vision
