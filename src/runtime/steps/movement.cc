#include "ir/ops/movement.h"

#include "base/dtype.h"
#include "base/strided.h"
#include "ir/ops/indexing.h"
#include "ir/ops/shape.h"
#include "runtime/steps/binders.h"
#include "runtime/steps/moves.h"

namespace tercel::runtime {
namespace {

std::vector<int64_t> list_operand(const Binding& binding, size_t index) {
  return binding.has_operand(index) ? to_vector<int64_t>(binding.operand(index).known) : std::vector<int64_t>();
}

// A result that is one strided view of the first operand.
void bind_view(Binding& binding, int64_t offset, const Shape& strides) {
  const ir::TensorType& type = binding.result().type;
  const StridedLoop<1> loop(type.shape(), {strides});
  if (loop.rows() == 1 && loop.step(0) == 1) {
    binding.alias_result(binding.head().inputs[0], offset * static_cast<int64_t>(size_of(type.dtype)));
  } else {
    emit_moves(binding, binding.head().op.describe(), {{type.shape(), binding.operand_slot(0), strides, offset}});
  }
}

// Consecutive results along one padded axis, whose sources are evenly spaced.
struct Stretch {
  int64_t begin;
  int64_t size;
  int64_t source;  // Or -1 for the constant.
  int64_t step;
};

// `inside` is the part of the result that the input is copied to, from `cropped` on.
std::vector<Stretch> stretches_of(ir::Pad::Mode mode, Interval inside, int64_t cropped, int64_t output) {
  std::vector<Stretch> stretches;
  const auto add_border = [&](int64_t begin, int64_t end) {
    if (mode == ir::Pad::Mode::kConstant && begin < end) return stretches.push_back({begin, end - begin, -1, 0});
    const auto source = [&](int64_t i) { return cropped + ir::pad_source(mode, i - inside.begin, inside.size()); };
    for (; begin < end; begin += stretches.back().size) {
      Stretch stretch{begin, 1, source(begin), source(begin + 1) - source(begin)};
      while (begin + stretch.size < end &&
             source(begin + stretch.size) == stretch.source + stretch.size * stretch.step) {
        ++stretch.size;
      }
      stretches.push_back(stretch);
    }
  };
  add_border(0, inside.begin);
  if (inside.size() > 0) stretches.push_back({inside.begin, inside.size(), cropped, 1});
  add_border(inside.end, output);
  return stretches;
}

}  // namespace

bool bind_slice(Binding& binding) {
  if (!binding.head().op.is<ir::Slice>()) return false;
  const auto [offset, strides] = ir::Slice::source(binding.operand(0).type.shape(), list_operand(binding, 1),
                                                   list_operand(binding, 3), list_operand(binding, 4));
  bind_view(binding, offset, strides);
  return true;
}

bool bind_broadcast(Binding& binding) {
  if (!binding.head().op.is<ir::Broadcast>()) return false;
  bind_view(binding, 0, broadcast_strides(binding.operand(0).type.shape(), binding.result().rank()));
  return true;
}

bool bind_concat(Binding& binding) {
  const auto* concat = binding.head().op.as<ir::Concat>();
  if (concat == nullptr) return false;
  const int64_t stride = strides_of(binding.result().type.shape())[concat->axis];
  std::vector<Move> moves;
  int64_t start = 0;
  for (const ir::ValueId part : binding.head().inputs) {
    const Shape shape = binding[part].type.shape();
    if (!binding.is_in_its_concat(part))
      moves.push_back({shape, binding.slot_of(part), strides_of(shape), 0, start * stride});
    start += shape[concat->axis];
  }
  if (!moves.empty()) emit_moves(binding, "concat", moves);
  return true;
}

bool bind_pad(Binding& binding) {
  const auto* pad = binding.head().op.as<ir::Pad>();
  if (pad == nullptr) return false;
  const Shape input = binding.operand(0).type.shape();
  const Shape output = binding.result().type.shape();
  const Shape input_strides = strides_of(input);
  const Shape output_strides = strides_of(output);
  const std::vector<int64_t> pads = list_operand(binding, 1);

  // Each axis in turn cuts the boxes that come from the input. Those of the constant stay whole.
  std::vector<Move> copies = {{.shape = output, .source_strides = input_strides}};
  std::vector<Move> fills;
  for (int axis = 0; axis < input.rank(); ++axis) {
    const int64_t before = pads[axis];
    const int64_t after = pads[input.rank() + axis];
    // More may be cropped than there is, and then nothing is inside.
    const int64_t first = std::clamp<int64_t>(before, 0, output[axis]);
    const Interval inside{first, std::max(first, output[axis] - std::max<int64_t>(after, 0))};
    const auto stretches = stretches_of(pad->mode, inside, std::max<int64_t>(-before, 0), output[axis]);
    constexpr size_t kMostMoves = 1024;
    if (copies.size() * stretches.size() > kMostMoves) return false;
    std::vector<Move> parts;
    for (Move box : copies) {
      const int64_t source_offset = box.source_offset;
      const int64_t target_offset = box.target_offset;
      for (const Stretch& stretch : stretches) {
        box.shape[axis] = stretch.size;
        box.source_strides[axis] = stretch.step * input_strides[axis];
        box.source_offset = source_offset + stretch.source * input_strides[axis];
        box.target_offset = target_offset + stretch.begin * output_strides[axis];
        (stretch.source < 0 ? fills : parts).push_back(box);
      }
    }
    copies = std::move(parts);
  }

  for (Move& copy : copies) copy.source = binding.operand_slot(0);
  for (const Move& fill : fills) {
    copies.push_back({fill.shape, binding.operand_slot(2), Shape::filled(input.rank(), 0), 0, fill.target_offset});
  }
  emit_moves(binding, pad->describe(), copies);
  return true;
}

}  // namespace tercel::runtime
