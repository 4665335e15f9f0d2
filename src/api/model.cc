#include "api/model_impl.h"
#include "formats/mistakes.h"
#include "passes/open_batch.h"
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

std::shared_ptr<const ModelAccess::Impl> open_model(const std::string& source, formats::ModelFile file) {
  const auto impl = std::make_shared<ModelAccess::Impl>();
  impl->source = source;
  impl->file = std::move(file);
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

const formats::Entry& Model::Impl::signature(std::string_view name) const {
  const auto found = std::ranges::find(file.signatures, name, &formats::Entry::name);
  if (found != file.signatures.end()) return *found;
  std::vector<std::string> names;
  for (const formats::Entry& entry : file.signatures) names.push_back(in_quotes(entry.name));
  fail(ErrorKind::kInvalidInput, "there is no signature ", in_quotes(name), ": the model has ",
       names.empty() ? "none" : join(names, ", "));
}

ir::GraphPtr Model::Impl::with_open_batch(const formats::Entry& entry, bool optimize) const {
  const std::lock_guard lock(opening_);
  // The graph as it was read decides, so that the fast and the reference kernels take the same inputs.
  ir::GraphPtr& as_read = opened_[{&entry, false}];
  if (!entry.state.empty()) unsupported("the model has state");
  if (!as_read) as_read = std::make_shared<ir::Graph>(passes::open_batch(entry.graph, entry.batch));
  ir::GraphPtr& graph = opened_[{&entry, optimize}];
  if (graph) return graph;
  try {
    // This shares the packed weights of the declared batch.
    return graph = std::make_shared<ir::Graph>(passes::open_batch(*optimized(entry), entry.batch));
  } catch (const Error&) {
    return graph = std::make_shared<ir::Graph>(passes::optimize(*as_read));
  }
}

Model ModelAccess::open(const std::string& source, formats::ModelFile file) {
  return Model(open_model(source, std::move(file)));
}

Model ModelAccess::narrowed(const Model& model, std::string_view signature) {
  const Impl& whole = of(model);
  formats::ModelFile file = whole.file;
  file.main = guarded(whole.source, [&] { return whole.signature(signature); });
  file.signatures.clear();
  file.hints = {};
  return Model(open_model(whole.source, std::move(file)));
}

Model Model::load(const std::filesystem::path& path, const LoadOptions& options) {
  const std::string source = printable(path.string());
  return Model(guarded(source, [&] {
    if (const std::string_view mistake = formats::explain_folder(path); !mistake.empty()) invalid(mistake);
    return open_model(source, formats::read_model(Bytes::of_file(path.string()), {path, options.custom_operators}));
  }));
}

Model Model::from_bytes(std::span<const std::byte> bytes, const LoadOptions& options) {
  return Model(guarded("", [&] {
    return open_model("", formats::read_model(Bytes::copy_of(bytes), {std::nullopt, options.custom_operators}));
  }));
}

const std::vector<TensorInfo>& Model::inputs() const { return impl_->main.inputs; }
const std::vector<TensorInfo>& Model::outputs() const { return impl_->main.outputs; }
const std::vector<Signature>& Model::signatures() const { return impl_->signatures; }
const std::string& Model::format() const { return impl_->file.format; }
const std::map<std::string, int64_t>& Model::operator_counts() const { return impl_->file.operator_counts; }

}  // namespace tercel
