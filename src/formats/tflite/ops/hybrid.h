// Hybrid ("dynamic range") operators have float inputs and results, and quantized weights. They quantize the input in
// each run, multiply integers, and scale the sums back.
#pragma once

#include "ir/compose.h"

namespace tercel::formats::tflite {

struct DynamicallyQuantized {
  ir::ValueId integers;  // int8 or, if it had a zero point, int16 from which that is subtracted.
  ir::ValueId scales;    // Of x's rank.
};

// float32 x in 8 bits, with a scale for each position in the axes before `first_axis`.
DynamicallyQuantized quantize_dynamically(ir::Builder& b, ir::ValueId x, int first_axis, bool asymmetric);

struct HybridWeights {
  ir::ValueId integers;  // int8
  ir::ValueId scales;    // A list of one, or of one for each channel.
};

HybridWeights hybrid_weights(ir::Builder& b, ir::ValueId stored, const Quantization& quantization);

// The floats that the sums of products of the two stand for. Channels are the last axis.
ir::ValueId scale_sums(ir::Builder& b, ir::ValueId sums, const DynamicallyQuantized& x, const HybridWeights& weights);

}  // namespace tercel::formats::tflite
