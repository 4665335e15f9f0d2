#include "runtime/steps/moves.h"

#include <utility>

#include "kernels/copy.h"
#include "runtime/steps/runs.h"

namespace tercel::runtime {
namespace {

// A move as calls of a kernel. Everything counts bytes.
class RowMove {
 public:
  RowMove(const Move& move, const Shape& target_strides, int64_t element_size)
      : loop_(move.shape, {move.source_strides, target_strides}),
        source_(move.source),
        source_offset_(move.source_offset * element_size),
        target_offset_(move.target_offset * element_size),
        element_size_(element_size) {
    if (loop_.step(1) == 1 && (loop_.step(0) == 0 || loop_.step(0) == 1)) {
      fills_ = loop_.step(0) == 0;
      row_length_ = std::exchange(loop_.shape.back(), 1);
      loop_ = {loop_.shape, loop_.strides};
    }
    for (Shape& strides : loop_.strides) {
      for (int64_t& stride : strides) stride *= element_size;
    }
    rows_ = element_count(loop_.shape);
    kernel_ = fills_ ? kernels::fill_kernel(element_size) : kernels::copy_kernel();
  }

  double nanoseconds() const {
    constexpr double kPerRow = 0.5;
    return nanoseconds_to_move(2 * rows_ * row_length_ * element_size_) + kPerRow * static_cast<double>(rows_);
  }

  void run(const Task& task, std::byte* result, int64_t parts, int64_t part) const {
    static constexpr std::byte kZero[8] = {};
    const std::byte* source = source_ ? task.at(source_) + source_offset_ : kZero;
    std::byte* target = result + target_offset_;
    Interval rows{0, rows_};
    Interval columns{0, row_length_};
    if (parts > 1) {
      const bool few_long_rows = rows_ < 4 * parts && row_length_ >= 64 * parts;
      Interval& cut = few_long_rows ? columns : rows;
      cut = even_part(cut.end, parts, part);
      if (!fills_) source += columns.begin * element_size_;
      target += columns.begin * element_size_;
    }
    for_each_run(loop_, rows, [&](int64_t from, int64_t to, int64_t count) {
      kernel_({count, columns.size() * element_size_, loop_.step(0), loop_.step(1)}, source + from, target + to);
    });
  }

 private:
  StridedLoop<2> loop_;  // Over the starts of the rows.
  Slot source_;
  int64_t source_offset_;
  int64_t target_offset_;
  int64_t element_size_;
  int64_t row_length_ = 1;
  int64_t rows_;
  bool fills_ = false;
  kernels::RowsKernel kernel_;
};

}  // namespace

void emit_moves(Binding& binding, std::string name, const std::vector<Move>& moves) {
  const ir::TensorType& type = binding.result().type;
  std::vector<RowMove> row_moves;
  double nanoseconds = 0;
  for (const Move& move : moves) {
    if (element_count(move.shape) == 0) continue;
    nanoseconds += row_moves.emplace_back(move, strides_of(type.shape()), size_of(type.dtype)).nanoseconds();
  }
  const int64_t tasks = binding.tasks_for(type.size(), nanoseconds);
  // Moves share cache lines of the result, so they take turns on stretches that stay in cache.
  const int64_t stretch_bytes = std::max<int64_t>(std::ssize(row_moves), 8) * 8192;
  const int64_t turns = row_moves.size() > 1 ? divide_up(type.byte_size(), tasks * stretch_bytes) : 1;
  binding.emit({.kernel = std::move(name),
                .tasks = tasks,
                .run = [turns, row_moves = std::move(row_moves), result = binding.result_slot()](const Task& task) {
                  for (int64_t turn = 0; turn < turns; ++turn) {
                    for (const RowMove& move : row_moves) {
                      move.run(task, task.at(result), task.count * turns, task.index * turns + turn);
                    }
                  }
                }});
}

}  // namespace tercel::runtime
