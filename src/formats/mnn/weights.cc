#include "formats/mnn/weights.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "base/arithmetic.h"
#include "base/check.h"
#include "ir/ops/elementwise.h"
#include "ir/ops/scatter.h"
#include "ir/ops/shape.h"

namespace tercel::formats::mnn {
namespace {

using ir::Constant;
using Ptr = Constant::Ptr;

enum Encoding : uint8_t { kIndexed = 1, kSparse = 2, kHalves = 3, kPlainInt8 = 4 };

// The parts of encoded weights, in the order of the weight file.
enum Part : uint8_t { kBuffer, kAlpha, kBias, kPlaces };

// Numbers of up to eight bits, most significant bit first.
struct BitFields {
  int64_t start = 0;  // In bytes.
  int bits = 0;

  unsigned at(const uint8_t* stream, int64_t index) const {
    const int64_t first = index * bits;
    const uint8_t* byte = stream + start + first / 8;
    const int end = static_cast<int>(first % 8) + bits;
    const unsigned pair = byte[0] << 8 | (end > 8 ? byte[1] : 0);
    return pair >> (16 - end) & ((1U << bits) - 1);
  }
};

// (stream) -> int8 [count]. The stream has indices into a table. A sparse one has them for only some weights, each
// with its distance from the one before.
struct Unpack {
  int64_t count = 0;
  int64_t rows = 0;
  int64_t listed = 0;
  BitFields indices;
  std::optional<BitFields> distances;
  std::vector<int8_t> table;
  std::vector<int8_t> fills = {0};  // What isn't listed, in equal runs.

  template <class Visit>
  void for_each_listed(const uint8_t* stream, Visit visit) const {
    int64_t place = 0;
    for (int64_t i = 0; i < listed; ++i) {
      place = distances ? place + distances->at(stream, i) : i;
      const unsigned index = indices.at(stream, i);
      if (place >= count) invalid("a sparse weight has the place ", place, " among ", count);
      if (index >= table.size()) invalid("a weight has the index ", index, " in a table of ", table.size());
      visit(place, table[index]);
    }
  }

  std::string describe() const { return "unpack_weights"; }
  ir::TensorType infer(const ir::Operands& /*in*/) const { return {DType::kInt8, {count}}; }
  void evaluate(ir::Call& call) const {
    int8_t* const result = call.write<int8_t>().data();
    const int64_t run = count / std::ssize(fills);
    for (int64_t i = 0; i < std::ssize(fills); ++i) std::fill_n(result + i * run, run, fills[i]);
    for_each_listed(call.read<uint8_t>(0).data(), [=](int64_t place, int8_t value) { result[place] = value; });
  }
};

// (integers) -> float32 [count]
struct ScaleRuns {
  std::vector<float> scales;
  std::vector<float> offsets;

  std::string describe() const { return "scale_weights"; }
  ir::TensorType infer(const ir::Operands& in) const { return {DType::kFloat32, in[0].dims()}; }
  void evaluate(ir::Call& call) const {
    const auto integers = call.read<int8_t>(0);
    float* const result = call.write<float>().data();
    const size_t run = integers.size() / scales.size();
    for (size_t r = 0; r < scales.size(); ++r) {
      const float scale = scales[r];
      const float offset = offsets.empty() ? 0 : offsets[r];
      for (size_t i = r * run; i < (r + 1) * run; ++i) result[i] = static_cast<float>(integers[i]) * scale + offset;
    }
  }
};

// Finds the parts of a stream. Throws if one runs past its end.
class StreamReader {
 public:
  explicit StreamReader(const Tensor& stream)
      : data_(static_cast<const uint8_t*>(stream.data())), size_(stream.size()) {}

