#include "formats/mnn/file.h"

#include <algorithm>

#include "base/check.h"
#include "formats/refusals.h"

namespace tercel::formats::mnn {

std::string_view Body::name_of(int32_t tensor) const {
  return tensor >= 0 && tensor < int64_t{tensor_names->size()} ? view(tensor_names->Get(tensor)) : "";
}

File::File(Bytes bytes) : bytes_(std::move(bytes)) {
  const auto* start = reinterpret_cast<const uint8_t*>(bytes_.data.data());
  in_context("the MNN file is truncated or corrupt", [&] {
    flatbuffers::Verifier verifier(start, std::min<size_t>(bytes_.data.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1));
    require(schema::VerifyNetBuffer(verifier), "its tables don't fit together in its ", bytes_.data.size(), " bytes");
    net_ = schema::GetNet(start);
    const auto add = [&](const schema::Subgraph* subgraph, const auto& graph) {
      bodies_.push_back(
          {subgraph, &items(graph.operators()), &items(graph.tensor_names()), &items(graph.descriptions())});
    };
    add(nullptr, *net_);
    for (const schema::Subgraph* subgraph : items(net_->subgraphs())) add(subgraph, *subgraph);
    require(bodies_[0].operators->size() > 0, "it has no operators");
    check_lengths();
  });
}

// Many tables may point to one list or name, so a small file can describe an enormous graph. In a real one they add up
// to less than the file's size.
void File::check_lengths() const {
  constexpr uint64_t kMaxExpansion = 16;
  uint64_t allowance = kMaxExpansion * bytes_.data.size();
  const auto spend = [&](uint64_t length) {
    require(length <= allowance, "its lists and names overlap");
    allowance -= length;
  };
  for (const Body& body : bodies_) {
    for (const flatbuffers::String* name : *body.tensor_names) spend(1 + name->size());
    for (const schema::Op* op : *body.operators) {
      spend(1 + items(op->inputs()).size());
      for (const int32_t tensor : items(op->outputs())) spend(1 + body.name_of(tensor).size());
    }
  }
  for (const flatbuffers::String* name : items(net_->output_names())) spend(1 + name->size());
}

const Body& File::subgraph(std::string_view name) const {
  const auto found = std::ranges::find_if(
      bodies_, [&](const Body& body) { return body.subgraph != nullptr && view(body.subgraph->name()) == name; });
  require(found != bodies_.end(), "there is no subgraph ", in_quotes(abbreviated(name)));
  return *found;
}

schema::OpType type_of(const schema::Op& op) {
  switch (op.parameters_type()) {
    case schema::Parameters::QuantizedMatMul: return schema::OpType::QuantizedMatMul;
    case schema::Parameters::QuantizedRelu: return schema::OpType::QuantizedRelu;
    case schema::Parameters::QuantizedRelu6: return schema::OpType::QuantizedRelu6;
    default: return op.type();
  }
}

}  // namespace tercel::formats::mnn
