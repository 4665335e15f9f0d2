#pragma once

#include "formats/hints.h"
#include "formats/tflite/file.h"

namespace tercel::formats::tflite {

// From the file's TFLITE_METADATA. `bytes` are the whole file. A model runs without hints, so broken ones don't throw.
Hints read_hints(const File& file, const Bytes& bytes);

}  // namespace tercel::formats::tflite
