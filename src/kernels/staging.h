// Copies that bring 8-bit inputs into the form that a kernel multiplies.
#pragma once

#include <cstdint>

namespace tercel::kernels {

struct StagingKernels {
  using Convert = void (*)(const void* source, void* target, int64_t count);

  Convert flip_sign;  // int8 to uint8 by adding 128, or the reverse.
  Convert int8_to_int16;
  Convert uint8_to_int16;
  // Puts rows of `length` bytes that are `stride` apart one after the other, each byte xor `flip`.
  void (*gather_rows)(const uint8_t* source, int64_t stride, uint8_t* target, int64_t rows, int64_t length,
                      uint8_t flip);
};

const StagingKernels& staging_kernels();

}  // namespace tercel::kernels
