#pragma once

#include <concepts>
#include <ranges>
#include <string>
#include <string_view>

#include "tercel/tensor.h"

namespace tercel {

// `to_text` is how a value appears in messages and listings. Other types join by overloading it.
inline std::string to_text(std::string_view value) { return std::string(value); }
inline std::string to_text(DType dtype) { return std::string(name_of(dtype)); }
std::string to_text(double value);

template <std::integral T>
std::string to_text(T value) {
  return std::to_string(value);
}

template <std::ranges::range Range>
std::string join(const Range& items, std::string_view separator) {
  std::string result;
  bool first = true;
  for (const auto& item : items) {
    if (!first) result += separator;
    result += to_text(item);
    first = false;
  }
  return result;
}

template <std::ranges::range Range>
requires(!std::convertible_to<Range, std::string_view>) std::string to_text(const Range& items) {
  return "[" + join(items, ",") + "]";
}

// Refers to a value of any type that has a text. With it, a message compiles to a list and a call, where the code for
// each combination of parts would be an eighth of the library.
class TextPart {
 public:
  template <class T>
  explicit TextPart(const T& value) : value_(&value), to_text_(of<T>) {}
  explicit TextPart(const char* literal) : value_(literal), to_text_(of_literal) {}

  std::string text() const { return to_text_(value_); }

 private:
  template <class T>
  static std::string of(const void* value) {
    return to_text(*static_cast<const T*>(value));
  }
  static std::string of_literal(const void* value);

  const void* value_;
  std::string (*to_text_)(const void*);
};

std::string text_of(std::initializer_list<TextPart> parts);

template <class... Parts>
std::string text(const Parts&... parts) {
  return text_of({TextPart(parts)...});
}

// A name from a file, in quotes and safe to print: control characters and broken UTF-8 are escaped.
std::string in_quotes(std::string_view name);

// The same without quotes.
std::string printable(std::string_view name);

}  // namespace tercel
