// Says where two models part, and draws the first of them.
#include <tercel/diff.h>
#include <tercel/draw.h>
#include <tercel/error.h>

#include <iostream>

int main(int argc, char** argv) {
  if (argc != 4) {
    std::cerr << "usage: compare MODEL_A MODEL_B PICTURE\n";
    return 2;
  }
  try {
    const tercel::Difference difference = tercel::diff(argv[1], argv[2]);
    std::cout << (difference.first_divergence ? difference.first_divergence->name_a : "no layer diverges") << '\n';
    tercel::draw_graph(argv[1], argv[3]);
  } catch (const tercel::Error& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}
