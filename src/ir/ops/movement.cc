#include "ir/ops/movement.h"

#include <cstring>
#include <utility>

#include "base/check.h"
#include "base/strided.h"
#include "ir/ops/indexing.h"

namespace tercel::ir {
namespace {

// A step beyond any size takes one element, whatever its value; bounding it keeps products from overflowing.
int64_t bounded_step(int64_t step, int64_t size) { return std::clamp(step, -size - 1, size + 1); }

int64_t slice_bound(int64_t index, int64_t size, int64_t step) {
  if (index < 0) index += size;
  return step > 0 ? std::clamp<int64_t>(index, 0, size) : std::clamp<int64_t>(index, -1, size - 1);
}

Dim slice_length(const Dim& size, const Dim& start, const Dim& end, const Dim& given_step) {
  require(!given_step.is(0), "a step is 0");
  if (!all_numbers({start, end, given_step})) return Dim::unknown();
  if (!size.is_number()) {
    return start.is(0) && end.number() >= kMaxElements && given_step.is(1) ? size : Dim::unknown();
  }
  const int64_t step = bounded_step(given_step.number(), size.number());
  const int64_t distance =
      slice_bound(end.number(), size.number(), step) - slice_bound(start.number(), size.number(), step);
  return divide_up(std::max<int64_t>(step > 0 ? distance : -distance, 0), std::abs(step));
}

}  // namespace

std::string Transpose::describe() const { return text("transpose ", permutation); }

TensorType Transpose::infer(const Operands& in) const {
  in.expect_at_most(1);
  const Shape axes = identity_permutation(in[0].rank());
  require(std::is_permutation(axes.begin(), axes.end(), permutation.begin(), permutation.end()), permutation,
          " is not an order of the axes of shape ", in[0].dims());
  return in[0].type.with_dims(permute(in[0].dims(), permutation));
}

void Transpose::evaluate(Call& call) const {
  const View& result = call.output();
  copy_strided({result.shape, {permute(strides_of(call.input(0).shape), permutation), strides_of(result.shape)}},
               call.input(0).data, result.data, result.element_size());
}

TensorType Slice::infer(const Operands& in) const {
  in.expect_at_most(5);
  TensorType type = in[0].type;
  const Dims starts = in[1].elements();
  const Dims ends = in[2].elements();
  const Dims axes = in[3].elements();
  const Dims steps = in.has(4) ? in[4].elements() : Dims(axes.size(), 1);
  require(starts.size() == axes.size() && ends.size() == axes.size() && steps.size() == axes.size(), "the starts ",
          starts, ", ends ", ends, ", axes ", axes, " and steps ", steps, " differ in length");
  if (!all_numbers(axes)) return type.with_dims(Dims(type.rank()));

  std::array<bool, kMaxRank> seen{};
  for (size_t i = 0; i < axes.size(); ++i) {
    const int axis = normalize_axis(axes[i].number(), type.rank());
    require(!std::exchange(seen[axis], true), "the axes ", axes, " repeat one");
    type.dims[axis] = slice_length(type.dims[axis], starts[i], ends[i], steps[i]);
  }
  return type;
}

Slice::Source Slice::source(const Shape& x, std::span<const int64_t> starts, std::span<const int64_t> axes,
                            std::span<const int64_t> steps) {
  Source source{0, strides_of(x)};
  for (size_t i = 0; i < axes.size(); ++i) {
    const int axis = normalize_axis(axes[i], x.rank());
    const int64_t step = steps.empty() ? 1 : bounded_step(steps[i], x[axis]);
    source.offset += slice_bound(starts[i], x[axis], step) * source.strides[axis];
    source.strides[axis] *= step;
  }
  return source;
}

void Slice::evaluate(Call& call) const {
  const View& result = call.output();
  const Source from = source(call.input(0).shape, call.read<int64_t>(1), call.read<int64_t>(3), call.read<int64_t>(4));
  copy_strided({result.shape, {from.strides, strides_of(result.shape)}}, call.input(0).at(from.offset), result.data,
               result.element_size());
}

std::string Concat::describe() const { return text("concat axis=", axis); }

TensorType Concat::infer(const Operands& in) const {
  in.expect_same_dtype(0, in.size());
  TensorType type = in[0].type;
  check_axis(axis, type.rank());
  for (size_t i = 1; i < in.size(); ++i) {
    const Dims& part = in[i].dims();
    for (int other = 0; other < type.rank(); ++other) {
      Dim& dim = type.dims[other];
      require(in[i].rank() == type.rank() && (other == axis || dim.may_be(part[other])), "can't join the shapes ",
              in[0].dims(), " and ", part, " along axis ", axis);
      dim = other == axis ? dim + part[other] : better_known(dim, part[other]);
    }
  }
  return type;
}

void Concat::evaluate(Call& call) const {
  const View& result = call.output();
  const Shape strides = strides_of(result.shape);
  int64_t start = 0;
  for (size_t i = 0; i < call.input_count(); ++i) {
    const View& part = call.input(i);
    copy_strided({part.shape, {strides_of(part.shape), strides}}, part.data, result.at(start * strides[axis]),
                 result.element_size());
    start += part.shape[axis];
  }
}

std::string Pad::describe() const {
  constexpr std::array kNames = {"pad", "pad edge", "pad reflect", "pad symmetric", "pad wrap"};
  return kNames[static_cast<size_t>(mode)];
}

TensorType Pad::infer(const Operands& in) const {
  in.expect_at_most(3);
  TensorType type = in[0].type;
  const int rank = type.rank();
  const Dims pads = in[1].elements();
  require(std::ssize(pads) == 2 * rank, "expected ", 2 * rank, " paddings, got ", pads);
  if (in.has(2)) {
    require(in[2].dtype() == type.dtype && in[2].type.is_static() && in[2].type.size() == 1, "expected one ",
            type.dtype, " to pad with, got ", in[2].type);
  }
  for (int axis = 0; axis < rank; ++axis) {
    const Dim input = type.dims[axis];
    type.dims[axis] = input + pads[axis] + pads[rank + axis];
    if (!type.dims[axis].is_number()) continue;
    const Dim kept =
        input + std::min<int64_t>(pads[axis].number(), 0) + std::min<int64_t>(pads[rank + axis].number(), 0);
    const int64_t size = type.dims[axis].number();
    require(size >= 0 && (size == 0 || kept.number() > 0 || mode == Mode::kConstant), "the paddings ", pads,
            " leave nothing of the shape ", in[0].dims(), " to extend");
  }
  return type;
}

void Pad::evaluate(Call& call) const {
  const View& x = call.input(0);
  const View& result = call.output();
  const auto pads = call.read<int64_t>(1);
  const Shape strides = strides_of(x.shape);
  const uint64_t zero = 0;
  const void* fill = call.has(2) ? call.input(2).data : &zero;
  int64_t next = 0;
  for_each_position(result.shape, [&](Shape position) {
    bool inside = true;
    for (int axis = 0; axis < x.rank() && inside; ++axis) {
      const int64_t cropped = std::max<int64_t>(-pads[axis], 0);
      const int64_t kept = x.shape[axis] - cropped + std::min<int64_t>(pads[x.rank() + axis], 0);
      const int64_t index = pad_source(mode, position[axis] - pads[axis] - cropped, kept);
      inside = index >= 0;
      position[axis] = cropped + index;
    }
    std::memcpy(result.at(next++), inside ? x.at(offset_of(position, strides)) : fill, x.element_size());
  });
}

}  // namespace tercel::ir
