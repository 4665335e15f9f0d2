#include "train/ops.h"

#include <algorithm>
#include <cmath>

#include "base/check.h"

namespace tercel::train {
namespace {

using namespace ir;

// These loops are over channels, and the compiler vectorises them.

void keep_greater(const float* __restrict x, int32_t pixel, float* __restrict best, int32_t* __restrict places,
                  int64_t count) {
  for (int64_t c = 0; c < count; ++c) {
    const bool is_greater = x[c] > best[c];
    places[c] += (pixel - places[c]) & -static_cast<int32_t>(is_greater);
    best[c] = is_greater ? x[c] : best[c];
  }
}

void add_where(const float* __restrict terms, const int32_t* __restrict places, int32_t pixel, float* __restrict sums,
               int64_t count) {
  for (int64_t c = 0; c < count; ++c) {
    const float term = terms[c];
    sums[c] += places[c] == pixel ? term : 0.0F;
  }
}

void add_scaled(const float* __restrict terms, float factor, float* __restrict sums, int64_t count) {
  for (int64_t c = 0; c < count; ++c) sums[c] += terms[c] * factor;
}

void add_products(const float* __restrict a, const float* __restrict b, float* __restrict sums, int64_t count) {
  for (int64_t c = 0; c < count; ++c) sums[c] += a[c] * b[c];
}

}  // namespace

std::vector<TensorType> SparseCrossEntropy::infer(const Operands& in) const {
  in.expect_at_most(2);
  require(in[0].dtype() == DType::kFloat32 && in[0].rank() == 2, "expected float32 logits [batch, classes], got ",
          in[0].type);
  require(is_integer(in[1].dtype()) && in[1].rank() == 1 && in[1].dims()[0].may_be(in[0].dims()[0]), "expected ",
          in[0].dims()[0], " integer classes, got ", in[1].type);
  return {in[0].type.with_dims({in[0].dims()[0]}), in[0].type};
}

void SparseCrossEntropy::evaluate(Call& call) const {
  const int64_t classes = call.input(0).shape[1];
  const auto labels = call.read<int64_t>(1);
  const float* logits = call.read<float>(0).data();
  const auto losses = call.write<float>(kLosses);
  float* gradient = call.write<float>(kGradient).data();
  for (size_t sample = 0; sample < labels.size(); ++sample, logits += classes, gradient += classes) {
    const int64_t label = labels[sample];
    if (label < 0 || label >= classes)
      fail(ErrorKind::kInvalidInput, "the label ", label, " is outside the ", classes, " classes");
    const int64_t top = std::max_element(logits, logits + classes) - logits;
    // The sum less the 1 that the top adds, which would swallow a small rest.
    double rest = 0;
    for (int64_t c = 0; c < classes; ++c) {
      gradient[c] = std::exp(logits[c] - logits[top]);
      rest += c == top ? gradient[c] - 1 : gradient[c];
    }
    losses[sample] = static_cast<float>(std::log1p(rest) + (double{logits[top]} - logits[label]));
    for (int64_t c = 0; c < classes; ++c)
      gradient[c] = static_cast<float>(gradient[c] / (1 + rest) - (c == label ? 1 : 0));
  }
}

void PoolGradient::evaluate(Call& call) const {
  const Shape& shape = call.input(0).shape;
  const WindowAxes axes = pool.resolve(shape);
  const int64_t channels = shape.back();
  const int64_t image_size = strides_of(shape)[0];
  const float* x = call.read<float>(0).data();
  const float* given = call.read<float>(1).data();
  float* result = call.write<float>().data();
  const auto best = call.temporary<float>(channels);
  const auto places = call.temporary<int32_t>(channels);

  const auto spread_maximum = [&](const Shape& position) {
    std::ranges::fill(best, -std::numeric_limits<float>::infinity());
    std::ranges::fill(places, -1);
    for_each_tap(axes, position, [&](int64_t pixel, int64_t tap) {
      keep_greater(x + pixel * channels, static_cast<int32_t>(tap), best.data(), places.data(), channels);
    });
    for_each_tap(axes, position, [&](int64_t pixel, int64_t tap) {
      add_where(given, places.data(), static_cast<int32_t>(tap), result + pixel * channels, channels);
    });
  };
  const auto spread_average = [&](const Shape& position) {
    int64_t count = 1;
    for (int axis = 0; axis < position.rank(); ++axis) count *= pool.counted_taps(axes[axis], position[axis]);
    for_each_tap(axes, position, [&](int64_t pixel, int64_t /*tap*/) {
      add_scaled(given, 1 / static_cast<float>(count), result + pixel * channels, channels);
    });
  };
  for (int64_t image = 0; image < shape[0]; ++image, x += image_size, result += image_size) {
    std::fill_n(result, image_size, 0.0F);
    for_each_position(spatial(call.input(1).shape), [&](const Shape& position) {
      pool.kind == Pool::Kind::kMax ? spread_maximum(position) : spread_average(position);
      given += channels;
    });
  }
}

TensorType DepthwiseGradient::infer(const Operands& in) const {
  TensorType type = in[1].type;
  std::ranges::copy(taps, type.dims.begin() + 1);
  return type;
}

void DepthwiseGradient::evaluate(Call& call) const {
  const Shape& shape = call.input(0).shape;
  const int64_t channels = shape.back();
  const int64_t filters = call.output().shape.back();
  const int64_t multiplier = filters / channels;
  WindowAxes axes;
  for (int axis = 0; axis < taps.rank(); ++axis) axes[axis] = window.resolve(axis, shape[axis + 1], taps[axis]);

  const float* x = call.read<float>(0).data();
  const float* given = call.read<float>(1).data();
  const auto all = call.write<float>();
  std::ranges::fill(all, 0.0F);
  float* sums = all.data();
  const auto add_tap = [&](int64_t pixel, int64_t tap) {
    if (multiplier == 1) return add_products(x + pixel * channels, given, sums + tap * filters, filters);
    for (int64_t c = 0; c < channels; ++c)
      add_scaled(given + c * multiplier, x[pixel * channels + c], sums + tap * filters + c * multiplier, multiplier);
  };
  for (int64_t image = 0; image < shape[0]; ++image, x += strides_of(shape)[0], sums += element_count(taps) * filters) {
    for_each_position(spatial(call.input(1).shape), [&](const Shape& position) {
      for_each_tap(axes, position, add_tap);
      given += filters;
    });
  }
}

}  // namespace tercel::train
