#pragma once

#include <string>
#include <vector>

namespace tercel::files {

using Command = std::vector<std::string>;

enum class Output { kDiscarded, kOnlyErrors, kToStandardError };

// Runs a program, found on PATH, without a shell. False if it can't be started, or fails.
bool run_program(const Command& command, Output output);

// The absolute path of a program, found as a shell would. Empty if there is none.
std::string find_program(const std::string& name);

// As it would be typed into a shell.
std::string command_text(const Command& command);

}  // namespace tercel::files
