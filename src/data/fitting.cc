#include "data/fitting.h"

#include <algorithm>

#include "api/diagnostics.h"
#include "base/dtype.h"
#include "data/sources.h"

namespace tercel::data {
namespace {

bool fits(const Shape& shape, std::span<const int64_t> declared) {
  return std::ranges::equal(shape, declared,
                            [](int64_t size, int64_t wanted) { return size == wanted || wanted == TensorInfo::kOpen; });
}

// A sample may lack the batch axis, and a channel axis of 1.
std::optional<Shape> fitted_shape(const Shape& sample, std::span<const int64_t> declared, bool is_resizable) {
  const auto with_ones = [&](int before, int after) {
    Shape shape = Shape::filled(before, 1);
    for (const int64_t size : sample) shape.push_back(size);
    for (int i = 0; i < after; ++i) shape.push_back(1);
    return shape;
  };
  const int missing = static_cast<int>(declared.size()) - sample.rank();
  if (missing < 0 || missing > 2) return std::nullopt;
  if (const Shape shape = with_ones(missing, 0); fits(shape, declared) && (missing < 2 || declared[1] == 1))
    return shape;
  if (missing > 0 && declared.back() == 1 && fits(with_ones(missing - 1, 1), declared))
    return with_ones(missing - 1, 1);
  if (is_resizable && missing < 2) return with_ones(missing, 0);
  return std::nullopt;
}

std::optional<vision::ImageLayout> pixel_layout(const Shape& sample) {
  if (sample.rank() == 2) return vision::ImageLayout{false, 1, {sample[1], sample[0]}};
  return vision::image_layout({.dtype = DType::kUInt8, .shape = {sample.begin(), sample.end()}});
}

// Integers only change their type where that keeps each of them.
bool converts(const Tensor& array, DType to) {
  if (array.dtype() == to || (is_float(array.dtype()) && is_float(to))) return true;
  if (!is_integer(array.dtype()) || !is_integer(to)) return false;
  Tensor converted(to, array.shape());
  convert(array.dtype(), array.data(), to, converted.mutable_data(), array.size());
  return to_vector<double>(converted) == to_vector<double>(array);
}

std::string expected_text(const TensorInfo& input) {
  std::vector<std::string> sizes = {"N"};
  for (const int64_t size : input.shape) sizes.push_back(size == TensorInfo::kOpen ? "?" : to_text(size));
  if (input.shape.size() > 1 && (input.shape[0] == 1 || input.shape[0] == TensorInfo::kOpen)) {
    sizes.erase(sizes.begin() + 1);
  }
  return text(input.dtype, sizes, vision::image_layout(input) ? " or uint8 images" : "", " for N samples of the input ",
              in_quotes(input.name));
}

vision::Image to_image(const uint8_t* pixels, const vision::ImageLayout& layout) {
  vision::Image image(layout.size);
  const int64_t count = layout.size.width * layout.size.height;
  uint8_t* rgb = image.at(0, 0);
  for (int64_t pixel = 0; pixel < count; ++pixel) {
    for (int64_t colour = 0; colour < vision::Image::kChannels; ++colour) {
      const int64_t c = layout.channels == 1 ? 0 : colour;
      *rgb++ = pixels[layout.channels_first ? c * count + pixel : pixel * layout.channels + c];
    }
  }
  return image;
}

}  // namespace

FittedArray::FittedArray(Tensor array, const Model& model, size_t input, const ImageOptions& options)
    : array_(std::move(array)), dtype_(model.inputs()[input].dtype) {
  const TensorInfo& info = model.inputs()[input];
  const Shape whole = array_.shape();
  const auto refuse_array = [&](std::string_view remark) {
    refuse("expected ", expected_text(info), ", got ", array_.dtype(), whole, remark);
  };
  if (whole.empty()) refuse_array("");
  if (array_.size() == 0) refuse_array(", which is empty");
  const Shape sample = whole.slice(1, whole.rank());

  const std::optional<vision::ImageLayout> layout = pixel_layout(sample);
  if (array_.dtype() == DType::kUInt8 && layout && vision::image_layout(info)) {
    vision::check_size(layout->size, options.max_pixels);
    pixels_ = *layout;
    images_.emplace(model, input, options);
    return;
  }
  const bool is_resizable = model_file(model).main.resizing != nullptr;
  const std::optional<Shape> shape = fitted_shape(sample, info.shape, is_resizable);
  if (!shape) refuse_array(fits(whole, info.shape) ? ", which lacks the axis that counts samples" : "");
  if (!converts(array_, dtype_)) refuse_array("");
  shape_ = shape.value_or(Shape());
}

Tensor FittedArray::operator[](size_t index) const {
  if (index >= count()) refuse("there is no sample ", index, " among ", count());
  const uint8_t* const elements = static_cast<const uint8_t*>(array_.data()) + index * (array_.byte_size() / count());
  if (images_) return (*images_)(to_image(elements, pixels_));
  Tensor sample(dtype_, shape_);
  convert(array_.dtype(), elements, dtype_, sample.mutable_data(), sample.size());
  return sample;
}

}  // namespace tercel::data
