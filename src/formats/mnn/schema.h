// The accessors that are generated from the .fbs files, and the names of their values.
#pragma once

#include "formats/flatbuffer.h"
#include "mnn/model_generated.h"

namespace tercel::formats::mnn::schema {

inline std::string to_text(OpType type) { return name_or_number(EnumNameOpType(type), "operator type", type); }
inline std::string to_text(DataType type) { return name_or_number(EnumNameDataType(type), "type", type); }
inline std::string to_text(Layout layout) { return name_or_number(EnumNameLayout(layout), "layout", layout); }

}  // namespace tercel::formats::mnn::schema
