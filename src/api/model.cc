#include "api/model_impl.h"

namespace tercel {
namespace {

std::vector<TensorInfo> describe_ports(const ir::Graph& graph, const std::vector<ir::Port>& ports) {
  std::vector<TensorInfo> infos;
  for (const ir::Port& port : ports) {
    TensorInfo& info = infos.emplace_back(TensorInfo{.name = port.name, .dtype = graph[port.value].dtype()});
    if (graph[port.value].quantization) info.quantization = *graph[port.value].quantization;
    for (const ir::Dim& dim : graph[port.value].dims()) {
      info.shape.push_back(dim.is_number() ? dim.number() : TensorInfo::kOpen);
      info.dimension_names.push_back(printable(dim.name()));
    }
  }
  return infos;
}

std::shared_ptr<const ModelAccess::Impl> open_model(const std::string& source, const Bytes& bytes) {
  const auto impl = std::make_shared<ModelAccess::Impl>();
  impl->source = source;
  impl->file = formats::read_model(bytes);
  const ir::Graph& graph = impl->file.graph;
  impl->inputs = describe_ports(graph, graph.inputs);
  impl->outputs = describe_ports(graph, graph.outputs);
  return impl;
}

}  // namespace

const runtime::PreparedModel& Model::Impl::prepared() const {
  const std::lock_guard lock(preparing_);
  if (!prepared_) prepared_.emplace(file.graph);
  return *prepared_;
}

Model Model::load(const std::filesystem::path& path) {
  const std::string source = printable(path.string());
  return Model(guarded(source, [&] { return open_model(source, Bytes::of_file(path.string())); }));
}

Model Model::from_bytes(std::span<const std::byte> bytes) {
  return Model(guarded("", [&] { return open_model("", Bytes::copy_of(bytes)); }));
}

const std::vector<TensorInfo>& Model::inputs() const { return impl_->inputs; }
const std::vector<TensorInfo>& Model::outputs() const { return impl_->outputs; }
const std::string& Model::format() const { return impl_->file.format; }
const std::map<std::string, int64_t>& Model::operator_counts() const { return impl_->file.operator_counts; }

}  // namespace tercel
