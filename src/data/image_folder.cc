// A folder of images, which are only decoded when they are asked for.
#include <algorithm>
#include <array>
#include <cctype>
#include <fstream>

#include "data/sources.h"

namespace tercel::data {
namespace {

namespace fs = std::filesystem;

// Also what archivers, file servers and systems leave behind, and only hide from their own users.
bool is_hidden(const fs::path& path) {
  constexpr std::array<std::string_view, 6> kLitter = {
      "__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found"};
  const std::string name = path.filename().string();
  return name.starts_with('.') || std::ranges::count(kLitter, name) > 0;
}

// A file that is only named as an image counts too, so that a damaged one is reported and not passed over.
bool is_image_file(const fs::path& path) {
  std::string extension = path.extension().string();
  for (char& letter : extension) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  if (extension == ".jpg" || extension == ".jpeg" || extension == ".png") return true;
  std::array<char, 16> start{};
  std::ifstream(path, std::ios::binary).read(start.data(), start.size());
  return vision::is_image(std::as_bytes(std::span(start)));
}

struct Listing {
  std::vector<std::string> images;
  size_t strays = 0;
  std::vector<fs::path> open_folders;  // Links are followed, but not round in a circle.
};

std::vector<fs::path> visible_entries(const fs::path& folder) {
  std::vector<fs::path> entries;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (!is_hidden(entry.path())) entries.push_back(entry.path());
  }
  std::ranges::sort(entries);
  return entries;
}

void list_images(const fs::path& path, Listing& listing) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) {
    if (std::ranges::any_of(listing.open_folders, [&](const fs::path& open) { return fs::equivalent(open, path); })) {
      return;
    }
    listing.open_folders.push_back(path);
    for (const fs::path& entry : visible_entries(path)) list_images(entry, listing);
    listing.open_folders.pop_back();
  } else if (fs::is_regular_file(path, ignored) && is_image_file(path)) {
    listing.images.push_back(path.string());
  } else {
    ++listing.strays;
  }
}

void list_classes(const fs::path& folder, Listing& listing, Dataset& dataset) {
  listing.open_folders = {folder};
  for (const fs::path& entry : visible_entries(folder)) {
    const std::string name = entry.filename().string();
    const size_t before = listing.images.size();
    list_images(entry, listing);
    const bool has_images = listing.images.size() > before;
    if (std::error_code ignored; !fs::is_directory(entry, ignored)) {
      if (has_images) refuse("expected one subfolder for each class, but the image ", in_quotes(name), " is in none");
      continue;
    }
    if (!has_images) refuse("the class ", in_quotes(name), " has no JPEG or PNG images");
    dataset.samples.labels.resize(listing.images.size(), static_cast<int32_t>(dataset.classes.size()));
    dataset.classes.push_back(name);
  }
}

}  // namespace

Dataset open_image_folder(const fs::path& folder, const Model& model, const Options& options) {
  Dataset dataset;
  Listing listing;
  const vision::ImageInput prepare = in_data(printable(folder.string()), [&] {
    options.labels ? list_classes(folder, listing, dataset) : list_images(folder, listing);
    if (listing.images.empty()) {
      refuse("expected JPEG or PNG images in the folder, found ",
             listing.strays == 0 ? "no files" : text("none among its ", listing.strays, " files"));
    }
    if (model.inputs().size() != 1) {
      refuse("images suit a model with one input, and this one has ", model.inputs().size(),
             ": expected a .npz with an array for each");
    }
    return vision::ImageInput(model, 0, options.image);
  });
  describe_images(prepare, dataset);
  if (listing.strays > 0) dataset.notes.push_back(text("files skipped as not JPEG or PNG: ", listing.strays));

  const auto paths = std::make_shared<const std::vector<std::string>>(std::move(listing.images));
  dataset.samples.count = paths->size();
  dataset.samples.inputs = [paths, prepare, max_pixels = options.image.max_pixels](size_t index) {
    const vision::Image image = vision::load_image(paths->at(index), max_pixels);
    return std::vector{in_data(printable((*paths)[index]), [&] { return prepare(image); })};
  };
  dataset.samples.place = [paths](size_t index) { return printable(paths->at(index)); };
  return dataset;
}

}  // namespace tercel::data
