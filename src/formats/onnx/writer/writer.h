#pragma once

#include "formats/writing/program.h"

namespace tercel::formats::onnx {

Written write(const writing::Program& program);

}  // namespace tercel::formats::onnx
