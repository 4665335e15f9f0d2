#include "data/dataset.h"

#include "base/bytes.h"
#include "data/sources.h"
#include "files/npy.h"

namespace tercel::data {
namespace {

std::vector<files::NamedTensor> read_arrays(const std::filesystem::path& path) {
  const Bytes file = Bytes::of_file(path.string());
  if (files::is_npz(file.data)) return files::read_npz(file.data);
  if (files::is_npy(file.data)) return {{"x", files::read_npy(file.data)}};
  const char* const found = file.data.empty()             ? "an empty file"
                            : vision::is_image(file.data) ? "one image"
                                                          : "another kind of file";
  refuse("expected a folder of images, a .npz, a .npy or IDX files, got ", found);
}

}  // namespace

Dataset open(const std::filesystem::path& path, const Model& model, const Options& options) {
  const std::string source = printable(path.string());
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) {
    const std::vector<files::NamedTensor> arrays = read_idx_folder(path, options.labels);
    return arrays.empty() ? open_image_folder(path, model, options) : of_arrays(source, arrays, model, options);
  }
  if (is_idx_images(path)) return of_arrays(source, read_idx_images(path, options.labels), model, options);
  return of_arrays(source, in_data(source, [&] { return read_arrays(path); }), model, options);
}

}  // namespace tercel::data
