// What classifiers and detectors have in common.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/graph.h"
#include "tercel/session.h"
#include "vision/image_input.h"
#include "vision/labels.h"

namespace tercel::vision {

struct Options {
  ImageOptions image;
  // Either takes the place of the labels in the model.
  std::string label_file;
  std::vector<std::string> labels;
  SessionOptions session;
};

// From an image to the real numbers of a model's outputs, and from a class to its name.
class Pipeline {
 public:
  // The model has one input. Labels that it brings are those of the output `labelled`.
  Pipeline(const Model& model, const Options& options, size_t labelled, Classes classes);

  // Dequantized.
  std::vector<std::vector<float>> run(const Image& image);

  const Labels& labels() const { return labels_; }
  // The choices made, a line each.
  const std::vector<std::string>& notes() const { return notes_; }

 private:
  Model model_;
  ImageInput input_;
  Labels labels_;
  std::vector<std::string> notes_;
  Session session_;
};

// Throws an error that says why the model is no `kind`, and what to use instead.
[[noreturn]] void refuse_model(const Model& model, std::string_view kind, std::string_view why);

// Refuses the model unless it takes one image and nothing else.
void expect_image_input(const Model& model, std::string_view kind);

// The value that `id` is, but for its shape and element type.
ir::ValueId origin_of(const ir::Uses& uses, ir::ValueId id);

}  // namespace tercel::vision
