#include "unit/passes/fixture.h"

namespace tercel::test {
namespace {

using namespace ir;
using ::testing::Each;
using ::testing::ElementsAre;

class Siblings : public PassTest {
 protected:
  Lines heads(std::initializer_list<int64_t> channels, int64_t depth = 64) {
    const ValueId x = input({batch, 2, 3, depth});
    ValueIds results;
    for (const int64_t count : channels) results.push_back(conv(x, count));
    return optimized(results);
  }
};

TEST_F(Siblings, ShareVectorsIfTheyAreNarrow) {
  EXPECT_THAT(heads({1, 4, 1, 10}), ElementsAre("conv", "slice", "slice", "slice", "slice"));
  EXPECT_THAT(heads({8, 32, 8}), ElementsAre("conv", "slice", "slice", "conv"));
}

TEST_F(Siblings, StayApartWhereNothingIsGained) {
  EXPECT_THAT(heads({64, 96, 16}), Each("conv"));
  EXPECT_THAT(heads({12, 12}), Each("conv"));
  EXPECT_THAT(heads({1, 1}), Each("conv"));
  EXPECT_THAT(heads({8, 8}, 8), Each("conv"));
}

TEST_F(Siblings, StayInTheirConcatenation) {
  const ValueId x = input({1, 2, 3, 64});
  EXPECT_THAT(optimized(concat(b, {conv(x, 8), tanh(conv(x, 8))}, 3)), ::testing::Not(::testing::Contains("slice")));
}

TEST_F(Siblings, CopyNoWeightsThatOthersUse) {
  const ValueId x = input({1, 2, 3, 64});
  const ValueId shared = weights({8, 1, 1, 64});
  EXPECT_THAT(optimized({conv(x, 8), b.add(Conv{}, {x, shared}), b.add(Conv{}, {input({1, 1, 1, 64}), shared})}),
              Each("conv"));
}

TEST_F(Siblings, OfRandomWindowsKeepTheirAnswers) {
  int merges = 0;
  for (int round = 0; round < 40; ++round) {
    const ValueId x = input({batch, 5, 32});
    ValueIds results;
    for (int i = 0; i < 6; ++i) {
      const int64_t channels = random.between(1, 18);
      const Window window{
          .strides = {random.pick({1, 1, 2})}, .pads_before = {random.pick({0, 0, 1})}, .pads_after = {0}};
      const ValueId filters = weights({channels, random.pick({1, 1, 3}), 32});
      const ValueId y = b.add(Conv{window}, {x, filters, random.coin() ? weights({channels}) : kNoValue});
      results.push_back(random.coin() ? tanh(y) : y);
    }
    merges += std::ranges::count(optimized(results), "slice") > 0 ? 1 : 0;
  }
  EXPECT_GE(merges, 5);
}

using TransposedConvolution = PassTest;

TEST_F(TransposedConvolution, BecomesPlainIfItEnlargesNothing) {
  for (int round = 0; round < 300; ++round) {
    ConvTranspose op{.groups = random.between(1, 2)};
    Dims dims = {batch};
    Shape filters = {2 * op.groups};
    bool is_plain = true;
    for (int64_t axes = random.between(1, 2); axes > 0; --axes) {
      Window& w = op.window;
      dims.emplace_back(random.between(5, 7));
      filters.push_back(random.between(1, 3));
      w.strides.push_back(random.pick({1, 1, 1, 1, 2}));
      w.dilations.push_back(random.between(1, 3));
      w.pads_before.push_back(random.between(0, 2));
      w.pads_after.push_back(random.between(0, 2));
      op.output_padding.push_back(random.between(0, 1));
      const int64_t crop = std::max(w.pads_before.back(), w.pads_after.back() - op.output_padding.back());
      const int64_t reach = (filters.back() - 1) * w.dilations.back();
      const int64_t growth = reach + op.output_padding.back() - w.pads_before.back() - w.pads_after.back();
      is_plain = is_plain && w.strides.back() == 1 && crop <= reach && growth <= 0;
    }
    dims.emplace_back(3 * op.groups);
    filters.push_back(3);
    optimized(b.add(op, {input(dims), weights(filters), random.coin() ? weights({filters[0]}) : kNoValue}));
    EXPECT_EQ(result.nodes.back().op.is<Conv>(), is_plain) << to_text(result);
  }
}

class Groups : public PassTest {
 protected:
  // A convolution of 4 of the 8 channels from each start. The first has the slope 0.5.
  Lines joined(std::initializer_list<int64_t> starts, double slope = 0.5, int64_t filters = 20) {
    const ValueId x = input({batch, 2, 3, 8});
    ValueIds parts;
    for (const int64_t start : starts) {
      const int64_t count = parts.empty() ? 20 : filters;
      const ValueId y = b.add(Conv{}, {slice(b, x, 3, start, start + 4), weights({count, 1, 2, 4}), weights({count})});
      parts.push_back(unary(b, UnaryKind::kLeakyRelu, y, parts.empty() ? 0.5 : slope));
    }
    return optimized(concat(b, parts, 3));
  }
};

TEST_F(Groups, BecomeOneConvolution) {
  EXPECT_THAT(joined({0, 4}), ElementsAre(::testing::HasSubstr("groups=2"), "leaky_relu(0.5)"));
}

TEST_F(Groups, StayApartUnlessTheyAreAlikeAndInOrder) {
  for (const Lines& lines :
       {joined({4, 0}), joined({0, 2}), joined({0, 4, 4}), joined({0, 4}, 0.25), joined({0, 4}, 0.5, 21)}) {
    EXPECT_EQ(lines.back(), "concat axis=3");
  }
}

}  // namespace
}  // namespace tercel::test
