#include "formats/onnx/tensors.h"

#include <bit>

#include "formats/onnx/wire.h"

namespace tercel::formats::onnx {
namespace {

static_assert(std::endian::native == std::endian::little, "stored elements are used as they are");

// The fields of a TensorProto that hold elements.
enum DataField : uint32_t { kFloatData = 4, kInt32Data, kInt64Data = 7, kRawData = 9, kDoubleData, kUInt64Data };

enum PackedType : int64_t { kUInt4 = 21, kInt4, kUInt2 = 25, kInt2 };

DataField typed_field_of(DType dtype) {
  switch (dtype) {
    case DType::kFloat32: return kFloatData;
    case DType::kFloat64: return kDoubleData;
    case DType::kInt64: return kInt64Data;
    case DType::kUInt32:
    case DType::kUInt64: return kUInt64Data;
    default: return kInt32Data;  // 16-bit floats as their bits.
  }
}

// A tensor's elements: a view of the file while they are in one piece, else a copy.
class Elements {
 public:
  void append(std::string_view stored) {
    if (view_.empty()) {
      view_ = stored;
    } else {
      append_copy(stored);
    }
  }

  void append_copy(std::string_view bytes) {
    if (!copy_) copy_ = std::make_shared<std::string>(view_);
    view_ = copy_->append(bytes);
  }

  Bytes bytes(const Bytes& file) const { return {std::as_bytes(std::span(view_)), copy_ ? copy_ : file.owner}; }

 private:
  std::string_view view_;
  std::shared_ptr<std::string> copy_;
};

Bytes read_elements(std::string_view message, DType dtype, const Bytes& file) {
  const DataField typed = typed_field_of(dtype);
  Elements elements;
  std::optional<std::string_view> raw;
  for_each_field(message, [&](Field& field) {
    if (field.number() == kRawData) raw = field.bytes();
    if (field.number() != typed) return;
    if (typed == kFloatData) return elements.append(field.reals<float>());
    if (typed == kDoubleData) return elements.append(field.reals<double>());
    field.for_each_integer([&](int64_t value) {
      elements.append_copy({reinterpret_cast<const char*>(&value), size_of(dtype)});
    });
  });
  if (!raw || raw->empty()) return elements.bytes(file);
  require(elements.bytes(file).data.empty(), "it has both raw and typed elements");
  return file.part(std::as_bytes(std::span(*raw)));
}

}  // namespace

DType to_dtype(int64_t data_type) {
  switch (data_type) {
    using enum DType;
    case 1: return kFloat32;
    case 2: return kUInt8;
    case 3: return kInt8;
    case 4: return kUInt16;
    case 5: return kInt16;
    case 6: return kInt32;
    case 7: return kInt64;
    case 8: unsupported("strings");
    case 9: return kBool;
    case 10: return kFloat16;
    case 11: return kFloat64;
    case 12: return kUInt32;
    case 13: return kUInt64;
    case 14:
    case 15: unsupported("complex numbers");
    case 16: return kBFloat16;
    default: break;
  }
  require(data_type > 0, "the element type is undefined");
  constexpr int64_t kFirstNarrow = 17;
  constexpr std::array kNarrow = {"float8e4m3fn", "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz",
                                  "uint4",        "int4",           "float4e2m1", "float8e8m0",
                                  "uint2",        "int2",           "float6e2m3", "float6e3m2"};
  const int64_t index = data_type - kFirstNarrow;
  unsupported("elements of type ", index < std::ssize(kNarrow) ? kNarrow[index] : text(data_type));
}

ir::Constant::Ptr to_constant(const proto::Tensor& tensor, const Bytes& file) {
  const ir::TensorType type{to_dtype(tensor.data_type), ir::to_dims(tensor.dims)};
  ir::check_type(type);
  if (tensor.is_external) unsupported("external data");
  const Bytes elements = read_elements(tensor.message, type.dtype, file);
  if (type.dtype == DType::kBool) {
    require(std::ranges::all_of(elements.data, [](std::byte value) { return value <= std::byte{1}; }),
            "a bool is neither 0 nor 1");
  }
  return ir::Constant::stored(type, elements);
}

bool is_packed_integer(int64_t data_type) {
  return data_type == kUInt4 || data_type == kInt4 || data_type == kUInt2 || data_type == kInt2;
}

Tensor unpack(const proto::Tensor& tensor, const Bytes& file) {
  const int bits = tensor.data_type <= kInt4 ? 4 : 2;
  const bool is_signed = tensor.data_type == kInt4 || tensor.data_type == kInt2;
  const ir::TensorType type{is_signed ? DType::kInt8 : DType::kUInt8, ir::to_dims(tensor.dims)};
  ir::check_type(type);
  if (tensor.is_external) unsupported("external data");
  const Bytes packed = read_elements(tensor.message, DType::kUInt8, file);
  const int64_t count = type.size();
  const int64_t needed = (count * bits + 7) / 8;
  require(std::ssize(packed.data) == needed, count, " elements of ", bits, " bits need ", needed,
          " bytes, but there are ", packed.data.size());
  Tensor result(type.dtype, tensor.dims);
  auto* const elements = static_cast<uint8_t*>(result.mutable_data());
  const int sign = is_signed ? 1 << (bits - 1) : 0;
  for (int64_t i = 0; i < count; ++i) {
    const int field = std::to_integer<int>(packed.data[i * bits / 8]) >> (i * bits % 8) & ((1 << bits) - 1);
    elements[i] = static_cast<uint8_t>((field ^ sign) - sign);
  }
  return result;
}

}  // namespace tercel::formats::onnx
