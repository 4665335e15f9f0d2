#pragma once

#include <string>

#include "tercel/train.h"

namespace tercel::train {

// Loss and accuracy against the epoch, with the saved one marked.
std::string curves_svg(const TrainReport& report);

}  // namespace tercel::train
