// Source lists, read back with the textbook's formulas for the SIN projection.
#include <numbers>
#include <regex>
#include <startile/apps/radio/formats/source_list.hpp>
#include <startile/tests/support/support.hpp>

namespace startile::formats {
namespace {

using radio::ScaleShape;
using radio::SkyModel;
constexpr long double degree = std::numbers::pi_v<long double> / 180;

std::string list_of(const radio::SpectralModel& model, const radio::Field& field, const Direction& centre) {
  std::string text;
  write_source_list(model, field, centre, [&](std::string_view piece) { text += piece; });
  return text;
}

/// Returns "RA,Dec" for one pixel.
std::string position_of(Index pixel, const radio::Field& field, const Direction& centre) {
  const std::string text = list_of({1e8, {SkyModel{{{0, {{pixel, 1}}}}}}}, field, centre);
  const std::size_t start = text.find("POINT,") + 6;
  return text.substr(start, text.find(",1,[") - start);
}

TEST(SourceList, HasALineForEachScaleAndPixelWithItsTermsInFull) {
  const double scale = 2 * std::numbers::pi / 180 / 3600;
  const auto term = [](double a, double b) {
    return SkyModel{{{0, {{36, a}}}, {4}, {16, {{44, b}}}}, ScaleShape::gaussian};
  };
  radio::SpectralModel model{1.4e9, {term(0.1234567890123456, -2), term(1e-7, 0.5), term(0, 3)}};
  const std::string text = list_of(model, {8, 8, -scale, scale}, {30, -45});
  const std::string start =
      "Format = Name, Type, Ra, Dec, I, SpectralIndex, LogarithmicSI, ReferenceFrequency='1400000000.0', MajorAxis, "
      "MinorAxis, Orientation\n"
      "s0c0,POINT,02:00:00.0000,-45.00.00.000,0.1234567890123456,[1e-07,0],false,1400000000.0,,,\n"
      "s2c0,GAUSSIAN,02:00:00.0000,-44.59.58.000,-2,[0.5,3],false,1400000000.0,";
  ASSERT_EQ(text.substr(0, start.size()), start);
  const std::string width = text.substr(start.size(), text.find(',', start.size()) - start.size());
  EXPECT_NEAR(std::stod(width), 2.354820045 * 3 * 2, 1e-8);
  EXPECT_EQ(text.substr(start.size()), width + "," + width + ",0\n");

  EXPECT_EQ(list_of({1.4e9}, {8, 8, -scale, scale}, {}), start.substr(0, start.find('\n') + 1));
  model.terms[1].layers[2].components[0].pixel = 45;
  EXPECT_THROW(list_of(model, {8, 8, -scale, scale}, {}), InputError);
  EXPECT_THROW(list_of({1e8, {SkyModel{{{5, {{0, 1}}}}}}}, {8, 8, -scale, scale}, {}), InputError);
}

TEST(SourceList, RoundingCarriesAndSmallDeclinationsKeepTheirSign) {
  const radio::Field field{8, 8, -1e-3, 1e-3};
  EXPECT_EQ(position_of(36, field, {359.99999999, -0.5}), "00:00:00.000,-00.30.00.000");
  EXPECT_EQ(position_of(36, field, {-15.00000001, 9.99999999}), "23:00:00.000,10.00.00.000");
  EXPECT_EQ(position_of(36, field, {0, -1e-9}), "00:00:00.000,00.00.00.000");
  EXPECT_EQ(list_of({1e8, {SkyModel{{{0, {{0, 1}}}}}}}, {8, 8, -0.2, 0.2}, {}).find("s0c0"), std::string::npos);
}

TEST(SourceList, PositionsHoldAThousandthOfAPixelAnywhereOnTheSky) {
  const std::regex form(R"(([01]\d|2[0-3]):([0-5]\d):([0-5]\d\.\d+),(-?)(\d\d)\.([0-5]\d)\.([0-5]\d\.\d+))");
  for (const double scale : {1e-11, 5e-9, 5e-6, 1e-2}) {
    const radio::Field field{101, 64, -scale, scale};
    for (const Direction& centre :
         {Direction{0, 0}, {359.9999, -0.01, 0.3}, {114.6, -45}, {200, 90}, {10, -90, 20}, {-70, 89.9999, -135}}) {
      for (Index pixel = 32 * 101 + 50; pixel < 6 * field.nx * field.ny; pixel += 1237) {
        const Index own = pixel % (field.nx * field.ny);
        const std::string text = position_of(own, field, centre);
        std::smatch parts;
        ASSERT_TRUE(std::regex_match(text, parts, form)) << text;
        const auto angle = [&](int k) {
          return (std::stold(parts[k]) + std::stold(parts[k + 1]) / 60 + std::stold(parts[k + 2]) / 3600) * degree;
        };
        const long double ra = 15 * angle(1) - centre.ra_deg * degree;
        const long double dec = parts[4] == "-" ? -angle(5) : angle(5);
        const long double east = std::cos(dec) * std::sin(ra);
        const long double north = std::sin(dec) * std::cos(centre.dec_deg * degree) -
                                  std::cos(dec) * std::sin(centre.dec_deg * degree) * std::cos(ra);
        const long double up = centre.up_deg * degree;
        const Index x = own % field.nx - 50;
        const Index y = own / field.nx - 32;
        EXPECT_LE(std::hypot((east * std::cos(up) - north * std::sin(up)) / field.dl - x,
                             (east * std::sin(up) + north * std::cos(up)) / field.dm - y),
                  1e-3)
            << text;
      }
    }
  }
}

}  // namespace
}  // namespace startile::formats
