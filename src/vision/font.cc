#include "vision/font.h"

#include <algorithm>
#include <map>

namespace tercel::vision {
namespace {

// Each word is a path through points, and each point an x digit and a y digit.
// clang-format off
const std::map<char, std::string_view> kGlyphs = {
    {'A', "062046 1434"}, {'B', "06003041423303 3344453606"}, {'C', "4130100105163645"}, {'D', "00304145360600"},
    {'E', "40000646 0333"}, {'F', "400006 0333"}, {'G', "41301001051636454323"}, {'H', "0006 4046 0343"},
    {'I', "0020 1016 0626"}, {'J', "3035261605"}, {'K', "0006 4004 1346"}, {'L', "000646"}, {'M', "0600346066"},
    {'N', "06004640"}, {'O', "103041453616050110"}, {'P', "06003041423303"}, {'Q', "103041453616050110 2447"},
    {'R', "06003041423303 2346"}, {'S', "413010010213334445361605"}, {'T', "0040 2026"}, {'U', "000516364540"},
    {'V', "002640"}, {'W', "0016315660"}, {'X', "0046 4006"}, {'Y', "002340 2326"}, {'Z', "00400646"},
    {'a', "12324346 441405163645"}, {'b', "0006 0312324345361605"}, {'c', "421203051646"},
    {'d', "4046 4332120305163645"}, {'e', "044443321203051636"}, {'f', "30201116 0232"},
    {'g', "42473818 4332120305163645"}, {'h', "0006 0312324346"}, {'i', "0206 0000"}, {'j', "22271808 2020"},
    {'k', "0006 320436"}, {'l', "000516"}, {'m', "0206 0312223336 3342526366"}, {'n', "0206 0312324346"},
    {'o', "123243453616050312"}, {'p', "0208 0312324345361605"}, {'q', "4248 4332120305163645"},
    {'r', "0206 042232"}, {'s', "4212031434453606"}, {'t', "10152636 0232"}, {'u', "0205163645 4246"},
    {'v', "022642"}, {'w', "0216335662"}, {'x', "0246 4206"}, {'y', "0226 421808"}, {'z', "02420646"},
    {'0', "103041453616050110"}, {'1', "012026"}, {'2', "01103041420646"}, {'3', "01103041423323 334445361605"},
    {'4', "36300444"}, {'5', "400002324345361605"}, {'6', "30100105163645443303"}, {'7', "004016"},
    {'8', "13020110304142331304051636454433"}, {'9', "16364541301001021343"},
    {' ', ""}, {'.', "0606"}, {',', "1607"}, {':', "0202 0606"}, {';', "1212 1607"}, {'!', "0004 0606"},
    {'?', "011030414224 2626"}, {'\'', "0001"}, {'"', "0001 2021"}, {'-', "0333"}, {'_', "0747"}, {'+', "0343 2125"},
    {'=', "0242 0444"}, {'/', "0630"}, {'(', "10010617"}, {')', "00111607"}, {'[', "10000717"}, {']', "00101707"},
    {'<', "310335"}, {'>', "013305"}, {'%', "0660 1001122110 5445566554"}, {'&', "4612112031320405162644"},
    {'#', "1016 3036 0242 0444"},
};
// clang-format on

// For U+00C0 to U+00FF, which UTF-8 writes as 0xC3 and one more byte.
constexpr std::string_view kWithoutAccent = "AAAAAAACEEEEIIIIDNOOOOOxOUUUUYPsaaaaaaaceeeeiiiidnooooo/ouuuuypy";

void add_glyph(std::string_view paths, Lettering& lettering) {
  constexpr float kGap = 2;
  const float left = lettering.strokes.empty() ? 0 : lettering.width + kGap;
  lettering.width = paths.empty() ? left + kGap : left;
  const auto x = [&](size_t i) { return left + static_cast<float>(paths[i] - '0'); };
  const auto y = [&](size_t i) { return static_cast<float>(paths[i + 1] - '0'); };
  for (size_t i = 0; i + 2 < paths.size(); i += paths[i + 2] == ' ' ? 3 : 2) {
    if (paths[i + 2] == ' ') continue;
    lettering.strokes.push_back({x(i), y(i), x(i + 2), y(i + 2)});
    lettering.width = std::max({lettering.width, x(i), x(i + 2)});
  }
}

}  // namespace

Lettering letter(std::string_view line) {
  Lettering lettering;
  for (size_t i = 0; i < line.size(); ++i) {
    if ((line[i] & 0xC0) == 0x80) continue;  // The rest of a character.
    const bool accented = line[i] == '\xC3' && i + 1 < line.size();
    const auto glyph = kGlyphs.find(accented ? kWithoutAccent[line[i + 1] & 0x3F] : line[i]);
    if (glyph == kGlyphs.end()) lettering.complete = false;
    add_glyph(glyph != kGlyphs.end() ? glyph->second : kGlyphs.at('?'), lettering);
  }
  return lettering;
}

}  // namespace tercel::vision
