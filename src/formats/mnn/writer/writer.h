#pragma once

#include "formats/writing/program.h"

namespace tercel::formats::mnn {

Written write(const writing::Program& program);

}  // namespace tercel::formats::mnn
