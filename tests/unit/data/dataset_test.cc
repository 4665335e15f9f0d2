#include "data/dataset.h"

#include <gmock/gmock.h>
#include <zlib.h>

#include "api/diagnostics.h"
#include "base/check.h"
#include "base/dtype.h"
#include "files/output_file.h"
#include "ir/builder.h"
#include "unit/support/folder.h"

namespace tercel::data {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

const Options kLabelled{.image = {.mean = {0}, .std = {1}}, .labels = true};

Model model_taking(const std::vector<ir::TensorType>& inputs) {
  ir::Builder b;
  for (size_t i = 0; i < inputs.size(); ++i) b.output(text("out", i), b.input(text("in", i), inputs[i]));
  return model_of("", {.main = {.graph = std::move(b).finish()}});
}

Model float_model(const ir::Dims& dims) { return model_taking({{DType::kFloat32, dims}}); }
Model grey_model() { return float_model({1, 2, 2, 1}); }

std::vector<float> elements(const Samples& samples, size_t index) { return to_vector<float>(samples.inputs(index)[0]); }

auto refuses(const std::string& words) { return ThrowsMessage<Error>(HasSubstr(words)); }

class Files : public testing::Test {
 protected:
  void write(const std::string& name, std::string_view contents) {
    std::filesystem::create_directories((folder_ / name).parent_path());
    files::write_file(folder_ / name, contents);
  }

  void write_image(const std::string& name, uint8_t level) {
    vision::Image image({2, 2});
    std::fill_n(image.at(0, 0), 12, level);
    write(name, vision::encode_png(image));
  }

  void write_idx(const std::string& name, const std::vector<char>& sizes, const std::vector<char>& values) {
    std::string contents = {0, 0, 8, static_cast<char>(sizes.size())};
    for (const char size : sizes) contents += {0, 0, 0, size};
    contents.append(values.begin(), values.end());
    gzFile file = gzopen((folder_ / name).c_str(), name.ends_with(".gz") ? "wb" : "wbT");
    gzwrite(file, contents.data(), contents.size());
    gzclose(file);
  }

  Dataset open_labelled(const std::string& name = "") { return open(folder_ / name, grey_model(), kLabelled); }

