// Plain recurrent layers, Circle's GRU, and SVDF.
#include "formats/tflite/ops/layer.h"
#include "formats/tflite/ops/quantized.h"
#include "ir/ops/recurrent.h"

namespace tercel::formats::tflite {
namespace {

using namespace ir;
using enum BinaryKind;
using enum DType;
using schema::Activation;

// From `first` on, the inputs are the weights, the recurrent weights, the bias and the state.
ValueId add_rnn(Context& c, const Sweep& sweep, size_t first, size_t auxiliary_weights, Activation activation,
                bool asymmetric) {
  Builder& b = c.b;
  if (b[sweep.x].dtype() != kFloat32) unsupported(b[sweep.x].dtype(), " input");
  const int64_t units = fixed_size(c, first, 2, 0);
  const LayerWeights recurrent = read_weights(c, first + 1, {units, units});
  const ValueId initial = read_state(c, first + 3, kFloat32, units, sweep.x);

  Nested here(b, b);
  const auto project = [&](ValueId x, size_t weights, ValueId bias) {
    return Multiplicand(here, x, asymmetric).times(read_weights(c, weights, {units, b[x].dims()[2]}), bias);
  };
  ValueId x = project(sweep.x, first, typed_input(c, first + 2, kFloat32, {units}));
  if (sweep.auxiliary != kNoValue) x = binary(b, kAdd, x, project(sweep.auxiliary, auxiliary_weights, kNoValue));

  const auto step = [&](Nested& body, const ValueIds& items, const ValueIds& state) {
    const ValueId sum = binary(body.b, kAdd, items[0], Multiplicand(body, state[0], asymmetric).times(recurrent));
    return ValueIds(2, activate_cell(body.b, activation, sum));
  };
  const bool is_usual = !recurrent.is_hybrid() && (activation == Activation::TANH || activation == Activation::RELU);
  const Recurrent fused = {activation == Activation::TANH ? Cell::kTanh : Cell::kRelu, sweep.backwards};
  const ValueIds results = is_usual ? b.add_node(fused, {x, recurrent.values, kNoValue, initial})
                                    : add_recurrence(b, {x}, {initial}, sweep.backwards, step);
  write_state(c, first + 3, results[1]);
  return results[0];
}

template <class Options>
AddSweep rnn_sweep(Context& c, const Options& options) {
  return [&](const Sweep& sweep) {
    return add_rnn(c, sweep, sweep.backwards ? 5 : 1, sweep.backwards ? 11 : 10, options.fused_activation_function(),
                   options.asymmetric_quantize_inputs());
  };
}

ValueId lower_rnn(Context& c) { return add_single_step(c, rnn_sweep(c, c.options<schema::RNNOptions>())); }

ValueId lower_sequence_rnn(Context& c) {
  const auto& options = c.options<schema::SequenceRNNOptions>();
  return add_one_direction(c, options.time_major(), rnn_sweep(c, options));
}

ValueIds lower_bidirectional_rnn(Context& c) {
  const auto& options = c.options<schema::BidirectionalSequenceRNNOptions>();
  return add_both_directions(c, {options.time_major(), options.merge_outputs(), 9, c.has_input(10) || c.has_input(11)},
                             rnn_sweep(c, options));
}

// (x, weights, bias, recurrent weights, recurrent bias, first state), which is how ONE's runtimes read the operands,
// whatever their names suggest. To them the first axis is time in either layout, and no state outlasts a run.
ValueId lower_gru(Context& c) {
  Builder& b = c.b;
  const auto& options = c.options<schema::GRUOptions>();
  const Activation activation = options.fused_activation_function();
  if (activation != Activation::NONE && activation != Activation::TANH) unsupported("the activation ", activation);
  const ValueId x = c.input_of_rank(0, 3);
  const int64_t units = fixed_size(c, 3, 2, 1);
  const ValueId shares = b.add(MatMul{.transpose_b = true}, {x, c.input(1), c.optional_input(2)});
  const ValueIds results = b.add_node(
      Recurrent{Cell::kGru}, {shares, c.input(3), c.optional_input(4), read_state(c, 5, b[x].dtype(), units, x)});
  return options.return_sequences() ? results[0] : unsqueeze(b, results[1], Shape{0});
}

// Each filter remembers its latest features and weighs them by their age. A unit is the sum of `rank` filters.
class Svdf {
 public:
  explicit Svdf(Context& c)
      : c_(c),
        b_(c.b),
        options_(c.options<schema::SVDFOptions>()),
        x_(c.input_of_rank(0, 2)),
        filters_(fixed_size(c, kFeatureWeights, 2, 0)),
        memory_(fixed_size(c, kTimeWeights, 2, 1)) {
    require(options_.rank() > 0 && filters_ % options_.rank() == 0, "the rank ", options_.rank(), " doesn't divide ",
            filters_, " filters");
  }

