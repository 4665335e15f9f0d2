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

using InputDims = std::map<size_t, ir::Dims>;

// What it takes to read a model again, with the same constants.
class Source {
 public:
  Source(const Bytes& bytes, const ReadOptions& options)
      : file(bytes), constants_(file, options), keeps_scales_(!options.written_as.empty()) {}

  const File file;

  ir::Graph read(InputDims input_dims) {
    const std::lock_guard lock(mutex_);
    Reading reading(file, constants_);
    reading.input_dims = std::move(input_dims);
    reading.keeps_scales = keeps_scales_;
    return read_main_graph(reading);
  }

 private:
  std::mutex mutex_;
  Constants constants_;
  bool keeps_scales_;
};

std::vector<ir::Dims> declared_dims(const File& file) {
  std::vector<ir::Dims> inputs;
  for (const schema::Op* op : *file.bodies()[0].operators) {
    if (op->type() != schema::OpType::Input) continue;
    const schema::Input* const table = op->parameters_as_Input();
    ir::Dims& dims = inputs.emplace_back();
    for (const int32_t size : items(table != nullptr ? table->dims() : nullptr)) {
      if (dims.size() <= kMaxRank) dims.push_back(size > 0 ? ir::Dim(size) : ir::Dim::unknown());
    }
  }
  return inputs;
}

// What else the declarations may stand for. Converters write no dimensions for a scalar and for an unknown rank, and 1
// for a first dimension that is open.
std::vector<InputDims> other_meanings(const std::vector<ir::Dims>& declared) {
  std::vector<InputDims> meanings;
  for (const size_t rank : {4, 3, 2, 1, 5}) {
    InputDims& dims = meanings.emplace_back();
    for (size_t i = 0; i < declared.size(); ++i) {
      if (declared[i].empty()) dims[i] = ir::Dims(rank);
    }
  }
  InputDims& open = meanings.emplace_back();
  for (size_t i = 0; i < declared.size(); ++i) {
    if (!declared[i].empty() && declared[i][0].is(1)) (open[i] = declared[i])[0] = ir::Dim::unknown();
  }
  std::erase_if(meanings, [](const InputDims& dims) { return dims.empty(); });
  return meanings;
}

// As it is declared if it can be read so, and else with the first other meaning with which it can.
ir::Graph read_with_defaults(Source& source, const std::vector<ir::Dims>& declared) {
  try {
    return source.read({});
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kLimitExceeded || source.file.is_static()) throw;
    for (const InputDims& dims : other_meanings(declared)) {
      try {
        return source.read(dims);
      } catch (const Error&) {
        continue;
      }
    }
    throw;
  }
}

// A model runs without them, so ones that can't be read are left out.
void read_properties(const schema::ExtraInfo* info, About& about) {
  const auto& buffer = items(info != nullptr ? info->buffer() : nullptr);
  if (!flatbuffers::Verifier(buffer.data(), buffer.size()).VerifyBuffer<schema::Extra>()) return;
  for (const schema::Attribute* entry : items(flatbuffers::GetRoot<schema::Extra>(buffer.data())->attributes())) {
    about.properties[view(entry->key())] = view(entry->s());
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
  const std::vector<ir::Dims> declared = declared_dims(file);
  std::vector<bool> any_rank(declared.size());
  for (size_t i = 0; i < declared.size(); ++i) any_rank[i] = declared[i].empty();
  ModelFile model{.format = "mnn", .main = {.graph = read_with_defaults(*source, declared)}};
  const auto read_again = [source](std::span<const ir::Dims> dims) {
    InputDims by_position;
    for (size_t i = 0; i < dims.size(); ++i) by_position[i] = dims[i];
    return source->read(by_position);
  };
  if (!file.is_static()) model.main.resizing = std::make_shared<Resizing>(Resizing{read_again, any_rank});
  read_properties(file.net().extra_info(), model.about);
  for (const Body& body : file.bodies()) {
    for (const schema::Op* op : *body.operators) ++model.operator_counts[to_text(type_of(*op))];
  }
  return model;
}

}  // namespace tercel::formats::mnn
