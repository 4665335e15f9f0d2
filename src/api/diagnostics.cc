#include "api/diagnostics.h"

#include "api/inputs.h"
#include "api/model_impl.h"
#include "passes/optimize.h"
#include "plan/stages.h"
#include "runtime/program.h"

namespace tercel {
namespace {

ir::GraphPtr optimized_for(const ModelAccess::Impl& shared, const InputShapes& shapes) {
  const formats::Entry& entry = shared.file.main;
  std::vector<Shape> given;
  for (const std::span<const int64_t> shape : shapes) given.emplace_back(shape);
  const bool resizes = entry.resizing && !takes(entry.graph, given);
  return resizes ? shared.resized.get(entry, given, true) : shared.optimized(entry);
}

ir::Graph specialize(const ModelAccess::Impl& shared, const ir::Graph& graph, const InputShapes& shapes) {
  std::vector<ir::Value> inputs;
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    const Shape shape = i < shapes.size()
                            ? std::span(shapes[i])
                            : shared.file.initial_state[shared.file.main.state.at(i - shapes.size())].shape();
    inputs.push_back({.type = graph[graph.inputs[i].value].type.with_dims(ir::to_dims(shape))});
  }
  return passes::specialize(graph, inputs);
}

}  // namespace

const formats::ModelFile& model_file(const Model& model) { return ModelAccess::of(model).file; }

const std::string& source_of(const Model& model) { return ModelAccess::of(model).source; }

Model with_signature(const Model& model, std::string_view name) { return ModelAccess::narrowed(model, name); }

Model model_of(const std::string& source, formats::ModelFile file) {
  return ModelAccess::open(source, std::move(file));
}

Model model_from(const Bytes& contents, const formats::ReadOptions& options) {
  const std::string source = options.path ? printable(options.path->string()) : "";
  return guarded(source, [&] { return model_of(source, formats::read_model(contents, options)); });
}

ir::Graph specialized_graph(const Model& model, std::span<const Tensor> inputs) {
  const ModelAccess::Impl& shared = ModelAccess::of(model);
  const formats::Entry& entry = shared.file.main;
  return guarded_run(shared.source, [&] {
    const bool resizes = needs_resizing(entry, inputs);
    const bool changes_batch = !resizes && other_batch(entry, inputs) != 0;
    if (!resizes && !changes_batch) check_inputs(entry.graph, entry.inputs(), inputs);
    InputShapes shapes;
    for (const Tensor& input : inputs) shapes.emplace_back(input.shape().begin(), input.shape().end());
    if (!changes_batch) return specialize(shared, *optimized_for(shared, shapes), shapes);
    try {
      if (leaves_batch_open(entry)) return specialize(shared, *shared.optimized(entry), shapes);
    } catch (const Error& error) {
      // The declared batch may be baked in further on.
      if (error.kind() != ErrorKind::kInvalidModel) throw;
    }
    try {
      return specialize(shared, *shared.with_open_batch(entry, true), shapes);
    } catch (const Error& obstacle) {
      if (obstacle.kind() == ErrorKind::kLimitExceeded) throw;
      refuse_batch(entry, inputs, obstacle.what());
    }
  });
}

Footprint footprint(const Model& model, const InputShapes& shapes) {
  const ModelAccess::Impl& shared = ModelAccess::of(model);
  return guarded_run(shared.source, [&] {
    Footprint cost;
    for (const ir::Value& value : shared.file.main.graph.values) {
      if (value.constant) cost.weight_bytes += value.type.byte_size();
    }

    plan::Cut cut = plan::cut_at_unknown_shapes(specialize(shared, *optimized_for(shared, shapes), shapes));
    const runtime::Program program(std::move(cut.known), 1);
    for (const ir::Node& node : program.graph().nodes) {
      cost.multiply_adds = checked_add(cost.multiply_adds, runtime::multiply_adds(program.graph(), node));
    }
    cost.arena_bytes = program.arena_bytes();
    cost.complete = cut.rest == nullptr;
    return cost;
  });
}

std::string graph_text(const Model& model, GraphStage stage) {
  const ModelAccess::Impl& shared = ModelAccess::of(model);
  return guarded(shared.source, [&] {
    return to_text(stage == GraphStage::kAsRead ? shared.file.main.graph : *shared.optimized(shared.file.main));
  });
}

}  // namespace tercel