  ValueId lower() { return b_[x_].dtype() == kFloat32 ? on_floats() : on_integers(); }

 private:
  enum Input : uint8_t { kFeatureWeights = 1, kTimeWeights, kBias, kState };

  ValueId on_floats() {
    Nested here(b_, b_);
    const ValueId features = Multiplicand(here, x_, options_.asymmetric_quantize_inputs())
                                 .times(read_weights(c_, kFeatureWeights, {filters_, b_[x_].dims()[1]}));
    const ValueId weights = read_weights(c_, kTimeWeights, {filters_, memory_}).as_floats(b_);
    return activate_cell(b_, options_.fused_activation_function(), weigh(remember(features), weights));
  }

  // TFLite insists on RELU and then leaves it to the result's range.
  ValueId on_integers() {
    if (b_[x_].dtype() != kInt8) unsupported(b_[x_].dtype(), " input");
    const Activation activation = options_.fused_activation_function();
    if (activation != Activation::RELU) unsupported("int8 input and the activation ", activation);
    for (const size_t index : {kFeatureWeights, kTimeWeights}) expect_symmetric(c_.input_quantization(index));
    const Affine x = c_.input_affine(0);
    const Affine y = c_.output_affine();
    const float state_scale = c_.input_affine(kState).scale;
    const float to_state = x.scale * c_.input_affine(kFeatureWeights).scale / state_scale;
    const float to_result = state_scale * c_.input_affine(kTimeWeights).scale / y.scale;

    const ValueId sums = b_.add(MatMul{true, IntegerFactors{.x_zero = x.zero}},
                                {x_, typed_input(c_, kFeatureWeights, kInt8, {filters_, b_[x_].dims()[1]})});
    const ValueId features = b_.add(Requantize{kInt16, rescale(0, to_state, 0, range_of(kInt16))}, {sums});
    const ValueId weights = cast(b_, typed_input(c_, kTimeWeights, kInt16, {filters_, memory_}), kInt32);
    return b_.add(Requantize{kInt8, rescale(0, to_result, y.zero, range_of(kInt8))},
                  {weigh(cast(b_, remember(features), kInt32), weights)});
  }

  // The new state, as [batch, filters, memory].
  ValueId remember(ValueId features) {
    const ValueId old = read_state(c_, kState, b_[features].dtype(), checked_mul(filters_, memory_), x_);
    const ValueId kept = slice(b_, reshape(b_, old, {-1, filters_, memory_}), 2, 1, memory_);
    const ValueId state = concat(b_, {kept, unsqueeze(b_, features, Shape{2})}, 2);
    write_state(c_, kState, state);
    return state;
  }

  ValueId weigh(ValueId state, ValueId weights) {
    const int64_t units = filters_ / options_.rank();
    const ValueId terms = reshape(b_, binary(b_, kMul, state, weights), {-1, units, options_.rank() * memory_});
    const ValueId sums = reduce(b_, Reduce::Kind::kSum, terms, Shape{2}, false);
    return c_.has_input(kBias) ? binary(b_, kAdd, sums, typed_input(c_, kBias, b_[sums].dtype(), {units})) : sums;
  }

  Context& c_;
  Builder& b_;
  const schema::SVDFOptions& options_;
  ValueId x_;
  int64_t filters_;
  int64_t memory_;
};

ValueId lower_svdf(Context& c) { return Svdf(c).lower(); }

using enum schema::Builtin;
constexpr Lowering kRnnLowerings[] = {
    {.code = BIDIRECTIONAL_SEQUENCE_RNN,
     .max_inputs = 12,
     .function = lower_bidirectional_rnn,
     .quantized = lower_bidirectional_rnn},
    {GRU, 6, lower_gru, Elements::kFloat},
    {.code = RNN, .max_inputs = 5, .function = lower_rnn, .quantized = lower_rnn},
    {.code = SVDF, .max_inputs = 5, .function = lower_svdf, .quantized = lower_svdf},
    {.code = UNIDIRECTIONAL_SEQUENCE_RNN,
     .max_inputs = 5,
     .function = lower_sequence_rnn,
     .quantized = lower_sequence_rnn},
};

}  // namespace

Lowerings rnn_lowerings() { return kRnnLowerings; }

}  // namespace tercel::formats::tflite
