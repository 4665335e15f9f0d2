#include "vision/draw.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "vision/font.h"

namespace tercel::vision {
namespace {

using Colour = std::array<uint8_t, Image::kChannels>;

// All are light, so that black letters stand out.
constexpr std::array<Colour, 8> kPalette = {{{90, 240, 110},
                                             {255, 215, 50},
                                             {80, 210, 255},
                                             {255, 140, 210},
                                             {255, 160, 70},
                                             {195, 170, 255},
                                             {70, 240, 210},
                                             {215, 245, 80}}};

constexpr float kMargin = 2;  // Around a caption, in the font's units.
constexpr float kPenRadius = 0.45F;

// Whole pixels; the right and bottom ones are outside.
struct Rectangle {
  int64_t left;
  int64_t top;
  int64_t right;
  int64_t bottom;

  Rectangle operator&(const Rectangle& other) const {
    return {std::max(left, other.left), std::max(top, other.top), std::min(right, other.right),
            std::min(bottom, other.bottom)};
  }
  bool empty() const { return left >= right || top >= bottom; }
};

Rectangle rounded(const std::array<float, 4>& box) {
  return {std::lround(box[0]), std::lround(box[1]), std::lround(box[2]), std::lround(box[3])};
}

float distance(const Stroke& stroke, float x, float y) {
  const float dx = stroke.x1 - stroke.x0;
  const float dy = stroke.y1 - stroke.y0;
  const float squared = dx * dx + dy * dy;
  const float along = squared > 0 ? std::clamp(((x - stroke.x0) * dx + (y - stroke.y0) * dy) / squared, 0.0F, 1.0F) : 0;
  return std::hypot(stroke.x0 + along * dx - x, stroke.y0 + along * dy - y);
}

Colour colour_of(const Detection& detection) {
  return kPalette[static_cast<uint64_t>(detection.class_index) % kPalette.size()];
}

// A name that the font can't show gives way to the class's number.
Lettering caption_of(const Detection& detection) {
  constexpr size_t kLongestName = 40;
  const std::string score = text(" ", std::lround(detection.score * 100), "%");
  const Lettering caption = letter(detection.label.substr(0, kLongestName) + score);
  return caption.complete ? caption : letter(text("#", detection.class_index, score));
}

class Painter {
 public:
  explicit Painter(Image& image)
      : image_(image),
        bounds_{0, 0, image.width(), image.height()},
        unit_(std::max<int64_t>(2, (image.width() + image.height()) / 600)) {}

  void outline(const Detection& detection) {
    const Rectangle box = rounded(detection.box);
    const int64_t line = unit_ + 1;
    fill(box & Rectangle{box.left, box.top, box.right, box.top + line}, colour_of(detection));
    fill(box & Rectangle{box.left, box.bottom - line, box.right, box.bottom}, colour_of(detection));
    fill(box & Rectangle{box.left, box.top, box.left + line, box.bottom}, colour_of(detection));
    fill(box & Rectangle{box.right - line, box.top, box.right, box.bottom}, colour_of(detection));
  }

  void caption(const Detection& detection) {
    const Lettering lettering = caption_of(detection);
    const Rectangle plate = place(rounded(detection.box), pixels(lettering.width + 2 * kMargin),
                                  pixels(Lettering::kHeight + 1.5F * kMargin));
    fill(plate, colour_of(detection));
    for (const Stroke& stroke : lettering.strokes) {
      const auto x = [&](float units) { return static_cast<float>(plate.left + pixels(units + kMargin)); };
      const auto y = [&](float units) { return static_cast<float>(plate.top + pixels(units + kMargin)); };
      ink({x(stroke.x0), y(stroke.y0), x(stroke.x1), y(stroke.y1)}, colour_of(detection));
    }
  }

 private:
  int64_t pixels(float units) const { return std::lround(units * static_cast<float>(unit_)); }

  // Above the box's corner, or else as far below that as it takes to cover no earlier caption.
  Rectangle place(const Rectangle& box, int64_t width, int64_t height) {
    const int64_t left = std::max<int64_t>(std::min(box.left, bounds_.right - width), 0);
    const int64_t top = box.top >= height ? box.top - height : box.top;
    Rectangle plate{left, top, left + width, top + height};
    const auto covers = [&](const Rectangle& other) { return !(plate & other).empty(); };
    while (plate.bottom + height <= bounds_.bottom && std::ranges::any_of(plates_, covers)) {
      plate.top += height;
      plate.bottom += height;
    }
    return plates_.emplace_back(plate);
  }

  template <class Paint>
  void each_pixel(const Rectangle& area, const Paint& paint) {
    const Rectangle visible = area & bounds_;
    for (int64_t y = visible.top; y < visible.bottom; ++y) {
      for (int64_t x = visible.left; x < visible.right; ++x) paint(x, y, image_.at(x, y));
    }
  }

  void fill(const Rectangle& area, const Colour& colour) {
    each_pixel(area, [&](int64_t, int64_t, uint8_t* pixel) { std::ranges::copy(colour, pixel); });
  }

  // Black on `paper`, with soft edges.
  void ink(const Stroke& stroke, const Colour& paper) {
    const float radius = kPenRadius * static_cast<float>(unit_);
    const float reach = radius + 1;
    const Rectangle area = rounded({std::min(stroke.x0, stroke.x1) - reach, std::min(stroke.y0, stroke.y1) - reach,
                                    std::max(stroke.x0, stroke.x1) + reach, std::max(stroke.y0, stroke.y1) + reach});
    each_pixel(area, [&](int64_t x, int64_t y, uint8_t* pixel) {
      const float clear = std::clamp(distance(stroke, x + 0.5F, y + 0.5F) - radius + 0.5F, 0.0F, 1.0F);
      for (size_t c = 0; c < paper.size(); ++c) pixel[c] = std::min(pixel[c], static_cast<uint8_t>(paper[c] * clear));
    });
  }

  Image& image_;
  Rectangle bounds_;
  int64_t unit_;  // Pixels in a unit of the font.
  std::vector<Rectangle> plates_;
};

}  // namespace

void draw(std::span<const Detection> detections, Image& image) {
  Painter painter(image);
  for (auto detection = detections.rbegin(); detection != detections.rend(); ++detection) painter.outline(*detection);
  for (const Detection& detection : detections) painter.caption(detection);
}

}  // namespace tercel::vision
