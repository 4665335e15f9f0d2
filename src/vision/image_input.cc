#include "vision/image_input.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "api/diagnostics.h"
#include "base/check.h"
#include "base/dtype.h"
#include "vision/resize.h"
#include "vision/stored_hints.h"

namespace tercel::vision {
namespace {

constexpr int64_t kOpen = TensorInfo::kOpen;
constexpr int64_t kLevels = 256;

struct Normalisation {
  std::vector<float> mean;
  std::vector<float> std;
  std::string source;
};

// Nothing stands for pixels that go in as they are.
std::optional<Normalisation> choose_normalisation(const TensorInfo& input, const ImageLayout& layout,
                                                  const ImageOptions& options, const formats::Hints& hints,
                                                  size_t index) {
  const bool hinted = index < hints.inputs.size() && !hints.inputs[index].mean.empty();
  Normalisation result{{0}, {1}};
  if (hinted) result = {hints.inputs[index].mean, hints.inputs[index].std, "from the model's metadata"};
  if (!options.mean.empty() || !options.std.empty()) {
    return Normalisation{options.mean.empty() ? result.mean : options.mean,
                         options.std.empty() ? result.std : options.std, "as given"};
  }
  if (!hints.fault.empty()) invalid(hints.fault, ", so give the mean and std yourself");
  if (hinted) return result;
  if (size_of(input.dtype) == 1 || (is_integer(input.dtype) && input.quantization.scales.empty())) return std::nullopt;

  const std::string guess = "a guess: give the mean and std that the model was trained with";
  if (layout.channels == 1) return Normalisation{{0}, {255}, guess};
  if (!layout.channels_first) return Normalisation{{127.5F}, {127.5F}, guess};
  // Those of ImageNet, which is what PyTorch's models expect.
  result = {{123.675F, 116.28F, 103.53F}, {58.395F, 57.12F, 57.375F}, guess};
  if (options.bgr) {
    std::ranges::reverse(result.mean);
    std::ranges::reverse(result.std);
  }
  return result;
}

float of_channel(const std::vector<float>& values, int64_t channel) { return values[values.size() == 1 ? 0 : channel]; }

void check_normalisation(const Normalisation& normalisation, int64_t channels) {
  const auto check = [&](const std::vector<float>& values, std::string_view name, bool allow_zero) {
    const std::string what = text("the ", name, " ", values, " (", normalisation.source, ")");
    if (values.size() != 1 && std::ssize(values) != channels) {
      fail(ErrorKind::kInvalidInput, what, " needs one number", channels == 1 ? "" : ", or one for each of 3 channels");
    }
    if (!std::ranges::all_of(values, [&](float x) { return std::isfinite(x) && (allow_zero || x != 0); })) {
      fail(ErrorKind::kInvalidInput, what, " must be finite", allow_zero ? "" : " and not zero");
    }
  };
  check(normalisation.mean, "mean", true);
  check(normalisation.std, "std", false);
}

Tensor element_table(const TensorInfo& input, int64_t channels, const std::optional<Normalisation>& normalisation) {
  const Quantization& quantization = input.quantization;
  if (quantization.scales.size() > 1) unsupported("an image input with a scale for each channel");
  std::vector<double> values;
  for (int64_t c = 0; c < channels; ++c) {
    for (int level = 0; level < kLevels; ++level) {
      double value = level;
      if (!normalisation) {
        value -= input.dtype == DType::kInt8 ? 128 : 0;
      } else {
        value = (value - of_channel(normalisation->mean, c)) / of_channel(normalisation->std, c);
        if (!quantization.scales.empty()) value = value / quantization.scales[0] + quantization.zero_points[0];
      }
      values.push_back(is_integer(input.dtype) ? std::round(value) : value);
    }
  }
  Tensor table(input.dtype, {channels, kLevels});
  convert(DType::kFloat64, values.data(), input.dtype, table.mutable_data(), values.size());
  return table;
}

std::string normalisation_text(const TensorInfo& input, const std::optional<Normalisation>& normalisation) {
  if (!normalisation) return input.dtype == DType::kInt8 ? "pixels less 128" : "pixels as they are";
  return text("mean ", join(normalisation->mean, ","), " and std ", join(normalisation->std, ","),
              input.quantization.scales.empty() ? "" : ", then quantized", " (", normalisation->source, ")");
}

std::string size_text(Size size) {
  if (size.width == kOpen && size.height == kOpen) return "its own size";
  if (size.width == kOpen) return text(size.height, " rows");
  return size.height == kOpen ? text(size.width, " columns") : text(size.width, "x", size.height);
}

ImageLayout layout_for(const TensorInfo& input, bool is_resizable, const ImageOptions& options) {
  std::optional<ImageLayout> layout = image_layout(input);
  if (!layout) {
    fail(ErrorKind::kInvalidInput, "the input ", in_quotes(input.name), " is ", type_text(input.dtype, input.shape),
         ", which is not one image with 1 or 3 channels");
  }
  if (const std::optional<Size> size = options.size) {
    check_size(*size, options.max_pixels);
    const auto allows = [&](int64_t side, int64_t wanted) { return is_resizable || side == kOpen || side == wanted; };
    if (!allows(layout->size.width, size->width) || !allows(layout->size.height, size->height)) {
      fail(ErrorKind::kInvalidInput, "the model takes images of ", size_text(layout->size), ", not ", size_text(*size));
    }
    layout->size = *size;
  }
  return *layout;
}

// By the weights of ITU-R BT.601.
uint8_t grey_of(const uint8_t* rgb) { return (299 * rgb[0] + 587 * rgb[1] + 114 * rgb[2] + 500) / 1000; }

}  // namespace

std::optional<ImageLayout> image_layout(const TensorInfo& input) {
  std::span<const int64_t> shape = input.shape;
  if (shape.size() == 4 && (shape[0] == 1 || shape[0] == kOpen)) shape = shape.subspan(1);
  if (shape.size() != 3 || input.dtype == DType::kBool) return std::nullopt;
  for (const int64_t channels : {3, 1}) {
    if (shape[2] == channels) return ImageLayout{false, channels, {shape[1], shape[0]}};
    if (shape[0] == channels) return ImageLayout{true, channels, {shape[2], shape[1]}};
  }
  return std::nullopt;
}

std::string type_text(DType dtype, std::span<const int64_t> shape) {
  std::vector<std::string> sizes;
  for (const int64_t size : shape) sizes.push_back(size == kOpen ? "?" : to_text(size));
  return text(dtype, sizes);
}

ImageInput::ImageInput(const Model& model, size_t index, const ImageOptions& options)
    : info_(model.inputs()[index]),
      layout_(layout_for(info_, model_file(model).main.resizing != nullptr, options)),
      bgr_(options.bgr),
      max_pixels_(options.max_pixels) {
  const std::optional<Normalisation> normalisation =
      choose_normalisation(info_, layout_, options, hints_of(model_file(model)), index);
  if (normalisation) {
    check_normalisation(*normalisation, layout_.channels);
    mean_ = normalisation->mean;
    std_ = normalisation->std;
  }
  elements_ = element_table(info_, layout_.channels, normalisation);
  const char* const colours = bgr_ ? "BGR" : "RGB";
  description_ = text("image: ", size_text(layout_.size), ", ", layout_.channels == 1 ? "grey" : colours, ", ",
                      layout_.channels_first ? "channels first, " : "", info_.dtype, ", ",
                      normalisation_text(info_, normalisation));
}

// A side that is open keeps the image's proportions.
Size ImageInput::size_for(const Image& image) const {
  const auto in_proportion = [](int64_t side, int64_t other, int64_t new_other) {
    return std::max<int64_t>(checked_add(checked_mul(side, new_other), other / 2) / other, 1);
  };
  Size size = layout_.size;
  if (size.width == kOpen && size.height == kOpen) return image.size();
  if (size.width == kOpen) size.width = in_proportion(image.width(), image.height(), size.height);
  if (size.height == kOpen) size.height = in_proportion(image.height(), image.width(), size.width);
  check_size(size, std::max(max_pixels_, ImageOptions().max_pixels));
  return size;
}

Tensor ImageInput::operator()(const Image& image) const {
  const Image resized = resize(image, size_for(image));
  const int64_t channels = layout_.channels;
  const int64_t pixels = resized.width() * resized.height();
  std::vector<int64_t> shape = {resized.height(), resized.width()};
  shape.insert(layout_.channels_first ? shape.begin() : shape.end(), channels);
  if (info_.shape.size() == 4) shape.insert(shape.begin(), 1);

  Tensor tensor(info_.dtype, shape);
  const size_t element_size = size_of(info_.dtype);
  const auto* const table = static_cast<const std::byte*>(elements_.data());
  auto* const target = static_cast<std::byte*>(tensor.mutable_data());
  const uint8_t* rgb = resized.at(0, 0);
  for (int64_t pixel = 0; pixel < pixels; ++pixel, rgb += Image::kChannels) {
    for (int64_t c = 0; c < channels; ++c) {
      const int64_t level = channels == 1 ? grey_of(rgb) : rgb[bgr_ ? 2 - c : c];
      const int64_t place = layout_.channels_first ? c * pixels + pixel : pixel * channels + c;
      std::memcpy(target + place * element_size, table + (c * kLevels + level) * element_size, element_size);
    }
  }
  return tensor;
}

}  // namespace tercel::vision
