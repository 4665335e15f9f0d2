#include "kernels/resize.h"

#include <algorithm>

#define HWY_TARGET_INCLUDE "kernels/resize.cc"
#include "kernels/each_target.h"
// Only after each_target.h.
#include "kernels/copy-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::kernels::HWY_NAMESPACE {
namespace {

constexpr int64_t kFloatBytes = sizeof(float);

HWY_INLINE const float* floats(const std::byte* bytes) { return reinterpret_cast<const float*>(bytes); }
HWY_INLINE float* floats(std::byte* bytes) { return reinterpret_cast<float*>(bytes); }

template <class D, class V>
HWY_INLINE V blend(D d, V low, V high, V weight) {
  return hn::MulAdd(high, weight, hn::Mul(low, hn::Sub(hn::Set(d, 1), weight)));
}

template <bool kBlends>
HWY_NOINLINE void shuffle_row(const ResizeGeometry& g, const float* source, float* target) {
  const int64_t* starts = g.shuffles.starts.data();
  const int32_t* lanes = g.shuffles.lanes.data();
  const float* const weights = g.shuffles.weights.data();
  const auto shuffled = [&](int which) TERCEL_LAMBDA {
    const auto indices = hn::LoadU(LaneTag<int32_t>(), lanes + which * kLanes);
    return hn::TableLookupLanes(hn::LoadU(kFloats, source + starts[which]), hn::IndicesFromVec(kFloats, indices));
  };
  for_each_vector(std::ssize(g.columns) * g.pixel_bytes / kFloatBytes, [&](int64_t i, auto access) TERCEL_LAMBDA {
    Floats v = shuffled(0);
    if constexpr (kBlends) {
      const Floats weight = hn::LoadU(kFloats, weights + i);
      v = hn::IfThenElse(hn::Eq(weight, hn::Zero(kFloats)), v, blend(kFloats, v, shuffled(1), weight));
    }
    access.store(v, target + i);
    starts += 2;
    lanes += 2 * kLanes;
  });
}

void nearest(const ResizeGeometry& g, const std::byte* input, std::byte* output, Interval rows,
             std::byte* /*scratch*/) {
  const std::span<const ResizeSample> columns = g.columns;
  const int64_t source_stride = g.input_pixel_stride;
  const int64_t target_stride = g.output_pixel_stride;
  for (int64_t y = rows.begin; y < rows.end; ++y) {
    const std::byte* const source = input + g.rows[y].low * g.input_row_stride;
    std::byte* target = output + y * g.output_row_stride;
    if (y > rows.begin && g.rows[y].low == g.rows[y - 1].low && target_stride == g.pixel_bytes) {
      std::memcpy(target, target - g.output_row_stride, columns.size() * target_stride);
    } else if (!g.shuffles.starts.empty()) {
      shuffle_row<false>(g, floats(source), floats(target));
    } else {
      with_copier(g.pixel_bytes, [&](const auto& copy) TERCEL_LAMBDA {
        for (const ResizeSample& column : columns) {
          copy(source + column.low * source_stride, target);
          target += target_stride;
        }
      });
    }
  }
}

// Calls `body(mix)` once, with a `mix(low, high, weight, target)` for runs of `bytes`.
template <class Body>
HWY_INLINE void with_mixer(int64_t bytes, const Body& body) {
  with_cover(bytes, [&](const auto& cover) TERCEL_LAMBDA {
    body([&](const std::byte* low, const std::byte* high, float weight, std::byte* target) TERCEL_LAMBDA {
      cover([&]<class D>(int64_t offset, D /*bytes*/) TERCEL_LAMBDA {
        if constexpr (hn::MaxLanes(D()) >= kFloatBytes) {
          const hn::Repartition<float, D> d;
          auto v = hn::LoadU(d, floats(low + offset));
          if (weight != 0) v = blend(d, v, hn::LoadU(d, floats(high + offset)), hn::Set(d, weight));
          hn::StoreU(v, d, floats(target + offset));
        }
      });
    });
  });
}

HWY_NOINLINE void interpolate_row(const ResizeGeometry& g, const std::byte* source, std::byte* line) {
  if (!g.shuffles.starts.empty()) return shuffle_row<true>(g, floats(source), floats(line));
  const int64_t stride = g.input_pixel_stride;
  const int64_t pixel_bytes = g.pixel_bytes;
  with_mixer(pixel_bytes, [&](const auto& mix) TERCEL_LAMBDA {
    for (const auto [low, high, weight] : g.columns) {
      mix(source + low * stride, source + high * stride, weight, line);
      line += pixel_bytes;
    }
  });
}

void linear(const ResizeGeometry& g, const std::byte* input, std::byte* output, Interval rows, std::byte* scratch) {
  // An output row lies between two adjacent input rows, so the even ones and the odd ones each need one line.
  int64_t held[2] = {-1, -1};
  const auto line_of = [&](int64_t row) TERCEL_LAMBDA {
    std::byte* const line = scratch + row % 2 * g.line_bytes();
    if (std::exchange(held[row % 2], row) != row) interpolate_row(g, input + row * g.input_row_stride, line);
    return line;
  };
  const int64_t runs = g.output_pixel_stride == g.pixel_bytes ? 1 : std::ssize(g.columns);
  const int64_t run_bytes = std::ssize(g.columns) / runs * g.pixel_bytes;
  for (int64_t y = rows.begin; y < rows.end; ++y) {
    const ResizeSample row = g.rows[y];
    const std::byte* const low = line_of(row.low);
    const std::byte* const high = row.weight == 0 ? low : line_of(row.high);
    std::byte* const target = output + y * g.output_row_stride;
    with_mixer(run_bytes, [&](const auto& mix) TERCEL_LAMBDA {
      for (int64_t x = 0; x < runs; ++x) {
        mix(low + x * run_bytes, high + x * run_bytes, row.weight, target + x * g.output_pixel_stride);
      }
    });
  }
}

}  // namespace
}  // namespace tercel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercel::kernels {

ResizeShuffles find_shuffles(std::span<const ResizeSample> columns, int64_t input_width, int64_t channels) {
  const int64_t lanes = float_lanes();
  const int64_t last_start = input_width * channels - lanes;
  if (2 * channels > lanes || last_start < 0) return {};
  const int64_t length = std::ssize(columns) * channels;
  ResizeShuffles shuffles;
  for (int64_t first = 0; first < length; first += lanes) {
    // Lanes beyond the row repeat its last element.
    const auto element = [&](int64_t lane) { return std::min(first + lane, length - 1); };
    for (const auto side : {&ResizeSample::low, &ResizeSample::high}) {
      const auto source = [&](int64_t lane) {
        return columns[element(lane) / channels].*side * channels + element(lane) % channels;
      };
      int64_t start = last_start;
      for (int64_t lane = 0; lane < lanes; ++lane) start = std::min(start, source(lane));
      shuffles.starts.push_back(start);
      for (int64_t lane = 0; lane < lanes; ++lane) {
        if (source(lane) - start >= lanes) return {};
        shuffles.lanes.push_back(static_cast<int32_t>(source(lane) - start));
      }
    }
    for (int64_t lane = 0; lane < lanes; ++lane) shuffles.weights.push_back(columns[element(lane) / channels].weight);
  }
  return shuffles;
}

ResizeKernel nearest_resize_kernel() { return TERCEL_DISPATCH(nearest); }
ResizeKernel linear_resize_kernel() { return TERCEL_DISPATCH(linear); }

}  // namespace tercel::kernels
#endif
