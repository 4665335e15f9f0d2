// Which layers to leave in float.
#pragma once

#include "quantize/probe.h"

namespace tercel::quantizer {

// The usable layers but the moves, from the most harmful to the least: by the error in the outputs when only that one
// is integer.
std::vector<size_t> rank_by_harm(const Network& network, const Calibration& calibration, const Feed& feed);

// `usable`, for which `holds` is false, less as few of `ranked` as make it true. Nothing if that leaves no product.
// The result is the last selection for which `holds` was true.
std::optional<Selection> leave_in_float(const Network& network, const Selection& usable, std::span<const size_t> ranked,
                                        const std::function<bool(const Selection&)>& holds);

}  // namespace tercel::quantizer