  Unpack read(bool is_sparse, bool has_wide_sizes) {
    Unpack stream;
    const int64_t rank = number(1);
    require(rank >= 1 && rank <= 4, "the weight stream has ", rank, " axes");
    Shape shape;
    for (int64_t axis = 0; axis < rank; ++axis) shape.push_back(number(has_wide_sizes ? 4 : 2));
    stream.rows = shape[0];
    stream.listed = stream.count = element_count(shape);
    if (is_sparse) {
      stream.listed = number(4);
      stream.distances = bit_fields(stream.listed, number(1));
    }
    const int64_t declared = number(1);
    stream.table.resize(declared == 0 ? 256 : declared);
    for (int8_t& entry : stream.table) entry = static_cast<int8_t>(number(1));
    std::ranges::sort(stream.table);
    stream.indices = bit_fields(stream.listed, std::max<int64_t>(std::bit_width(stream.table.size() - 1), 1));
    const bool can_stray = is_sparse || stream.table.size() < size_t{1} << stream.indices.bits;
    if (can_stray) stream.for_each_listed(data_, [](int64_t /*place*/, int8_t /*value*/) {});
    return stream;
  }

 private:
  int64_t skip(int64_t bytes) {
    require(bytes <= size_ - next_, "the weight stream ends early: it has ", size_, " bytes, and needs at least ",
            next_ + bytes);
    next_ += bytes;
    return next_ - bytes;
  }
  int64_t number(int bytes) {
    uint32_t value = 0;
    std::memcpy(&value, data_ + skip(bytes), bytes);
    return value;
  }
  BitFields bit_fields(int64_t count, int64_t bits) {
    require(bits >= 1 && bits <= 8, "the weight stream has numbers of ", bits, " bits");
    return {skip(divide_up(count * bits, 8)), static_cast<int>(bits)};
  }

