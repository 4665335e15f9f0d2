#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "api/seeded.h"
#include "base/check.h"
#include "base/dtype.h"
#include "base/shape.h"
#include "base/text.h"
#include "commands.h"
#include "compiled_folder.h"
#include "files/npz.h"
#include "files/output_file.h"
#include "inputs.h"
#include "print.h"
#include "shapes.h"

namespace tercel::cli {
namespace {

constexpr size_t kMostValuesListed = 16;
constexpr size_t kLargestListed = 5;

std::string element_text(const Tensor& tensor, size_t index) {
  const DType dtype = tensor.dtype();
  const std::byte* const element = static_cast<const std::byte*>(tensor.data()) + index * size_of(dtype);
  std::string result;
  with_work_type(dtype, [&]<class Work>(Work value) {
    convert(dtype, element, dtype_of<Work>(), &value, 1);
    result = dtype != DType::kBool ? to_text(value) : value != 0 ? "true" : "false";
  });
  return result;
}

Shape position_of(size_t index, const Shape& shape) {
  Shape position = strides_of(shape);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    position[axis] = static_cast<int64_t>(index) / position[axis] % shape[axis];
  }
  return position;
}

Table all_values(const Tensor& tensor) {
  std::vector<std::string> values;
  for (size_t i = 0; i < tensor.size(); ++i) values.push_back(element_text(tensor, i));
  return {{"values", values.empty() ? "none" : join(values, " ")}};
}

Table statistics(const Tensor& tensor) {
  const std::vector<double> values = to_vector<double>(tensor);
  std::vector<size_t> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  const size_t nans = std::erase_if(order, [&](size_t i) { return std::isnan(values[i]); });

  Table rows;
  if (nans > 0) rows.push_back({"NaN", fmt::format("{} of {} values", nans, values.size())});
  if (order.empty()) return rows;

  const auto larger = [&](size_t a, size_t b) { return values[a] != values[b] ? values[a] > values[b] : a < b; };
  const size_t smallest = *std::max_element(order.begin(), order.end(), larger);
  std::vector<size_t> largest(std::min(kLargestListed, order.size()));
  std::partial_sort_copy(order.begin(), order.end(), largest.begin(), largest.end(), larger);
  rows.push_back({"range", text(element_text(tensor, smallest), " to ", element_text(tensor, largest[0]))});
  for (const size_t index : largest) {
    rows.push_back({index == largest[0] ? "largest" : "",
                    text(element_text(tensor, index), " at ", position_of(index, tensor.shape()))});
  }
  return rows;
}

std::string summary(const files::NamedTensor& output) {
  const Tensor& tensor = output.tensor;
  const Table rows = tensor.size() <= kMostValuesListed ? all_values(tensor) : statistics(tensor);
  return text(printable(output.name), ": ", tensor.dtype(), tensor.shape(), "\n", table_text(rows, "<<"));
}

}  // namespace

Model load_model(const Workload& workload) {
  const bool is_compiled = is_compiled_folder(workload.model);
  if (is_compiled && workload.session.reference) {
    fail(ErrorKind::kInvalidInput, printable(workload.model),
         ": --reference needs the model's file, not a compiled folder");
  }
  const Model model =
      is_compiled ? load_compiled_folder(workload.model, workload.session.threads) : Model::load(workload.model);
  return workload.signature ? with_signature(model, *workload.signature) : model;
}

std::vector<Tensor> inputs_for(const Model& model, const Workload& workload,
                               const std::vector<std::string>& shape_arguments) {
  if (!workload.inputs.empty()) return read_inputs(model, workload.inputs, workload.image);
  return seeded_inputs(model, require_shapes(bind_shapes(model, shape_arguments)));
}

void run(const RunOptions& options) {
  const Model model = load_model(options.workload);
  const std::vector<Tensor> inputs = read_inputs(model, options.workload.inputs, options.workload.image);
  Session session(model, options.workload.session);
  if (options.timeout) session.set_timeout(std::chrono::duration<double>(*options.timeout));
  std::vector<files::NamedTensor> outputs;
  for (const Tensor& tensor : session.run(inputs)) outputs.push_back({model.outputs()[outputs.size()].name, tensor});

  if (options.output.empty()) {
    for (const files::NamedTensor& output : outputs) print(summary(output));
  } else {
    files::write_file(options.output, files::npz_bytes(outputs));
  }
}

}  // namespace tercel::cli
