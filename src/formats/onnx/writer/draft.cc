#include "formats/onnx/writer/draft.h"

#include <protozero/pbf_writer.hpp>

#include "formats/writing/weights.h"

namespace tercel::formats::onnx {
namespace {

using protozero::pbf_writer;

// ONNX Runtime has read these since 1.17. With opset 21, its optimiser breaks some graphs of int8.
constexpr int64_t kIrVersion = 9;
constexpr int64_t kOpset = 20;

// The numbers of the fields in onnx.proto.
namespace attribute {
enum : uint8_t { kName = 1, kFloat, kInt, kString, kGraph = 6, kInts = 8, kStrings, kType = 20 };
enum : uint8_t { kIsFloat = 1, kIsInt, kIsString, kIsGraph = 5, kIsInts = 7, kIsStrings };
}  // namespace attribute
namespace node {
enum : uint8_t { kInput = 1, kOutput, kName, kType, kAttribute };
}
namespace graph {
enum : uint8_t { kNode = 1, kName, kInitializer = 5, kDescription = 10, kInput, kOutput };
}
namespace tensor {
enum : uint8_t { kDims = 1, kType, kName = 8, kRawData };
}
namespace model {
enum : uint8_t { kIr = 1, kProducer, kDomain = 4, kVersion, kDescription, kGraph, kOpsetImport, kProperty = 14 };
}
// Of the messages that have just two.
enum : uint8_t { kFirst = 1, kSecond };

void add_text(pbf_writer& out, protozero::pbf_tag_type field, std::string_view contents) {
  out.add_bytes(field, contents.data(), contents.size());
}

// A nested pbf_writer would leave out a message that is empty.
template <class Fill>
std::string message_of(const Fill& fill) {
  std::string message;
  pbf_writer out(message);
  fill(out);
  return message;
}

template <class Fill>
std::string attribute_of(std::string_view name, int type, const Fill& fill) {
  return message_of([&](pbf_writer& out) {
    add_text(out, attribute::kName, name);
    fill(out);
    out.add_enum(attribute::kType, type);
  });
}

// Protocol buffers hold UTF-8, but other formats any bytes.
bool is_text(std::string contents) {
  std::erase_if(contents, [](char c) { return c == '\n' || c == '\r' || c == '\t' || c == '\\'; });
  return printable(contents) == contents;
}

class Encoder {
 public:
  explicit Encoder(const std::vector<std::string>& names) : names_(names) {}

  void add_graph(pbf_writer& out, const DraftGraph& draft, std::string_view name) const {
    for (const DraftNode& each : draft.nodes) add_text(out, graph::kNode, node_message(each));
    add_text(out, graph::kName, name);
    for (const DraftPort& port : draft.inputs) add_text(out, graph::kInput, port_message(port));
    for (const DraftPort& port : draft.outputs) add_text(out, graph::kOutput, port_message(port));
  }

  void add_initializer(pbf_writer& parent, Handle handle, const Tensor& contents) const {
    pbf_writer out(parent, graph::kInitializer);
    for (const int64_t size : contents.shape()) out.add_int64(tensor::kDims, size);
    out.add_int64(tensor::kType, to_data_type(contents.dtype()));
    add_text(out, tensor::kName, names_[handle]);
    add_text(out, tensor::kRawData, writing::bytes_in(contents));
  }

 private:
  std::string node_message(const DraftNode& draft) const {
    return message_of([&](pbf_writer& out) {
      for (const Handle input : draft.inputs) add_text(out, node::kInput, input != kNoHandle ? names_[input] : "");
      for (const Handle output : draft.outputs) add_text(out, node::kOutput, names_[output]);
      add_text(out, node::kName, names_[draft.outputs[0]]);
      add_text(out, node::kType, draft.type);
      for (const Setting& setting : draft.settings) add_text(out, node::kAttribute, setting.message);
      for (const auto& named : draft.graphs) {
        const std::string inner =
            message_of([&](pbf_writer& nested) { add_graph(nested, *named.second, named.first); });
        add_text(out, node::kAttribute, attribute_of(named.first, attribute::kIsGraph, [&](pbf_writer& nested) {
                   add_text(nested, attribute::kGraph, inner);
                 }));
      }
    });
  }

