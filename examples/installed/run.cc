// Draws a 1 for the digit classifier, and prints what it makes of that. Usage: run_from_cxx digits.onnx
#include <tercel/tercel.h>

#include <algorithm>
#include <iostream>

int main(int argc, char** argv) try {
  tercel::Tensor image(tercel::DType::kFloat32, {1, 1, 28, 28});
  const std::span<float> pixels = image.mutable_values<float>();
  for (size_t y = 4; y < 24; ++y) pixels[y * 28 + 13] = pixels[y * 28 + 14] = 1;

  tercel::Session session(tercel::Model::load(argc > 1 ? argv[1] : "digits.onnx"));
  const std::span<const float> probabilities = session.run({image})[0].values<float>();
  std::cout << std::ranges::max_element(probabilities) - probabilities.begin() << "\n";
} catch (const tercel::Error& error) {
  std::cerr << "error: " << error.what() << "\n";
  return 1;
}
