// Classification losses.
#include "formats/onnx/lowering.h"
#include "formats/onnx/ops/arithmetic.h"
#include "formats/onnx/ops/inputs.h"

namespace tercel::formats::onnx {
namespace {

using namespace ir;

enum class LossReduction { kMean, kSum, kNone };

// Of log-probabilities [batch, classes, ...], with the labels and class weights that are inputs 1 and 2.
Term negative_log_likelihood(Context& c, Term x) {
  const int rank = x.rank() - 1;
  const Term scores = x.channels_last();
  Term labels(c.b, c.input(1));
  require(is_integer(labels.dtype()), "expected integer labels, got ", labels.dtype());
  labels = expect_shape(labels.to(DType::kInt64), {scores.sizes(0, rank)}, "the labels");

  std::optional<Term> is_ignored;
  if (const auto ignored = c.optional_attribute<int64_t>("ignore_index")) {
    is_ignored = labels.apply(BinaryKind::kEqual, count_of(c.b, *ignored));
  }
  const auto unless_ignored = [&](Term value) {
    return is_ignored ? where(*is_ignored, value.constant(0), value) : value;
  };
  labels = unless_ignored(labels);
  labels = not_negative(labels, "a label");

  const auto class_weights = [&] {
    const Term given = x.with(c.float_input(2)).to(x.dtype());
    return expect_shape(given, {x.size(1)}, "the weights");
  };
  const Term weights = c.has_input(2) ? class_weights().gather(labels) : x.constant(1).broadcast({labels.shape()});
  const Term losses = unless_ignored(scores.gather(labels, rank, rank).apply(UnaryKind::kNeg) * weights);

  const auto reduction = c.choice<LossReduction>(
      "reduction", {{"mean", LossReduction::kMean}, {"sum", LossReduction::kSum}, {"none", LossReduction::kNone}});
  if (reduction == LossReduction::kNone) return losses;
  const Shape axes = axes_from(0, losses.value());
  const Term total = losses.sum(axes);
  return (reduction == LossReduction::kSum ? total : total / unless_ignored(weights).sum(axes)).squeeze(axes);
}

ValueId lower_negative_log_likelihood_loss(Context& c) {
  return in_full_precision(c.b, c.float_input(0), [&](ValueId x) { return negative_log_likelihood(c, {c.b, x}); });
}

ValueIds lower_softmax_cross_entropy_loss(Context& c) {
  const Term x(c.b, c.float_input(0));
  const Term logarithms = x.with(c.b.add(Softmax{.axis = 1, .log = true}, {x.widened()}));
  return {negative_log_likelihood(c, logarithms).to(x.dtype()), logarithms.to(x.dtype())};
}

constexpr Lowering kLossLowerings[] = {
    {"NegativeLogLikelihoodLoss", lower_negative_log_likelihood_loss},
    {"SoftmaxCrossEntropyLoss", lower_softmax_cross_entropy_loss},
};

}  // namespace

Lowerings loss_lowerings() { return kLossLowerings; }

}  // namespace tercel::formats::onnx
