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

}  // namespace tercel::formats::onnx
