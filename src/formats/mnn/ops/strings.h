// A tensor of strings is one of uint8 with one more, last axis, which holds each string's bytes and then zeros.
#pragma once

#include <string_view>

#include "formats/mnn/reading.h"

namespace tercel::formats::mnn {

// The last axis is as long as the longest string, and at least 1. Throws unless the strings fill `shape`.
Tensor pack_strings(Shape shape, std::span<const std::string> strings);

// Refuses the operators that would take that last axis for one of the model's own.
void refuse_misread_strings(Reading& reading, const Body& body);

}  // namespace tercel::formats::mnn
