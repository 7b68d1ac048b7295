// Each column of a row shows the codelet that ran longest in it, so a chart's size does not grow with the tasks.
#include <fmt/format.h>

#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>
#include <startile/apps/cli/formats/gantt.hpp>
#include <startile/apps/formats/chart.hpp>

namespace startile::formats {

namespace {

constexpr int left = 110;
constexpr int columns = 860;
constexpr std::size_t most_rows = 128;

struct Row {
  std::string label;
  std::vector<std::map<std::string, double>> seconds = std::vector<std::map<std::string, double>>(columns);
};
using Rows = std::map<std::pair<int, int>, Row>;

void add_event(Rows& rows, const nlohmann::json& event, double column_seconds) {
  const std::pair<int, int> worker{event.at("pid"), event.at("tid")};
  if (event.at("ph") == "M" && rows.size() < most_rows) {
    const std::string name = event.at("args").at("name");
    rows[worker].label = fmt::format("rank {} {}", worker.first, name.substr(0, name.find(' ')));
  }
  if (event.at("ph") != "X" || !rows.contains(worker)) return;
  const double begin = std::clamp<double>(1e-6 * event.at("ts").get<double>() / column_seconds, 0, columns);
  const double end = std::clamp<double>(begin + 1e-6 * event.at("dur").get<double>() / column_seconds, 0, columns);
  for (int c = static_cast<int>(begin); c < end; ++c)
    rows[worker].seconds[c][event.at("name")] += std::min<double>(end, c + 1) - std::max<double>(begin, c);
}

/// Our traces have an event on each line.
Rows read_rows(const std::filesystem::path& trace, double seconds) {
  Rows rows;
  std::ifstream file(trace);
  for (std::string line; std::getline(file, line);) {
    if (line.ends_with(',')) line.pop_back();
    try {
      if (line.starts_with(R"({"ph")")) add_event(rows, nlohmann::json::parse(line), seconds / columns);
    } catch (const nlohmann::json::exception&) {
      return {};
    }
  }
  return rows;
}

/// Empty for a column that was mostly idle.
std::string busiest_in(const std::map<std::string, double>& column) {
  double sum = 0;
  std::pair<double, std::string> most;
  for (const auto& [codelet, share] : column) {
    sum += share;
    most = std::max(most, {share, codelet});
  }
  return sum < 0.25 ? "" : most.second;
}

std::string time_axis(double seconds, int height) {
  double step = std::pow(10, std::floor(std::log10(seconds / 5)));
  for (const double factor : {2.0, 2.5, 2.0}) step *= seconds / step > 10 ? factor : 1;
  std::string text;
  for (int n = 0; n * step <= seconds; ++n) {
    text += fmt::format(
        R"(<path class="grid" d="M{0:.1f} 0V{1}"/><text x="{0:.1f}" y="{2}" text-anchor="middle">{3:.4g} s</text>)",
        left + columns * n * step / seconds, height, height + 14, n * step);
  }
  return text;
}

}  // namespace

std::string Palette::colour_of(const std::string& codelet) {
  const std::size_t n = numbers_.try_emplace(codelet, numbers_.size()).first->second;
  return fmt::format("hsl({} 60% {}%)", (215 + 137 * n) % 360, 42 + 12 * (n / 5 % 3));
}

std::string gantt_chart(const std::filesystem::path& trace, double seconds, double bound, Palette& palette) {
  const Rows rows = seconds > 0 ? read_rows(trace, seconds) : Rows();
  if (rows.empty()) return "";
  const int pitch = rows.size() > 8 ? 12 : 20;
  const int height = pitch * static_cast<int>(rows.size());
  std::string text = fmt::format(R"(<svg class="gantt" viewBox="0 0 1000 {}" role="img" aria-label="Gantt chart">{})",
                                 height + 20, time_axis(seconds, height));
  std::set<std::string> shown;
  for (int y = 0; const auto& [worker, row] : rows) {
    text += fmt::format(R"(<text x="{}" y="{}" text-anchor="end">{}</text>)", left - 6, y + pitch / 2 + 3,
                        escaped(row.label));
    for (int begin = 0, end = 0; begin < columns; begin = end) {
      const std::string codelet = busiest_in(row.seconds[begin]);
      while (end < columns && busiest_in(row.seconds[end]) == codelet) ++end;
      if (codelet.empty()) continue;
      shown.insert(codelet);
      text += fmt::format(R"(<rect x="{}" y="{}" width="{}" height="{}" fill="{}"/>)", left + begin, y, end - begin,
                          pitch - 2, palette.colour_of(codelet));
    }
    y += pitch;
  }
  text += fmt::format(R"(<path class="odd" style="stroke:#111" d="M{:.1f} 0V{}"/></svg><p>)",
                      left + columns * bound / seconds, height);
  for (const std::string& codelet : shown)
    text +=
        fmt::format(R"(<span><i style="background:{}"></i>{}</span> )", palette.colour_of(codelet), escaped(codelet));
  return text + "</p>";
}

}  // namespace startile::formats
