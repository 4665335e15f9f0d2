#pragma once

#include "base/check.h"
#include "formats/tflite/schema.h"
#include "ir/ops/window.h"

namespace tercel::formats::tflite {

inline ir::Padding to_padding(schema::Padding padding) {
  require(padding == schema::Padding::SAME || padding == schema::Padding::VALID, "there is no padding number ",
          static_cast<int>(padding));
  return padding == schema::Padding::SAME ? ir::Padding::kSameUpper : ir::Padding::kExplicit;
}

}  // namespace tercel::formats::tflite
