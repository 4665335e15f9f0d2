#include "ir/ops/window.h"

#include "base/arithmetic.h"
#include "base/check.h"

namespace tercel::ir {
namespace {

// Small enough that no product of an attribute and a size overflows.
constexpr int64_t kMaxAttribute = int64_t{1} << 20;

void check_list(const Shape& list, int spatial_rank, int64_t least, std::string_view what) {
  require(list.empty() || list.rank() == spatial_rank, "expected ", spatial_rank, " ", what, ", got ", list);
  for (const int64_t value : list) {
    require(value >= least && value <= kMaxAttribute, "the ", what, " ", list, " are out of range");
  }
}

int64_t entry(const Shape& list, int axis, int64_t fallback) { return list.empty() ? fallback : list[axis]; }

bool all_are(const Shape& list, int64_t value) { return std::count(list.begin(), list.end(), value) == list.rank(); }

}  // namespace

void Window::check(int spatial_rank) const {
  check_list(strides, spatial_rank, 1, "strides");
  check_list(dilations, spatial_rank, 1, "dilations");
  check_list(pads_before, spatial_rank, 0, "paddings");
  check_list(pads_after, spatial_rank, 0, "paddings");
}

WindowAxis Window::attributes(int axis, int64_t taps) const {
  require(taps >= 1 && taps <= kMaxElements, "a window can't have ", taps, " taps");
  return {.taps = taps,
          .stride = entry(strides, axis, 1),
          .dilation = entry(dilations, axis, 1),
          .pad_before = entry(pads_before, axis, 0),
          .pad_after = entry(pads_after, axis, 0)};
}

WindowAxis Window::resolve(int axis, int64_t input, int64_t taps) const {
  WindowAxis a = attributes(axis, taps);
  a.input = input;
  if (padding != Padding::kExplicit) {
    a.output = divide_up(input, a.stride);
    const int64_t total = std::max<int64_t>((a.output - 1) * a.stride + a.extent() - input, 0);
    a.pad_before = padding == Padding::kSameUpper ? total / 2 : total - total / 2;
    a.pad_after = total - a.pad_before;
    return a;
  }
  const int64_t slack = input + a.pad_before + a.pad_after - a.extent() + (ceil_mode ? a.stride - 1 : 0);
  require(slack >= 0, "a window of ", a.extent(), " doesn't fit in spatial axis ", axis, " of size ", input);
  a.output = slack / a.stride + 1;
  if (ceil_mode && a.source(a.output - 1, 0) >= input) --a.output;
  return a;
}

Dim Window::output_size(int axis, const Dim& input, const Dim& taps) const {
  if (!taps.is_number()) return Dim::unknown();
  if (input.is_number()) return resolve(axis, input.number(), taps.number()).output;
  const WindowAxis a = attributes(axis, taps.number());
  const bool keeps_size = padding != Padding::kExplicit || a.pad_before + a.pad_after + 1 == a.extent();
  return a.stride == 1 && keeps_size ? input : Dim::unknown();
}

std::string to_text(const Window& window) {
  std::string result;
  if (!all_are(window.strides, 1)) result += text(" strides=", window.strides);
  if (!all_are(window.dilations, 1)) result += text(" dilations=", window.dilations);
  if (window.padding != Padding::kExplicit) {
    result += window.padding == Padding::kSameUpper ? " pads=same" : " pads=same_lower";
  } else if (!all_are(window.pads_before, 0) || !all_are(window.pads_after, 0)) {
    result += text(" pads=", window.pads_before, window.pads_after);
  }
  return result + (window.ceil_mode ? " ceil" : "");
}

}  // namespace tercel::ir
