// Text for the terminal.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tercel/model.h"

namespace tercel::cli {

// Writes a result to standard output. Throws if it doesn't get there.
void print(std::string_view result);

// Writes one line to standard error.
void print_message(std::string_view message);

using Table = std::vector<std::vector<std::string>>;

// Indented rows in aligned columns. `alignment` has a '<' or a '>' for each column.
std::string table_text(const Table& rows, std::string_view alignment);

// "float32[batch,3,?,?]"
std::string type_text(const TensorInfo& info);

// "'image' float32[1,3,224,224], 'scale' float32[]"
std::string ports_text(const std::vector<TensorInfo>& ports);

// With three significant digits and a unit: "301 M", "13.3 MiB", "4.27 ms".
std::string count_text(int64_t count);
std::string bytes_text(int64_t bytes);
std::string duration_text(double seconds);

}  // namespace tercel::cli
