// The accessors that are generated from the .fbs files, and conveniences for them.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "base/text.h"
#include "tflite/model_generated.h"

namespace tercel::formats::tflite {

// A list or string that is absent counts as empty.
template <class T>
const flatbuffers::Vector<T>& items(const flatbuffers::Vector<T>* list) {
  alignas(8) static constexpr uint8_t kLengthOfZero[8] = {};
  const void* const empty = kLengthOfZero;
  return list != nullptr ? *list : *static_cast<const flatbuffers::Vector<T>*>(empty);
}

inline std::string_view view(const flatbuffers::String* string) {
  return string != nullptr ? std::string_view(string->c_str(), string->size()) : std::string_view();
}

// A table in which every field has its default.
template <class Table>
const Table& empty_table() {
  // A vtable without fields (its own size, the table's size), then the table: the distance back to that vtable.
  alignas(4) static constexpr uint8_t kBytes[] = {4, 0, 4, 0, 4, 0, 0, 0};
  return *reinterpret_cast<const Table*>(kBytes + 4);
}

namespace schema {

// A file may hold values that the schema has no name for.
template <class Enum>
std::string name_or_number(std::string_view name, std::string_view what, Enum value) {
  return name.empty() ? text(what, " ", static_cast<int>(value)) : std::string(name);
}

inline std::string to_text(Builtin code) { return name_or_number(EnumNameBuiltin(code), "builtin operator", code); }
inline std::string to_text(TensorType type) { return name_or_number(EnumNameTensorType(type), "type", type); }
inline std::string to_text(Activation kind) { return name_or_number(EnumNameActivation(kind), "number", kind); }

}  // namespace schema
}  // namespace tercel::formats::tflite
