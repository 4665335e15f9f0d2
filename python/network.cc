#include "network.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "api/diagnostics.h"
#include "api/model_impl.h"
#include "base/tensor_access.h"
#include "files/output_file.h"
#include "formats/writing/write.h"
#include "ir/compose.h"
#include "passes/optimize.h"
#include "passes/rewriter.h"
#include "train/learner.h"
#include "train/parameters.h"
#include "vision/stored_hints.h"

namespace tercel::python {
namespace {

using namespace ir;
using Role = train::Parameter::Role;

constexpr std::pair<std::string_view, Unary> kActivations[] = {
    {"relu", {UnaryKind::kClamp, 0, std::numeric_limits<double>::infinity()}},
    {"relu6", {UnaryKind::kClamp, 0, 6}},
    {"sigmoid", {UnaryKind::kSigmoid}},
    {"tanh", {UnaryKind::kTanh}},
    {"silu", {UnaryKind::kSilu}},
    {"gelu", {UnaryKind::kGelu}},
    {"hard_swish", {UnaryKind::kHardSwish}},
};

// Whatever is wrong with a layer is the caller's doing.
template <class Body>
decltype(auto) in_layer(const std::string& name, const Body& body) {
  try {
    return guarded(name, body);
  } catch (const Error& error) {
    fail(error.kind() == ErrorKind::kInvalidModel ? ErrorKind::kInvalidInput : error.kind(), error.what());
  }
}

Window window_of(const Network::Sizes& strides, bool same) {
  Window window;
  window.strides = Shape(strides);
  window.padding = same ? Padding::kSameUpper : Padding::kExplicit;
  return window;
}

void expect_window_fits(const Value& x, const Network::Sizes& taps, bool same) {
  require(same || (taps.at(0) <= x.dims().at(1).number() && taps.at(1) <= x.dims().at(2).number()), "a window of ",
          taps[0], "x", taps[1], " doesn't fit in ", x.type);
}

// After the result of its layer, since a file's constants seldom keep their names through folding.
std::string name_for(const train::Parameter& parameter, const Graph& graph) {
  constexpr std::array kSuffixes{".weight", ".bias", ".scale", ".slope"};
  const auto reads_it = [&](const Node& node) { return std::ranges::count(node.inputs, parameter.value) > 0; };
  const std::string& result = graph[std::ranges::find_if(graph.nodes, reads_it)->output()].name;
  return printable(result.empty() ? parameter.layer : result) + kSuffixes[static_cast<size_t>(parameter.role)];
}

Graph with_batch(const Graph& graph, int64_t batch) {
  std::vector<Value> inputs;
  for (const Port& port : graph.inputs) {
    TensorType type = graph[port.value].type;
    if (type.rank() == 0 || !type.dims[0].may_be(batch)) {
      fail(ErrorKind::kInvalidInput, "input ", in_quotes(port.name), " is ", type, ", so its batch can't be ", batch);
    }
    type.dims[0] = batch;
    inputs.push_back({.type = type});
  }
  passes::Rewriter r(graph, inputs);
  r.for_each_node([&](const Node& node) { return r.copy(node); });
  return std::move(r).finish();
}

}  // namespace

Network::Network(const Model& model) : file_(formats::read_for_writing(model_file(model), "")) {
  Graph& graph = file_.main.graph;
  if (!file_.main.state.empty()) unsupported("a model with state can't be trained");
  if (graph.inputs.empty() || graph.outputs.empty()) unsupported("a model without inputs or outputs can't be trained");
  if (formats::quantizes(graph)) unsupported("the model is quantized, and only float weights can be trained");
  for (const formats::Entry& signature : std::exchange(file_.signatures, {})) {
    notes_.push_back(text("the signature ", in_quotes(signature.name), " is left out"));
  }
  graph = train::with_own_parameters(passes::simplify(passes::tidy(graph)), [](const Node&) { return true; });
  for (const train::Parameter& parameter : train::parameters_of(graph)) {
    const std::string stem = name_for(parameter, graph);
    std::string name = stem;
    for (int number = 2; std::ranges::count(names_, name) > 0; ++number) name = text(stem, "_", number);
    add_parameter(parameter.value, name, copy_of(graph[parameter.value].constant->load()));
  }
}

ValueId Network::input(const std::string& name, const Sizes& sample_shape) {
  return in_layer(name, [&] {
    TensorType type{DType::kFloat32, to_dims(sample_shape)};
    type.dims.insert(type.dims.begin(), Dim::symbol("batch"));
    check_type(type);
    return builder_.input(name, type);
  });
}

ValueId Network::conv(const std::string& name, ValueId x, int64_t channels, const Sizes& taps, const Sizes& strides,
                      bool same, int64_t groups) {
  return in_layer(name, [&] {
    const int64_t inputs = builder_[x].dims().back().number();
    require(inputs % groups == 0 && channels % groups == 0, groups, " groups don't divide both ", inputs, " and ",
            channels, " channels");
    expect_window_fits(builder_[x], taps, same);
    Conv op;
    op.window = window_of(strides, same);
    op.groups = groups;
    return add_weighted_layer(name, op, x, {channels, taps.at(0), taps.at(1), inputs / groups});
  });
}

ValueId Network::pool(const std::string& name, ValueId x, bool average, const Sizes& taps, const Sizes& strides,
                      bool same) {
  return in_layer(name, [&] {
    expect_window_fits(builder_[x], taps, same);
    return add_layer(
        name, Pool{average ? Pool::Kind::kAverage : Pool::Kind::kMax, Shape(taps), window_of(strides, same)}, {x});
  });
}

ValueId Network::dense(const std::string& name, ValueId x, int64_t units) {
  return in_layer(name, [&] {
    return add_weighted_layer(name, MatMul{.transpose_b = true}, x, {units, builder_[x].dims().back().number()});
  });
}

ValueId Network::flatten(const std::string& name, ValueId x) {
  return in_layer(name, [&] {
    return add_layer(name, Reshape{}, {x, builder_.integers({-1, element_count(Shape(sample_shape(x)))})});
  });
}

ValueId Network::activation(const std::string& name, ValueId x, const std::string& function) {
  return in_layer(name, [&] {
    if (function == "softmax") return add_layer(name, Softmax{.axis = builder_[x].rank() - 1}, {x});
    const auto* const found = std::ranges::find(kActivations, function, [](const auto& entry) { return entry.first; });
    require(found != std::end(kActivations), "there is no activation ", in_quotes(function));
    return add_layer(name, found->second, {x});
  });
}

ValueId Network::add(const std::string& name, ValueId a, ValueId b) {
  return in_layer(name, [&] {
    require(sample_shape(a) == sample_shape(b), "expected samples of one shape, got ", Shape(sample_shape(a)), " and ",
            Shape(sample_shape(b)));
    return add_layer(name, Binary{BinaryKind::kAdd}, {a, b});
  });
}

Network::Sizes Network::sample_shape(ValueId id) const {
  Sizes sizes;
  for (const Dim& dim : std::span(builder_[id].dims()).subspan(1)) sizes.push_back(dim.number());
  return sizes;
}

void Network::finish(const std::string& name, ValueId output) {
  builder_.output(name, output);
  file_.main.graph = std::exchange(builder_, {}).finish();
}

void Network::set_weight(size_t index, const Tensor& values) {
  Tensor& weight = weights_.at(index);
  if (!fits(values, type_of(weight))) {
    fail(ErrorKind::kInvalidInput, names_[index], ": expected ", type_of(weight), ", got ", type_of(values));
  }
  std::memcpy(weight.mutable_data(), values.data(), weight.byte_size());
}

void Network::move_weight_to(size_t index, const Tensor& tensor) {
  if (weight(index).data() == tensor.data()) return;
  set_weight(index, std::exchange(weights_[index], tensor));
  file_.main.graph.values[parameters_[index]].constant = Constant::stored(tensor);
}

std::vector<std::string> Network::save(const std::filesystem::path& path, std::optional<int64_t> batch,
                                       std::optional<bool> channels_last) const {
  formats::WriteOptions options{.format = formats::format_for(path)};
  options.properties = vision::hints_as_properties(file_.hints);
  formats::Written written = guarded(printable(path.string()), [&] {
    formats::ModelFile file = file_;
    file.main.graph = train::with_weights(graph(), parameters_, weights_);
    if (batch) file.main.graph = with_batch(file.main.graph, *batch);
    if (channels_last) formats::move_channels(file, *channels_last);
    return formats::write_model(std::move(file), options);
  });
  files::write_file(path, written.bytes);
  written.notes.insert(written.notes.end(), notes_.begin(), notes_.end());
  return std::move(written.notes);
}

ValueId Network::add_layer(const std::string& name, Op op, ValueIds inputs) {
  builder_.set_origin(name);
  const ValueId result = builder_.add(std::move(op), std::move(inputs));
  builder_.name(result, name);
  return result;
}

ValueId Network::add_weighted_layer(const std::string& name, Op op, ValueId x, const Shape& weight_shape) {
  Tensor weights(DType::kFloat32, weight_shape);
  const Tensor bias(DType::kFloat32, {weight_shape[0]});
  train::initialize({.role = Role::kWeights, .fan_in = element_count(weight_shape) / weight_shape[0]}, stddev_, random_,
                    weights.mutable_values<float>());
  const ValueIds operands{x, builder_.constant(weights), builder_.constant(bias)};
  const ValueId result = add_layer(name, std::move(op), operands);
  add_parameter(operands[1], name + ".weight", weights);
  add_parameter(operands[2], name + ".bias", bias);
  builder_.name(operands[1], name + ".weight");
  builder_.name(operands[2], name + ".bias");
  return result;
}

void Network::add_parameter(ValueId id, std::string name, Tensor values) {
  parameters_.push_back(id);
  names_.push_back(std::move(name));
  weights_.push_back(std::move(values));
}

}  // namespace tercel::python
