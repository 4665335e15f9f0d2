#include "ir/ops/scatter.h"

#include <cstring>

#include "base/dtype.h"
#include "ir/ops/indexing.h"
#include "runtime/steps/binders.h"

namespace tercel::runtime {
namespace {

// The next so many bytes of the updates go to this place in the result.
struct Patch {
  int64_t offset;
  int64_t bytes;
};

// Exporters spell an assignment to a slice with an index for every element, which leaves few patches.
std::vector<Patch> patches_of(const ir::TensorType& x, const Tensor& indices) {
  const Shape shape = x.shape();
  const auto depth = static_cast<int>(indices.shape().back());
  const int64_t row_bytes = element_count(shape.slice(depth, shape.rank())) * static_cast<int64_t>(size_of(x.dtype));
  const std::vector<int64_t> numbers = to_vector<int64_t>(indices);
  std::vector<Patch> patches;
  for (auto number = numbers.begin(); number != numbers.end();) {
    int64_t row = 0;
    for (int axis = 0; axis < depth; ++axis) row = row * shape[axis] + ir::checked_index(*number++, shape[axis]);
    if (patches.empty() || patches.back().offset + patches.back().bytes != row * row_bytes) {
      patches.push_back({row * row_bytes, 0});
    }
    patches.back().bytes += row_bytes;
  }
  return patches;
}

}  // namespace

bool bind_scatter(Binding& binding) {
  const auto* const scatter = binding.head().op.as<ir::ScatterNd>();
  if (scatter == nullptr || scatter->reduction != ir::ScatterNd::Reduction::kNone) return false;
  const ir::Value& indices = binding.operand(1);
  if (!indices.constant || indices.type.size() == 0) return false;
  binding.emit(
      {.kernel = "scatter_nd",
       .run = [patches = patches_of(binding.result().type, indices.constant->load()),
               bytes = binding.result().type.byte_size(), updates = binding.operand_slot(2),
               x = binding.overwritable_slot(binding.head().inputs[0]), y = binding.result_slot()](const Task& task) {
         if (task.at(y) != task.at(x)) std::memcpy(task.at(y), task.at(x), bytes);
         const std::byte* source = task.at(updates);
         for (const Patch& patch : patches) {
           std::memcpy(task.at(y) + patch.offset, source, patch.bytes);
           source += patch.bytes;
         }
       }});
  return true;
}

}  // namespace tercel::runtime
