// Custom operators, signatures, state and batches, through the public API.
#include <gmock/gmock.h>

#include <stdexcept>

#include "api/model_impl.h"
#include "tercel/tercel.h"
#include "tflite/model_generated.h"
#include "unit/ir/failure.h"

namespace tercel {
namespace {

namespace schema = formats::tflite::schema;
using testing::ElementsAre;

// A TFLite file whose one operator makes tensor 2 from the input, tensor 0, and from tensor 1.
class OneOperator {
 public:
  // Tensor 1 is a variable, and the signature "step" calls the others "x" and "y".
  static Model stateful(const CustomOperator& function) {
    OneOperator file;
    return file.load(schema::Builtin::CUSTOM, {1, 2}, {1, 2}, true, {.custom_operators = {{"Mine", function}}});
  }
  // Tensor 1 is a matrix of ones.
  static Model product(int32_t size) {
    OneOperator file;
    return file.load(schema::Builtin::FULLY_CONNECTED, {1, size}, {size, size}, false, {});
  }

 private:
  template <class T>
  auto list(const std::vector<T>& values) {
    return b_.CreateVector(values);
  }

  auto tensor(const std::vector<int32_t>& shape, uint32_t buffer, bool is_variable) {
    return schema::CreateTensor(b_, list(shape), schema::TensorType::FLOAT32, buffer, 0, 0, is_variable);
  }

  Model load(schema::Builtin code, const std::vector<int32_t>& shape, const std::vector<int32_t>& second, bool is_state,
             const LoadOptions& options) {
    const std::vector<float> ones(static_cast<size_t>(second[0]) * second[1], 1);
    const auto weights = b_.CreateVector(reinterpret_cast<const uint8_t*>(ones.data()), ones.size() * sizeof(float));
    const std::vector tensors{tensor(shape, 0, false), tensor(second, is_state ? 0 : 1, is_state),
                              tensor(shape, 0, false)};
    // The custom operator's second result is the variable's next value.
    const auto results = is_state ? list<int32_t>({2, 1}) : list<int32_t>({2});
    const std::vector operators{schema::CreateOperator(b_, 0, list<int32_t>({0, 1}), results)};
    const std::vector subgraphs{
        schema::CreateSubgraph(b_, list(tensors), list<int32_t>({0}), list<int32_t>({2}), list(operators))};
    const std::vector inputs{schema::CreateAliasDirect(b_, "x", 0)};
    const std::vector outputs{schema::CreateAliasDirect(b_, "y", 2)};
    const std::vector signatures{schema::CreateSignatureDirect(b_, &inputs, &outputs, "step")};
    const std::vector codes{schema::CreateOperatorCodeDirect(b_, 0, "Mine", 1, code)};
    const std::vector buffers{schema::CreateBuffer(b_), schema::CreateBuffer(b_, weights)};
    schema::FinishModelBuffer(
        b_, schema::CreateModelDirect(b_, 3, &codes, &subgraphs, nullptr, &buffers, nullptr, &signatures));
    return Model::from_bytes(std::as_bytes(std::span(b_.GetBufferPointer(), b_.GetSize())), options);
  }

  flatbuffers::FlatBufferBuilder b_;
};

// Gives what the variable held, and adds the input to it.
std::vector<Tensor> accumulate(std::span<const Tensor> inputs, const Attributes& /*attributes*/) {
  const auto x = inputs[0].values<float>();
  const auto total = inputs[1].values<float>();
  if (x[0] < 0) throw std::domain_error("negative");
  return {inputs[1], Tensor::of<float>({1, 2}, {total[0] + x[0], total[1] + x[1]})};
}

std::vector<float> first_of(const std::vector<Tensor>& outputs) {
  const auto values = outputs.at(0).values<float>();
  return {values.begin(), values.end()};
}

class Stateful : public testing::TestWithParam<bool> {
 protected:
  Model model_ = OneOperator::stateful(accumulate);
  Session session_{model_, {.reference = GetParam()}};
  Tensor x_ = Tensor::of<float>({1, 2}, {1, 10});
};

TEST_P(Stateful, SignaturesShareTheStateUntilAReset) {
  EXPECT_THAT(first_of(session_.run({x_})), ElementsAre(0, 0));
  EXPECT_THAT(first_of(session_.run("step", {x_})), ElementsAre(1, 10));
  EXPECT_THAT(first_of(session_.run({x_})), ElementsAre(2, 20));
  EXPECT_THAT(first_of(Session(model_).run({x_})), ElementsAre(0, 0));
  session_.reset();
  EXPECT_THAT(first_of(session_.run("step", {x_})), ElementsAre(0, 0));
}

TEST_P(Stateful, AnExceptionPassesThroughAndLeavesTheState) {
  session_.run({x_});
  EXPECT_THROW(session_.run({Tensor::of<float>({1, 2}, {-1, 0})}), std::domain_error);
  EXPECT_THAT(first_of(session_.run({x_})), ElementsAre(1, 10));
}

TEST_P(Stateful, SignaturesGoByName) {
  ASSERT_EQ(model_.signatures().size(), 1);
  EXPECT_EQ(model_.signatures()[0].inputs.at(0).name, "x");
  EXPECT_EQ(model_.signatures()[0].outputs.at(0).name, "y");
  EXPECT_THAT([&] { session_.run("leap", {x_}); }, fails("the model has 'step'", Error::Kind::kInvalidInput));
}

INSTANTIATE_TEST_SUITE_P(FastAndReference, Stateful, testing::Bool());

TEST(Batch, AnotherPacksNoWeights) {
  constexpr int32_t kSize = 32;
  const Model model = OneOperator::product(kSize);
  Session session(model);
  const auto run = [&](int64_t batch) {
    return first_of(session.run({Tensor::of<float>({batch, kSize}, std::vector<float>(batch * kSize, 1))}));
  };
  run(1);
  const int64_t packings = ModelAccess::of(model).weights.packings();
  EXPECT_GT(packings, 0);
  for (const int64_t batch : {2, 17}) EXPECT_EQ(run(batch), std::vector<float>(batch * kSize, kSize));
  EXPECT_EQ(ModelAccess::of(model).weights.packings(), packings);
}

}  // namespace
}  // namespace tercel
