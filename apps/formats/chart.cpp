#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <startile/apps/formats/chart.hpp>
#include <startile/apps/formats/text.hpp>

namespace startile::formats {

namespace {

/// From blue to orange, since curves mostly follow one another in time.
std::string colour_of(std::size_t n, std::size_t count) {
  return fmt::format("hsl({} 65% 45%)", 215 + (count > 1 ? 175 * n / (count - 1) : 0));
}

constexpr double left = 84;
constexpr double right = 416;
constexpr double top = 12;
constexpr double bottom = 212;

/// Maps values to places on a chart. It computes in long double, since the difference of two doubles may overflow.
class Axis {
 public:
  Axis(const Chart& chart, int which, double from, double to)
      : is_logarithmic_(which == 0 ? chart.x_is_logarithmic : chart.y_is_logarithmic), from_(from), to_(to) {
    for (const Curve& curve : chart.curves) {
      for (const auto& point : curve.points) {
        if (!can_show(point[which])) continue;
        if (point[which] < 0) sign_ = -1;
        least_ = std::min(least_, scaled(point[which]));
        most_ = std::max(most_, scaled(point[which]));
      }
    }
    if (least_ > most_) least_ = most_ = 0;
    const long double margin = least_ != most_ ? (most_ - least_) / 25 : least_ != 0 ? std::abs(least_) / 10 : 1;
    least_ -= margin;
    most_ += margin;
  }

  [[nodiscard]] bool can_show(double value) const { return std::isfinite(value) && (value != 0 || !is_logarithmic_); }
  [[nodiscard]] double place(double value) const { return place_of_scaled(scaled(value)); }

  /// Returns the ticks' places and labels. The step between ticks is 1, 2 or 5 times a power of ten.
  [[nodiscard]] std::vector<std::pair<double, std::string>> ticks(bool are_whole = false) const {
    long double step = std::pow(10.0L, std::floor(std::log10((most_ - least_) / 5)));
    for (const long double factor : {2.0L, 2.5L, 2.0L}) step *= (most_ - least_) / step > 6 ? factor : 1;
    const long double largest = std::max(-least_, most_);
    if (are_whole || (is_logarithmic_ && most_ - least_ > 2)) step = std::max(1.0L, std::round(step));
    const int digits = is_logarithmic_ && step < 1 ? 3 - static_cast<int>(std::min(0.0L, std::log10(step * 10)))
                                                   : std::max(6, 2 + static_cast<int>(std::log10(largest / step)));
    std::vector<std::pair<double, std::string>> all;
    for (int n = 0; n < 8; ++n) {
      const long double at = (std::ceil(least_ / step) + n) * step;
      const auto value = static_cast<double>(is_logarithmic_ ? sign_ * std::pow(10.0L, sign_ * at) : at);
      if (at <= most_) all.emplace_back(place_of_scaled(at), fmt::format("{:.{}g}", value, digits));
    }
    return all;
  }

 private:
  [[nodiscard]] long double scaled(long double value) const {
    return is_logarithmic_ ? sign_ * std::log10(sign_ * value) : value;
  }
  [[nodiscard]] double place_of_scaled(long double at) const {
    return from_ + (to_ - from_) * static_cast<double>((at - least_) / (most_ - least_));
  }

  bool is_logarithmic_;
  int sign_ = 1;  // Of all values on a logarithmic axis.
  double from_;
  double to_;
  long double least_ = HUGE_VALL;
  long double most_ = -HUGE_VALL;
};

std::string drawn(const Curve& curve, const Axis& x, const Axis& y, bool marks_points) {
  std::string path;
  std::string marks;
  std::string last;
  for (const auto& [across, up] : curve.points) {
    if (!x.can_show(across)) continue;
    const std::string at = fmt::format("{:.1f} {:.1f}", x.place(across), y.can_show(up) ? y.place(up) : top);
    const std::string title = fmt::format("<title>{:.6g}: {}</title>", across, shortest(up));
    if (!y.can_show(up)) {
      marks += fmt::format(R"(<path class="odd" d="M{}V{}">{}</path>)", at, bottom, title);
      last.clear();
    } else if (curve.is_scatter) {
      marks += fmt::format(R"(<path class="dot" d="M{}h0"/>)", at);
    } else if (at != last) {
      path += (last.empty() ? 'M' : 'L') + at + (last.empty() ? "h0" : "");
      last = at;
      if (marks_points && curve.points.size() <= 40)
        marks +=
            fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="2.5">{}</circle>)", x.place(across), y.place(up), title);
    }
  }
  return fmt::format(R"(<path class="curve" d="{}"/>{})", path, marks);
}

std::string figure_of(const Chart& chart) {
  const Axis x(chart, 0, left, right);
  const Axis y(chart, 1, bottom, top);
  std::string text =
      fmt::format(R"(<figure><figcaption>{0}</figcaption><svg viewBox="0 0 440 252" role="img" aria-label="{0}">)",
                  escaped(chart.title));
  for (const auto& [at, label] : x.ticks(chart.x_is_whole)) {
    text += fmt::format(
        R"(<path class="grid" d="M{0:.1f} {1}V{2}"/><text x="{0:.1f}" y="{3}" text-anchor="middle">{4}</text>)", at,
        top, bottom, bottom + 15, label);
  }
  for (const auto& [at, label] : y.ticks()) {
    text += fmt::format(
        R"(<path class="grid" d="M{1} {0:.1f}H{2}"/><text x="{3}" y="{4:.1f}" text-anchor="end">{5}</text>)", at, left,
        right, left - 5, at + 4, label);
  }
  text += fmt::format(R"(<path class="frame" d="M{} {}V{}H{}"/><text x="{}" y="246" text-anchor="middle">{}</text>)",
                      left, top, bottom, right, (left + right) / 2, escaped(chart.x_label));
  std::string legend;
  for (std::size_t n = 0; n < chart.curves.size(); ++n) {
    const std::string colour = colour_of(n, chart.curves.size());
    text += fmt::format(R"(<g style="color:{}">{}</g>)", colour, drawn(chart.curves[n], x, y, chart.marks_points));
    if (chart.curves.size() > 1)
      legend += fmt::format(R"(<span style="color:{}">{}</span> )", colour, escaped(chart.curves[n].label));
  }
  if (text.find(R"(class="odd")") != std::string::npos)
    legend += fmt::format("<span>Dashes mark {}a NaN or an infinity.</span>", chart.y_is_logarithmic ? "a zero, " : "");
  return text + "</svg><p>" + legend + "</p></figure>\n";
}

}  // namespace

bool spans_decades(const Chart& chart, double ignored) {
  std::vector<double> values;
  for (const Curve& curve : chart.curves) {
    for (const auto& [x, y] : curve.points) {
      if (std::isfinite(y) && y != 0) values.push_back(y);
    }
  }
  if (values.empty() || (std::ranges::min(values) < 0 && std::ranges::max(values) > 0)) return false;
  for (double& value : values) value = std::abs(value);
  const auto low = values.begin() + static_cast<std::ptrdiff_t>(ignored * static_cast<double>(values.size()));
  std::ranges::nth_element(values, low);
  return std::ranges::max(values) / 100 >= *low;
}

std::string section_of(const std::string& heading, const std::vector<Chart>& charts) {
  std::string text = "<h2>" + escaped(heading) + "</h2>\n<section>\n";
  for (const Chart& chart : charts) text += figure_of(chart);
  return text + "</section>\n";
}

}  // namespace startile::formats
