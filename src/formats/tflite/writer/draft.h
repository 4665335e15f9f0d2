// A TFLite or Circle file while it is put together. The tensors of all subgraphs have one numbering.
#pragma once

#include <deque>

#include "formats/tflite/file.h"
#include "formats/writing/graph_writer.h"
#include "formats/writing/program.h"

namespace tercel::formats::tflite {

using writing::Handle;
using writing::Handles;
using writing::kNoHandle;

// An options table that is in the flatbuffer already.
struct Options {
  schema::Options type = schema::Options::NONE;
  flatbuffers::Offset<void> table;

  Options() = default;
  Options(schema::Options its_type, flatbuffers::Offset<void> its_table) : type(its_type), table(its_table) {}
  template <class Table>
  Options(flatbuffers::Offset<Table> offset)  // NOLINT(google-explicit-constructor)
      : type(schema::OptionsTraits<Table>::enum_value), table(offset.Union()) {}
};

struct DraftOperator {
  schema::Builtin code;
  Handles inputs;
  Handles outputs;
  Options options;
  int version = 1;
  std::string custom_name;
  std::string custom_options;
  Handles intermediates;
  schema::MoreOptions more_options_type = schema::MoreOptions::NONE;
  flatbuffers::Offset<void> more_options;
};

struct DraftTensor {
  ir::TensorType type;
  uint32_t buffer = 0;
  bool is_variable = false;
  bool is_resource = false;
  int32_t position = 0;  // In its subgraph.
  Handle leader = 0;     // Tensors that must have one quantization lead to one tensor, which has it.
  Quantization quantization;
};

struct DraftSubgraph {
  std::string name;
  Handles tensors;
  Handles inputs;
  Handles outputs;
  std::vector<DraftOperator> operators;
};

class Draft {
 public:
  flatbuffers::FlatBufferBuilder out;
  std::deque<DraftTensor> tensors;
  std::deque<DraftSubgraph> subgraphs;

  Draft() { add_buffer({}); }

  Handle add_tensor(DraftSubgraph& subgraph, ir::TensorType type);
  // Equal contents share a buffer.
  uint32_t buffer_for(const Tensor& contents);

  Quantization& quantization_of(Handle handle) { return tensors[leader_of(handle)].quantization; }
  // From now on the two have one quantization: that of `first`, unless it has none.
  void share_quantization(Handle first, Handle second);

  // The whole file. Each of the program's graphs is the subgraph with its index, and there is a name for each tensor.
  std::string finish(const writing::Program& program, const std::vector<writing::NamedEntry>& entries,
                     const std::vector<std::string>& names);

 private:
  uint32_t add_buffer(std::string_view bytes);
  Handle leader_of(Handle handle);
  std::vector<int32_t> positions_of(const Handles& handles) const;
  flatbuffers::Offset<schema::Tensor> finish_tensor(Handle handle, const std::string& name);
  flatbuffers::Offset<schema::Operator> finish_operator(const DraftOperator& op);
  flatbuffers::Offset<schema::Signature> finish_signature(const writing::NamedEntry& entry);

  std::vector<flatbuffers::Offset<schema::Buffer>> buffers_;
  std::multimap<size_t, std::pair<Tensor, uint32_t>> buffers_by_hash_;
  std::vector<flatbuffers::Offset<schema::OperatorCode>> codes_;
  std::map<std::tuple<schema::Builtin, int, std::string>, uint32_t> code_indices_;
};

schema::TensorType to_tensor_type(DType dtype);

}  // namespace tercel::formats::tflite
