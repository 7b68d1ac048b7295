#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <nlohmann/json.hpp>
#include <random>
#include <startile/runtime/detail/system/json_writer.hpp>

namespace startile::detail {
namespace {

TEST(JsonWriter, PlacesCommasAndLines) {
  JsonWriter json;
  json.member("a", true).member("b", std::vector{1.0, 2.5e-7}).member("c", std::optional<int>()).key("d").open('[');
  json.line(2).open('{').close().line().value("x").line().close().member("e", std::vector<int>());
  EXPECT_EQ(json.finish(), "{\"a\": true, \"b\": [1, 2.5e-07], \"c\": null, \"d\": [\n  {},\n\"x\"\n], \"e\": []}\n");
}

TEST(JsonWriter, SpellsWhatJsonCannotHold) {
  const std::vector<double> numbers{NAN, -NAN, HUGE_VAL, -HUGE_VAL};
  EXPECT_EQ(JsonWriter().member("a", numbers).finish(), "{\"a\": [null, null, null, null]}\n");
  EXPECT_EQ(JsonWriter({}, JsonWriter::NonFinite::as_string).member("a", numbers).finish(),
            "{\"a\": [\"nan\", \"nan\", \"inf\", \"-inf\"]}\n");
  EXPECT_EQ(JsonWriter().member("é", "\xff").finish(), "{\"é\": \"\uFFFD\"}\n");
}

TEST(JsonWriter, RandomRowsAreStreamedAndReadBackExactly) {
  std::mt19937_64 random(1);
  std::string text;
  JsonWriter json([&](std::string_view piece) { text += piece; });
  json.key("rows").open('[');
  nlohmann::json rows = nlohmann::json::array();
  while (text.empty() && rows.size() < 100000) {
    std::string name(random() % 20, ' ');
    for (char& c : name) c = static_cast<char>(random() % 128);
    const auto number = std::bit_cast<double>(random());
    if (!std::isfinite(number)) continue;
    json.line().open('{').member(name, number).close();
    rows.emplace_back()[name] = number;
  }
  EXPECT_FALSE(text.empty());
  EXPECT_TRUE(nlohmann::json::parse(text + json.finish())["rows"] == rows);
}

}  // namespace
}  // namespace startile::detail
