// An MNN model while it is put together. Tensors have handles, and get their indices and names when it is encoded.
#pragma once

#include "formats/mnn/schema.h"
#include "formats/writing/graph_writer.h"
#include "formats/writing/program.h"

namespace tercel::formats::mnn {

using writing::Handle;
using writing::Handles;
using writing::kNoHandle;

template <class T>
using List = flatbuffers::Offset<flatbuffers::Vector<T>>;

// An operator's table of parameters, which is in the file already.
struct DraftTable {
  schema::Parameters type = schema::Parameters::NONE;
  flatbuffers::Offset<void> offset;

  DraftTable() = default;
  template <class T>
  DraftTable(flatbuffers::Offset<T> table)  // NOLINT(google-explicit-constructor)
      : type(schema::ParametersTraits<T>::enum_value), offset(table.Union()) {}
};

struct DraftNode {
  schema::OpType type;
  Handles inputs;
  Handles outputs;
  DraftTable table;
  Tensor contents;  // Of a constant, which only gets its table if it is used.
};

// What an int8 tensor stands for, as its form has it.
struct DraftSteps {
  Affine affine;
  IntegerRange bounds;
};

struct DraftGraph {
  std::string name;
  std::vector<DraftNode> nodes;
  Handles inputs;
  Handles outputs;
  std::map<Handle, DraftSteps> steps;
};

struct Draft {
  flatbuffers::FlatBufferBuilder file;
  DraftGraph main;
  std::vector<DraftGraph> subgraphs;  // MNN wants each after those that it calls.

  List<int32_t> integers(std::span<const int64_t> numbers);
  // The elements of a tensor, or its bytes. Throws if the file would outgrow the format.
  template <class T>
  List<T> elements(const Tensor& tensor) {
    make_room(tensor.byte_size());
    return file.CreateVector(static_cast<const T*>(tensor.data()), tensor.byte_size() / sizeof(T));
  }
  void make_room(size_t bytes) const;
};

// Leaves out the nodes that no output depends on. There is a name for each handle.
std::string encode(Draft& draft, const std::vector<std::string>& names,
                   const std::map<std::string, std::string>& properties);

}  // namespace tercel::formats::mnn
