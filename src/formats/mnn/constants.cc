#include "formats/mnn/constants.h"

#include <cstring>

#include "base/check.h"
#include "formats/mnn/ops/strings.h"
#include "ir/ops/elementwise.h"

namespace tercel::formats::mnn {
namespace {

using schema::DataType;

// The type of a blob's elements in the file, and the bytes of the list that holds them.
std::pair<DType, Bytes> stored_elements(const File& file, const schema::Blob& blob) {
  switch (blob.type()) {
    case DataType::HALF: return {DType::kFloat16, file.contents_of(blob.uint8s())};
    case DataType::BFLOAT16: return {DType::kBFloat16, file.contents_of(blob.uint8s())};
    case DataType::INT64:
      if (blob.int64s() != nullptr) return {DType::kInt64, file.contents_of(blob.int64s())};
      break;
    default: break;
  }
  switch (const DType dtype = to_dtype(blob.type())) {
    case DType::kFloat32: return {dtype, file.contents_of(blob.float32s())};
    case DType::kInt32: return {dtype, file.contents_of(blob.int32s())};
    case DType::kInt8: return {dtype, file.contents_of(blob.int8s())};
    case DType::kUInt8: return {dtype, file.contents_of(blob.uint8s())};
    default: unsupported("a constant of type ", blob.type());
  }
}

}  // namespace

DType to_dtype(DataType type) {
  switch (type) {
    using enum DataType;
    case FLOAT:
    case DOUBLE:
    case HALF:
    case BFLOAT16: return DType::kFloat32;
    case INT32:
    case INT64:
    case BOOL:
    case QINT32: return DType::kInt32;
    case INT16:
    case QINT16: return DType::kInt16;
    case UINT16:
    case QUINT16: return DType::kUInt16;
    case INT8:
    case QINT8: return DType::kInt8;
    case UINT8:
    case QUINT8: return DType::kUInt8;
    default: unsupported(type, " tensors");
  }
}

Shape to_shape(const flatbuffers::Vector<int32_t>* dims) {
  if (items(dims).size() > kMaxRank) unsupported("more than ", kMaxRank, " axes");
  Shape shape;
  for (const int32_t size : items(dims)) {
    require(size >= 0, "expected a size, got ", size);
    shape.push_back(size);
  }
  return shape;
}

Constants::Constants(const File& file, const ReadOptions& options)
    : file_(file),
      external_files_(options.folder()),
      weight_file_(options.path ? options.path->filename().string() + ".weight" : "") {}

Constants::Ptr Constants::once(const void* part, const std::function<Ptr()>& make) {
  Ptr& constant = made_[part];
  if (!constant) constant = make();
  return constant;
}

Constants::Ptr Constants::of(const schema::Blob& blob) {
  return once(&blob, [&] {
    if (blob.type() == DataType::STRING) {
      std::vector<std::string> strings;
      for (const flatbuffers::String* string : items(blob.strings())) strings.emplace_back(view(string));
      return ir::Constant::stored(pack_strings(to_shape(blob.dims()), strings));
    }
    const auto [dtype, inside] = stored_elements(file_, blob);
    const ir::Dims dims = ir::to_dims(to_shape(blob.dims()));
    const Ptr elements = stored({dtype, dims}, is_external(blob.external()) ? external(blob.external(), 0) : inside);
    const DType wanted = to_dtype(blob.type());
    return wanted == dtype ? elements : ir::Constant::derived({wanted, dims}, ir::Cast{wanted}, {elements});
  });
}

Constants::Ptr Constants::stored(const ir::TensorType& type, const Bytes& bytes) {
  Ptr& constant = stored_[{bytes.data.data(), text(type, bytes.data.size())}];
  if (!constant) constant = ir::Constant::stored(type, bytes);
  return constant;
}

Bytes Constants::external(const flatbuffers::Vector<int64_t>* place, size_t index) {
  const auto& numbers = items(place);
  require(index + 1 < numbers.size(), "expected the sizes of ", index + 1, " parts of the weight file");
  // The verifier doesn't hold lists of 64-bit numbers to their alignment.
  const auto number = [&](size_t i) {
    int64_t value = 0;
    std::memcpy(&value, numbers.Data() + i * sizeof(value), sizeof(value));
    return value;
  };
  int64_t offset = 0;
  for (size_t i = 0; i <= index; ++i) offset = checked_add(offset, number(i));
  return external_files_.read(weight_file_, offset, number(index + 1));
}

}  // namespace tercel::formats::mnn
