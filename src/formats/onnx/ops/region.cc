// Operators on boxes in an image.
#include "formats/onnx/lowering.h"
#include "formats/onnx/ops/inputs.h"
#include "ir/ops/region_pool.h"
#include "ir/ops/suppression.h"

namespace tercel::formats::onnx {
namespace {

using namespace ir;

ValueId pool_regions(Context& c, RegionPool pool, ValueId boxes, ValueId images) {
  pool.scale = c.real("spatial_scale", 1);
  return to_channels_first(c.b, c.b.add(pool, {ranked_float_input(c, 0, 4).channels_last(), boxes, images}));
}

ValueId lower_roi_align(Context& c) {
  using enum RegionPool::Kind;
  const RegionPool pool{
      {.kind = c.choice<RegionPool::Kind>("mode", {{"avg", kMeanOfSamples}, {"max", kMaxOfTerms}}),
       .rows = c.integer("output_height", 1),
       .columns = c.integer("output_width", 1),
       .samples = c.integer("sampling_ratio", 0),
       .half_pixel = c.opset >= 16 && c.choice<bool>("coordinate_transformation_mode",
                                                     {{"half_pixel", true}, {"output_half_pixel", false}})}};
  const ValueId boxes = c.input(1);
  return pool_regions(c, pool, boxes, c.input(2));
}

// Each box has its image's index in front.
ValueId lower_max_roi_pool(Context& c) {
  const auto size = c.attribute<Integers>("pooled_shape");
  require(size.size() == 2, "expected a pooled_shape of two sizes, got ", size);
  const Term rois = ranked_float_input(c, 1, 2);
  const Term boxes = rois.slice(1, 1, kMaxElements);
  return pool_regions(c, {RegionPool::Kind::kMaxOfPixels, size[0], size[1]}, boxes,
                      rois.gather(c.b.scalar(DType::kInt64, 0), 1).to(DType::kInt64));
}

ValueId lower_non_max_suppression(Context& c) {
  const auto given = [&](size_t index) {
    return c.has_input(index) && !same_dims(c.b[c.input(index)].dims(), {0}) ? c.input(index) : kNoValue;
  };
  const auto or_zero = [&](size_t index, DType dtype) {
    const ValueId value = given(index);
    return value != kNoValue ? value : c.b.scalar(dtype, 0);
  };
  return c.b.add(NonMaxSuppression{.centred = c.flag("center_point_box")},
                 {c.input(0), c.input(1), binary_scalar(c.b, BinaryKind::kMax, or_zero(2, DType::kInt64), 0),
                  or_zero(3, DType::kFloat32), given(4)});
}

constexpr Lowering kRegionLowerings[] = {
    {"MaxRoiPool", lower_max_roi_pool},
    {"NonMaxSuppression", lower_non_max_suppression},
    {"RoiAlign", lower_roi_align},
};

}  // namespace

Lowerings region_lowerings() { return kRegionLowerings; }

}  // namespace tercel::formats::onnx
