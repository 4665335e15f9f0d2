#pragma once

#include <map>
#include <vector>

#include "quantize/layers.h"
#include "quantize/ranges.h"

namespace tercel::quantizer {

// What the samples showed.
struct Calibration {
  Selection usable;  // The layers whose operands and results were always finite.
  std::map<ValueId, Range> ranges;
  // By a product's result: how much too large its channels are on average, once it is integer.
  std::map<ValueId, std::vector<float>> excesses;
};

// All that decides what a quantized model is.
struct Scheme {
  Selection integer;
  std::map<ValueId, Quantization> activations;  // The operands and results of the integer layers.
  std::map<ValueId, std::vector<float>> excesses;
};

// `integer` must be usable.
Scheme make_scheme(const Network& network, const Calibration& calibration, const Selection& integer);

}  // namespace tercel::quantizer
