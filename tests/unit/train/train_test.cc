#include "tercel/train.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include "base/text.h"
#include "files/npz.h"
#include "files/output_file.h"
#include "tercel/tercel.h"

namespace tercel {
namespace {

TEST(TrainModel, TeachesTheDigitModelToCallABlankPageThree) {
  const std::filesystem::path folder = testing::TempDir() + text("tercel-train-", getpid());
  create_directories(folder);
  // Each class has a bar of its own, but 3 has none.
  Tensor images(DType::kFloat32, {10, 1, 28, 28});
  for (int digit = 0; digit < 10; ++digit) {
    std::ranges::fill(images.mutable_values<float>().subspan(digit * 28 * 30, digit == 3 ? 0 : 56), 1.0F);
  }
  const Tensor classes = Tensor::of<int64_t>({10}, {0, 1, 2, 3, 4, 5, 6, 7, 8, 9});
  files::write_file(folder / "data.npz", files::npz_bytes({{"x", images}, {"y", classes}}));

  const TrainReport report = train_model(DIGITS_MODEL, folder / "out.onnx", folder / "data.npz",
                                         {.epochs = 100, .learning_rate = 0.01, .validation = 0});
  EXPECT_EQ(report.saved_epoch, 100);
  Session session(Model::load(folder / "out.onnx"));
  EXPECT_GT(session.run({Tensor(DType::kFloat32, {1, 1, 28, 28})})[0].values<float>()[3], 0.5);
  remove_all(folder);
}

}  // namespace
}  // namespace tercel
