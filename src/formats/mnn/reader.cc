#include "formats/mnn/reader.h"

#include <cstring>

#include "formats/mnn/graph.h"

namespace tercel::formats::mnn {
namespace {

template <class T>
int64_t number_at(std::span<const std::byte> bytes, int64_t offset) {
  T number = 0;
  if (offset >= 0 && offset + int64_t{sizeof(T)} <= std::ssize(bytes)) std::memcpy(&number, &bytes[offset], sizeof(T));
  return number;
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
  const File file(bytes);
  Reading reading(file, options);
  ModelFile model{.format = "mnn", .main = {.graph = read_main_graph(reading)}};
  for (const Body& body : file.bodies()) {
    for (const schema::Op* op : *body.operators) ++model.operator_counts[to_text(type_of(*op))];
  }
  return model;
}

}  // namespace tercel::formats::mnn
