// Winograd's convolution, a block of tiles at a time: transform the input, and then for each panel of channels take
// one matrix product a point and transform the results.
#include "kernels/winograd.h"

#include <algorithm>
#include <array>

#include "base/check.h"
#include "kernels/dots.h"
#include "kernels/gemm.h"
#include "kernels/target.h"
#include "runtime/steps/binders.h"
#include "runtime/steps/epilogue.h"
#include "runtime/steps/panels.h"
#include "runtime/steps/weights.h"
#include "runtime/steps/windows.h"

namespace tercel::runtime {
namespace {

// The time of a convolution, in that of one vector multiply-add. Weights beyond the caches arrive while the products
// go on, so the slower of the two counts.
struct Cost {
  double products;
  double weight_bytes;
  double input_transforms = 0;
  double output_transforms = 0;

  // Small weights mostly belong to a model that the last cache holds.
  double streaming() const {
    constexpr double kBytesFromCache = 14;
    constexpr double kBytesFromMemory = 5;
    const bool is_small = weight_bytes <= static_cast<double>(kernels::second_level_cache());
    return weight_bytes / (is_small ? kBytesFromCache : kBytesFromMemory);
  }
  double total() const { return of_tiles(1); }
  // A thread that takes a share of the tiles reads all the weights.
  double of_tiles(double share) const {
    return std::max(share * products, streaming()) + share * (input_transforms + output_transforms);
  }
  // One that takes a share of the panels transforms all the input.
  double of_panels(double share) const {
    return input_transforms + share * (std::max(products, streaming()) + output_transforms);
  }
};

double vectors_of(int64_t channels) { return static_cast<double>(divide_up(channels, kernels::float_lanes())); }

Cost direct_cost(const ConvShape& shape) {
  const double per_pixel = static_cast<double>(shape.depth()) * vectors_of(shape.output_channels);
  return {static_cast<double>(shape.output_pixels()) * per_pixel,
          4 * static_cast<double>(kernels::float_lanes()) * per_pixel};
}

class Winograd {
 public:
  Winograd(const ConvShape& shape, const kernels::WinogradKernels& form)
      : shape_(shape),
        form_(form),
        points_(form.points() * form.points()),
        tiles_high_(divide_up(shape.vertical.output, form.outputs)),
        tiles_wide_(divide_up(shape.horizontal.output, form.outputs)),
        panels_(cut_into_panels(1, shape.output_channels, kernels::gemm_kernels().max_vectors)),
        block_tiles_(fitting_tiles()) {}

  std::string name() const { return text("winograd ", to_text(shape_), " by ", form_.outputs); }
  int64_t tiles() const { return shape_.batch * tiles_high_ * tiles_wide_; }
  int64_t panels() const { return std::ssize(panels_); }
  int64_t packed_size() const { return (panels_.back().width_before + panels_.back().width) * points_ * packed_rows(); }

  Cost cost() const {
    constexpr double kPerTransformedPoint = 6;
    constexpr double kPerStoredProduct = 3;
    const auto points = static_cast<double>(tiles() * points_);
    const double outputs = vectors_of(shape_.output_channels);
    return {points * outputs * (static_cast<double>(shape_.input_channels) + kPerStoredProduct),
            4 * static_cast<double>(packed_size()), points * vectors_of(shape_.input_channels) * kPerTransformedPoint,
            points * outputs * kPerTransformedPoint};
  }

  // Whether threads are done sooner if they share out the panels than the tiles. The first share is the largest.
  bool favours_panels(int64_t threads) const {
    if (4 * shape_.output_channels % kCacheLine != 0) return false;  // They would write to the same cache lines.
    const auto ratio = [](int64_t part, int64_t whole) {
      return static_cast<double>(part) / static_cast<double>(whole);
    };
    const auto width_to = [&](int64_t end) { return panels_[end - 1].width_before + panels_[end - 1].width; };
    return cost().of_panels(ratio(width_to(divide_up(panels(), threads)), width_to(panels()))) <
           cost().of_tiles(ratio(divide_up(tiles(), threads), tiles()));
  }

  int64_t block_tiles() const { return block_tiles_; }
  void choose_block(const Binding& binding) {
    const auto whole = [&](int64_t count) { return std::min(round_up(count, kTileGranule), tiles()); };
    block_tiles_ = binding.choose("winograd block", block_tiles_,
                                  {whole(divide_up(block_tiles_, 4)), whole(divide_up(block_tiles_, 2)),
                                   whole(2 * block_tiles_), whole(4 * block_tiles_)});
  }

  int64_t scratch_size() const { return points_ * (plane_stride(input_row()) + plane_stride(panels_[0].width)); }

