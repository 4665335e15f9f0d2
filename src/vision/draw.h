#pragma once

#include <span>

#include "vision/detector.h"

namespace tercel::vision {

// Paints each box, with its name and score, in a colour for its class.
void draw(std::span<const Detection> detections, Image& image);

}  // namespace tercel::vision
