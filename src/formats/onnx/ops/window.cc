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

}  // namespace tercel::formats::onnx
