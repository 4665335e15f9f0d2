#include "progress.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>

#include "print.h"

namespace tercel::cli {
namespace {

constexpr size_t kBarWidth = 30;
constexpr const char* kClearLine = "\r\x1b[K";

bool is_terminal() { return isatty(STDERR_FILENO) != 0; }

}  // namespace

void ProgressBar::clear() {
  if (!stage_.empty() && is_terminal()) std::fputs(kClearLine, stderr);
  stage_.clear();
}

void ProgressBar::show(std::string_view stage, size_t done, size_t total, std::string_view remark) {
  const bool is_new = stage != stage_;
  const size_t percent = 100 * done / total;
  if (!is_new && percent == percent_) return;
  stage_ = stage;
  percent_ = percent;
  if (is_terminal()) {
    const size_t width = remark.empty() ? kBarWidth : kBarWidth / 2;  // The line must not wrap.
    const std::string bar(width * done / total, '=');
    const std::string line = fmt::format("{}{} [{:{}}] {}/{}", kClearLine, stage, bar, width, done, total);
    std::fputs((remark.empty() ? line : fmt::format("{} {}", line, remark)).c_str(), stderr);
  } else if (is_new && remark.empty()) {
    print_message(stage);
  }
}

}  // namespace tercel::cli
