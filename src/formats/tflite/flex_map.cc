#include "formats/tflite/flex_map.h"

// No string is read as a number here. This keeps the code for that from needing the compiled library.
#define FLATBUFFERS_LOCALE_INDEPENDENT 0
#include <flatbuffers/flexbuffers.h>

#include <algorithm>

#include "base/check.h"

namespace tercel::formats::tflite {
namespace {

using flexbuffers::Reference;

// Many entries may point to one list or string. In real options they add up to little more than their size.
constexpr size_t kMaxMapExpansion = 16;

bool is_whole(Reference value) { return value.IsIntOrUint() || value.IsBool(); }
bool is_number(Reference value) { return is_whole(value) || value.IsFloat(); }
bool is_text(Reference value) { return value.IsString() || value.IsKey(); }

class Converter {
 public:
  explicit Converter(size_t size) : allowance_(kMaxMapExpansion * size) {}

  std::string string(Reference value) {
    std::string characters = value.IsKey() ? value.AsKey() : value.AsString().str();
    spend(characters.size());
    return characters;
  }

  std::optional<Attribute> attribute(Reference value) {
    if (is_whole(value)) return value.AsInt64();
    if (value.IsFloat()) return value.AsDouble();
    if (is_text(value)) return string(value);
    if (value.IsBlob()) {
      spend(value.AsBlob().size());
      return byte_tensor(std::as_bytes(std::span(value.AsBlob().data(), value.AsBlob().size())));
    }
    if (value.IsTypedVector()) return list(value.AsTypedVector());
    if (value.IsFixedTypedVector()) return list(value.AsFixedTypedVector());
    if (value.IsUntypedVector()) return list(value.AsVector());
    return std::nullopt;
  }

 private:
  void spend(size_t length) {
    require(length <= allowance_, "the lists and names in its options overlap");
    allowance_ -= length;
  }

  template <class Vector>
  std::optional<Attribute> list(Vector stored) {
    spend(stored.size());
    std::vector<Reference> values;
    for (size_t i = 0; i < stored.size(); ++i) values.push_back(stored[i]);
    const auto each = [&](auto convert) {
      std::vector<decltype(convert(Reference()))> converted(values.size());
      std::ranges::transform(values, converted.begin(), convert);
      return converted;
    };
    if (std::ranges::all_of(values, is_whole)) return each([](Reference value) { return value.AsInt64(); });
    if (std::ranges::all_of(values, is_number)) return each([](Reference value) { return value.AsDouble(); });
    if (std::ranges::all_of(values, is_text)) return each([&](Reference value) { return string(value); });
    return std::nullopt;
  }

  size_t allowance_;
};

}  // namespace

Tensor byte_tensor(std::span<const std::byte> bytes) {
  Tensor tensor(DType::kUInt8, {std::ssize(bytes)});
  std::ranges::copy(bytes, static_cast<std::byte*>(tensor.mutable_data()));
  return tensor;
}

std::optional<FlexMap> read_flex_map(std::span<const std::byte> stored) {
  // The copy is aligned, and a zero follows it, since the library's verifier doesn't check that keys end.
  std::vector<uint8_t> bytes(stored.size() + 1);
  std::ranges::copy(stored, reinterpret_cast<std::byte*>(bytes.data()));
  std::vector<uint8_t> seen;  // Without it, values that are shared would be verified again and again.
  if (stored.empty() || !flexbuffers::VerifyBuffer(bytes.data(), stored.size(), &seen)) return std::nullopt;
  const Reference root = flexbuffers::GetRoot(bytes.data(), stored.size());
  if (!root.IsMap()) return std::nullopt;

  FlexMap map;
  Converter convert(stored.size());
  const flexbuffers::TypedVector keys = root.AsMap().Keys();
  const flexbuffers::Vector values = root.AsMap().Values();
  // Nor does it check that a map has as many keys as values.
  for (size_t i = 0; i < std::min(keys.size(), values.size()); ++i) {
    if (std::optional<Attribute> value = convert.attribute(values[i])) {
      map.entries.emplace(convert.string(keys[i]), *std::move(value));
    } else if (!values[i].IsNull()) {
      map.complete = false;
    }
  }
  return map;
}

}  // namespace tercel::formats::tflite
