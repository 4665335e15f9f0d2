#include "halide/source_text.h"

#include <array>
#include <charconv>
#include <cmath>

namespace tercel::halide {
namespace {

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
bool is_digit(char c) { return c >= '0' && c <= '9'; }

}  // namespace

std::string identifier(std::string_view name, std::string_view fallback) {
  constexpr size_t kMaxLength = 48;
  std::string result;
  for (const char c : name.substr(0, kMaxLength)) {
    if (is_letter(c) || (is_digit(c) && !result.empty())) {
      result += c;
    } else if (!result.empty() && result.back() != '_') {
      result += '_';
    }
  }
  if (result.ends_with('_')) result.pop_back();
  return result.empty() ? std::string(fallback) : result;
}

std::string c_string(std::string_view value) {
  // These could end the string or a comment around it, or begin a trigraph.
  constexpr std::string_view kSpecial = "\"\\*?";
  std::string result = "\"";
  for (const char c : value) {
    const auto byte = static_cast<unsigned char>(c);
    const bool is_plain = byte >= ' ' && byte <= '~' && kSpecial.find(c) == std::string_view::npos;
    result += is_plain ? std::string(1, c) : text("\\", byte >> 6, byte >> 3 & 7, byte & 7);
  }
  return result + "\"";
}

std::string_view c_type(DType dtype) {
  constexpr std::array<std::string_view, 14> kNames = {"float",    "double",   "uint16_t", "uint16_t", "int8_t",
                                                       "int16_t",  "int32_t",  "int64_t",  "uint8_t",  "uint16_t",
                                                       "uint32_t", "uint64_t", "bool",     "uint64_t"};
  return kNames.at(static_cast<size_t>(dtype));
}

std::string exact_number(double value, std::string_view infinity, std::string_view nan) {
  if (std::isnan(value)) return std::string(nan);
  if (std::isinf(value)) return text(value < 0 ? "-" : "", infinity);
  std::array<char, 32> digits{};
  const std::string number(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr);
  return number.find_first_of(".e") == std::string::npos ? number + ".0" : number;
}

Python::Python(const std::vector<Python>& values) : code("[" + join(values, ", ") + "]") {}

}  // namespace tercel::halide
