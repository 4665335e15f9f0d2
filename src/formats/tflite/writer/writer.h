#pragma once

#include "formats/writing/program.h"

namespace tercel::formats::tflite {

Written write(const writing::Program& program);

}  // namespace tercel::formats::tflite
