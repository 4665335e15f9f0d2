#include "tercel/c.h"

#include <gmock/gmock.h>

#include <array>
#include <cmath>
#include <utility>

namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class CApi : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_EQ(tercel_model_load(DIGITS_MODEL, &model_), TERCEL_OK) << tercel_last_error();
    ASSERT_EQ(tercel_session_create(model_, 2, &session_), TERCEL_OK);
  }
  void TearDown() override {
    tercel_model_free(model_);
    tercel_session_free(session_);
  }

  tercel_status run(const char* signature = nullptr) {
    return tercel_session_run(session_, signature, &image_, 1, &outputs_, &count_);
  }

  tercel_model* model_ = nullptr;
  tercel_session* session_ = nullptr;
  std::array<int64_t, 4> shape_ = {1, 1, 28, 28};
  std::array<float, 784> pixels_{};
  tercel_tensor image_ = {TERCEL_FLOAT32, 4, shape_.data(), pixels_.data(), sizeof(pixels_)};
  const tercel_tensor* outputs_ = nullptr;
  size_t count_ = 0;
};

TEST_F(CApi, StopsARunThatIsOutOfTime) {
  ASSERT_EQ(tercel_session_set_timeout(session_, 1e-12), TERCEL_OK);
  EXPECT_EQ(run(), TERCEL_CANCELLED);
  ASSERT_EQ(tercel_session_set_timeout(session_, INFINITY), TERCEL_OK);
  ASSERT_EQ(tercel_session_cancel(session_), TERCEL_OK);
  EXPECT_EQ(run(), TERCEL_OK);
}

TEST_F(CApi, KeepsToALimit) {
  ASSERT_EQ(tercel_set_limit("memory", 1), TERCEL_OK);
  EXPECT_EQ(run(), TERCEL_LIMIT_EXCEEDED);
  ASSERT_EQ(tercel_set_limit("memory", INT64_MAX), TERCEL_OK);
  EXPECT_EQ(run(), TERCEL_OK);
  EXPECT_EQ(tercel_set_limit("patience", 1), TERCEL_INVALID_INPUT);
}

TEST_F(CApi, DescribesAModel) {
  const tercel_tensor_info* infos = nullptr;
  ASSERT_EQ(tercel_model_inputs(model_, nullptr, &infos, &count_), TERCEL_OK);
  ASSERT_EQ(count_, 1);
  EXPECT_STREQ(infos[0].name, "image");
  EXPECT_THAT(std::vector(infos[0].shape + 1, infos[0].shape + infos[0].rank), ElementsAre(1, 28, 28));
  EXPECT_EQ(infos[0].scale_count, 0);
  EXPECT_EQ(tercel_model_signature(model_, 0), nullptr);
  EXPECT_EQ(tercel_model_outputs(model_, "other", &infos, &count_), TERCEL_INVALID_INPUT);
}

TEST_F(CApi, ASessionOutlivesItsModel) {
  tercel_model_free(std::exchange(model_, nullptr));
  ASSERT_EQ(run(), TERCEL_OK);
  ASSERT_EQ(count_, 1);
  ASSERT_EQ(outputs_[0].byte_size, 10 * sizeof(float));
  float total = 0;
  for (int digit = 0; digit < 10; ++digit) total += static_cast<const float*>(outputs_[0].data)[digit];
  EXPECT_NEAR(total, 1, 1e-5);
}

TEST_F(CApi, MistakesAreStatuses) {
  const tercel_tensor good = image_;
  const auto complaint = [&](const char* signature = nullptr) {
    EXPECT_EQ(run(signature), TERCEL_INVALID_INPUT);
    image_ = good;
    return std::string(tercel_last_error());
  };
  image_.dtype = 99;
  EXPECT_THAT(complaint(), HasSubstr("there is no type 99"));
  image_.dtype = TERCEL_INT32;
  EXPECT_THAT(complaint(), HasSubstr("got int32[1,1,28,28]"));
  image_.byte_size = 784;
  EXPECT_THAT(complaint(), HasSubstr("takes 3136 bytes, got 784"));
  image_.data = nullptr;
  EXPECT_THAT(complaint(), HasSubstr("its data is NULL"));
  image_.rank = SIZE_MAX;
  EXPECT_THAT(complaint(), HasSubstr("input 0"));
  EXPECT_THAT(complaint("other"), HasSubstr("there is no signature 'other'"));
  EXPECT_EQ(outputs_, nullptr);
  EXPECT_EQ(run(), TERCEL_OK);

  tercel_model* other = nullptr;
  EXPECT_EQ(tercel_model_from_bytes("junk", 4, &other), TERCEL_INVALID_MODEL);
  EXPECT_EQ(tercel_model_load(nullptr, &other), TERCEL_INVALID_INPUT);
  EXPECT_EQ(other, nullptr);
  EXPECT_EQ(tercel_session_reset(nullptr), TERCEL_INVALID_INPUT);
}

}  // namespace
