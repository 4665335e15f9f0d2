#include "train/classes.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/check.h"

namespace tercel::train {
namespace {

constexpr const char* kAdvice = "a new head fits the model to the data's classes";

bool reorder(data::Dataset& dataset, const std::vector<std::string>& order) {
  std::map<std::string, int32_t> places;
  for (const std::string& name : order) places.emplace(name, places.size());
  const auto is_listed = [&](const std::string& name) { return places.contains(name); };
  if (order.size() != dataset.classes.size() || !std::ranges::all_of(dataset.classes, is_listed)) return false;
  for (int32_t& label : dataset.samples.labels) label = places[dataset.classes[label]];
  dataset.classes = order;
  return true;
}

void check_labels(const data::Samples& samples, int64_t count) {
  const auto stray = std::ranges::find_if(samples.labels, [&](int32_t label) { return label >= count; });
  if (stray == samples.labels.end()) return;
  fail(ErrorKind::kInvalidInput, samples.place(stray - samples.labels.begin()), ": the label ", *stray,
       " is outside the ", count, " classes from 0 to ", count - 1);
}

}  // namespace

void order_classes(data::Dataset& dataset, const std::vector<std::string>& known) {
  if (dataset.classes.empty() || reorder(dataset, known)) return;
  std::vector<std::string> numbers;
  while (numbers.size() < dataset.classes.size()) numbers.push_back(to_text(numbers.size()));
  reorder(dataset, numbers);
}

int64_t count_classes(const data::Dataset& dataset) {
  return dataset.classes.empty() ? int64_t{std::ranges::max(dataset.samples.labels)} + 1 : std::ssize(dataset.classes);
}

void check_classes(const data::Dataset& dataset, const std::string& data_name, int64_t count) {
  if (!dataset.classes.empty() && std::ssize(dataset.classes) != count) {
    fail(ErrorKind::kInvalidInput, data_name, ": expected a subfolder for each of the model's ", count,
         " classes, got ", dataset.classes.size(), "; ", kAdvice);
  }
  check_labels(dataset.samples, count);
  if (dataset.test) check_labels(*dataset.test, count);
  const std::set<int32_t> present(dataset.samples.labels.begin(), dataset.samples.labels.end());
  if (std::ssize(present) == count) return;
  int32_t empty = 0;
  while (present.contains(empty)) ++empty;
  fail(ErrorKind::kInvalidInput, data_name, ": the class ", empty, " of ", count, " has no samples",
       empty == std::ssize(present) ? text("; ", kAdvice) : "");
}

}  // namespace tercel::train
