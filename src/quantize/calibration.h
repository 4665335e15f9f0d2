#pragma once

#include "quantize/probe.h"

namespace tercel::quantizer {

// Goes through the samples up to three times, and keeps none. Throws for one that isn't finite.
Calibration calibrate(const Network& network, const Feed& feed, Ranges method, bool correct_biases);

}  // namespace tercel::quantizer
