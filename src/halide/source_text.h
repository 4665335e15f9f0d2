// Values and names as they are spelled in generated code.
#pragma once

#include <concepts>
#include <string>
#include <string_view>
#include <vector>

#include "base/shape.h"
#include "base/text.h"

namespace tercel::halide {

// Letters, digits and single underscores, starting with a letter. `fallback` serves if that leaves nothing.
std::string identifier(std::string_view name, std::string_view fallback);
// In quotes, as C and C++ read it. It is safe within a comment of either, too.
std::string c_string(std::string_view value);
// "float", "uint8_t". The 16-bit floats are held as their bits.
std::string_view c_type(DType dtype);
// Reads back as the same double, in C++ and in Python.
std::string exact_number(double value, std::string_view infinity, std::string_view nan);

// A Python expression. A string is one already.
struct Python {
  // NOLINTBEGIN(google-explicit-constructor)
  Python(std::string expression) : code(std::move(expression)) {}
  Python(const char* expression) : code(expression) {}
  Python(bool value) : code(value ? "True" : "False") {}
  Python(std::integral auto value) : code(std::to_string(value)) {}
  Python(double value) : code(exact_number(value, "inf", "nan")) {}
  Python(DType dtype) : code(dtype == DType::kBool ? "boolean" : name_of(dtype)) {}
  Python(const Shape& values) : code("[" + join(values, ", ") + "]") {}
  Python(const std::vector<Python>& values);
  // NOLINTEND(google-explicit-constructor)

  std::string code;
};

inline std::string to_text(const Python& expression) { return expression.code; }

// As an argument: name=value.
inline Python named(std::string_view name, const Python& value) { return text(name, "=", value); }
// `function` is "module.name", of a module in project/generators/algorithms.
inline Python call(std::string_view function, const std::vector<Python>& arguments) {
  return text(function, "(", join(arguments, ", "), ")");
}

}  // namespace tercel::halide
