// The two dialects differ only in their root and their subgraphs' tables. These are written anew, and point into a copy
// of the old file, so every other table stays as it is, with any fields that Tercel has never heard of.
#include "formats/tflite/file.h"
#include "formats/tflite/reader.h"
#include "formats/tflite/writer/archive.h"
#include "formats/writing/write.h"

namespace tercel::formats {
namespace tflite {
namespace {

using flatbuffers::FieldIndexToOffset;
using flatbuffers::Offset;
using flatbuffers::Table;

// Every field of the root after its version, and the first of a subgraph's, is an offset.
constexpr int kRootFields = 8;
constexpr int kSharedSubgraphFields = 5;
constexpr size_t kAlignment = 64;

// Circle has its data format where TFLite has this.
int debug_index_field(bool is_circle) { return kSharedSubgraphFields + (is_circle ? 1 : 0); }

bool needs_circle(const File& file) {
  for (const schema::Subgraph* subgraph : *file.root().subgraphs()) {
    for (const schema::Tensor* tensor : items(subgraph->tensors())) {
      if (tensor->type() < schema::TensorType::FLOAT32 || tensor->external_buffer() != 0) return true;
    }
    for (const schema::Operator* op : items(subgraph->operators())) {
      const auto* const dense = op->options_as_FullyConnectedOptions();
      if (file.kind_of(*op).code < schema::Builtin::ADD) return true;
      if (dense != nullptr && dense->weights_format() == schema::WeightsFormat::SHUFFLED16x1FLOAT32) return true;
    }
  }
  return false;
}

class Transcoder {
 public:
  Transcoder(const File& file, std::string_view old) : file_(file), old_(old), out_(old.size() + 4096) {
    const size_t size = archive_start(old);
    if (size > FLATBUFFERS_MAX_BUFFER_SIZE / 16 * 15)
      fail(ErrorKind::kLimitExceeded, "a file of ", size, " bytes is too large to convert");
    out_.PreAlign(size, kAlignment);
    out_.PushBytes(reinterpret_cast<const uint8_t*>(old.data()), size);
    old_start_ = out_.GetSize();
  }

  std::string run() {
    const bool to_circle = !file_.is_circle();
    std::vector<Offset<void>> subgraphs;
    for (const schema::Subgraph* subgraph : *file_.root().subgraphs())
      subgraphs.push_back(transcoded(*subgraph, to_circle));
    const auto list = out_.CreateVector(subgraphs);

    const flatbuffers::uoffset_t start = out_.StartTable();
    out_.AddElement<uint32_t>(schema::Model::VT_VERSION, to_circle ? 0 : kSchemaVersion, 0);
    out_.AddOffset(schema::Model::VT_SUBGRAPHS, list);
    for (int field = 1; field < kRootFields; ++field) {
      if (FieldIndexToOffset(field) != schema::Model::VT_SUBGRAPHS) keep_field(&file_.root(), field);
    }
    out_.Finish(Offset<void>(out_.EndTable(start)), to_circle ? kCircleIdentifier : schema::ModelIdentifier());

    std::string bytes(reinterpret_cast<const char*>(out_.GetBufferPointer()), out_.GetSize());
    move_outside_parts(bytes);
    append_archive(old_, bytes);
    return bytes;
  }

 private:
  static const Table& table_at(const void* table) { return *static_cast<const Table*>(table); }

  // Null unless the field is there, and inside the file. The verifier has only seen those that the schema names.
  template <class T>
  const uint8_t* address_of(const void* table, flatbuffers::voffset_t field) const {
    const uint8_t* const address = table_at(table).GetAddressOf(field);
    return address != nullptr && place_of(address) + sizeof(T) <= old_start_ && place_of(address) % sizeof(T) == 0
               ? address
               : nullptr;
  }
  size_t place_of(const uint8_t* address) const { return reinterpret_cast<const char*>(address) - old_.data(); }

  void keep_field(const void* table, int field) {
    const uint8_t* const address = address_of<uint32_t>(table, FieldIndexToOffset(field));
    if (address == nullptr) return;
    const size_t target = place_of(address) + flatbuffers::ReadScalar<uint32_t>(address);
    require(target < old_start_, "a table points beyond the end of the file");
    out_.AddOffset(FieldIndexToOffset(field), Offset<void>(old_start_ - target));
  }

  Offset<void> transcoded(const schema::Subgraph& subgraph, bool to_circle) {
    const flatbuffers::uoffset_t start = out_.StartTable();
    for (int field = 0; field < kSharedSubgraphFields; ++field) keep_field(&subgraph, field);
    if (const uint8_t* const index =
            address_of<int32_t>(&subgraph, FieldIndexToOffset(debug_index_field(!to_circle)))) {
      out_.AddElement<int32_t>(FieldIndexToOffset(debug_index_field(to_circle)),
                               flatbuffers::ReadScalar<int32_t>(index), -1);
    }
    return {out_.EndTable(start)};
  }

  // What lies after the flatbuffer is found by its place in the file.
  void move_outside_parts(std::string& bytes) const {
    const size_t shift = bytes.size() - old_start_;
    const auto move = [&](const void* table, flatbuffers::voffset_t field, uint64_t offset) {
      if (offset <= 1) return;
      offset += shift;
      std::memcpy(&bytes[shift + place_of(table_at(table).GetAddressOf(field))], &offset, sizeof(offset));
    };
    for (const schema::Buffer* buffer : items(file_.root().buffers()))
      move(buffer, schema::Buffer::VT_OFFSET, buffer->offset());
    for (const schema::Subgraph* subgraph : *file_.root().subgraphs()) {
      for (const schema::Operator* op : items(subgraph->operators()))
        move(op, schema::Operator::VT_LARGE_CUSTOM_OPTIONS_OFFSET, op->large_custom_options_offset());
    }
  }

  const File& file_;
  std::string_view old_;
  flatbuffers::FlatBufferBuilder out_;
  size_t old_start_ = 0;  // Counted from the end, as the builder counts.
};

}  // namespace
}  // namespace tflite

std::optional<std::string> transcode(const Bytes& contents, const std::string& format) {
  if (!tflite::looks_like_model(contents.data)) return std::nullopt;
  const tflite::File file(contents);
  if (format != (file.is_circle() ? "tflite" : "circle") || tflite::needs_circle(file)) return std::nullopt;
  // A model whose own tables reach into what looks like an archive would lose them.
  const size_t size = tflite::archive_start(contents.text());
  return tflite::Transcoder(tflite::File(contents.part(contents.data.first(size))), contents.text()).run();
}

}  // namespace tercel::formats
