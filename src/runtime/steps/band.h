#pragma once

#include <vector>

#include "kernels/rows.h"
#include "kernels/staging.h"
#include "runtime/steps/windows.h"

namespace tercel::runtime {

// The form in which a product wants its input.
struct Staging {
  int64_t input_size = sizeof(float);
  int64_t staged_size = sizeof(float);
  int64_t granule = 1;  // Runs are read in multiples of so many elements.
  int16_t padding = 0;  // As a staged element.
  kernels::StagingKernels::Convert convert = nullptr;
};

// The input under some lines of a convolution's result, as the rows of a matrix product. Where the elements have to be
// converted, or windows reach beyond the input, the band is first copied with its border. So the product's inner loop
// has no special cases.
class Band {
 public:
  Band(const ConvShape& shape, const Staging& staging);

  // The scratch memory for this many lines of the result.
  int64_t copy_bytes(int64_t lines) const {
    return is_copied_ ? (input_lines(lines) * line_ + staging_.granule) * staging_.staged_size : 0;
  }
  // How many lines of results' worth of input the copies for two neighbouring bands have in common.
  bool is_copied() const { return is_copied_; }
  int64_t halo_lines() const { return is_copied_ ? (shape_.vertical.extent() - 1) / shape_.vertical.stride : 0; }
  // Those of the first group of channels.
  std::vector<kernels::Run> runs() const;

  // The windows of `lines`.
  kernels::Rows rows(const InputLines& image, Interval lines, std::byte* scratch) const;

 private:
  int64_t input_lines(int64_t lines) const { return (lines - 1) * shape_.vertical.stride + shape_.vertical.extent(); }
  void copy_lines(const InputLines& image, Interval lines, std::byte* target) const;
  // Both return the end of what they wrote.
  std::byte* pad(std::byte* target, int64_t count) const;
  std::byte* copy(const std::byte* source, std::byte* target, int64_t count) const;

  ConvShape shape_;
  Staging staging_;
  bool is_copied_;
  int64_t line_;  // The elements in a line of the band.
};

}  // namespace tercel::runtime
