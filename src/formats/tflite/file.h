#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "formats/refusals.h"
#include "formats/tflite/schema.h"

namespace tercel::formats::tflite {

// In place of a tensor's index: an optional input that is left out.
inline constexpr int32_t kAbsent = -1;

struct OperatorKind {
  schema::Builtin code;
  std::string_view custom_name;  // For CUSTOM.

  std::string name() const;
};

inline constexpr uint32_t kSchemaVersion = 3;

// Circle is a dialect of TFLite with an identifier, operators and element types of its own.
inline constexpr const char* kCircleIdentifier = "CIR0";

// A TFLite file whose structure is sound: every offset stays inside it, and every index names something that exists.
class File {
 public:
  // Throws if the bytes are truncated or corrupt.
  explicit File(Bytes bytes);

  const schema::Subgraph& main_subgraph() const { return *model_->subgraphs()->Get(0); }
  // Throws if there is no such subgraph.
  const schema::Subgraph& subgraph(int64_t index) const;
  const auto& signatures() const { return items(model_->signatures()); }
  // The subgraphs that an operator calls, in the order of its options. Throws if one of them doesn't exist.
  std::vector<const schema::Subgraph*> callees_of(const schema::Operator& op) const;

  bool is_circle() const;
  const Bytes& bytes() const { return bytes_; }
  const schema::Model& root() const { return *model_; }

  OperatorKind kind_of(const schema::Operator& op) const;
  // Empty unless the tensor is a constant.
  Bytes contents_of(const schema::Tensor& tensor) const;
  Bytes contents_of(const schema::Metadata& entry) const;
  Bytes custom_options_of(const schema::Operator& op) const;
  // Empty if there is no such entry.
  Bytes metadata(std::string_view name) const;

 private:
  void check_structure() const;
  // Takes the lengths of the subgraph's lists and names from `allowance`.
  void check_subgraph(const schema::Subgraph& subgraph, uint64_t& allowance) const;
  // Bytes are stored inside the flatbuffer or, where that would outgrow 2 GiB, after it.
  Bytes locate(const flatbuffers::Vector<uint8_t>* inside, uint64_t offset, uint64_t size) const;

  Bytes bytes_;
  const schema::Model* model_ = nullptr;
};

}  // namespace tercel::formats::tflite
