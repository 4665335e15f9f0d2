#pragma once

#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "formats/mnn/schema.h"

namespace tercel::formats::mnn {

template <class Table>
using Tables = flatbuffers::Vector<flatbuffers::Offset<Table>>;

// What the main graph and a subgraph have in common. No list is null.
struct Body {
  const schema::Subgraph* subgraph;  // Null for the main graph.
  const Tables<schema::Op>* operators;
  const Tables<flatbuffers::String>* tensor_names;  // Some or all may be missing.
  const Tables<schema::TensorDescription>* descriptions;

  std::string_view name_of(int32_t tensor) const;
};

// An MNN file whose structure is sound: every offset stays inside it.
class File {
 public:
  // Throws if the bytes are truncated or corrupt.
  explicit File(Bytes bytes);

  const schema::Net& net() const { return *net_; }
  // Whether it was saved for one size of its inputs, with the shape of every tensor.
  bool is_static() const { return net_->usage() == 2; }
  // The main graph's comes first.
  const std::vector<Body>& bodies() const { return bodies_; }
  // Throws if there is none of that name.
  const Body& subgraph(std::string_view name) const;

  template <class T>
  Bytes contents_of(const flatbuffers::Vector<T>* list) const {
    return bytes_.part(bytes_of(list));
  }

 private:
  void check_lengths() const;

  Bytes bytes_;
  const schema::Net* net_ = nullptr;
  std::vector<Body> bodies_;
};

// Where a number has been given to another operator since, the parameter table decides.
schema::OpType type_of(const schema::Op& op);

}  // namespace tercel::formats::mnn