  test::ScratchFolder folder_;
};

TEST_F(Files, SubfoldersAreClassesInSortedOrder) {
  write_image("dog/b.png", 4);
  write_image("dog/a/no extension", 3);
  write_image("cat/z.PNG", 2);
  write_image("cat/.hidden.png", 9);
  write_image(".cache/a.png", 9);
  write("README.txt", "two classes");
  std::filesystem::create_directory_symlink(folder_.path(), folder_ / "dog/loop");

  const Dataset dataset = open_labelled();
  EXPECT_THAT(dataset.classes, ElementsAre("cat", "dog"));
  ASSERT_THAT(dataset.samples.labels, ElementsAre(0, 1, 1));
  for (const size_t index : {2, 0, 1}) EXPECT_THAT(elements(dataset.samples, index), Each(index + 2));
  EXPECT_THAT(dataset.notes.back(), HasSubstr("not JPEG or PNG: 1"));
  EXPECT_FALSE(dataset.test);
}

TEST_F(Files, TellsTheNormalisationThatItChose) {
  write_image("a.png", 51);
  const Dataset dataset = open(folder_.path(), grey_model(), {});
  EXPECT_THAT(dataset.mean, ElementsAre(0));
  EXPECT_THAT(dataset.std, ElementsAre(255));
  EXPECT_THAT(elements(dataset.samples, 0), Each(0.2F));
}

TEST_F(Files, ImagesAreOnlyReadWhenAskedFor) {
  write("a/broken.jpg", "no picture");
  const Dataset dataset = open_labelled();
  EXPECT_THAT([&] { dataset.samples.inputs(0); }, refuses("broken.jpg"));
}

TEST_F(Files, NamesAnEmptyClassAndAnImageWithoutOne) {
  write_image("cat/a.png", 1);
  write("dog/notes.txt", "none yet");
  EXPECT_THAT([&] { open_labelled(); }, refuses("the class 'dog' has no JPEG or PNG images"));
  write_image("a.png", 1);
  EXPECT_THAT([&] { open_labelled(); }, refuses("the image 'a.png' is in none"));
}

TEST_F(Files, ReadsIdxPlainOrCompressed) {
  write_idx("train-images-idx3-ubyte.gz", {2, 2, 2}, {1, 2, 3, 4, 5, 6, 7, 8});
  write_idx("train-labels-idx1-ubyte", {2}, {7, 3});
  write_idx("t10k-images.idx3-ubyte", {1, 2, 2}, {9, 9, 9, 9});
  write_idx("t10k-labels.idx1-ubyte.gz", {1}, {5});

  const Dataset both = open_labelled();
  EXPECT_THAT(both.samples.labels, ElementsAre(7, 3));
  EXPECT_THAT(elements(both.samples, 1), ElementsAre(5, 6, 7, 8));
  ASSERT_TRUE(both.test);
  EXPECT_THAT(both.test->labels, ElementsAre(5));
  EXPECT_THAT(elements(*both.test, 0), Each(9));

  const Dataset one = open_labelled("t10k-images.idx3-ubyte");
  EXPECT_THAT(one.samples.labels, ElementsAre(5));
  EXPECT_FALSE(one.test);
}

TEST_F(Files, RefusesBrokenIdx) {
  const std::string name = "train-images-idx3-ubyte";
  write_idx(name, {100, 100, 100}, {1});
  EXPECT_THAT([&] { open_labelled(); }, refuses(name + ": the file is cut short: expected 1000000 bytes"));
  write_idx(name, {1, 1, 1}, {1, 2});
  EXPECT_THAT([&] { open_labelled(); }, refuses("unexpected bytes"));
  write_idx(name, {1, 1, 1}, {1});
  EXPECT_THAT([&] { open_labelled(); }, refuses("expected its labels beside it, in 'train-labels-idx1-ubyte'"));
  write(name, "some text");
  EXPECT_THAT([&] { open_labelled(); }, refuses("expected an IDX file"));
}

TEST_F(Files, ReadsTheSplitsOfKeras) {
  write("mnist.npz", files::npz_bytes({{"x_test", Tensor::of<uint8_t>({1, 2, 2}, {1, 2, 3, 4})},
                                       {"x_train", Tensor(DType::kUInt8, {3, 2, 2})},
                                       {"y_train", Tensor::of<uint8_t>({3, 1}, {2, 0, 1})},
                                       {"y_test", Tensor::of<double>({1}, {4})}}));
  const Dataset dataset = open_labelled("mnist.npz");
  EXPECT_THAT(dataset.samples.labels, ElementsAre(2, 0, 1));
  ASSERT_TRUE(dataset.test);
  EXPECT_THAT(dataset.test->labels, ElementsAre(4));
  EXPECT_THAT(elements(*dataset.test, 0), ElementsAre(1, 2, 3, 4));
}

TEST(Arrays, SamplesMayLackAxesOfOne) {
  const auto fitted = [](const ir::Dims& input, const std::vector<int64_t>& array) {
    const Tensor sample =
        of_arrays("", {{"x", Tensor(DType::kFloat64, array)}}, float_model(input), {}).samples.inputs(4)[0];
    EXPECT_EQ(sample.dtype(), DType::kFloat32);
    return std::vector(sample.shape().begin(), sample.shape().end());
  };
  const ir::Dim open = ir::Dim::unknown();
  EXPECT_THAT(fitted({1, 1, 2, 3}, {5, 1, 1, 2, 3}), ElementsAre(1, 1, 2, 3));
  EXPECT_THAT(fitted({1, 1, 2, 3}, {5, 1, 2, 3}), ElementsAre(1, 1, 2, 3));
  EXPECT_THAT(fitted({1, 1, 2, 3}, {5, 2, 3}), ElementsAre(1, 1, 2, 3));
  EXPECT_THAT(fitted({open, open, open, 1}, {5, 2, 3}), ElementsAre(1, 2, 3, 1));
  EXPECT_THAT(fitted({4, 3}, {5, 4, 3}), ElementsAre(4, 3));
  EXPECT_THAT([&] { fitted({1, 1, 2, 3}, {5, 6}); }, refuses("expected float32[N,1,2,3] or uint8 images"));
  EXPECT_THAT([&] { fitted({4, 3}, {4, 3}); }, refuses("lacks the axis that counts samples"));
}

TEST(Arrays, BytesArePixelsInEitherLayout) {
  const Model model = float_model({1, 3, 1, 2});
  const Options options{.image = {.mean = {1}, .std = {2}, .bgr = true}};
  for (const Tensor& pixels : {Tensor::of<uint8_t>({1, 1, 2, 3}, {1, 3, 5, 7, 9, 11}),
                               Tensor::of<uint8_t>({1, 3, 1, 2}, {1, 7, 3, 9, 5, 11})}) {
    EXPECT_THAT(elements(of_arrays("", {{"x", pixels}}, model, options).samples, 0), ElementsAre(2, 5, 1, 4, 0, 3));
  }
  EXPECT_THAT(
      [&] {
        of_arrays("", {{"x", Tensor(DType::kFloat32, {1, 3, 1, 2})}}, model, options);
      },
      refuses("this data goes in as it is"));
}

TEST(Arrays, SeveralInputsGoByNameOrPosition) {
  const Model model = model_taking({{DType::kFloat32, {1}}, {DType::kInt32, {1}}});
  const Tensor floats = Tensor::of<float>({2}, {1, 2});
  const Tensor integers = Tensor::of<int64_t>({2}, {3, 4});
  for (const std::string prefix : {"in", "input_"}) {
    const std::vector<Tensor> sample =
        of_arrays("", {{prefix + "1", integers}, {prefix + "0", floats}}, model, {}).samples.inputs(1);
    EXPECT_THAT(sample[0].values<float>()[0], 2);
    EXPECT_THAT(sample[1].values<int32_t>()[0], 4);
  }
  const auto with_second = [&](const Tensor& second) { of_arrays("", {{"in0", floats}, {"in1", second}}, model, {}); };
  EXPECT_THAT([&] { with_second(Tensor(DType::kInt32, {3})); }, refuses("as many samples in 'in1' as the 2 in 'in0'"));
  EXPECT_THAT([&] { with_second(Tensor::of<int64_t>({2}, {0, 1LL << 40})); }, refuses("expected int32"));
  EXPECT_THAT([&] { of_arrays("", {{"x", floats}}, model, {}); }, refuses("expected the keys {'in0', 'in1'}"));
}

TEST(Arrays, LabelsAreIndices) {
  const auto with_labels = [](const Tensor& y) {
    of_arrays("", {{"x", Tensor(DType::kFloat32, {2, 3})}, {"y", y}}, float_model({1, 3}), {.labels = true});
  };
  EXPECT_THAT([&] { with_labels({}); }, refuses("under the key 'y'"));
  EXPECT_THAT([&] { with_labels(Tensor(DType::kInt64, {2, 10})); }, refuses("expected 2 class indices"));
  EXPECT_THAT([&] { with_labels(Tensor::of<int32_t>({2}, {0, -1})); }, refuses("for sample 1, got -1"));
  EXPECT_THAT([&] { with_labels(Tensor::of<float>({2}, {0.5, 1})); }, refuses("for sample 0, got 0.5"));
}

}  // namespace
}  // namespace tercel::data
