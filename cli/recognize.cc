// The commands `classify` and `detect`.
#include <fmt/core.h>

#include <cmath>
#include <filesystem>
#include <map>

#include "base/check.h"
#include "commands.h"
#include "files/output_file.h"
#include "json.h"
#include "print.h"
#include "vision/classifier.h"
#include "vision/detector.h"
#include "vision/draw.h"

namespace tercel::cli {
namespace {

namespace fs = std::filesystem;

vision::Options vision_options(const RecognizeOptions& options) {
  if (std::isnan(options.threshold)) throw UsageError("--threshold: expected a number");
  return {.image = options.image, .label_file = options.labels, .session = options.session};
}

// Calls `handle(index, image)` for each image. One that fails doesn't stop the others.
template <class Handle>
void for_each_image(const RecognizeOptions& options, const std::vector<std::string>& notes, const Handle& handle) {
  for (const std::string& note : notes) print_message(note);
  const size_t count = options.images.size();
  size_t failures = 0;
  for (size_t i = 0; i < count; ++i) {
    const std::string name = printable(options.images[i]);
    if (count > 1) print_message(text("[", i + 1, "/", count, "] ", name));
    try {
      vision::Image image = vision::load_image(options.images[i], options.image.max_pixels);
      in_context(name, [&] { handle(i, image); });
    } catch (const Error& error) {
      if (count == 1) throw;
      print_message(error.what());
      ++failures;
    }
  }
  if (failures > 0) fail(ErrorKind::kInvalidInput, failures, " of ", count, " images failed");
}

// More digits would only show the float's error.
double rounded(float value, double steps) { return std::round(value * steps) / steps; }

Json to_json(const vision::Classification& found) {
  return {{"label", found.label}, {"class", found.class_index}, {"score", rounded(found.score, 1e6)}};
}

Json to_json(const vision::Detection& found) {
  Json object = to_json(vision::Classification{found.label, found.class_index, found.score});
  for (const float side : found.box) object["box"].push_back(rounded(side, 10));
  return object;
}

std::string score_text(float score) { return fmt::format("{:.3f}", score); }

std::vector<std::string> to_row(const vision::Classification& found) { return {score_text(found.score), found.label}; }

std::vector<std::string> to_row(const vision::Detection& found) {
  const auto [left, top, right, bottom] = found.box;
  return {score_text(found.score), found.label,
          fmt::format("({:.0f}, {:.0f}) to ({:.0f}, {:.0f})", left, top, right, bottom)};
}

template <class Found>
void report(const RecognizeOptions& options, size_t index, const char* key, const std::vector<Found>& results) {
  if (options.json) {
    Json list = Json::array();
    for (const Found& found : results) list.push_back(to_json(found));
    return print_json({{"image", options.images[index]}, {key, list}});
  }
  Table rows;
  for (const Found& found : results) rows.push_back(to_row(found));
  if (rows.empty()) rows.push_back({text("nothing scores ", options.threshold, " or more")});
  print(text(printable(options.images[index]), "\n", table_text(rows, "<<<")));
}

// Where the drawing of each image goes. None takes the place of an image or of another drawing.
std::vector<fs::path> drawing_paths(const RecognizeOptions& options) {
  if (options.draw.empty()) return {};
  const fs::path target = options.draw;
  std::error_code ignored;
  const bool into_folder = fs::is_directory(target, ignored);
  if (!into_folder && options.images.size() > 1) {
    throw UsageError("--draw: expected an existing folder for several images, got " + in_quotes(options.draw));
  }
  if (!into_folder && target.extension() != ".png" && target.extension() != ".PNG") {
    throw UsageError("--draw: expected a .png file or an existing folder, got " + in_quotes(options.draw));
  }

  const auto identity = [&](const fs::path& path) { return fs::weakly_canonical(fs::absolute(path), ignored); };
  std::map<fs::path, std::string> taken;
  for (const std::string& image : options.images) taken.emplace(identity(image), "the image " + in_quotes(image));
  std::vector<fs::path> paths;
  for (const std::string& image : options.images) {
    paths.push_back(into_folder ? target / fs::path(image).filename().replace_extension(".png") : target);
    const std::string drawing = "the drawing of " + in_quotes(image);
    if (const auto [holder, is_free] = taken.emplace(identity(paths.back()), drawing); !is_free) {
      throw UsageError(text("--draw: ", drawing, " would replace ", holder->second));
    }
  }
  return paths;
}

}  // namespace

void classify(const RecognizeOptions& options) {
  vision::Classifier classifier(Model::load(options.model), vision_options(options));
  for_each_image(options, classifier.notes(), [&](size_t index, const vision::Image& image) {
    report(options, index, "classes", classifier(image, options.top, options.threshold));
  });
}

void detect(const RecognizeOptions& options) {
  const std::vector<fs::path> drawings = drawing_paths(options);
  vision::Detector detector(Model::load(options.model), vision_options(options));
  for_each_image(options, detector.notes(), [&](size_t index, vision::Image& image) {
    const std::vector<vision::Detection> detections = detector(image, options.top, options.threshold);
    report(options, index, "detections", detections);
    if (drawings.empty()) return;
    vision::draw(detections, image);
    files::write_file(drawings[index], vision::encode_png(image));
  });
}

}  // namespace tercel::cli
