#include "formats/tflite/tensor_tables.h"

#include "formats/tflite/file.h"
#include "formats/tflite/quantization.h"

namespace tercel::formats::tflite {
namespace {

std::vector<int32_t> to_list(const flatbuffers::Vector<int32_t>* list) {
  return {items(list).begin(), items(list).end()};
}

TensorTables::Row row_of(const File& file, const schema::Tensor& tensor) {
  TensorTables::Row row{std::string(view(tensor.name())), to_text(tensor.type()), to_list(tensor.shape()),
                        to_list(tensor.shape_signature())};
  if (tensor.sparsity() == nullptr) row.contents = file.contents_of(tensor);
  try {
    row.quantization = read_quantization(tensor, DType::kInt32);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the model has loaded, so no operator uses these scales.
  }
  return row;
}

std::map<std::string, uint32_t> by_name(const flatbuffers::Vector<flatbuffers::Offset<schema::Alias>>* aliases) {
  std::map<std::string, uint32_t> indices;
  for (const schema::Alias* alias : items(aliases)) indices[printable(view(alias->name()))] = alias->tensor_index();
  return indices;
}

}  // namespace

TensorTables read_tensor_tables(const Bytes& bytes) {
  const File file(bytes);
  TensorTables tables;
  for (const schema::Subgraph* subgraph : *file.root().subgraphs()) {
    tables.subgraphs.push_back({{}, to_list(subgraph->inputs()), to_list(subgraph->outputs())});
    for (const schema::Tensor* tensor : items(subgraph->tensors())) {
      tables.subgraphs.back().tensors.push_back(row_of(file, *tensor));
    }
  }
  for (const schema::Signature* signature : file.signatures()) {
    tables.signatures[printable(view(signature->key()))] = {signature->subgraph_index(), by_name(signature->inputs()),
                                                            by_name(signature->outputs())};
  }
  return tables;
}

}  // namespace tercel::formats::tflite
