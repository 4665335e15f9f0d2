#include "formats/tflite/reader.h"

#include "formats/refusals.h"
#include "formats/tflite/lowering.h"
#include "formats/tflite/metadata.h"

namespace tercel::formats::tflite {
namespace {

constexpr size_t kHeaderSize = 8;  // The root table's offset, then the identifier.

class SubgraphReader {
 public:
  SubgraphReader(const File& file, const schema::Subgraph& subgraph)
      : file_(file), subgraph_(subgraph), tensors_(file, subgraph, builder_) {}

  ir::Graph read() && {
    // An input of a type that the IR lacks is best reported by the operators that read it.
    std::vector<int32_t> odd_inputs;
    for (const int32_t index : items(subgraph_.inputs())) {
      tensors_.obstacle(index) ? odd_inputs.push_back(index) : tensors_.define_input(index);
    }
    size_t position = 0;
    for (const schema::Operator* op : items(subgraph_.operators())) read_operator(*op, position++);
    refusals_.throw_if_any();
    for (const int32_t index : odd_inputs) {
      unsupported("the input ", in_quotes(tensors_.name(index)), ": ", *tensors_.obstacle(index),
                  " tensors are not supported");
    }
    for (const int32_t index : items(subgraph_.outputs())) tensors_.define_output(index);
    return std::move(builder_).finish();
  }

 private:
  void read_operator(const schema::Operator& op, size_t position) {
    const OperatorKind kind = file_.kind_of(op);
    const Lowering* lowering = find_lowering(kind);
    if (lowering == nullptr) return refuse(op, kind.name());
    if (const auto obstacle = first_obstacle(op)) return refuse(op, text(kind.name(), " on ", *obstacle, " tensors"));
    Context context(file_, op, tensors_, builder_);
    if (context.has_quantized_tensors() && !lowering->takes_quantized()) {
      return refuse(op, text(kind.name(), " on quantized tensors"));
    }

    const std::string origin = text(kind.name(), " #", position, quoted_result(op));
    builder_.set_origin(origin);
    try {
      context.check_quantization();
      const ir::ValueIds results = lower(*lowering, context);
      for (size_t i = 0; i < results.size(); ++i) tensors_.define_result(op.outputs()->Get(i), results[i]);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kUnsupported) return refuse(op, text(kind.name(), " with ", error.what()));
      // After a refusal, the fault may lie with a stand-in, whose declared shape need not be right.
      if (!refusals_.empty()) return skip(op);
      fail(error.kind() == ErrorKind::kLimitExceeded ? error.kind() : ErrorKind::kInvalidModel, origin, ": ",
           error.what());
    }
  }

  std::string quoted_result(const schema::Operator& op) const {
    const std::string_view name = items(op.outputs()).size() > 0 ? view(tensors_[op.outputs()->Get(0)].name()) : "";
    return name.empty() ? "" : " " + in_quotes(abbreviated(name));
  }

  std::optional<std::string> first_obstacle(const schema::Operator& op) const {
    for (const auto* list : {op.inputs(), op.outputs()}) {
      for (const int32_t index : items(list)) {
        if (index == kAbsent) continue;
        if (auto obstacle = tensors_.obstacle(index)) return obstacle;
      }
    }
    return std::nullopt;
  }

  void refuse(const schema::Operator& op, const std::string& what) {
    refusals_.add(what);
    skip(op);
  }

  void skip(const schema::Operator& op) {
    for (const int32_t index : items(op.outputs())) tensors_.define_stand_in(index);
  }

  const File& file_;
  const schema::Subgraph& subgraph_;
  ir::Builder builder_;
  Tensors tensors_;
  Refusals refusals_;
};

}  // namespace

bool looks_like_model(std::span<const std::byte> bytes) {
  return bytes.size() >= kHeaderSize && schema::ModelBufferHasIdentifier(bytes.data());
}

ModelFile read(const Bytes& bytes, const ReadOptions& /*options*/) {
  const File file(bytes);
  ModelFile model{.format = "tflite", .main = {.graph = SubgraphReader(file, file.main_subgraph()).read()}};
  for (const schema::Operator* op : items(file.main_subgraph().operators())) {
    ++model.operator_counts[file.kind_of(*op).name()];
  }
  model.hints = read_hints(file, bytes);
  return model;
}

}  // namespace tercel::formats::tflite
