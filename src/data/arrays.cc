// Named arrays as samples and labels.
#include <algorithm>
#include <cmath>
#include <utility>

#include "base/dtype.h"
#include "data/fitting.h"
#include "data/sources.h"

namespace tercel::data {
namespace {

using Arrays = std::vector<files::NamedTensor>;
using Keys = std::vector<std::string>;

Tensor find(const Arrays& arrays, const std::string& key) {
  const auto found = std::ranges::find(arrays, key, &files::NamedTensor::name);
  return found == arrays.end() ? Tensor() : found->tensor;
}

std::string keys_text(Keys keys) {
  for (std::string& key : keys) key = in_quotes(key);
  return "{" + join(keys, ", ") + "}";
}

// Names are tried before positions, and only as a whole set: many models call their first input `input_1`.
Keys input_keys(const Arrays& arrays, const Model& model) {
  Keys names;
  Keys positions;
  for (const TensorInfo& input : model.inputs()) {
    names.push_back(input.name);
    positions.push_back(text("input_", positions.size()));
  }
  std::vector<Keys> choices = {names, positions};
  // The last is what numpy.savez calls an array without a name.
  if (names.size() == 1) choices = {{"x"}, names, positions, {"x_train"}, {"arr_0"}};
  for (const Keys& keys : choices) {
    if (std::ranges::all_of(keys, [&](const std::string& key) { return static_cast<bool>(find(arrays, key)); })) {
      return keys;
    }
  }
  Keys given;
  for (const files::NamedTensor& array : arrays) given.push_back(array.name);
  refuse("expected the keys ", keys_text(choices[0]), choices[0] == choices[1] ? "" : " or " + keys_text(choices[1]),
         ", got ", keys_text(given));
}

std::vector<int32_t> read_labels(const Arrays& arrays, const std::string& key, size_t count) {
  const Tensor array = find(arrays, key);
  if (!array) refuse("expected the class of each sample under the key ", in_quotes(key));
  if (array.size() != count || array.dtype() == DType::kComplex64) {
    refuse(in_quotes(key), ": expected ", count, " class indices, got ", array.dtype(), array.shape());
  }
  std::vector<int32_t> labels;
  for (const double label : to_vector<double>(array)) {
    if (label < 0 || label >= INT32_MAX || label != std::floor(label)) {
      refuse(in_quotes(key), ": expected a class index for sample ", labels.size(), ", got ", label);
    }
    labels.push_back(static_cast<int32_t>(label));
  }
  return labels;
}

bool holds_targets(const Tensor& array, size_t count) {
  return array && array.dtype() != DType::kComplex64 && (is_float(array.dtype()) || array.size() != count);
}

void read_answers(const Arrays& arrays, const std::string& key, bool as_targets, Samples& samples) {
  if (!as_targets) {
    samples.labels = read_labels(arrays, key, samples.count);
    return;
  }
  const Tensor array = find(arrays, key);
  if (!array || array.size() == 0 || array.shape().empty() || std::cmp_not_equal(array.shape()[0], samples.count)) {
    refuse(in_quotes(key), ": expected targets for ", samples.count, " samples, got ",
           array ? to_text(array.shape()) : "none");
  }
  samples.targets = [array, size = array.size() / samples.count](size_t index) {
    std::vector<float> numbers(size);
    const std::byte* const first = static_cast<const std::byte*>(array.data()) + index * size * size_of(array.dtype());
    convert(array.dtype(), first, DType::kFloat32, numbers.data(), size);
    return numbers;
  };
}

std::vector<FittedArray> fit(const Arrays& arrays, const Keys& keys, const Model& model, const Options& options) {
  std::vector<FittedArray> fitted;
  for (const std::string& key : keys) {
    in_context(in_quotes(key), [&] { fitted.emplace_back(find(arrays, key), model, fitted.size(), options.image); });
    if (fitted.back().count() != fitted[0].count()) {
      refuse("expected as many samples in ", in_quotes(key), " as the ", fitted[0].count(), " in ", in_quotes(keys[0]),
             ", got ", fitted.back().count());
    }
  }
  return fitted;
}

Samples samples_of(const std::vector<FittedArray>& fitted, const std::string& kind) {
  const auto inputs = [fitted](size_t index) {
    std::vector<Tensor> tensors;
    for (const FittedArray& array : fitted) tensors.push_back(array[index]);
    return tensors;
  };
  return {fitted[0].count(), inputs, [kind](size_t index) { return text(kind, " ", index); }, {}};
}

}  // namespace

Dataset of_arrays(const std::string& source, const Arrays& arrays, const Model& model, const Options& options) {
  return in_data(source, [&] {
    if (model.inputs().empty()) refuse("the model has no inputs");
    const Keys keys = input_keys(arrays, model);
    const bool is_split = keys == Keys{"x_train"};
    const std::vector<FittedArray> fitted = fit(arrays, keys, model, options);

    Dataset dataset{.samples = samples_of(fitted, source + ": sample")};
    const std::string answers = is_split ? "y_train" : "y";
    const bool as_targets = options.targets && holds_targets(find(arrays, answers), dataset.samples.count);
    if (options.labels) read_answers(arrays, answers, as_targets, dataset.samples);
    if (is_split && find(arrays, "x_test")) {
      Samples& test =
          dataset.test.emplace(samples_of(fit(arrays, {"x_test"}, model, options), source + ": test sample"));
      if (options.labels) read_answers(arrays, "y_test", as_targets, test);
    }

    for (const FittedArray& array : fitted) {
      if (const std::optional<vision::ImageInput>& images = array.images()) describe_images(*images, dataset);
    }
    const ImageOptions& image = options.image;
    if (dataset.notes.empty() && (!image.mean.empty() || !image.std.empty() || image.bgr || image.size)) {
      refuse("mean, std, bgr and size are for images and uint8 pixels, but this data goes in as it is");
    }
    return dataset;
  });
}

}  // namespace tercel::data
