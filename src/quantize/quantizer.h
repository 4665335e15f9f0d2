// What tercel/quantize.h does, for callers that have opened the model and the data themselves.
#pragma once

#include "data/dataset.h"
#include "tercel/quantize.h"

namespace tercel::quantizer {

// Throws unless `target` names a format, can be written, and is none of `inputs`.
void check_target(const std::filesystem::path& target, std::span<const std::filesystem::path> inputs);

// The options for images play no part here.
QuantizeReport write_calibrated(const Model& model, const std::filesystem::path& target, const data::Samples& samples,
                                const QuantizeOptions& options);

// The error is measured on `samples`, or on seeded inputs if that is null. Only the threads and progress of `options`
// count.
QuantizeReport write_weights_only(const Model& model, const std::filesystem::path& target, DType type,
                                  const data::Samples* samples, const QuantizeOptions& options);

}  // namespace tercel::quantizer
