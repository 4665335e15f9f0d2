#include "halide/pipeline.h"

namespace tercel::halide {

Python Pipeline::input(const Array& array) {
  const std::string variable = text("x", inputs_.size());
  inputs_.push_back(array);
  declarations_ += text("    ", variable, " = ", call("p.input", {array.dtype, array.shape}), "\n");
  return variable;
}

Python Pipeline::let(const Python& expression) {
  const std::string variable = text("y", variables_++);
  lines_ += text("    ", variable, " = ", expression, "\n");
  return variable;
}

void Pipeline::finish(std::string_view name, const Python& result, const Array& output) {
  const Python last_line = call("p.output", {result, output.dtype, output.shape});
  std::string arguments = program_.add_pipeline(name, text(declarations_, lines_, "    ", last_line, "\n"));
  for (const Array& array : inputs_) arguments += ", " + program_.read(array);
  program_.add_statement(text("CHECK(run(", arguments, ", ", program_.written(output), "));"));
  inputs_.clear();
  declarations_.clear();
  lines_.clear();
  variables_ = 0;
}

}  // namespace tercel::halide
