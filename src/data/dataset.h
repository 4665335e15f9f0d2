// DATA: samples that fit a model's inputs, made one at a time.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "files/npz.h"
#include "vision/image_input.h"

namespace tercel::data {

struct Samples {
  size_t count = 0;  // At least 1.
  // One tensor for each input of the model. Any number of threads may call it, in any order.
  std::function<std::vector<Tensor>(size_t index)> inputs;
  // Where a sample comes from, for messages.
  std::function<std::string(size_t index)> place;
  std::vector<int32_t> labels;  // A class for each sample, if labels were asked for. None is negative.
  // In their place, if targets were asked for and the data has some: the numbers that the model should give.
  std::function<std::vector<float>(size_t index)> targets;
};

struct Dataset {
  Samples samples;
  std::optional<Samples> test;       // If the data sets some aside itself.
  std::vector<std::string> classes;  // Their names, if labels were asked for and the data has any.
  // The model gets (pixel - mean) / std. Both are empty unless the data are pixels, and are normalised.
  std::vector<float> mean;
  std::vector<float> std;
  std::vector<std::string> notes;  // How images are prepared, and what was skipped.
};

struct Options {
  ImageOptions image;
  bool labels = false;   // Whether each sample needs a class.
  bool targets = false;  // Whether floats, or several numbers for each sample, may stand in for the classes.
};

// A folder of images, a .npy, a .npz, or IDX files: their folder, or the one with the images. Errors name the file.
Dataset open(const std::filesystem::path& path, const Model& model, const Options& options);

// Arrays whose first axis counts samples, named as in a .npz. Messages call them `source`.
Dataset of_arrays(const std::string& source, const std::vector<files::NamedTensor>& arrays, const Model& model,
                  const Options& options);

}  // namespace tercel::data
