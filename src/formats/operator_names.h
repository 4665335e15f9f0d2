#pragma once

#include <string>
#include <utility>
#include <vector>

namespace tercel::formats {

// The operators that the readers' tables have, sorted, in groups with a title each.
std::vector<std::pair<std::string, std::vector<std::string>>> operator_names();

}  // namespace tercel::formats
