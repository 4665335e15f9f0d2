#include "vision/classifier.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "api/diagnostics.h"
#include "base/check.h"
#include "ir/ops.h"
#include "ir/ops/fixed_softmax.h"

namespace tercel::vision {
namespace {

constexpr std::string_view kClassifierKind = "an image classifier";

// With open dimensions in the output, one run on a blank image tells.
std::vector<int64_t> output_shape(const Model& model, const Options& options) {
  constexpr Size kUsualSize{224, 224};
  const std::vector<int64_t>& shape = model.outputs()[0].shape;
  const bool open_beyond_batch =
      !shape.empty() && std::count(shape.begin() + (shape.size() > 1 ? 1 : 0), shape.end(), TensorInfo::kOpen) > 0;
  if (!open_beyond_batch) return shape;
  Session session(model, options.session);
  const Tensor output = session.run({ImageInput(model, 0, options.image)(Image(kUsualSize))})[0];
  return {output.shape().begin(), output.shape().end()};
}

int64_t count_classes(const Model& model, const Options& options) {
  expect_image_input(model, kClassifierKind);
  if (model.outputs().size() != 1)
    refuse_model(model, kClassifierKind, text("it has ", model.outputs().size(), " outputs"));
  const std::vector<int64_t> shape = output_shape(model, options);
  std::vector<int64_t> sizes = shape;
  std::erase_if(sizes, [](int64_t size) { return size == 1 || size == TensorInfo::kOpen; });
  const TensorInfo& output = model.outputs()[0];
  const bool holds_scores = is_float(output.dtype) || !output.quantization.scales.empty();
  if (sizes.size() > 1 || (sizes.size() == 1 && sizes[0] == 0) || !holds_scores) {
    refuse_model(model, kClassifierKind,
                 text("its output is ", type_text(output.dtype, shape), ", not one list of scores"));
  }
  return sizes.empty() ? 1 : sizes[0];
}

// Whether the last step squeezes the scores, which then need not add up to 1: each may stand alone, or be rounded.
bool ends_in_probabilities(const Model& model) {
  const ir::Graph& graph = model_file(model).main.graph;
  const ir::Uses uses(graph);
  const ir::Node* const last = uses.producer(origin_of(uses, graph.outputs[0].value));
  if (last == nullptr) return false;
  const auto* const unary = last->op.as<ir::Unary>();
  return last->op.is<ir::Softmax, ir::FixedSoftmax, ir::ShortSoftmax, ir::Table>() ||
         (unary != nullptr && unary->kind == UnaryKind::kSigmoid);
}

// One score alone is that of a class against the rest.
void logits_to_probabilities(std::span<float> scores) {
  const float top = std::ranges::max(scores);
  double total = scores.size() == 1 ? std::exp(-double{top}) : 0;
  for (float& score : scores) total += score = score == top ? 1 : std::exp(score - top);
  for (float& score : scores) score = static_cast<float>(score / total);
}

}  // namespace

Classifier::Classifier(const Model& model, const Options& options)
    : classes_(count_classes(model, options)),
      ends_in_probabilities_(ends_in_probabilities(model)),
      pipeline_(model, options, 0, {classes_, true}) {}

std::vector<Classification> Classifier::operator()(const Image& image, size_t top, float threshold) {
  constexpr double kSlack = 0.01;
  std::vector<float> scores = pipeline_.run(image)[0];
  if (std::ssize(scores) != classes_) {
    fail(ErrorKind::kInvalidInput, "expected ", classes_, " scores from the model, got ", scores.size());
  }
  if (std::ranges::any_of(scores, [](float score) { return std::isnan(score); })) {
    fail(ErrorKind::kInvalidInput, "the model's scores for this image are NaN");
  }
  const auto [least, greatest] = std::ranges::minmax(scores);
  const bool adds_up = classes_ > 1 && std::abs(std::accumulate(scores.begin(), scores.end(), 0.0) - 1) < kSlack;
  if (least < 0 || greatest > 1 + kSlack || !(ends_in_probabilities_ || adds_up)) logits_to_probabilities(scores);

  std::vector<int64_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int64_t i) { return scores[i]; });
  std::vector<Classification> best;
  for (const int64_t i : order) {
    if (best.size() < top && scores[i] >= threshold) best.push_back({pipeline_.labels()[i], i, scores[i]});
  }
  return best;
}

}  // namespace tercel::vision
