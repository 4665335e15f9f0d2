#include "formats/onnx/tensors.h"

#include <bit>
#include <cstring>

#include "base/dtype.h"
#include "base/limits.h"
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

Bytes elements_of(const proto::Tensor& tensor, DType dtype, int64_t size, Storage& storage) {
  return tensor.is_external ? storage.external(tensor.external, size)
                            : read_elements(tensor.message, dtype, storage.file());
}

ir::Constant::Ptr dense_constant(const proto::Tensor& tensor, Storage& storage) {
  const ir::TensorType type{to_dtype(tensor.data_type), ir::to_dims(tensor.dims)};
  ir::check_type(type);
  const Bytes elements = elements_of(tensor, type.dtype, type.byte_size(), storage);
  if (type.dtype == DType::kBool) {
    require(std::ranges::all_of(elements.data, [](std::byte value) { return value <= std::byte{1}; }),
            "a bool is neither 0 nor 1");
  }
  return ir::Constant::stored(type, elements);
}

// The indices are either positions among all elements, or rows of coordinates.
ir::Constant::Ptr sparse_constant(const proto::Tensor& tensor, Storage& storage) {
  const Tensor values = dense_constant(proto::parse_tensor(tensor.message), storage)->load();
  const ir::TensorType type{values.dtype(), ir::to_dims(tensor.dims)};
  ir::check_type(type);
  check_limit(Limit::kTensorBytes, type.byte_size(), "it would take ", type.byte_size(), " bytes");
  Tensor result(type.dtype, tensor.dims);
  if (values.size() == 0) return ir::Constant::stored(result);

  const Tensor stored_indices = dense_constant(proto::parse_tensor(tensor.sparse_indices), storage)->load();
  const Shape bounds = stored_indices.shape().size() == 1 ? Shape{type.size()} : type.shape();
  require(is_integer(stored_indices.dtype()) && stored_indices.size() == values.size() * bounds.rank(), "the indices ",
          ir::type_of(stored_indices), " don't fit ", values.size(), " values in the shape ", type.dims);
  const std::vector<int64_t> indices = to_vector<int64_t>(stored_indices);
  const size_t width = size_of(type.dtype);
  for (size_t i = 0; i < values.size(); ++i) {
    int64_t position = 0;
    for (int axis = 0; axis < bounds.rank(); ++axis) {
      const int64_t index = indices[i * bounds.rank() + axis];
      require(index >= 0 && index < bounds[axis], "the index ", index, " is out of range for a size of ", bounds[axis]);
      position = position * bounds[axis] + index;
    }
    std::memcpy(static_cast<std::byte*>(result.mutable_data()) + position * width,
                static_cast<const std::byte*>(values.data()) + i * width, width);
  }
  return ir::Constant::stored(result);
}

ir::Constant::Ptr unpack(const proto::Tensor& tensor, Storage& storage) {
  if (tensor.sparse) unsupported("a sparse tensor of packed integers");
  const int bits = tensor.data_type <= kInt4 ? 4 : 2;
  const bool is_signed = tensor.data_type == kInt4 || tensor.data_type == kInt2;
  const ir::TensorType type{is_signed ? DType::kInt8 : DType::kUInt8, ir::to_dims(tensor.dims)};
  ir::check_type(type);
  const int64_t count = type.size();
  const int64_t needed = (count * bits + 7) / 8;
  const Bytes packed = elements_of(tensor, DType::kUInt8, needed, storage);
  require(std::ssize(packed.data) == needed, count, " elements of ", bits, " bits need ", needed,
          " bytes, but there are ", packed.data.size());
  Tensor result(type.dtype, tensor.dims);
  auto* const elements = static_cast<uint8_t*>(result.mutable_data());
  const int sign = is_signed ? 1 << (bits - 1) : 0;
  for (int64_t i = 0; i < count; ++i) {
    const int field = std::to_integer<int>(packed.data[i * bits / 8]) >> (i * bits % 8) & ((1 << bits) - 1);
    elements[i] = static_cast<uint8_t>((field ^ sign) - sign);
  }
  return ir::Constant::stored(result);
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

bool is_packed_integer(int64_t data_type) {
  return data_type == kUInt4 || data_type == kInt4 || data_type == kUInt2 || data_type == kInt2;
}

ir::Constant::Ptr Constants::get(const proto::Tensor& tensor) {
  return decoded(tensor, tensor.sparse ? sparse_constant : dense_constant);
}

ir::Constant::Ptr Constants::unpacked(const proto::Tensor& tensor) { return decoded(tensor, unpack); }

ir::Constant::Ptr Constants::decoded(const proto::Tensor& tensor, Decode decode) {
  try {
    ir::Constant::Ptr& constant = decoded_[{tensor.message.data(), decode == unpack}];
    if (!constant) constant = decode(tensor, storage_);
    return constant;
  } catch (const Error& error) {
    // Refusals are counted by their reason, which a name would make unique.
    if (error.kind() == ErrorKind::kUnsupported || tensor.name.empty()) throw;
    fail(error.kind(), "the tensor ", in_quotes(tensor.name), ": ", error.what());
  }
}

}  // namespace tercel::formats::onnx
