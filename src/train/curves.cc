#include "train/curves.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "base/text.h"

namespace tercel::train {
namespace {

constexpr double kPanelWidth = 440;
constexpr double kPanelHeight = 320;
constexpr double kLeft = 64;
constexpr double kRight = kPanelWidth - 20;
constexpr double kTop = 40;
constexpr double kBottom = kPanelHeight - 50;
constexpr std::array kNames = {"training", "validation"};
constexpr std::array kColours = {"#1f6fb4", "#d9661f"};

using Curves = std::array<std::vector<double>, 2>;

std::string number(double value) {
  std::array<char, 32> digits{};
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), value, std::chars_format::general, 5).ptr};
}

// 1, 2 or 5 times a power of ten, of which at most five cover the span.
double tick_step(double span) {
  const double unit = std::pow(10, std::floor(std::log10(span / 5)));
  for (const double factor : {1, 2, 5}) {
    if (5 * factor * unit >= span) return factor * unit;
  }
  return 10 * unit;
}

std::string label(double x, double y, std::string_view anchor, std::string_view words,
                  std::string_view colour = "#333") {
  return text("<text x='", number(x), "' y='", number(y), "' text-anchor='", anchor, "' fill='", colour, "'>", words,
              "</text>\n");
}

std::string line(double x1, double y1, double x2, double y2, std::string_view style) {
  return text("<path d='M", number(x1), " ", number(y1), "L", number(x2), " ", number(y2), "' ", style, "/>\n");
}

std::string panel(std::string_view title, const Curves& curves, int saved_epoch) {
  std::vector<double> all = curves[0];
  all.insert(all.end(), curves[1].begin(), curves[1].end());
  if (all.empty()) all = {0};
  const auto [least, greatest] = std::ranges::minmax(all);
  const double step = tick_step(std::max({greatest - least, greatest / 100, 1e-6}));
  const double low = std::floor(least / step) * step;
  const int ticks = std::max(1, static_cast<int>(std::ceil((greatest - low) / step)));
  const auto epochs = static_cast<double>(std::max<size_t>(curves[0].size(), 1));
  const auto x_of = [&](double epoch) { return kLeft + (kRight - kLeft) * (epoch - 0.5) / epochs; };
  const auto y_of = [&](double value) { return kBottom - (kBottom - kTop) * (value - low) / (ticks * step); };

  std::string svg =
      label(kLeft, kTop - 16, "start", title) + label((kLeft + kRight) / 2, kBottom + 38, "middle", "epoch");
  for (int tick = 0; tick <= ticks; ++tick) {
    const double value = low + tick * step;
    svg += line(kLeft, y_of(value), kRight, y_of(value), "stroke='#ddd'");
    svg += label(kLeft - 6, y_of(value) + 4, "end", number(value));
  }
  const auto stride = static_cast<size_t>(std::max(1.0, tick_step(epochs)));
  for (size_t epoch = stride; epoch <= curves[0].size(); epoch += stride) {
    svg += label(x_of(static_cast<double>(epoch)), kBottom + 18, "middle", to_text(epoch));
  }
  if (saved_epoch > 0) {
    svg += line(x_of(saved_epoch), kTop, x_of(saved_epoch), kBottom, "stroke='#888' stroke-dasharray='4'");
    svg += label(x_of(saved_epoch), kTop - 3, "middle", "saved", "#888");
  }
  for (size_t i = 0; i < curves.size() && !curves[i].empty(); ++i) {
    std::vector<std::string> points;
    for (const double value : curves[i]) {
      const std::string x = number(x_of(static_cast<double>(points.size() + 1)));
      points.push_back(text(x, ",", number(y_of(value))));
      svg += text("<circle cx='", x, "' cy='", number(y_of(value)), "' r='2.5' fill='", kColours[i], "'/>\n");
    }
    svg +=
        text("<polyline points='", join(points, " "), "' fill='none' stroke='", kColours[i], "' stroke-width='2'/>\n");
    svg += label(i == 0 ? kRight - 80 : kRight, kTop - 16, "end", kNames[i], kColours[i]);
  }
  return svg;
}

}  // namespace

std::string curves_svg(const TrainReport& report) {
  Curves losses;
  Curves accuracies;
  const auto add = [&](size_t curve, const TrainScore& score) {
    losses[curve].push_back(score.loss);
    if (score.accuracy) accuracies[curve].push_back(100 * *score.accuracy);
  };
  for (const TrainReport::Epoch& epoch : report.epochs) {
    add(0, epoch.training);
    if (epoch.validation) add(1, *epoch.validation);
  }
  const bool has_accuracy = !accuracies[0].empty();
  std::string svg =
      text("<svg xmlns='http://www.w3.org/2000/svg' width='", number(kPanelWidth * (has_accuracy ? 2 : 1)),
           "' height='", number(kPanelHeight), "' font-family='sans-serif' font-size='12'>\n",
           "<rect width='100%' height='100%' fill='white'/>\n", panel("loss", losses, report.saved_epoch));
  if (has_accuracy) {
    svg += text("<g transform='translate(", number(kPanelWidth), ")'>\n",
                panel("accuracy (%)", accuracies, report.saved_epoch), "</g>\n");
  }
  return svg + "</svg>\n";
}

}  // namespace tercel::train
