#include "tercel/quantize.h"

#include <gmock/gmock.h>

#include "files/npy.h"
#include "files/output_file.h"
#include "tercel/session.h"
#include "tools/compare.h"
#include "unit/support/folder.h"
#include "unit/support/random.h"

namespace tercel {
namespace {

Tensor run(const std::filesystem::path& model, const Tensor& input) {
  return Session(Model::load(model)).run({input})[0];
}

TEST(Quantize, ReportsTheErrorOfTheFile) {
  const test::ScratchFolder folder;
  std::vector<int64_t> shape = Model::load(DIGITS_MODEL).inputs()[0].shape;
  shape[0] = 1;
  const Tensor sample = test::Random(1).tensor(DType::kFloat32, Shape(shape));
  files::write_file(folder / "x.npy", files::npy_bytes(sample));

  const QuantizeReport report = quantize(DIGITS_MODEL, folder / "out.tflite", folder / "x.npy");
  EXPECT_EQ(report.error, tools::relative_error(run(folder / "out.tflite", sample), run(DIGITS_MODEL, sample)));
  EXPECT_FALSE(report.layers.empty());
  EXPECT_THAT(report.layers, testing::Each(testing::Field(&QuantizeReport::Layer::is_integer, true)));
}

TEST(Quantize, StoresWeightsInTwoTypesOnly) {
  const test::ScratchFolder folder;
  EXPECT_THROW(quantize_weights(DIGITS_MODEL, folder / "out.onnx", DType::kInt16), Error);
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
  EXPECT_TRUE(quantize_weights(DIGITS_MODEL, folder / "out.onnx", DType::kInt8).error);
  EXPECT_LT(std::filesystem::file_size(folder / "out.onnx"), std::filesystem::file_size(DIGITS_MODEL) / 2);
}

}  // namespace
}  // namespace tercel
