// Shows three drawn digits to a small convolutional network, and prints what it makes of each.
#include <tercel/tercel.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <span>
#include <string>
#include <string_view>

namespace {

constexpr int kCells = 14;  // Along each side of a drawing.
constexpr int kSide = 28;   // Along each side of the network's input.
constexpr int kBarWidth = 30;

// Redraw these and run again.
constexpr std::array<std::string_view, kCells> kSheet = {
    ".............. .............. ..............",  //
    ".............. .............. ..............",  //
    ".............. .....####..... ........#.....",  //
    "...########... ....#...##.... ....#...#.....",  //
    "........###... ........##.... ....#...#.....",  //
    "........##.... .......##..... ...##...#.....",  //
    ".......##..... .....###...... ...#...##.....",  //
    ".......##..... ........##.... ...########...",  //
    "......##...... .........#.... .......##.....",  //
    "......##...... ...#....##.... .......#......",  //
    ".....##....... ....#####..... .......#......",  //
    ".....##....... .............. .......#......",  //
    ".............. .............. ..............",  //
    ".............. .............. ..............",  //
};

/// The drawing that starts at column `left` of the sheet, as the network wants it: ink is 1, paper is 0.
tercel::Tensor scan(size_t left) {
  tercel::Tensor image(tercel::DType::kFloat32, {1, 1, kSide, kSide});
  const std::span<float> pixels = image.mutable_values<float>();
  for (size_t y = 0; y < kSide; ++y) {
    for (size_t x = 0; x < kSide; ++x) {
      pixels[y * kSide + x] = kSheet[y * kCells / kSide].at(left + x * kCells / kSide) == '#' ? 1.0F : 0.0F;
    }
  }
  return image;
}

/// Prints the drawing, and beside it a bar for each digit and the verdict.
void show(size_t left, std::span<const float> probabilities) {
  for (size_t row = 0; row < kCells; ++row) {
    for (const char cell : kSheet[row].substr(left, kCells)) std::fputs(cell == '#' ? "##" : " .", stdout);
    if (row == 1) {
      std::printf("    This is a %td.", std::ranges::max_element(probabilities) - probabilities.begin());
    } else if (row >= 3 && row - 3 < probabilities.size()) {
      const float probability = probabilities[row - 3];
      const std::string bar(static_cast<size_t>(std::lround(probability * kBarWidth)), '=');
      std::printf("    %zu %5.1f%% %s", row - 3, 100.0 * static_cast<double>(probability), bar.c_str());
    }
    std::puts("");
  }
  std::puts("");
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::fputs("usage: digits examples/digits/digits.onnx\n", stderr);
    return 2;
  }
  try {
    const auto model = tercel::Model::load(argv[1]);
    tercel::Session session(model);
    for (size_t left = 0; left < kSheet[0].size(); left += kCells + 1) {
      const auto& outputs = session.run({scan(left)});
      show(left, outputs[0].values<float>());
    }
  } catch (const tercel::Error& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
}
