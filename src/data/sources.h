// What the kinds of data share.
#pragma once

#include "base/check.h"
#include "data/dataset.h"

namespace tercel::data {

template <class... Parts>
[[noreturn]] void refuse(const Parts&... parts) {
  fail(ErrorKind::kInvalidInput, parts...);
}

// Calls `body`. What goes wrong in it is a fault of the data at `place`, and not of the model.
template <class Body>
decltype(auto) in_data(const std::string& place, Body&& body) {
  try {
    return body();
  } catch (const Error& error) {
    fail(error.kind() == ErrorKind::kInvalidModel ? ErrorKind::kInvalidInput : error.kind(), place, ": ", error.what());
  } catch (const std::filesystem::filesystem_error& error) {
    refuse(printable(error.path1().string()), ": ", error.code().message());
  }
}

inline void describe_images(const vision::ImageInput& input, Dataset& dataset) {
  dataset.mean = input.mean();
  dataset.std = input.std();
  dataset.notes.push_back(input.description());
}

Dataset open_image_folder(const std::filesystem::path& folder, const Model& model, const Options& options);

// Whether the file is named as MNIST's files of images are.
bool is_idx_images(const std::filesystem::path& path);

// The folder's IDX files under the keys of Keras's mnist.npz. Empty if it has none.
std::vector<files::NamedTensor> read_idx_folder(const std::filesystem::path& folder, bool labels);

// The file as `x`, and the one with its labels as `y`.
std::vector<files::NamedTensor> read_idx_images(const std::filesystem::path& images, bool labels);

}  // namespace tercel::data