  const uint8_t* data_;
  int64_t size_;
  int64_t next_ = 0;
};

// A list of the table or, if that is empty, its part of the weight file.
template <class T>
Ptr list_of(Constants& constants, const WeightFields& fields, const flatbuffers::Vector<T>* inside, size_t part,
            DType dtype) {
  const bool is_outside = items(inside).size() == 0 && part + 1 < items(fields.external).size();
  const Bytes bytes = is_outside ? constants.external(fields.external, part) : constants.contents_of(inside);
  return constants.stored({dtype, {static_cast<int64_t>(bytes.data.size() / size_of(dtype))}}, bytes);
}

Ptr widened(const Ptr& list) {
  if (list->type().dtype == DType::kFloat32) return list;
  return Constant::derived({DType::kFloat32, list->type().dims}, ir::Cast{DType::kFloat32}, {list});
}

Ptr alpha_of(Constants& constants, const WeightFields& fields) {
  const schema::EncodedWeights& encoded = *fields.encoded;
  if (encoded.alpha_is_float16() == 0) return list_of(constants, fields, encoded.alpha(), kAlpha, DType::kFloat32);
  return widened(list_of(constants, fields, encoded.alpha_float16(), kAlpha, DType::kFloat16));
}

// The integer nearest to zero in each run, from its (minimum, scale) pair.
std::vector<int8_t> nearest_to_zero(const std::vector<float>& pairs, int bits) {
  std::vector<int8_t> zeros;
  for (size_t i = 0; i < pairs.size(); i += 2) {
    const float steps = pairs[i + 1] > 1e-6F ? std::round(-pairs[i] / pairs[i + 1]) : 0;
    zeros.push_back(static_cast<int8_t>((std::abs(steps) < 0x1p30F ? static_cast<int>(steps) : 0) - (1 << (bits - 1))));
  }
  return zeros;
}

// Pruned floats are listed in `alpha`, and their places in `index`.
Ptr pruned_weights(Constants& constants, const WeightFields& fields) {
  const Ptr values = alpha_of(constants, fields);
  const Ptr places = list_of(constants, fields, fields.encoded->index(), kPlaces, DType::kUInt32);
  const int64_t listed = values->type().size();
  const int64_t count = fields.encoded->weight_size();
  require(places->type().size() == listed, "there are ", places->type().size(), " places for ", listed, " weights");
  for (const int64_t place : to_vector<int64_t>(places->load())) {
    require(place < count, "a sparse weight has the place ", place, " among ", count);
  }
  const ir::TensorType type{DType::kFloat32, {count}};
  const Ptr zeros = Constant::derived(type, ir::Broadcast{},
                                      {Constant::stored(Tensor::of({1}, std::vector<float>{0})),
                                       Constant::stored(Tensor::of({1}, std::vector<int64_t>{count}))});
  const Ptr column = Constant::derived({DType::kUInt32, {listed, 1}}, ir::Reshape{}, {places});
  return Constant::derived(type, ir::ScatterNd{}, {zeros, column, values});
}

bool is_pruned(const WeightFields& fields) {
  return fields.encoded->index() != nullptr || (fields.encoded->type() == 0 && fields.encoded->weight_size() > 0);
}

// Some int8 files have a table only for the scales of the input and the result.
bool is_encoded(const WeightFields& fields) {
  return fields.encoded != nullptr &&
         (items(fields.encoded->buffer()).size() > 0 || is_pruned(fields) || items(fields.weight).size() == 0);
}

}  // namespace

bool has_integer_weights(const WeightFields& fields) {
  return is_encoded(fields) && !is_pruned(fields) && fields.encoded->type() != kHalves;
}

ScaledIntegers integer_weights(Constants& constants, const WeightFields& fields) {
  require(has_integer_weights(fields), "it has no integer weights");
  const schema::EncodedWeights& encoded = *fields.encoded;
  const int32_t encoding = encoded.type();
  if (encoding != kIndexed && encoding != kSparse && encoding != kPlainInt8)
    unsupported("weights of encoding ", encoding);
  const std::vector<float> alpha = to_vector<float>(alpha_of(constants, fields)->load());
  // The first files with plain integers say nothing of their pairs, and have no common factor.
  const bool is_early = encoding == kPlainInt8 && encoded.a_min() == 0 && std::abs(encoded.quant_scale()) < 1e-6F;
  const bool has_pairs = encoded.read_type() != 0 || is_early;

  ScaledIntegers weights;
  weights.integers = constants.once(&encoded, [&] {
    if (encoding == kPlainInt8) return list_of(constants, fields, encoded.buffer(), kBuffer, DType::kInt8);
    const Ptr stream = list_of(constants, fields, encoded.buffer(), kBuffer, DType::kUInt8);
    const Tensor bytes = stream->load();
    Unpack unpack = StreamReader(bytes).read(encoding == kSparse, encoded.shape_int32());
    if (unpack.distances && has_pairs && unpack.rows > 0 && std::ssize(alpha) == 2 * unpack.rows) {
      unpack.fills = nearest_to_zero(alpha, unpack.indices.bits);
    }
    return Constant::derived({DType::kInt8, {unpack.count}}, unpack, {stream});
  });

  const size_t width = has_pairs ? 2 : 1;
  const int64_t count = weights.integers->type().size();
  require(!alpha.empty() && alpha.size() % width == 0 && count % static_cast<int64_t>(alpha.size() / width) == 0,
          alpha.size(), has_pairs ? " minima and scales" : " scales", " don't suit ", count, " weights");
  const float factor = encoded.has_scale_int() || is_early ? 1 : encoded.quant_scale();
  const auto lowest = static_cast<float>(encoded.a_min() == 0 ? -128 : std::min(encoded.a_min(), 0));
  for (size_t i = 0; i < alpha.size(); i += width) {
    weights.scales.push_back(alpha[i + width - 1] * factor);
    if (has_pairs) weights.offsets.push_back((alpha[i] - lowest * alpha[i + 1]) * factor);
  }
  return weights;
}

Ptr float_weights(Constants& constants, const WeightFields& fields) {
  if (!is_encoded(fields)) return list_of(constants, fields, fields.weight, 0, DType::kFloat32);
  // The table's own address is the key of its integers.
  return constants.once(reinterpret_cast<const std::byte*>(fields.encoded) + 1, [&] {
    if (is_pruned(fields)) return pruned_weights(constants, fields);
    if (!has_integer_weights(fields)) {
      return widened(list_of(constants, fields, fields.encoded->buffer(), kBuffer, DType::kFloat16));
    }
    auto [integers, scales, offsets] = integer_weights(constants, fields);
    return Constant::derived({DType::kFloat32, integers->type().dims}, ScaleRuns{std::move(scales), std::move(offsets)},
                             {integers});
  });
}

Ptr float_bias(Constants& constants, const WeightFields& fields) {
  const Ptr bias = list_of(constants, fields, fields.bias, fields.encoded != nullptr ? kBias : 1, DType::kFloat32);
  return bias->type().size() > 0 ? bias : nullptr;
}

}  // namespace tercel::formats::mnn
