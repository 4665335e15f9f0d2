#include "compat.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "api/diagnostics.h"
#include "base/tensor_access.h"
#include "custom.h"
#include "formats/tflite/tensor_tables.h"

namespace tercel::python {
namespace {

using formats::tflite::TensorTables;

nb::tuple about(const PythonModel& model) {
  const formats::About& file = model_file(model).about;
  const nb::dict properties;
  for (const auto& [key, value] : file.properties) properties[to_str(key)] = to_str(value);
  return nb::make_tuple(to_str(file.producer), to_str(file.graph_name), to_str(file.domain), to_str(file.description),
                        to_str(file.graph_description), file.version, properties);
}

nb::tuple tensor_tables(const PythonModel& model) {
  const TensorTables tables = formats::tflite::read_tensor_tables(model_file(model).contents);
  nb::list subgraphs;
  for (const TensorTables::Subgraph& subgraph : tables.subgraphs) {
    nb::list rows;
    for (const TensorTables::Row& row : subgraph.tensors) {
      const auto contents = [bytes = row.contents] { return nb::bytes(bytes.data.data(), bytes.data.size()); };
      rows.append(nb::make_tuple(to_str(row.name), row.type, row.shape, row.shape_signature, row.quantization,
                                 row.contents.data.empty() ? nb::none() : nb::cpp_function(contents)));
    }
    subgraphs.append(nb::make_tuple(rows, subgraph.inputs, subgraph.outputs));
  }
  const nb::dict signatures;
  for (const auto& [key, signature] : tables.signatures) {
    signatures[to_str(key)] = nb::make_tuple(signature.subgraph, signature.inputs, signature.outputs);
  }
  return nb::make_tuple(subgraphs, signatures);
}

// -1 for a size that depends on data.
InputShapes output_shapes(const PythonModel& model, const InputShapes& input_shapes) {
  std::vector<Tensor> inputs;
  for (const std::span<const int64_t> shape : input_shapes) {
    inputs.push_back(TensorAccess::uninitialized(model.inputs().at(inputs.size()).dtype, shape));
  }
  const ir::Graph graph = specialized_graph(model, inputs);
  InputShapes shapes(model.outputs().size());
  for (size_t i = 0; i < shapes.size(); ++i) {
    for (const ir::Dim& dim : graph[graph.outputs[i].value].dims()) {
      shapes[i].push_back(dim.is_number() ? dim.number() : TensorInfo::kOpen);
    }
  }
  return shapes;
}

PythonModel resized(const PythonModel& model, const InputShapes& input_shapes) {
  const formats::ModelFile& file = model_file(model);
  formats::ReadOptions options = file.options;
  options.input_shapes.clear();
  for (const std::span<const int64_t> shape : input_shapes) options.input_shapes.emplace_back(shape);
  return {model_from(file.contents, options), model.functions};
}

}  // namespace

void bind_compat(nb::module_& module) {
  module.def("_about", about);
  module.def("_tensor_tables", tensor_tables);
  module.def("_output_shapes", output_shapes);
  module.def("_resized", resized);
}

}  // namespace tercel::python
