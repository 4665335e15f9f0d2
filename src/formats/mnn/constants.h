#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "formats/external_files.h"
#include "formats/formats.h"
#include "formats/mnn/file.h"
#include "ir/constant.h"

namespace tercel::formats::mnn {

// The type that MNN computes with: it narrows 64-bit numbers, widens 16-bit floats, and holds truth in an int32.
// Throws if the IR has none for it.
DType to_dtype(schema::DataType type);

// A model's constants, in its own file and in the weight file beside it. Each is made once, however often its operator
// is read, so that it is also packed once.
class Constants {
 public:
  using Ptr = ir::Constant::Ptr;

  Constants(const File& file, const ReadOptions& options);

  // What `make` returned the first time for this part of the file.
  Ptr once(const void* part, const std::function<Ptr()>& make);

  Ptr of(const schema::Blob& blob);

  // Throws unless the list fills `dims`.
  template <class T>
  Ptr of(const flatbuffers::Vector<T>* list, const Shape& dims) {
    return stored({dtype_of<T>(), ir::to_dims(dims)}, file_.contents_of(list));
  }
  Ptr stored(const ir::TensorType& type, const Bytes& bytes);

  template <class T>
  Bytes contents_of(const flatbuffers::Vector<T>* list) const {
    return file_.contents_of(list);
  }
  // Part `index` of what an `external` field describes. Throws if there is no such part, or the weight file lacks it.
  Bytes external(const flatbuffers::Vector<int64_t>* place, size_t index);

 private:
  const File& file_;
  ExternalFiles external_files_;
  std::string weight_file_;
  std::map<const void*, Ptr> made_;
  std::map<std::pair<const std::byte*, std::string>, Ptr> stored_;
};

inline bool is_external(const flatbuffers::Vector<int64_t>* place) { return items(place).size() > 1; }

// Throws unless the sizes are those of a tensor.
Shape to_shape(const flatbuffers::Vector<int32_t>* dims);

}  // namespace tercel::formats::mnn
