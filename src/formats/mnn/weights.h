// The weights of convolutions and dense layers, in all their encodings.
//
// Every stream is checked when it is read. It is only decoded for as long as it takes to pack the weights.
#pragma once

#include <vector>

#include "formats/mnn/constants.h"

namespace tercel::formats::mnn {

// Weights that fall into equal runs, one for each scale: a filter, or a block of one. Weight i of run r stands for
// integers[i] * scales[r] + offsets[r].
struct ScaledIntegers {
  Constants::Ptr integers;  // A list of int8.
  std::vector<float> scales;
  std::vector<float> offsets;  // Empty if the weights are symmetric.
};

// Where a table has its weights. Each may be null.
struct WeightFields {
  const flatbuffers::Vector<float>* weight = nullptr;
  const flatbuffers::Vector<float>* bias = nullptr;
  const schema::EncodedWeights* encoded = nullptr;
  const flatbuffers::Vector<int64_t>* external = nullptr;
};

inline WeightFields fields_of(const schema::Convolution2D& table) {
  return {table.weight(), table.bias(), table.encoded(), table.external()};
}

// Whether `encoded` has integers, and not floats in some form.
bool has_integer_weights(const WeightFields& fields);
ScaledIntegers integer_weights(Constants& constants, const WeightFields& fields);

// Both are lists of float32, in the file's order. The bias is null if there is none.
Constants::Ptr float_weights(Constants& constants, const WeightFields& fields);
Constants::Ptr float_bias(Constants& constants, const WeightFields& fields);

}  // namespace tercel::formats::mnn
