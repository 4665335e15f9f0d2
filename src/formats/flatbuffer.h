// Conveniences for the formats that are flatbuffers.
#pragma once

#include <flatbuffers/flatbuffers.h>

#include <span>
#include <string>
#include <string_view>

#include "base/text.h"

namespace tercel::formats {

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

template <class T>
std::span<const std::byte> bytes_of(const flatbuffers::Vector<T>* list) {
  return {reinterpret_cast<const std::byte*>(items(list).Data()), items(list).size() * sizeof(T)};
}

// A file may hold values that the schema has no name for.
template <class Enum>
std::string name_or_number(std::string_view name, std::string_view what, Enum value) {
  return name.empty() ? text(what, " ", static_cast<int>(value)) : std::string(name);
}

}  // namespace tercel::formats
