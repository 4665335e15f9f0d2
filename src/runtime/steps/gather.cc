#include "ir/ops/gather.h"

#include "base/dtype.h"
#include "ir/ops/indexing.h"
#include "kernels/copy.h"
#include "runtime/steps/binders.h"
#include "runtime/steps/runs.h"

namespace tercel::runtime {
namespace {

// x is [batches, rows, size, run], the indices are [batches, picks], and the result is [batches, rows, picks, run].
struct Gathering {
  int64_t batches;
  int64_t rows;
  int64_t size;
  int64_t picks;
  int64_t run_bytes;
  DType index_dtype;
  Slot x;
  Slot indices;
  Slot result;
  kernels::GatherKernel kernel = kernels::gather_kernel();

  static constexpr int64_t kChunk = 512;
  using Offsets = std::array<int64_t, kChunk>;

  void load_indices(const Task& task, int64_t first, int64_t count, Offsets& offsets) const {
    convert(index_dtype, task.at(indices) + first * size_of(index_dtype), DType::kInt64, offsets.data(), count);
  }

  // Names the first bad index of all, whichever thread met one.
  void check_all_indices(const Task& task) const {
    Offsets index;
    for (int64_t i = 0; i < batches * picks; ++i) {
      load_indices(task, i, 1, index);
      ir::checked_index(index[0], size);
    }
  }

  void gather(const Task& task, int64_t batch, Interval some_rows, Interval some_picks) const {
    const int64_t row = batch * rows + some_rows.begin;
    Offsets offsets;
    for (int64_t pick = some_picks.begin; pick < some_picks.end; pick += kChunk) {
      const int64_t count = std::min(kChunk, some_picks.end - pick);
      load_indices(task, batch * picks + pick, count, offsets);
      for (int64_t& index : std::span(offsets.data(), count)) {
        if (index < -size || index >= size) check_all_indices(task);
        index = (index < 0 ? index + size : index) * run_bytes;
      }
      kernel({some_rows.size(), run_bytes, size * run_bytes, picks * run_bytes}, offsets.data(), count,
             task.at(x) + row * size * run_bytes, task.at(result) + (row * picks + pick) * run_bytes);
    }
  }

  void operator()(const Task& task) const {
    const bool cuts_rows = batches * rows >= std::min(4 * task.count, picks);
    const Interval all_rows{0, batches * rows};
    for_each_group(cuts_rows ? task.share_of(all_rows.end) : all_rows, rows, [&](int64_t batch, Interval some_rows) {
      gather(task, batch, some_rows, cuts_rows ? Interval{0, picks} : task.share_of(picks));
    });
  }
};

}  // namespace

bool bind_gather(Binding& binding) {
  const auto* gather = binding.head().op.as<ir::Gather>();
  if (gather == nullptr) return false;
  const ir::TensorType& x = binding.operand(0).type;
  const auto [outer, size, inner] = split_at(x.shape(), gather->axis);
  const int64_t batches = element_count(x.shape().slice(0, gather->batch_dims));
  const int64_t picks = binding.operand(1).type.size() / batches;
  const double nanoseconds =
      nanoseconds_to_move(2 * binding.result().type.byte_size()) + static_cast<double>(outer * picks) / 2;
  binding.emit({.kernel = "gather",
                .tasks = binding.tasks_for(std::max(outer, picks), nanoseconds),
                .run = Gathering{.batches = batches,
                                 .rows = outer / batches,
                                 .size = size,
                                 .picks = picks,
                                 .run_bytes = inner * static_cast<int64_t>(size_of(x.dtype)),
                                 .index_dtype = binding.operand(1).dtype(),
                                 .x = binding.operand_slot(0),
                                 .indices = binding.operand_slot(1),
                                 .result = binding.result_slot()}});
  return true;
}

}  // namespace tercel::runtime
