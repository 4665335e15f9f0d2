#pragma once

#include <string>
#include <vector>

#include "halide/program.h"
#include "halide/source_text.h"

namespace tercel::halide {

// The body of one generator as it is written: Python that makes a Tensor of project/generators from others.
class Pipeline {
 public:
  explicit Pipeline(Program& program) : program_(program) {}

  // Each returns a variable.
  Python input(const Array& array);
  Python let(const Python& expression);

  // Adds the pipeline and the statement that calls it to the program, and starts afresh.
  void finish(std::string_view name, const Python& result, const Array& output);

 private:
  Program& program_;
  std::vector<Array> inputs_;
  std::string declarations_;
  std::string lines_;
  int variables_ = 0;
};

}  // namespace tercel::halide
