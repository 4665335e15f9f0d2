#pragma once

#include "quantize/probe.h"

namespace tercel::quantizer {

// For each usable layer but the moves, in a model where `integer` are.
std::vector<QuantizeReport::Layer> layer_errors(const Network& network, const Calibration& calibration,
                                                const Selection& integer, const Feed& feed);

}  // namespace tercel::quantizer
