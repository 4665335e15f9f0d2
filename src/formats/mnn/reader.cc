#include "formats/mnn/reader.h"

#include <algorithm>
#include <cstring>
#include <mutex>

#include "base/check.h"
#include "formats/mnn/graph.h"

namespace tercel::formats::mnn {
namespace {

template <class T>
int64_t number_at(std::span<const std::byte> bytes, int64_t offset) {
  T number = 0;
  if (offset >= 0 && offset + int64_t{sizeof(T)} <= std::ssize(bytes)) std::memcpy(&number, &bytes[offset], sizeof(T));
  return number;
}

// What it takes to read a model again, with the same constants.
class Source {
 public:
  Source(const Bytes& bytes, const ReadOptions& options) : file(bytes), constants_(file, options) {}

  const File file;

  ir::Graph read(std::map<size_t, ir::Dims> input_dims) {
    const std::lock_guard lock(mutex_);
    Reading reading(file, constants_);
    reading.input_dims = std::move(input_dims);
    return read_main_graph(reading);
  }

 private:
  std::mutex mutex_;
  Constants constants_;
};

// For each input, whether it declares no dimensions: converters write that for a scalar and for an unknown rank.
std::vector<bool> inputs_without_dims(const File& file) {
  std::vector<bool> flags;
  for (const schema::Op* op : *file.bodies()[0].operators) {
    const schema::Input* const table = op->parameters_as_Input();
    if (op->type() == schema::OpType::Input) flags.push_back(table != nullptr && items(table->dims()).size() == 0);
  }
  return flags;
}

// Inputs of any rank are scalars if the model can be read so, and else of the likeliest rank with which it can.
ir::Graph read_with_defaults(Source& source, const std::vector<bool>& any_rank) {
  try {
    return source.read({});
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kLimitExceeded || std::ranges::count(any_rank, true) == 0) throw;
    for (const size_t rank : {4, 3, 2, 1, 5}) {
      std::map<size_t, ir::Dims> dims;
      for (size_t i = 0; i < any_rank.size(); ++i) {
        if (any_rank[i]) dims[i] = ir::Dims(rank);
      }
      try {
        return source.read(dims);
      } catch (const Error&) {
        continue;
      }
    }
    throw;
  }
}

}  // namespace

// The format has no identifier. What tells it is a root table at the start, with about as many fields as a Net has.
bool looks_like_model(std::span<const std::byte> bytes) {
  constexpr int64_t kLatestRoot = 256;
  constexpr int64_t kLeastFields = 4;
  constexpr int64_t kMostFields = 32;
  const int64_t root = number_at<uint32_t>(bytes, 0);
  if (root == 0 || root > kLatestRoot || root % 4 != 0) return false;
  const int64_t fields = number_at<uint16_t>(bytes, root - number_at<int32_t>(bytes, root)) / 2 - 2;
  return fields >= kLeastFields && fields <= kMostFields;
}

ModelFile read(const Bytes& bytes, const ReadOptions& options) {
  const auto source = std::make_shared<Source>(bytes, options);
  const File& file = source->file;
  const std::vector<bool> any_rank = inputs_without_dims(file);
  ModelFile model{.format = "mnn", .main = {.graph = read_with_defaults(*source, any_rank)}};
  const auto read_again = [source](std::span<const ir::Dims> dims) {
    std::map<size_t, ir::Dims> by_position;
    for (size_t i = 0; i < dims.size(); ++i) by_position[i] = dims[i];
    return source->read(by_position);
  };
  if (!file.is_static()) model.main.resizing = std::make_shared<Resizing>(Resizing{read_again, any_rank});
  for (const Body& body : file.bodies()) {
    for (const schema::Op* op : *body.operators) ++model.operator_counts[to_text(type_of(*op))];
  }
  return model;
}

}  // namespace tercel::formats::mnn
