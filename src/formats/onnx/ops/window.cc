#include "formats/onnx/ops/window.h"

namespace tercel::formats::onnx {

ir::Window read_window(Context& c, int spatial_rank) {
  using enum ir::Padding;
  ir::Window window{
      .strides = Shape(c.attribute<Integers>("strides", {})),
      .dilations = Shape(c.attribute<Integers>("dilations", {})),
      .padding = c.choice<ir::Padding>("auto_pad", {{"NOTSET", kExplicit},
                                                    {"", kExplicit},
                                                    {"VALID", kExplicit},
                                                    {"SAME_UPPER", kSameUpper},
                                                    {"SAME_LOWER", kSameLower}}),
  };
  const auto pads = c.attribute<Integers>("pads", {});
  const auto automatic = c.attribute<std::string_view>("auto_pad", "");
  if (!pads.empty() && (automatic.empty() || automatic == "NOTSET")) {
    require(std::ssize(pads) == 2 * spatial_rank, "expected ", 2 * spatial_rank, " pads, got ", pads);
    window.pads_before = std::span(pads).first(spatial_rank);
    window.pads_after = std::span(pads).last(spatial_rank);
  }
  return window;
}

ir::ValueId read_weights(Context& c, size_t index) {
  const ir::ValueId weights = c.image_input(index, 1);
  const ir::Dims taps(c.b[weights].dims().begin() + 2, c.b[weights].dims().end());
  const auto declared = c.attribute<Integers>("kernel_shape", {});
  require(declared.empty() || std::ranges::equal(taps, ir::to_dims(declared), &ir::Dim::may_be), "the kernel_shape ",
          declared, " doesn't suit weights of shape ", c.b[weights].dims());
  return weights;
}

Windows slide(const ir::Window& window, Term taps, Term sizes) {
  ir::Builder& b = sizes.builder();
  const auto rank = static_cast<int>(taps.value().elements().size());
  check_rank(2 * rank);
  taps = expect(taps, taps.constant(0) < taps, "a window is empty");
  window.check(rank);
  Windows windows;
  for (int axis = 0; axis < rank; ++axis) {
    const ir::WindowAxis a = window.attributes(axis, 1);
    const Term dilation = count_of(b, a.dilation);
    const Term extent = (taps.at(axis) - 1.0) * dilation + 1.0;
    const Term size = sizes.at(axis);
    const Term stride = count_of(b, a.stride);
    Term before = count_of(b, a.pad_before);
    Term count = (size + stride - 1.0) / stride;
    if (window.padding == ir::Padding::kExplicit) {
      const int64_t overhang = window.ceil_mode ? a.stride - 1 : 0;
      const Term slack = size + count_of(b, a.pad_before + a.pad_after + overhang) - extent;
      count = expect(slack, slack.constant(0) <= slack, "the window doesn't fit in the image") / stride + 1.0;
      if (window.ceil_mode) count = count - (size <= (count - 1.0) * stride - before).to(DType::kInt64);
    } else {
      const Term covered = (count - 1.0) * stride;
      const Term total = (covered + extent - size).apply(BinaryKind::kMax, 0.0);
      before = (window.padding == ir::Padding::kSameUpper ? total : total + 1.0) / 2.0;
    }
    const auto along = [&](Term list, int place) {
      Shape shape = Shape::filled(2 * rank, 1);
      shape[place] = -1;
      return list.reshape({b.integers(shape)});
    };
    const Term starts = along(positions(count) * stride - before, axis);
    windows.counts.push_back(count);
    windows.sources.push_back(starts + along(positions(taps.at(axis)) * dilation, rank + axis));
  }
  return windows;
}

}  // namespace tercel::formats::onnx
