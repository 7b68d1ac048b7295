#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <startile/apps/lens/formats/fit/corner.hpp>
#include <startile/apps/lens/formats/fit/tables.hpp>
#include <startile/tasks/lens/detail/contours.hpp>

namespace startile::formats {

namespace {

constexpr Index most_on_page = 12;
constexpr int corner_bins = 40;
constexpr drawing::Colour inner_colour{20, 70, 150};
constexpr drawing::Colour outer_colour{110, 165, 220};
constexpr drawing::Colour best_colour{210, 60, 30};

/// Returns a number with a true minus sign. One that is too long for a small panel gets an exponent.
std::string with_decimals(double value, double decimals) {
  const double size = std::abs(value);
  return (value < 0 ? "−" : "") + (size < 1e6
                                       ? fmt::format("{:.{}f}", size, static_cast<int>(std::clamp(decimals, 0.0, 9.0)))
                                       : fmt::format("{:.2e}", size));
}

/// Returns a tick near each quarter point of an axis, which is all that a small panel has room for.
std::vector<drawing::Tick> two_ticks(double from, double to) {
  const double power = std::floor(std::log10((to - from) / 5));
  std::vector<drawing::Tick> ticks;
  for (const double share : {0.25, 0.75}) {
    const double value = std::round(std::lerp(from, to, share) / std::pow(10, power)) * std::pow(10, power) + 0.0;
    ticks.push_back({value, with_decimals(value, -power)});
  }
  return ticks;
}

/// One parameter's samples, in the unit of its column.
struct Sampled {
  std::vector<int> bins;  ///< By sample. It is −1 for a sample outside the axis.
  drawing::Scale axis;
  double best = 0;
  std::string title;

  Sampled(const FitFile& file, const lens::FitResult& result, std::size_t p) {
    std::vector<double> values;
    for (std::size_t n = p; n < result.samples.size(); n += result.parameters.size())
      values.push_back(result.samples[n]);
    const lens::Marginal& marginal = result.parameters[p];
    values.push_back(marginal.best);
    values = lens::unwrapped(std::move(values), lens::bounds_of(file.problem, p));
    const double unit = column_units(file.problem)[p];
    best = values.back() / unit;
    values.pop_back();
    std::vector<double> sorted = values;
    std::ranges::sort(sorted);
    const double least = sorted[sorted.size() / 1000] / unit;
    const double most = sorted[sorted.size() - 1 - sorted.size() / 1000] / unit;
    const double margin = 1e-9 * (most - least) + 1e-12 * std::max(1.0, std::abs(most));
    axis = {file.problem.parameters[p].name, std::min(least, best) - margin, std::max(most, best) + margin};
    for (const double value : values) {
      const double place = (value / unit - axis.from) / (axis.to - axis.from) * corner_bins;
      bins.push_back(place >= 0 && place < corner_bins ? static_cast<int>(place) : -1);
    }
    axis.ticks = two_ticks(axis.from, axis.to);
    const double decimals = 1 - std::floor(std::log10(marginal.std / unit + 1e-9));
    title = with_decimals(marginal.mean / unit, decimals) + " ± " + with_decimals(marginal.std / unit, decimals);
  }

  /// `bin` counts from the axis's start, and may be a fraction.
  [[nodiscard]] double at(double bin) const { return std::lerp(axis.from, axis.to, bin / corner_bins); }
};

drawing::Panel histogram_panel(const Sampled& of) {
  std::array<double, corner_bins> counts{};
  for (const int bin : of.bins) {
    if (bin >= 0) ++counts[bin];
  }
  const double most = std::ranges::max(counts);
  std::vector<drawing::Point> steps;
  for (int bin = 0; bin < corner_bins; ++bin)
    steps.insert(steps.end(), {{of.at(bin), counts[bin] / most}, {of.at(bin + 1), counts[bin] / most}});
  drawing::Panel panel{of.title, of.axis, {.label = "", .from = 0, .to = 1.1, .ticks = {{0, ""}}}};
  panel.lines = {{"", inner_colour, {steps}}, {"", best_colour, {{{of.best, 0}, {of.best, 1.1}}}}};
  return panel;
}

/// The samples' counts in square bins, smoothed by about one bin.
class PairDensity {
 public:
  PairDensity(const Sampled& x, const Sampled& y) : x_(x), y_(y) {
    for (std::size_t n = 0; n < x.bins.size(); ++n) {
      if (x.bins[n] >= 0 && y.bins[n] >= 0) ++counts_[y.bins[n] * corner_bins + x.bins[n]];
    }
    smooth_ = counts_;
    for (const int stride : {1, corner_bins, 1, corner_bins, 1, corner_bins}) {
      const Cells last = smooth_;
      for (int n = 0; n < std::ssize(last); ++n) {
        const int along = n / stride % corner_bins;
        smooth_[n] =
            (2 * last[n] + last[along > 0 ? n - stride : n] + last[along + 1 < corner_bins ? n + stride : n]) / 4;
      }
    }
  }

