#include <gmock/gmock.h>

#include "ir/compose.h"
#include "plan/arena.h"
#include "plan/groups.h"
#include "plan/stages.h"
#include "unit/support/random.h"

namespace tercel::test {
namespace {

using namespace ir;
using ::testing::ElementsAre;

TEST(Arena, KeepsLiveBlocksApart) {
  for (int seed = 0; seed < 50; ++seed) {
    Random random(seed);
    std::vector<plan::Lifetime> blocks;
    for (int step = 0; step < 60; ++step) {
      blocks.push_back({random.between(0, 5000), step / 2, step / 2 + static_cast<int>(random.between(0, 8))});
    }
    const plan::ArenaLayout layout = plan::lay_out_arena(blocks);
    for (size_t i = 0; i < blocks.size(); ++i) {
      ASSERT_EQ(layout.offsets[i] % kCacheLine, 0);
      ASSERT_LE(layout.offsets[i] + blocks[i].bytes, layout.bytes);
      for (size_t j = 0; j < i; ++j) {
        if (blocks[j].last_step < blocks[i].first_step) continue;
        ASSERT_LE(std::min(layout.offsets[i] + blocks[i].bytes, layout.offsets[j] + blocks[j].bytes),
                  std::max(layout.offsets[i], layout.offsets[j]));
      }
    }
  }
}

TEST(Arena, NeedsTwoBlocksForAChain) {
  std::vector<plan::Lifetime> blocks(100);
  for (int step = 0; step < 100; ++step) blocks[step] = {1024, step, step + 1};
  EXPECT_EQ(plan::lay_out_arena(blocks).bytes, 2048);
}

class Groups : public ::testing::Test {
 protected:
  ValueId conv(ValueId from) { return b.add(Conv{}, {from, b.constant(Tensor(DType::kFloat32, {4, 1, 1, 4}))}); }
  ValueId relu(ValueId from) { return unary(b, UnaryKind::kClamp, from, 0, 6); }

  std::vector<size_t> sizes_up_to(ValueId result) {
    b.output("y", result);
    std::vector<size_t> sizes;
    for (const plan::Group& group : plan::find_groups(b.graph())) sizes.push_back(group.nodes.size());
    return sizes;
  }

  Builder b;
  ValueId x = b.input("x", {DType::kFloat32, {1, 5, 5, 4}});
};

TEST_F(Groups, RunAfterTheirResidual) {
  const ValueId first = conv(x);
  EXPECT_THAT(sizes_up_to(relu(binary(b, BinaryKind::kAdd, first, conv(x)))), ElementsAre(1, 3));
}

TEST_F(Groups, EndAtAValueThatOthersRead) {
  const ValueId shared = conv(x);
  b.output("shared", shared);
  EXPECT_THAT(sizes_up_to(relu(shared)), ElementsAre(1, 1));
}

TEST_F(Groups, TakeNoBroadcastResidual) {
  const ValueId row = b.input("row", {DType::kFloat32, {5, 4}});
  EXPECT_THAT(sizes_up_to(relu(binary(b, BinaryKind::kAdd, conv(x), row))), ElementsAre(1, 2));
}

TEST_F(Groups, HoldAWholeExpression) {
  const ValueId square = binary(b, BinaryKind::kMul, x, x);
  EXPECT_THAT(sizes_up_to(binary(b, BinaryKind::kSub, relu(square), square)), ElementsAre(3));
}

TEST_F(Groups, LeaveAConvolutionItsEpilogue) {
  EXPECT_THAT(sizes_up_to(relu(relu(relu(binary(b, BinaryKind::kAdd, conv(x), relu(x)))))), ElementsAre(1, 3, 2));
}

TEST_F(Groups, CutAnExpressionWhereOthersReadIt) {
  const ValueId shared = relu(relu(x));
  EXPECT_THAT(sizes_up_to(binary(b, BinaryKind::kMul, conv(shared), relu(shared))), ElementsAre(2, 1, 2));
}

TEST_F(Groups, ComputeASmallOperandOnlyOnce) {
  const ValueId row = relu(b.input("row", {DType::kFloat32, {4}}));
  EXPECT_THAT(sizes_up_to(binary(b, BinaryKind::kMul, relu(x), row)), ElementsAre(1, 2));
}

TEST_F(Groups, CutALongExpression) {
  for (int i = 0; i < 20; ++i) x = relu(x);
  EXPECT_THAT(sizes_up_to(x), ElementsAre(4, 16));
}

TEST(Stages, KeepWhatIsKnownInTheFirst) {
  Builder b;
  const ValueId x = b.input("x", {DType::kFloat32, {6}});
  const ValueId sizes = unary(b, UnaryKind::kAbs, b.input("sizes", {DType::kInt64, {2}}));
  b.output("reshaped", unary(b, UnaryKind::kExp, b.add(Reshape{}, {x, sizes})));
  b.output("other", unary(b, UnaryKind::kNeg, x));

  const plan::Cut cut = plan::cut_at_unknown_shapes(std::move(b).finish());
  EXPECT_EQ(cut.known.nodes.size(), 2);
  ASSERT_NE(cut.rest, nullptr);
  EXPECT_EQ(cut.rest->graph->nodes.size(), 2);
  EXPECT_THAT(cut.rest->pinned, ElementsAre(false, true, false));
}

}  // namespace
}  // namespace tercel::test
