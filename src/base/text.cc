#include "base/text.h"

#include <array>
#include <charconv>

namespace tercel {
namespace {

// The length of the printable UTF-8 character that starts `rest`, or 0.
size_t printable_length(std::string_view rest) {
  const auto lead = static_cast<unsigned char>(rest[0]);
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7F ? 1 : 0;
  const size_t length = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 2;
  if (lead < 0xC2 || lead > 0xF4 || length > rest.size()) return 0;
  uint32_t code = lead & (0x7FU >> length);
  for (size_t i = 1; i < length; ++i) {
    const auto next = static_cast<unsigned char>(rest[i]);
    if ((next & 0xC0) != 0x80) return 0;
    code = code << 6 | (next & 0x3FU);
  }
  constexpr std::array<uint32_t, 5> kSmallest = {0, 0, 0xA0, 0x800, 0x10000};
  const bool surrogate = code >= 0xD800 && code < 0xE000;
  return code >= kSmallest[length] && code <= 0x10FFFF && !surrogate ? length : 0;
}

}  // namespace

std::string to_text(double value) {
  std::array<char, 32> digits{};
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), value, std::chars_format::general, 6).ptr};
}

std::string TextPart::of_literal(const void* value) { return static_cast<const char*>(value); }

std::string text_of(std::initializer_list<TextPart> parts) {
  std::string result;
  for (const TextPart& part : parts) result += part.text();
  return result;
}

std::string printable(std::string_view name) {
  constexpr std::string_view kHex = "0123456789abcdef";
  std::string result;
  while (!name.empty()) {
    const size_t length = printable_length(name);
    const auto byte = static_cast<unsigned char>(name[0]);
    result += length > 0 ? name.substr(0, length) : std::string{'\\', 'x', kHex[byte >> 4], kHex[byte & 15]};
    name.remove_prefix(std::max<size_t>(length, 1));
  }
  return result;
}

std::string in_quotes(std::string_view name) { return "'" + printable(name) + "'"; }

}  // namespace tercel
