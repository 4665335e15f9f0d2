#include "formats/operator_names.h"

#include <algorithm>

#include "formats/mnn/lowering.h"
#include "formats/onnx/lowering.h"
#include "formats/tflite/lowering.h"

namespace tercel::formats {

std::vector<std::pair<std::string, std::vector<std::string>>> operator_names() {
  enum { kBuiltin, kCustom, kCircle, kOnnx, kOtherDomains, kMnn };
  std::vector<std::pair<std::string, std::vector<std::string>>> groups{
      {"TFLite and Circle builtins", {}}, {"TFLite custom operators", {}}, {"Circle's own", {}},
      {"ONNX default domain", {}},        {"ONNX other domains", {}},      {"MNN", {}}};
  for (const tflite::Lowerings family : tflite::lowering_families()) {
    for (const tflite::Lowering& row : family) {
      const int group = !row.custom_name.empty() ? kCustom : static_cast<int>(row.code) < 0 ? kCircle : kBuiltin;
      groups[group].second.push_back(tflite::OperatorKind{row.code, row.custom_name}.name());
    }
  }
  for (const auto& [key, row] : onnx::all_lowerings()) {
    const onnx::proto::Node node{.domain = row->domain, .op_type = row->name};
    groups[row->domain == onnx::proto::kDefaultDomain ? kOnnx : kOtherDomains].second.push_back(node.operator_name());
  }
  for (const mnn::Lowerings family : mnn::lowering_families()) {
    for (const mnn::Lowering& row : family) groups[kMnn].second.push_back(to_text(row.type));
  }
  for (auto& [title, names] : groups) {
    std::ranges::sort(names);
    names.erase(std::unique(names.begin(), names.end()), names.end());
  }
  return groups;
}

}  // namespace tercel::formats
