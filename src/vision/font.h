// A font of pen strokes, which is sharp at any size.
#pragma once

#include <string_view>
#include <vector>

namespace tercel::vision {

// In the font's units, from the top left. Capitals reach from 0 down to 6, and descenders to 8.
struct Stroke {
  float x0;
  float y0;
  float x1;
  float y1;
};

struct Lettering {
  static constexpr float kHeight = 8;

  std::vector<Stroke> strokes;
  float width = 0;
  bool complete = true;  // False if a character had to be shown as '?'.
};

// One line of UTF-8. Western European letters lose their accents.
Lettering letter(std::string_view line);

}  // namespace tercel::vision
