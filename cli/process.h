#pragma once

#include <string>
#include <vector>

namespace tercel::cli {

enum class Output { kDiscarded, kOnlyErrors, kToStandardError };

// Runs a program, found on PATH, without a shell. False if it can't be started, or fails.
bool run_program(const std::vector<std::string>& arguments, Output output);

}  // namespace tercel::cli