  WeightLayout layout() const {
    return {name(), 4 * packed_size(), panels(),
            [self = *this](const void* weights, const void* /*bias*/, Interval parts, std::byte* target) {
              for (const Panel& panel : std::span(self.panels_).subspan(parts.begin, parts.size())) {
                self.pack(static_cast<const float*>(weights), panel,
                          reinterpret_cast<float*>(target) + self.start_of(panel));
              }
            }};
  }

  // The epilogue's pointers are those of the first channel.
  void convolve(const float* x, int64_t result_stride, const float* packed, const kernels::WinogradEpilogue& epilogue,
                Interval tiles, Interval panels, float* scratch) const {
    const kernels::WinogradTiles input{shape_.vertical.input,
                                       shape_.horizontal.input,
                                       shape_.input_channels,
                                       tiles_high_,
                                       tiles_wide_,
                                       tiles,
                                       scratch,
                                       plane_stride(input_row()),
                                       input_row()};
    form_.transform_input(input, x, shape_.vertical.pad_before, shape_.horizontal.pad_before);

    const kernels::Run row{0, shape_.input_channels};
    const float* weights = packed + start_of(panels_[panels.begin]);
    for (const Panel& panel : std::span(panels_).subspan(panels.begin, panels.size())) {
      const kernels::WinogradTiles output{shape_.vertical.output,
                                          shape_.horizontal.output,
                                          result_stride,
                                          tiles_high_,
                                          tiles_wide_,
                                          tiles,
                                          scratch + points_ * input.plane_stride,
                                          plane_stride(panel.width),
                                          panel.width};
      const int64_t size = packed_rows() * panel.width;
      for (int64_t point = 0; point < points_; ++point, weights += size) {
        multiply_(
            {{input.planes + point * input.plane_stride, tiles.size(), input.row_stride, tiles.size(), 0, {&row, 1}},
             weights,
             panel.width,
             output.planes + point * output.plane_stride,
             nullptr,
             panel.width,
             Activation().low,
             Activation().high,
             std::as_bytes(std::span(weights + size, std::min(weights + 2 * size, packed + packed_size())))});
      }
      const auto in_panel = [&](auto* pointer) { return pointer != nullptr ? pointer + panel.first_column : nullptr; };
      form_.transform_output(output, {panel.columns, in_panel(epilogue.bias), in_panel(epilogue.addend),
                                      in_panel(epilogue.y), epilogue.low, epilogue.high});
    }
  }

 private:
  static constexpr int64_t kTileGranule = 6;

  // As many as keep the planes in the second-level cache, but enough to pay for streaming the weights.
  int64_t fitting_tiles() const {
    const int64_t bytes_per_tile = 4 * points_ * (input_row() + panels_[0].width);
    const int64_t least = 4 * packed_size() > kernels::second_level_cache() / 2 ? 30 : 12;
    return std::min(std::max(kernels::second_level_cache() / 4 / bytes_per_tile / kTileGranule * kTileGranule, least),
                    tiles());
  }

  int64_t input_row() const { return round_up(shape_.input_channels, kernels::float_lanes()); }
  // With a cache line between planes, so that they don't all fall into the same sets.
  int64_t plane_stride(int64_t row) const { return block_tiles() * row + 16; }
  int64_t packed_rows() const { return 1 + shape_.input_channels; }
  int64_t start_of(const Panel& panel) const { return panel.width_before * points_ * packed_rows(); }

  void pack(const float* weights, const Panel& panel, float* target) const {
    constexpr int64_t kDepth = 4;
    constexpr int64_t kMaxTaps = 25;
    alignas(kCacheLine) std::array<float, kMaxTaps * kDepth * kernels::kMaxPanelColumns> taps;  // NOLINT(*-member-init)
    std::array<const float*, kernels::kMaxPanelColumns> columns{};
    const int64_t plane = packed_rows() * panel.width;
    for (int64_t point = 0; point < points_; ++point) std::fill_n(target + point * plane, panel.width, 0.0F);
    for (int64_t k = 0; k < shape_.input_channels; k += kDepth) {
      const int64_t depth = std::min(kDepth, shape_.input_channels - k);
      for (int64_t tap = 0; tap < shape_.taps(); ++tap) {
        for (int64_t n = 0; n < panel.columns; ++n)
          columns[n] = weights + (panel.first_column + n) * shape_.depth() + tap * shape_.input_channels + k;
        kernels::gemm_kernels().pack(std::span(columns).first(panel.columns), depth, 1,
                                     &taps[tap * depth * panel.width]);
      }
      form_.transform_weights(taps.data(), depth * panel.width, target + (1 + k) * panel.width, plane);
    }
  }

