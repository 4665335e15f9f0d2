// The protocol buffer encoding. protozero checks lengths, but only asserts that a field has the wire type that it is
// read as; here that is an Error too.
#pragma once

#include <protozero/pbf_reader.hpp>
#include <string_view>

#include "base/check.h"

namespace tercel::formats::onnx {

// One field of a message. At most one of its accessors may be called, once.
class Field {
 public:
  explicit Field(protozero::pbf_reader& reader) : reader_(reader) {}

  uint32_t number() const { return reader_.tag(); }
  bool was_read() const { return was_read_; }

  int64_t integer() { return take(WireType::varint).get_int64(); }
  float real() { return take(WireType::fixed32).get_float(); }
  // A string, or a message that is still encoded.
  std::string_view bytes() {
    const protozero::data_view view = take(WireType::length_delimited).get_view();
    return {view.data(), view.size()};
  }

  // Calls `visit` with each element that this occurrence of a repeated field holds, packed or not.
  template <class Visit>
  void for_each_integer(Visit&& visit) {
    if (!is_packed()) return visit(integer());
    for (const int64_t value : take(WireType::length_delimited).get_packed_int64()) visit(value);
  }

  // The little-endian bytes of the floats or doubles that this occurrence of a repeated field holds, packed or not.
  template <std::floating_point T>
  std::string_view reals() {
    if (is_packed()) {
      const std::string_view packed = bytes();
      require(packed.size() % sizeof(T) == 0, "a list of ", dtype_of<T>(), " has ", packed.size(), " bytes");
      return packed;
    }
    const char* start = reader_.data().data();
    take(sizeof(T) == 4 ? WireType::fixed32 : WireType::fixed64).skip();
    return {start, sizeof(T)};
  }

 private:
  using WireType = protozero::pbf_wire_type;

  bool is_packed() const { return reader_.wire_type() == WireType::length_delimited; }

  protozero::pbf_reader& take(WireType expected) {
    require(reader_.wire_type() == expected, "the file is corrupt: field ", number(), " has wire type ",
            static_cast<int>(reader_.wire_type()), ", expected ", static_cast<int>(expected));
    was_read_ = true;
    return reader_;
  }

  protozero::pbf_reader& reader_;
  bool was_read_ = false;
};

// Calls `visit(field)` for each field of an encoded message, and skips those that it doesn't read.
template <class Visit>
void for_each_field(std::string_view message, Visit&& visit) {
  try {
    protozero::pbf_reader reader(message.data(), message.size());
    while (reader.next()) {
      Field field(reader);
      visit(field);
      if (!field.was_read()) reader.skip();
    }
  } catch (const protozero::end_of_buffer_exception&) {
    invalid("the file is truncated or corrupt: a field runs past the end of its message");
  } catch (const protozero::exception&) {
    invalid("the file is corrupt: a field is not encoded as in a protocol buffer");
  }
}

}  // namespace tercel::formats::onnx
