#pragma once

#include <nlohmann/json.hpp>

#include "print.h"

namespace tercel::cli {

using Json = nlohmann::ordered_json;

// Prints one line of ASCII. Names come from model files, so broken UTF-8 is replaced and not refused.
inline void print_json(const Json& value) { print(value.dump(-1, ' ', true, Json::error_handler_t::replace) + '\n'); }

}  // namespace tercel::cli