  decltype(kernels::GemmKernels::multiply) multiply_ = kernels::gemm_kernels().multiply;
  ConvShape shape_;
  kernels::WinogradKernels form_;
  int64_t points_;
  int64_t tiles_high_;
  int64_t tiles_wide_;
  std::vector<Panel> panels_;
  int64_t block_tiles_;
};

// The cheapest form, if that is clearly cheaper than the plain way: it is less exact and its weights are larger. For
// constants it is judged on one image, so that every batch gives the same results from the same packed weights.
std::optional<Winograd> choose_form(const Binding& binding, const ConvShape& shape) {
  constexpr double kWorthwhile = 0.85;
  // Weights that change, as in training, are transformed in every run.
  constexpr int64_t kLeastPixelsPerPacking = 1024;
  const auto is_plain = [](const ir::WindowAxis& axis) { return axis.stride == 1 && axis.dilation == 1; };
  if (shape.output_channels <= kernels::kMaxDotColumns) return std::nullopt;  // Those have a better kernel.
  if (shape.groups != 1 || !is_plain(shape.vertical) || !is_plain(shape.horizontal)) return std::nullopt;
  ConvShape judged = shape;
  if (binding.operand(1).constant) {
    judged.batch = 1;
  } else if (shape.output_pixels() < kLeastPixelsPerPacking) {
    return std::nullopt;
  }
  const auto fits = [&](const kernels::WinogradKernels& form) {
    return form.taps == shape.vertical.taps && form.taps == shape.horizontal.taps;
  };
  // A form is known by the side of its tiles, and the plain way is 1.
  std::vector<int64_t> sides{1};
  int64_t side = 1;
  double least = kWorthwhile * direct_cost(judged).total();
  for (const kernels::WinogradKernels& form : kernels::winograd_kernels()) {
    if (!fits(form)) continue;
    sides.push_back(form.outputs);
    const double cost = Winograd(judged, form).cost().total();
    if (cost >= least) continue;
    least = cost;
    side = form.outputs;
  }
  side = binding.choose("winograd tile", side, sides);
  for (const kernels::WinogradKernels& form : kernels::winograd_kernels()) {
    if (fits(form) && form.outputs == side) return Winograd(shape, form);
  }
  return std::nullopt;
}

}  // namespace

bool bind_winograd(Binding& binding) {
  const std::optional<ConvShape> shape = ConvShape::of(binding);
  if (!shape || binding.result().dtype() != DType::kFloat32) return false;
  const std::optional<Activation> activation = Activation::of(binding.group());
  std::optional<Winograd> winograd = activation ? choose_form(binding, *shape) : std::nullopt;
  if (!winograd) return false;
  winograd->choose_block(binding);

  constexpr double kVectorsPerNanosecond = 4;
  const double nanoseconds = winograd->cost().total() / kVectorsPerNanosecond;
  const int64_t threads = binding.threads_for(nanoseconds);
  const int64_t block = winograd->block_tiles();
  const int64_t blocks = divide_up(winograd->tiles(), block);
  const int64_t most_parts = std::min(threads, winograd->panels());
  const int64_t panel_parts =
      binding.choose("winograd panel parts", winograd->favours_panels(threads) ? most_parts : 1, {1, most_parts});
  const int64_t tile_parts = panel_parts > 1 ? blocks : std::min(round_up(blocks, threads), winograd->tiles());

  const Slot residual = binding.residual_slot();
  const StridedSlot y =
      residual ? StridedSlot{binding.result_slot(), shape->output_channels} : binding.strided_result();
  const auto run = [=, w = *winograd, weights = bind_weights(binding, winograd->layout()), x = binding.operand_slot(0),
                    bias = binding.operand_slot(2)](const Task& task) {
    w.convolve(
        task.at<float>(x), y.pixel_stride, task.at<float>(weights),
        {0, task.at<float>(bias), task.at<float>(residual), task.at<float>(y.slot), activation->low, activation->high},
        even_part(w.tiles(), tile_parts, task.index % tile_parts),
        even_part(w.panels(), panel_parts, task.index / tile_parts), reinterpret_cast<float*>(task.scratch));
  };
  binding.emit({"conv " + winograd->name() + epilogue_text(binding.group()), tile_parts * panel_parts,
                4 * winograd->scratch_size(), run, threads > 1});
  if (activation->function == nullptr) return true;

  const int64_t pixels = shape->output_pixels();
  const auto activate = [=, channels = shape->output_channels](const Task& task) {
    const Interval share = task.share_of(pixels);
    activation->apply_function(task.at<float>(y.slot) + share.begin * y.pixel_stride, share.size(), channels,
                               y.pixel_stride);
  };
  binding.emit({"activation", binding.tasks_for(pixels, nanoseconds_to_move(4 * binding.result().type.byte_size())), 0,
                activate});
  return true;
}

}  // namespace tercel::runtime