  /// Returns the contours that hold this share of the samples.
  [[nodiscard]] std::vector<std::vector<drawing::Point>> contours(double share) const {
    using namespace lens::detail;
    const double level = level_holding(share);
    std::vector<NegativeRun> runs;
    for (int n = 0; n < std::ssize(smooth_); ++n) {
      const int column = n % corner_bins;
      if (smooth_[n] < level) continue;
      if (column > 0 && smooth_[n - 1] >= level) {
        ++runs.back().end;
      } else {
        runs.push_back({n / corner_bins, column, column + 1});
      }
    }
    const Contours signs(corner_bins, corner_bins, std::move(runs));
    const std::vector<Edge> edges = signs.crossings(2 * std::ssize(smooth_));
    const auto height = [&](const Pixel& pixel) { return smooth_[pixel.y * corner_bins + pixel.x]; };
    std::vector<std::vector<drawing::Point>> paths;
    for (const lens::detail::Chain& chain : signs.chains(edges, {})) {
      std::vector<drawing::Point>& path = paths.emplace_back();
      for (const Index crossing : chain.crossings) {
        const Edge& edge = edges[crossing];
        const double part = (level - height(edge.start())) / (height(edge.end()) - height(edge.start()));
        path.push_back(
            {x_.at(edge.x + 0.5 + (edge.is_upright ? 0 : part)), y_.at(edge.y + 0.5 + (edge.is_upright ? part : 0))});
      }
      if (chain.is_closed) path.push_back(path.front());
    }
    return paths;
  }

 private:
  using Cells = std::array<double, std::size_t{corner_bins} * corner_bins>;

  /// The level goes by the counts before smoothing, so that smoothing does not widen the contours.
  [[nodiscard]] double level_holding(double share) const {
    std::vector<std::pair<double, double>> cells;
    cells.reserve(smooth_.size());
    for (std::size_t n = 0; n < smooth_.size(); ++n) cells.emplace_back(smooth_[n], counts_[n]);
    std::ranges::sort(cells, std::greater());
    double left = share * static_cast<double>(x_.bins.size());
    for (const auto& [height, count] : cells) {
      left -= count;
      if (left <= 0) return height;
    }
    return 1e-9;
  }

  const Sampled& x_;
  const Sampled& y_;
  Cells counts_{};
  Cells smooth_{};
};

drawing::Panel pair_panel(const Sampled& x, const Sampled& y) {
  const PairDensity density(x, y);
  drawing::Panel panel{"", x.axis, y.axis};
  panel.lines = {{"68% of the samples", inner_colour, density.contours(0.68), 1.1},
                 {"95% of the samples", outer_colour, density.contours(0.95), 1.1}};
  panel.markers = {{"Best model", best_colour, drawing::Symbol::plus, {{x.best, y.best}}}};
  return panel;
}

}  // namespace

Index corner_pages(const lens::FitProblem& problem) { return ceil_div(std::ssize(problem.parameters), most_on_page); }

drawing::Figure corner_figure(const FitFile& file, const lens::FitResult& result, Index page) {
  const Index count = std::ssize(result.parameters);
  const Index pages = corner_pages(file.problem);
  std::vector<Sampled> shown;
  for (Index p = page * count / pages; p < (page + 1) * count / pages; ++p) shown.emplace_back(file, result, p);
  drawing::Figure figure{fmt::format("Posterior of {}{}", file.par.files[0].filename().string(),
                                     result.is_converged ? "" : ", NOT CONVERGED"),
                         fmt::format("{} samples, best chi2 {:.2f}, page {} of {}", result.chi2.size(),
                                     result.score.chi2, page + 1, pages)};
  figure.is_triangle = true;
  for (std::size_t row = 0; row < shown.size(); ++row) {
    for (std::size_t column = 0; column <= row; ++column) {
      drawing::Panel& panel = figure.panels.emplace_back(column == row ? histogram_panel(shown[row])
                                                                       : pair_panel(shown[column], shown[row]));
      panel.has_x_texts = row + 1 == shown.size();
      panel.has_y_texts = column == 0 && row > 0;
    }
  }
  return figure;
}

}  // namespace startile::formats
