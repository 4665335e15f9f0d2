#include "api/model_impl.h"
#include "passes/optimize.h"

namespace tercel {
namespace {

std::vector<TensorInfo> describe_ports(const ir::Graph& graph, std::span<const ir::Port> ports) {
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

Signature describe(const formats::Entry& entry) {
  return {entry.name, describe_ports(entry.graph, entry.inputs()), describe_ports(entry.graph, entry.outputs())};
}

std::shared_ptr<const ModelAccess::Impl> open_model(const std::string& source, const Bytes& bytes,
                                                    const formats::ReadOptions& options) {
  const auto impl = std::make_shared<ModelAccess::Impl>();
  impl->source = source;
  impl->file = formats::read_model(bytes, options);
  impl->main = describe(impl->file.main);
  for (const formats::Entry& entry : impl->file.signatures) impl->signatures.push_back(describe(entry));
  return impl;
}

}  // namespace

ir::GraphPtr Model::Impl::optimized(const formats::Entry& entry) const {
  const std::lock_guard lock(optimizing_);
  ir::GraphPtr& graph = optimized_[&entry];
  if (!graph) graph = std::make_shared<ir::Graph>(passes::optimize(entry.graph));
  return graph;
}

Model Model::load(const std::filesystem::path& path, const LoadOptions& options) {
  const std::string source = printable(path.string());
  return Model(guarded(source, [&] {
    return open_model(source, Bytes::of_file(path.string()), {path.parent_path(), options.custom_operators});
  }));
}

Model Model::from_bytes(std::span<const std::byte> bytes, const LoadOptions& options) {
  return Model(guarded("", [&] {
    return open_model("", Bytes::copy_of(bytes), {std::nullopt, options.custom_operators});
  }));
}

const std::vector<TensorInfo>& Model::inputs() const { return impl_->main.inputs; }
const std::vector<TensorInfo>& Model::outputs() const { return impl_->main.outputs; }
const std::vector<Signature>& Model::signatures() const { return impl_->signatures; }
const std::string& Model::format() const { return impl_->file.format; }
const std::map<std::string, int64_t>& Model::operator_counts() const { return impl_->file.operator_counts; }

}  // namespace tercel
