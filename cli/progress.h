#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace tercel::cli {

// Shows on standard error how far some work has come: as a bar on a terminal, and elsewhere as a line for each stage.
class ProgressBar {
 public:
  ProgressBar() = default;
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { clear(); }

  // A stage with a `remark` gets no line of its own: its caller sums it up at the end.
  void show(std::string_view stage, size_t done, size_t total, std::string_view remark = {});
  // So that what is printed next has the bar's line.
  void clear();

 private:
  std::string stage_;
  size_t percent_ = 0;
};

}  // namespace tercel::cli
