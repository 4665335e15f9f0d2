// The sigmoid and tanh of integer LSTMs, as entries of an ir::Table on int16. Results are in Q0. They are gemmlowp's
// approximations, with every intermediate rounded to 16 bits.
#pragma once

#include "tercel/tensor.h"

namespace tercel::formats::tflite {

// For an argument in Q3.
Tensor short_sigmoid_table();

// For an argument with up to 6 integer bits.
Tensor short_tanh_table(int integer_bits);

}  // namespace tercel::formats::tflite
