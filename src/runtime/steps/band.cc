#include "runtime/steps/band.h"

#include <algorithm>
#include <cstring>

#include "base/check.h"

namespace tercel::runtime {
namespace {

bool reaches_padding(const ir::WindowAxis& axis) { return axis.pad_before > 0 || covered(axis) > axis.input; }

}  // namespace

Band::Band(const ConvShape& shape, const Staging& staging)
    : shape_(shape),
      staging_(staging),
      is_copied_(staging.convert != nullptr || shape.input_channels / shape.groups % staging.granule != 0 ||
                 reaches_padding(shape.vertical) || reaches_padding(shape.horizontal)),
      line_(is_copied_ ? checked_mul(covered(shape.horizontal), shape.input_channels) : shape.input_line()) {
  element_count({covered(shape.vertical), line_});  // Throws if the padding is absurd.
}

std::vector<kernels::Run> Band::runs() const {
  const int64_t length = shape_.input_channels / shape_.groups;
  std::vector<kernels::Run> runs;
  for (int64_t y = 0; y < shape_.vertical.taps; ++y) {
    for (int64_t x = 0; x < shape_.horizontal.taps; ++x) {
      const int64_t offset =
          y * shape_.vertical.dilation * line_ + x * shape_.horizontal.dilation * shape_.input_channels;
      if (!runs.empty() && runs.back().offset + runs.back().length == offset) {
        runs.back().length += length;
      } else {
        runs.push_back({offset, length});
      }
    }
  }
  return runs;
}

kernels::Rows Band::rows(const InputLines& image, Interval lines, std::byte* scratch) const {
  const int64_t top = shape_.vertical.source(lines.begin, 0);
  if (is_copied_) copy_lines(image, {top, top + input_lines(lines.size())}, scratch);
  return {.data = is_copied_ ? scratch : image.at(top),
          .count = lines.size() * shape_.horizontal.output,
          .stride = shape_.horizontal.stride * shape_.input_channels,
          .per_line = shape_.horizontal.output,
          .line_stride = shape_.vertical.stride * line_};
}

void Band::copy_lines(const InputLines& image, Interval lines, std::byte* target) const {
  const int64_t first = std::clamp<int64_t>(0, lines.begin, lines.end);
  const int64_t end = std::clamp(shape_.vertical.input, first, lines.end);
  const int64_t left = std::min(shape_.horizontal.pad_before * shape_.input_channels, line_);
  const int64_t inside = std::min(shape_.input_line(), line_ - left);

  target = pad(target, (first - lines.begin) * line_);
  if (left == 0 && line_ == shape_.input_line() && image.period == 0) {
    if (first < end) target = copy(image.at(first), target, (end - first) * line_);
  } else {
    for (int64_t y = first; y < end; ++y) {
      target = pad(copy(image.at(y), pad(target, left), inside), line_ - left - inside);
    }
  }
  pad(target, (lines.end - end) * line_);
}

std::byte* Band::pad(std::byte* target, int64_t count) const {
  if (staging_.staged_size == sizeof(int16_t)) {
    std::fill_n(reinterpret_cast<int16_t*>(target), count, staging_.padding);
  } else if (count > 0) {
    std::memset(target, staging_.padding, count * staging_.staged_size);
  }
  return target + count * staging_.staged_size;
}

std::byte* Band::copy(const std::byte* source, std::byte* target, int64_t count) const {
  if (staging_.convert != nullptr) {
    staging_.convert(source, target, count);
  } else {
    std::memcpy(target, source, count * staging_.staged_size);
  }
  return target + count * staging_.staged_size;
}

}  // namespace tercel::runtime
