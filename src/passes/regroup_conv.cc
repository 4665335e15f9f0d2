// A grouped convolution that a converter has cut into one for each group.
#include "passes/rules.h"

namespace tercel::passes {
namespace {

// activation(conv(slice(x), constants)), where the activation is optional.
struct Part {
  const ir::Unary* activation;
  const Node* conv;
  ValueId x;
  int64_t first_channel;
};

std::optional<Part> part_behind(const Rewriter& r, ValueId y) {
  const Node* conv = r.private_producer(y);
  const auto* const activation = op_of<ir::Unary>(conv);
  if (activation != nullptr) conv = r.private_producer(conv->input(0));
  const auto* const op = op_of<ir::Conv>(conv);
  if (op == nullptr || op->integers || op->groups != 1) return std::nullopt;
  for (const ValueId id : {conv->input(1), conv->input(2)}) {
    if (id != kNoValue && (!r[id].constant || r.is_shared(id))) return std::nullopt;
  }
  const Node* const slice = r.producer(conv->input(0));
  if (op_of<ir::Slice>(slice) == nullptr || slice->input(4) != kNoValue) return std::nullopt;
  const int rank = r[y].rank();
  const auto starts = r[slice->input(1)].integers();
  const auto axes = r[slice->input(3)].integers();
  if (!starts || !axes || axes->size() != 1 || normalize_axis((*axes)[0], rank) != rank - 1 ||
      !r[slice->output()].dims().back().is_number()) {
    return std::nullopt;
  }
  return Part{activation, conv, slice->input(0), (*starts)[0]};
}

bool are_alike(const Rewriter& r, const Part& a, const Part& b) {
  const auto attributes = [&](const Part& part) {
    const ir::Window& w = part.conv->op.as<ir::Conv>()->window;
    const ir::Unary activation = part.activation != nullptr ? *part.activation : ir::Unary{};
    return std::tuple(part.x, w.strides, w.dilations, w.padding, w.pads_before, w.pads_after, w.ceil_mode,
                      r[part.conv->input(1)].type.shape(), part.conv->input(2) == kNoValue, part.activation == nullptr,
                      activation.kind, activation.alpha, activation.beta);
  };
  return attributes(a) == attributes(b);
}

}  // namespace

// concat(conv(x[..., 0:c]), conv(x[..., c:2c]), ...) -> conv(x) in groups
ValueId regroup_convolutions(Rewriter& r, const Node& node) {
  const auto* const concat = node.op.as<ir::Concat>();
  if (concat == nullptr || concat->axis != r[node.output()].rank() - 1) return kNoValue;
  const std::optional<Part> first = part_behind(r, node.input(0));
  if (!first) return kNoValue;
  const int64_t depth = r[first->conv->input(1)].type.shape().back();
  const int64_t groups = std::ssize(node.inputs);
  if (!r[first->x].dims().back().is(groups * depth)) return kNoValue;

  ValueIds weights;
  ValueIds biases;
  for (int64_t group = 0; group < groups; ++group) {
    const std::optional<Part> part = part_behind(r, node.input(group));
    if (!part || part->first_channel != group * depth || !are_alike(r, *first, *part)) return kNoValue;
    weights.push_back(part->conv->input(1));
    biases.push_back(part->conv->input(2));
  }
  const ValueId y =
      r.add(ir::Conv{first->conv->op.as<ir::Conv>()->window, groups},
            {first->x, r.add(ir::Concat{}, weights), biases[0] != kNoValue ? r.add(ir::Concat{}, biases) : kNoValue});
  return first->activation != nullptr ? r.add(*first->activation, {y}) : y;
}

}  // namespace tercel::passes
