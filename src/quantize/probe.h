// Running models on the samples.
#pragma once

#include "data/dataset.h"
#include "quantize/rewrite.h"
#include "tercel/session.h"

namespace tercel::quantizer {

using Progress = decltype(QuantizeOptions::progress);

// A model that computes `outputs` in a graph with copies of the network. Their state, one after the other, is its own.
Model probe_model(ir::Builder&& b, const Network& network, const ValueIds& outputs,
                  std::initializer_list<Copy*> copies);

// The samples, and how to go through them. A model with state takes them as one stream, in their order.
struct Feed {
  const data::Samples& samples;
  SessionOptions session;
  Progress progress;

  void report(std::string_view stage, size_t done, size_t total) const {
    if (progress) progress(stage, done, total);
  }

  void run(const Model& model, std::string_view stage, const std::function<void(std::span<const Tensor>)>& visit) const;

  // The largest relative error in any output on any sample. It stops at the first that is over `bound`.
  double worst_error(const Model& model, const Model& original, std::string_view stage, double bound) const;
};

// The largest relative error in any of them.
double output_error(std::span<const Tensor> got, std::span<const Tensor> want);

}  // namespace tercel::quantizer
