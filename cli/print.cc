#include "print.h"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <system_error>

#include "base/text.h"

namespace tercel::cli {
namespace {

// `value` is in the first of `units`, each of which is `step` times the one before.
std::string scaled_text(double value, double step, std::initializer_list<std::string_view> units) {
  const std::string_view* unit = units.begin();
  for (; value >= step && unit + 1 != units.end(); ++unit) value /= step;
  const int decimals = unit == units.begin() || value >= 100 ? 0 : value >= 10 ? 1 : 2;
  return fmt::format("{:.{}f}{}", value, decimals, *unit);
}

// Characters, not bytes: UTF-8 continuation bytes take no room.
size_t width_of(std::string_view cell) {
  return std::count_if(cell.begin(), cell.end(), [](unsigned char byte) { return (byte & 0xC0) != 0x80; });
}

}  // namespace

void print(std::string_view result) {
  if (std::fwrite(result.data(), 1, result.size(), stdout) != result.size() || std::fflush(stdout) != 0) {
    throw std::system_error(errno, std::generic_category(), "can't write to standard output");
  }
}

void print_message(std::string_view message) {
  std::fprintf(stderr, "tercel: %.*s\n", static_cast<int>(message.size()), message.data());
}

std::string table_text(const Table& rows, std::string_view alignment) {
  std::vector<size_t> widths(alignment.size());
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], width_of(row[i]));
  }
  std::string result;
  for (const auto& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - width_of(row[i]), ' ');
      line += "  " + (alignment[i] == '>' ? padding + row[i] : row[i] + padding);
    }
    result += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  return result;
}

std::string type_text(const TensorInfo& info) {
  std::vector<std::string> dims;
  for (size_t axis = 0; axis < info.shape.size(); ++axis) {
    const std::string& name = info.dimension_names[axis];
    dims.push_back(info.shape[axis] != TensorInfo::kOpen ? to_text(info.shape[axis]) : name.empty() ? "?" : name);
  }
  return text(info.dtype, dims);
}

std::string ports_text(const std::vector<TensorInfo>& ports) {
  std::vector<std::string> items;
  items.reserve(ports.size());
  for (const TensorInfo& port : ports) items.push_back(text(in_quotes(port.name), " ", type_text(port)));
  return items.empty() ? "none" : join(items, ", ");
}

std::string count_text(int64_t count) {
  return scaled_text(static_cast<double>(count), 1000, {"", " k", " M", " G", " T"});
}

std::string bytes_text(int64_t bytes) {
  return scaled_text(static_cast<double>(bytes), 1024, {" B", " KiB", " MiB", " GiB", " TiB"});
}

std::string duration_text(double seconds) { return scaled_text(seconds * 1e9, 1000, {" ns", " us", " ms", " s"}); }

}  // namespace tercel::cli
