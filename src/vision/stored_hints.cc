#include "vision/stored_hints.h"

#include <charconv>

#include "base/check.h"
#include "vision/labels.h"
#include "zip/archive.h"

namespace tercel::vision {
namespace {

constexpr const char* kLabels = "tercel.labels";
constexpr const char* kMean = "tercel.mean";
constexpr const char* kStd = "tercel.std";

std::string_view property(const formats::About& about, std::string_view key) {
  const auto found = about.properties.find(key);
  return found != about.properties.end() ? found->second : "";
}

std::string numbers_text(const std::vector<float>& numbers) {
  std::vector<std::string> items;
  for (const float number : numbers) {
    std::array<char, 32> digits{};
    items.emplace_back(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr);
  }
  return join(items, ",");
}

std::vector<float> stored_numbers(const formats::About& about, std::string_view key) {
  std::vector<float> numbers;
  for (const auto item : std::views::split(property(about, key), ',')) {
    const auto [end, error] = std::from_chars(item.data(), item.data() + item.size(), numbers.emplace_back());
    require(error == std::errc() && end == item.data() + item.size(), "the model's property ", key,
            " is no list of numbers");
  }
  return numbers;
}

}  // namespace

void store_labels(const std::vector<std::string>& labels, Properties& properties) {
  properties[kLabels] = join(labels, "\n");
}

void store_normalisation(const formats::Hints::Normalisation& normalisation, Properties& properties) {
  properties[kMean] = numbers_text(normalisation.mean);
  properties[kStd] = numbers_text(normalisation.std);
}

Properties hints_as_properties(const formats::Hints& hints) {
  Properties properties;
  if (!hints.inputs.empty() && !hints.inputs[0].mean.empty()) store_normalisation(hints.inputs[0], properties);
  const auto file = std::ranges::find_if_not(hints.label_files, &std::string::empty);
  try {
    if (file != hints.label_files.end()) store_labels(packed_lines(hints, *file), properties);
  } catch (const Error&) {
    return properties;  // They were of no use before either.
  }
  return properties;
}

std::vector<std::string> stored_labels(const formats::About& about) {
  return label_lines(std::as_bytes(std::span(property(about, kLabels))));
}

formats::Hints hints_of(const formats::ModelFile& file) {
  formats::Hints hints = file.hints;
  if (property(file.about, kMean).empty()) return hints;
  hints.inputs.resize(std::max<size_t>(hints.inputs.size(), 1));
  try {
    hints.inputs[0] = {stored_numbers(file.about, kMean), stored_numbers(file.about, kStd)};
  } catch (const Error& error) {
    hints.fault = error.what();
  }
  return hints;
}

std::vector<std::string> packed_lines(const formats::Hints& hints, const std::string& name) {
  constexpr size_t kMaxBytes = 16 << 20;
  return label_lines(zip::Reader(hints.archive.data).unpack(name, kMaxBytes));
}

}  // namespace tercel::vision
