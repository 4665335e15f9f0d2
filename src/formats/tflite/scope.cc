#include "formats/tflite/scope.h"

#include "base/check.h"

namespace tercel::formats::tflite {

void Reading::count_work(const schema::Subgraph& subgraph) {
  constexpr uint64_t kReadsPerSubgraph = 16;
  uint64_t work = 1 + items(subgraph.tensors()).size() + items(subgraph.outputs()).size();
  for (const schema::Operator* op : items(subgraph.operators())) {
    work += 1 + items(op->inputs()).size() + file.custom_options_of(*op).data.size();
  }
  if (seen.insert(&subgraph).second) allowance += kReadsPerSubgraph * work;
  if (work > allowance) fail(ErrorKind::kLimitExceeded, "the calls between subgraphs add up to too large a graph");
  allowance -= work;
}

}  // namespace tercel::formats::tflite
