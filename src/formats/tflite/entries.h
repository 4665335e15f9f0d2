#pragma once

#include "formats/formats.h"
#include "formats/tflite/file.h"

namespace tercel::formats::tflite {

// Fills in the model's graphs, its first state and its counts of operators.
void read_entries(const File& file, const ReadOptions& options, ModelFile& model);

}  // namespace tercel::formats::tflite
