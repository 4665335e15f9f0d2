#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "tercel/export.h"

namespace tercel {

/// What a model or a file may ask of this process, by name. docs/reliability.md describes each limit. They start from
/// their defaults and the environment variable TERCEL_LIMITS, as in "memory=2G,loop_iterations=1000".
TERCEL_API std::map<std::string, int64_t> limits();

/// Any thread may call it. What has been loaded or allocated stays.
TERCEL_API void set_limit(std::string_view name, int64_t value);

}  // namespace tercel
