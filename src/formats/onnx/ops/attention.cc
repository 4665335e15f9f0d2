// Attention, in its softmax and its recurrent form, and rotary position embeddings.
#include <limits>

#include "formats/onnx/lowering.h"
#include "formats/onnx/ops/inputs.h"
#include "formats/onnx/tensors.h"
#include "ir/nested.h"

namespace tercel::formats::onnx {
namespace {

using namespace ir;
using enum BinaryKind;
using enum UnaryKind;

// [batch, length, heads * depth] to [batch, length, heads, depth].
Term split_heads(Term x, int64_t heads) {
  const Term count = count_of(x.builder(), heads);
  return x.reshape({x.sizes(0, 2), count, x.size(2) / count});
}

Term join_heads(Term x) { return x.reshape({x.sizes(0, 2), size_product(x.builder(), x, 2, x.rank())}); }

Term swap_heads_and_length(Term x) { return x.transpose({0, 2, 1, 3}); }

// Repeats each of the heads along `axis` of four, so that there are `heads` in all.
Term share_heads(Term x, int axis, Term heads) {
  if (x.value().dims()[axis].is(heads.value().elements()[0])) return x;
  const Term before = x.sizes(0, axis);
  const Term own = x.size(axis);
  const Term after = x.sizes(axis + 1, 4);
  const Term copies = heads / own;
  const Term total = expect(heads, (copies * own).apply(kEqual, heads), "the key heads don't divide the query heads");
  return x.unsqueeze({axis + 1}).broadcast({before, own, copies, after}).reshape({before, total, after});
}

Term matrix_product(Term left, Term right) { return left.with(left.builder().add(MatMul{}, {left, right})); }

// 1 / sqrt(depth), for queries whose last axis is the depth.
Term default_scale(Term queries) { return queries.size(-1).to(queries.dtype()).apply(kRsqrt).squeeze({0}); }

// As [batch, heads, length, depth].
Term heads_input(Context& c, size_t index, int rank, std::string_view heads) {
  const Term x = ranked_float_input(c, index, rank);
  if (rank == 3) return swap_heads_and_length(split_heads(x, positive_attribute(c, heads)));
  const auto declared = c.optional_attribute<int64_t>(heads);
  require(!declared || x.value().dims()[1].may_be(*declared), heads, " doesn't suit the shape ", x.value().dims());
  return x;
}

// A mask that is too short hides the keys that it doesn't reach.
Term read_mask(Context& c, Term scores) {
  Term mask(c.b, c.input(3));
  require(mask.rank() >= 1 && mask.rank() <= 4, "expected a mask of 1 to 4 dimensions, got ", mask.value().dims());
  mask = mask.dtype() == DType::kBool ? where(mask, scores.constant(0), -kInfinity) : mask.to(scores.dtype());
  if (mask.value().dims().back().is(scores.value().dims().back())) return mask;
  const Term keys = scores.size(3);
  const Term missing = keys - mask.size(-1);
  const ValueId pads =
      concat(c.b, {c.b.integers(Integers(2 * mask.rank() - 1, 0)),
                   expect(missing, missing.constant(0) <= missing, "the mask is longer than the keys")});
  return mask.with(c.b.add(Pad{}, {mask, pads, mask.constant(-kInfinity)}));
}

// What is added to the scores: the mask, and minus infinity wherever a query may not see a key.
std::optional<Term> read_bias(Context& c, Term scores) {
  std::optional<Term> bias;
  if (c.has_input(3)) bias = read_mask(c, scores);
  const auto allow_only = [&](Term is_seen) { bias = where(is_seen, bias ? *bias : scores.constant(0), -kInfinity); };

  Term first_query = c.has_input(4) ? ranked_input(c, 4, 4).size(2) : count_of(c.b, 0);
  if (c.has_input(6)) {
    require(!c.has_input(4), "nonpad_kv_seqlen can't be combined with past_key");
    const Term given = ranked_input(c, 6, 1);
    const Term lengths = expect_shape(given, {scores.size(0)}, "nonpad_kv_seqlen").unsqueeze({1, 2, 3});
    allow_only(positions(scores.size(3)) < lengths);
    first_query = lengths - scores.size(2);
  }
  const int64_t behind = c.integer("left_window_size", -1);
  int64_t ahead = c.integer("right_window_size", -1);
  require(behind >= -1 && ahead >= -1, "expected window sizes of -1 or more, got ", behind, " and ", ahead);
  if (c.flag("is_causal")) ahead = 0;
  if (behind < 0 && ahead < 0) return bias;

  const Term queries = positions(scores.size(2)).unsqueeze({1}) + first_query;
  const Term lead = positions(scores.size(3)) - queries;
  if (ahead >= 0) allow_only(lead <= count_of(c.b, ahead));
  if (behind >= 0) allow_only(count_of(c.b, -behind) <= lead);
  return bias;
}

ValueIds lower_attention(Context& c) {
  const Term input(c.b, c.float_input(0));
  const int rank = input.rank() == 3 ? 3 : 4;
  const Term queries = heads_input(c, 0, rank, "q_num_heads").widened();
  Term keys = heads_input(c, 1, rank, "kv_num_heads");
  Term values = heads_input(c, 2, rank, "kv_num_heads");
  require(c.has_input(4) == c.has_input(5), "expected both or neither of past_key and past_value");
  if (c.has_input(4)) {
    keys = keys.with(concat(c.b, {c.input(4), keys}, 2));
    values = values.with(concat(c.b, {c.input(5), values}, 2));
  }
  const auto for_each_query_head = [&](Term x) { return share_heads(x.to(queries.dtype()), 1, queries.size(1)); };

  const auto scale = c.optional_attribute<float>("scale");
  Term scores = matrix_product(queries, for_each_query_head(keys).transpose({0, 1, 3, 2}));
  scores = scores * (scale ? scores.constant(*scale) : default_scale(queries));
  std::vector<Term> stages{scores};  // By qk_matmul_output_mode.
  if (const double cap = c.real("softcap", 0); cap > 0) scores = (scores / cap).apply(kTanh) * cap;
  stages.push_back(scores);
  const std::optional<Term> bias = read_bias(c, scores);
  if (bias) scores = expect_shape(scores + *bias, {queries.sizes(0, 3), keys.size(2)}, "the masked scores");
  stages.push_back(scores);

  if (to_dtype(c.integer("softmax_precision", 1)) == DType::kFloat64) scores = scores.to(DType::kFloat64);
  Term weights = scores.with(c.b.add(Softmax{.axis = 3}, {scores})).to(queries.dtype());
  Term y = matrix_product(weights, for_each_query_head(values));
  if (bias) {  // A query that sees no key gives zeros.
    const Term is_blind = bias->reduce(Reduce::Kind::kMax, {-1}).apply(kEqual, -kInfinity);
    y = where(is_blind, y.constant(0), y);
    if (c.has_output(3)) weights = where(is_blind, weights.constant(0), weights);
  }
  stages.push_back(weights);

  ValueIds results{(rank == 3 ? join_heads(swap_heads_and_length(y)) : y).to(input.dtype()), keys, values};
  const int64_t mode = c.integer("qk_matmul_output_mode", 0);
  require(mode >= 0 && mode < std::ssize(stages), "there is no qk_matmul_output_mode ", mode);
  if (c.has_output(3)) results.push_back(stages[mode].to(input.dtype()));
  return results;
}

// What a linear attention reads at each step, as [batch, length, state heads, ...].
struct Steps {
  Term queries;                // [..., queries for each state, key depth]
  Term keys;                   // [..., 1, key depth]
  Term values;                 // [..., 1, value depth]
  std::optional<Term> decays;  // [..., key depth or 1, 1]
  std::optional<Term> rates;   // [..., 1, 1], for all heads or for each
};

Steps read_steps(Context& c) {
  const int64_t query_heads = positive_attribute(c, "q_num_heads");
  const int64_t key_heads = positive_attribute(c, "kv_num_heads");
  const int64_t value_heads = c.integer("v_num_heads", 0);
  require(query_heads % key_heads == 0, "kv_num_heads doesn't divide q_num_heads");
  require(value_heads == 0 || (value_heads > 0 && value_heads % key_heads == 0 && query_heads == key_heads),
          "v_num_heads must be 0, or a multiple of equal q_num_heads and kv_num_heads");
  const int64_t heads = value_heads > 0 ? value_heads : key_heads;
  const auto [is_gated, is_delta] = c.choice<std::pair<bool, bool>>(
      "update_rule",
      {{"gated_delta", {true, true}}, {"linear", {false, false}}, {"gated", {true, false}}, {"delta", {false, true}}});
  require(c.has_input(4) == is_gated && c.has_input(5) == is_delta, "decay and beta don't suit the update_rule");

  Term queries = split_heads(ranked_float_input(c, 0, 3).widened(), query_heads);
  const Term tokens = queries.sizes(0, 2);
  const Term depth = queries.size(3);
  const Term head_count = count_of(c.b, heads);
  const auto sequence = [&](size_t index) {
    const Term x = ranked_float_input(c, index, 3).to(queries.dtype());
    return expect_shape(x, {tokens, x.size(2)}, text("input ", index));
  };
  const double scale = c.real("scale", 0);
  queries = queries * (scale != 0 ? queries.constant(scale) : default_scale(queries));
  if (value_heads > 0) queries = share_heads(queries, 2, head_count);
  Steps steps{queries.reshape({tokens, head_count, c.b.integers({query_heads / key_heads}), depth}),
              share_heads(split_heads(sequence(1), key_heads), 2, head_count).unsqueeze({3}),
              split_heads(sequence(2), heads).unsqueeze({3})};
  if (is_gated) steps.decays = split_heads(sequence(4), heads).apply(kExp).unsqueeze({4});
  if (is_delta) steps.rates = sequence(5).unsqueeze({3, 4});
  return steps;
}

// Each head has a matrix from keys to values, which every token updates and then reads.
ValueIds lower_linear_attention(Context& c) {
  c.ignore({"chunk_size"});
  const Steps steps = read_steps(c);
  const ValueIds shape{steps.keys.size(0), steps.keys.size(2), steps.queries.size(4), steps.values.size(4)};
  const Term initial = c.has_input(3)
                           ? expect_shape({c.b, c.float_input(3)}, shape, "past_state").to(steps.keys.dtype())
                           : steps.keys.constant(0).broadcast(shape);
  const auto step = [&](Nested& body, ValueId iteration, const ValueIds& carried) {
    const auto current = [&](Term all) { return Term(body.b, body.capture(all)).gather(iteration, 1); };
    Term state(body.b, carried[0]);
    const Term key = current(steps.keys);
    Term value = current(steps.values);
    if (steps.decays) state = state * current(*steps.decays);
    if (steps.rates) {
      const Term error = value - matrix_product(key, state);
      value = error * current(*steps.rates);
    }
    state = state + key.transpose({0, 1, 3, 2}) * value;
    LoopStep result{kNoValue, {state}, {matrix_product(current(steps.queries), state)}};
    if (c.has_output(2)) result.items.push_back(state);
    return result;
  };
  const Term length = steps.keys.size(1);
  const ValueIds looped = add_loop(c.b, length.squeeze({0}), kNoValue, {initial}, step);

  // The reshape gives an empty sequence its open sizes.
  const auto by_batch = [&](ValueId stacked, Term rows) {
    return Term(c.b, stacked).reshape({length, shape[0], shape[1], rows, shape[3]}).transpose({1, 0, 2, 3, 4});
  };
  const DType dtype = c.b[c.input(0)].dtype();
  const DType state_dtype = c.has_input(3) ? c.b[c.input(3)].dtype() : dtype;
  ValueIds results{join_heads(by_batch(looped[1], steps.queries.size(3))).to(dtype), cast(c.b, looped[0], state_dtype)};
  if (c.has_output(2)) results.push_back(by_batch(looped[2], steps.queries.size(4)).to(state_dtype));
  return results;
}

// Turns pairs of a head's first elements: neighbours if interleaved, else one from each half.
ValueId lower_rotary_embedding(Context& c) {
  const bool is_packed = c.b[c.input(0)].rank() == 3;
  const Term input = ranked_float_input(c, 0, is_packed ? 3 : 4);
  c.ignore({"num_heads"});
  const Term x = is_packed ? split_heads(input.widened(), positive_attribute(c, "num_heads")) : input.widened();
  const int64_t declared = c.integer("rotary_embedding_dim", 0);
  require(declared >= 0 && declared % 2 == 0, "expected an even rotary_embedding_dim, got ", declared);
  const Term turned = declared > 0 ? x.slice(3, 0, declared) : x;
  const Term pairs = turned.size(3) / 2.0;

  const auto table = [&](size_t index) {
    Term angles = ranked_float_input(c, index, c.has_input(3) ? 2 : 3);
    if (c.has_input(3)) {
      const Term places = ranked_input(c, 3, 2);
      angles = angles.gather(not_negative(places, "a position"));
    }
    angles = expect_shape(angles, {angles.sizes(0, 2), pairs}, text("the rows of input ", index));
    return angles.to(x.dtype()).unsqueeze({is_packed ? 2 : 1});
  };
  const Term cosines = table(1);
  const Term sines = table(2);

  const int axis = c.flag("interleaved") ? 4 : 3;
  const Term two = count_of(c.b, 2);
  const Term paired = turned.reshape({x.sizes(0, 3), axis == 4 ? pairs : two, axis == 4 ? two : pairs});
  const Term real = paired.gather(c.b.scalar(DType::kInt64, 0), axis);
  const Term imaginary = paired.gather(c.b.scalar(DType::kInt64, 1), axis);
  const ValueIds parts{x.with(c.b.add(Binary{kSub}, {real * cosines, imaginary * sines})).unsqueeze({axis}),
                       x.with(c.b.add(Binary{kAdd}, {real * sines, imaginary * cosines})).unsqueeze({axis})};
  Term y = x.with(concat(c.b, parts, axis)).reshape({turned.shape()});
  if (declared > 0) y = x.with(concat(c.b, {y, x.slice(3, declared, std::numeric_limits<int64_t>::max())}, 3));
  return y.reshape({input.shape()}).to(input.dtype());
}

constexpr Lowering kAttentionLowerings[] = {
    {"Attention", lower_attention},
    {"LinearAttention", lower_linear_attention},
    {"RotaryEmbedding", lower_rotary_embedding},
};

}  // namespace

Lowerings attention_lowerings() { return kAttentionLowerings; }

}  // namespace tercel::formats::onnx
