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

ProgressBar::~ProgressBar() {
  if (!stage_.empty() && is_terminal()) std::fputs(kClearLine, stderr);
}

void ProgressBar::show(std::string_view stage, size_t done, size_t total) {
  const bool is_new = stage != stage_;
  const size_t percent = 100 * done / total;
  if (!is_new && percent == percent_) return;
  stage_ = stage;
  percent_ = percent;
  if (is_terminal()) {
    const std::string bar(kBarWidth * done / total, '=');
    std::fputs(fmt::format("{}{} [{:{}}] {}/{}", kClearLine, stage, bar, kBarWidth, done, total).c_str(), stderr);
  } else if (is_new) {
    print_message(stage);
  }
}

}  // namespace tercel::cli
