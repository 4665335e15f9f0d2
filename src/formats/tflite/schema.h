// The accessors that are generated from the .fbs files, and the names of their values.
#pragma once

#include "formats/flatbuffer.h"
#include "tflite/model_generated.h"

namespace tercel::formats::tflite::schema {

inline std::string to_text(Builtin code) { return name_or_number(EnumNameBuiltin(code), "builtin operator", code); }
inline std::string to_text(TensorType type) { return name_or_number(EnumNameTensorType(type), "type", type); }
inline std::string to_text(Activation kind) { return name_or_number(EnumNameActivation(kind), "number", kind); }

}  // namespace tercel::formats::tflite::schema