  std::string port_message(const DraftPort& port) const {
    const std::string shape = message_of([&](pbf_writer& out) {
      for (const ir::Dim& dim : port.type.dims) {
        add_text(out, kFirst, message_of([&](pbf_writer& size) {
                   if (dim.is_number()) size.add_int64(kFirst, dim.number());
                   if (dim.is_symbol()) add_text(size, kSecond, printable(dim.name()));
                 }));
      }
    });
    return message_of([&](pbf_writer& out) {
      add_text(out, kFirst, names_[port.handle]);
      pbf_writer type(out, kSecond);
      pbf_writer tensor_type(type, kFirst);
      tensor_type.add_int64(kFirst, to_data_type(port.type.dtype));
      add_text(tensor_type, kSecond, shape);
    });
  }

  const std::vector<std::string>& names_;
};

void add_if_text(pbf_writer& out, protozero::pbf_tag_type field, std::string_view contents) {
  if (!contents.empty() && is_text(std::string(contents))) add_text(out, field, contents);
}

}  // namespace

Setting::Setting(std::string_view name, int64_t number)
    : message(attribute_of(name, attribute::kIsInt, [&](pbf_writer& out) { out.add_int64(attribute::kInt, number); })) {
}

Setting::Setting(std::string_view name, double number)
    : message(attribute_of(name, attribute::kIsFloat,
                           [&](pbf_writer& out) { out.add_float(attribute::kFloat, static_cast<float>(number)); })) {}

Setting::Setting(std::string_view name, std::string_view word)
    : message(attribute_of(name, attribute::kIsString,
                           [&](pbf_writer& out) { add_text(out, attribute::kString, word); })) {}

Setting::Setting(std::string_view name, const Shape& numbers)
    : message(attribute_of(name, attribute::kIsInts, [&](pbf_writer& out) {
        for (const int64_t number : numbers) out.add_int64(attribute::kInts, number);
      })) {}

Setting::Setting(std::string_view name, const std::vector<std::string>& words)
    : message(attribute_of(name, attribute::kIsStrings, [&](pbf_writer& out) {
        for (const std::string& word : words) add_text(out, attribute::kStrings, word);
      })) {}

int64_t to_data_type(DType dtype) {
  constexpr std::array kNumbers{1, 11, 10, 16, 3, 5, 6, 7, 2, 4, 12, 13, 9};  // In the order of DType.
  if (dtype == DType::kComplex64) unsupported("ONNX Runtime has no complex numbers");
  return kNumbers.at(static_cast<size_t>(dtype));
}

std::string encode(const Draft& draft, const std::vector<std::string>& names, const writing::Program& program) {
  size_t weight_bytes = 0;
  for (const auto& [handle, contents] : draft.initializers) weight_bytes += contents.byte_size();
  if (weight_bytes > std::numeric_limits<int32_t>::max())
    fail(ErrorKind::kLimitExceeded, "an ONNX file holds at most 2 GiB, and the weights have ", weight_bytes, " bytes");

  const About& about = program.source.about;
  return message_of([&](pbf_writer& out) {
    out.add_int64(model::kIr, kIrVersion);
    add_text(out, model::kProducer, "tercel");
    add_if_text(out, model::kDomain, about.domain);
    if (about.version != 0) out.add_int64(model::kVersion, about.version);
    add_if_text(out, model::kDescription, about.description);
    {
      const Encoder encoder(names);
      pbf_writer main(out, model::kGraph);
      encoder.add_graph(main, draft.main, about.graph_name.empty() ? "main" : printable(about.graph_name));
      for (const auto& [handle, contents] : draft.initializers) encoder.add_initializer(main, handle, contents);
      add_if_text(main, graph::kDescription, about.graph_description);
    }
    pbf_writer(out, model::kOpsetImport).add_int64(kSecond, kOpset);
    for (const auto& [key, value] : program.properties) {
      if (!is_text(key) || !is_text(value)) continue;
      pbf_writer property(out, model::kProperty);
      add_text(property, kFirst, key);
      add_text(property, kSecond, value);
    }
  });
}

}  // namespace tercel::formats::onnx
