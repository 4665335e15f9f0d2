#include "api/resized.h"

#include <algorithm>

#include "base/check.h"
#include "passes/optimize.h"

namespace tercel {
namespace {

// The dimensions that differ from their defaults are left open, so that one graph serves all their sizes. Only if an
// operator needs to know them is it read for just these.
ir::Graph read_for(const formats::Entry& entry, std::span<const Shape> shapes) {
  std::vector<ir::Dims> exact;
  std::vector<ir::Dims> open;
  std::vector<std::string> changes;
  for (size_t i = 0; i < shapes.size(); ++i) {
    const ir::TensorType& declared = entry.graph[entry.graph.inputs[i].value].type;
    exact.push_back(ir::to_dims(shapes[i]));
    ir::Dims& dims = open.emplace_back(shapes[i].rank());
    for (int axis = 0; axis < declared.rank() && declared.rank() == shapes[i].rank(); ++axis) {
      if (declared.dims[axis].is(shapes[i][axis])) dims[axis] = shapes[i][axis];
    }
    if (std::ranges::equal(declared.dims, shapes[i], &ir::Dim::may_be)) continue;
    changes.push_back(text("input ", in_quotes(entry.graph.inputs[i].name), ": expected ", declared, ", got ",
                           declared.with_dims(exact.back())));
  }
  try {
    try {
      return entry.resizing->read(open);
    } catch (const Error&) {
      return entry.resizing->read(exact);
    }
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kLimitExceeded) throw;
    fail(ErrorKind::kInvalidInput, join(changes, "; "), "; the model doesn't take these sizes: ", error.what());
  }
}

}  // namespace

bool takes(const ir::Graph& graph, std::span<const Shape> shapes) {
  return std::ranges::equal(graph.inputs, shapes, [&](const ir::Port& port, const Shape& shape) {
    return std::ranges::equal(graph[port.value].dims(), shape, &ir::Dim::may_be);
  });
}

bool needs_resizing(const formats::Entry& entry, std::span<const Tensor> inputs) {
  if (!entry.resizing || inputs.size() != entry.inputs().size()) return false;
  bool differs = false;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const ir::TensorType& type = entry.graph[entry.inputs()[i].value].type;
    if (!inputs[i] || inputs[i].dtype() != type.dtype) return false;
    if (inputs[i].shape().size() != type.dims.size() && !entry.resizing->any_rank[i]) return false;
    differs = differs || !ir::fits(inputs[i], type);
  }
  return differs;
}

ir::GraphPtr ResizedGraphs::get(const formats::Entry& entry, std::span<const Shape> shapes, bool optimize) {
  constexpr size_t kMaxGraphs = 8;
  const std::lock_guard lock(mutex_);
  auto found = std::ranges::find_if(latest_, [&](const Graphs& graphs) { return takes(*graphs.as_read, shapes); });
  if (found == latest_.end()) {
    latest_.push_front({std::make_shared<ir::Graph>(read_for(entry, shapes))});
    if (latest_.size() > kMaxGraphs) latest_.pop_back();
    found = latest_.begin();
  }
  if (!optimize) return found->as_read;
  if (!found->optimized) found->optimized = std::make_shared<ir::Graph>(passes::optimize(*found->as_read));
  return found->optimized;
}

}  // namespace tercel
