#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <startile/apps/cli/formats/gantt.hpp>
#include <startile/apps/cli/formats/sweep_page.hpp>
#include <startile/apps/formats/chart.hpp>
#include <startile/apps/formats/text.hpp>

namespace startile::formats {

namespace {

constexpr std::string_view style = R"(body { max-width: 1100px }
table { border-collapse: collapse; width: 100% }
th, td { padding: 3px 8px; text-align: right; white-space: nowrap; border-bottom: 1px solid #eee }
.words { text-align: left; white-space: normal; overflow-wrap: anywhere }
td svg { width: 300px; height: 16px; display: block }
p.note { text-align: left; margin: 6px 0; font-size: 13px }
figure { margin: 14px 0 }
figcaption { text-align: left; overflow-wrap: anywhere }
i { display: inline-block; width: 10px; height: 10px; margin-right: 4px }
.interval { stroke: #111; stroke-width: 1.5 }
)";

/// Student's t for 95%, two-sided. From 5 degrees of freedom on, its expansion is good to 0.2%.
double t_factor(Index freedom) {
  constexpr std::array first{12.706, 4.303, 3.182, 2.776};
  const double x = 1 / static_cast<double>(freedom);
  return freedom <= std::ssize(first) ? first.at(freedom - 1) : 1.960 + x * (2.372 + x * (2.822 + x * 2.556));
}

struct Standing {
  Combination of;
  std::string label = {};
  std::vector<const SweepRun*> good = {};  ///< The fastest first.
  Index runs = 0;
  double mean = HUGE_VAL;
  double margin = 0;  ///< Half the width of the mean's 95% interval; 0 from one run.
  double bound = 0;

  [[nodiscard]] std::string seconds() const { return good.empty() ? "-" : fmt::format("{:.4g}", mean); }
  [[nodiscard]] std::string interval() const { return good.size() < 2 ? "-" : fmt::format("{:.2g}", margin); }
  [[nodiscard]] std::string distance() const {
    return bound > 0 ? fmt::format("{:.1f}%", 100 * (mean / bound - 1)) : "-";
  }
  [[nodiscard]] std::string count() const { return fmt::format("{} of {}", good.size(), runs); }
};

/// By the settings that differ between the runs; or if none does, by those that were given.
std::string label_of(const Combination& own, const std::vector<SweepRun>& runs) {
  using C = Combination;
  std::array<std::vector<std::string>, 2> words;
  for (const auto& [name, member] :
       {std::pair("sched", &C::sched), std::pair("tile", &C::tile), std::pair("devices", &C::devices),
        std::pair("threads", &C::threads), std::pair("ranks", &C::ranks)}) {
    const std::string& value = own.*member;
    const bool varies =
        std::ranges::any_of(runs, [&, member = member](const SweepRun& run) { return run.of.*member != value; });
    if (varies || !value.empty())
      words[varies ? 0 : 1].push_back(fmt::format("{} {}", name, value.empty() ? "default" : value));
  }
  return fmt::format("{}", fmt::join(words[words[0].empty() ? 1 : 0], ", "));
}

std::vector<Standing> ranking_of(const std::vector<SweepRun>& runs) {
  std::vector<Standing> ranking;
  for (const SweepRun& run : runs) {
    auto own = std::ranges::find(ranking, run.of, &Standing::of);
    if (own == ranking.end()) own = ranking.insert(own, {run.of, label_of(run.of, runs)});
    ++own->runs;
    if (run.is_ok()) own->good.push_back(&run);
  }
  for (Standing& each : ranking) {
    if (each.good.empty()) continue;
    std::ranges::sort(each.good, {}, &SweepRun::seconds);
    const auto count = static_cast<double>(each.good.size());
    each.mean = 0;
    for (const SweepRun* run : each.good) each.mean += run->seconds / count, each.bound += run->bound / count;
    double squares = 0;
    for (const SweepRun* run : each.good) squares += std::pow(run->seconds - each.mean, 2);
    if (count > 1) each.margin = t_factor(std::ssize(each.good) - 1) * std::sqrt(squares / (count - 1) / count);
  }
  std::ranges::stable_sort(ranking, {}, &Standing::mean);
  return ranking;
}

std::string bar_of(const Standing& each, double longest) {
  if (each.good.empty() || longest <= 0) return "";
  const auto x = [&](double seconds) { return std::clamp(300 * seconds / longest, 0.0, 300.0); };
  return fmt::format(
      R"(<svg viewBox="0 0 300 16"><rect width="{:.1f}" height="16" fill="#a9c4e8"/>)"
      R"(<path class="odd" d="M{:.1f} 0V16"/><path class="interval" d="M{:.1f} 3v10m0 -5H{:.1f}m0 -5v10"/></svg>)",
      x(each.mean), x(each.bound), x(each.mean - each.margin), x(each.mean + each.margin));
}

std::string ranking_table(const std::vector<Standing>& ranking) {
  double longest = 0;
  for (const Standing& each : ranking) longest = std::max(longest, each.good.empty() ? 0 : 1.15 * each.mean);
  std::string text =
      R"(<h2>Ranking</h2><table id="ranking"><tr><th></th><th class="words">Combination</th><th>Runs</th><th>Seconds</th>)"
      "<th>±</th><th>Bound</th><th>Over the bound</th><th></th></tr>\n";
  for (std::size_t n = 0; n < ranking.size(); ++n) {
    const Standing& each = ranking[n];
    text += fmt::format(
        R"(<tr><td>{}</td><td class="words">{}</td><td>{}</td><td>{}</td><td>{}</td><td>{}</td><td>{}</td><td>{}</td></tr>)"
        "\n",
        n + 1, escaped(each.label), each.count(), each.seconds(), each.interval(),
        each.good.empty() ? "-" : fmt::format("{:.4g}", each.bound), each.distance(), bar_of(each, longest));
  }
  return text +
         R"(</table><p class="note">Seconds are the mean of <code>compute</code> over the runs that ended well, )"
         "with its 95% confidence interval by Student's t. The dashed line is the bound.</p>\n";
}

std::string failure_table(const std::vector<SweepRun>& runs) {
  std::string rows;
  for (const SweepRun& run : runs) {
    if (run.is_ok()) continue;
    rows += fmt::format(R"(<tr><td>{}</td><td class="words">{}</td><td>{}</td><td class="words">{}</td></tr>)"
                        "\n",
                        escaped(run.name), escaped(label_of(run.of, runs)), escaped(run.status), escaped(run.message));
  }
  return rows.empty() ? "" : R"(<h2>Runs that did not end well</h2><table id="failures">)" + rows + "</table>\n";
}

}  // namespace

std::string ranking_text(const SweepFolder& folder) {
  constexpr auto row = "{:>10} {:>9} {:>10} {:>10}  {}\n";
  std::string text = fmt::format(row, "seconds", "+-", "over bound", "runs", "combination");
  for (const Standing& each : ranking_of(folder.runs()))
    text += fmt::format(row, each.seconds(), each.interval(), each.distance(), each.count(), on_one_line(each.label));
  return text;
}

std::string sweep_page(const SweepFolder& folder) {
  const std::vector<Standing> ranking = ranking_of(folder.runs());
  std::string page = page_start(fmt::format("Sweep of startile {}", fmt::join(folder.command(), " ")), style) +
                     ranking_table(ranking) + failure_table(folder.runs());
  page += R"(<h2>The median run of each</h2><p class="note">They share one time axis, unless one is over three times )"
          "as long as the first. A chart shows at most 128 workers, and of <code>bench</code> the last run of its last "
          "workload.</p>\n";
  const auto median_of = [](const Standing& each) { return each.good[(each.good.size() - 1) / 2]; };
  const auto traced = [&](const SweepRun& run) {
    const std::optional<RunReport> report = read_run_report(folder.file_of(run, "-report.json"));
    return report ? report->timed.back() : std::pair(run.seconds, run.bound);
  };
  double axis = 0;
  for (const Standing& each : ranking) {
    if (!each.good.empty() && each.mean <= 3 * ranking[0].mean) axis = std::max(axis, traced(*median_of(each)).first);
  }
  Palette palette;
  for (const Standing& each : ranking) {
    if (each.good.empty()) continue;
    const SweepRun& run = *median_of(each);
    const auto [seconds, bound] = traced(run);
    page += fmt::format("<figure><figcaption>{} (run {}, {:.4g} s)</figcaption>{}</figure>\n", escaped(each.label),
                        escaped(run.name), seconds,
                        gantt_chart(folder.file_of(run, "-trace.json"), std::max(axis, seconds), bound, palette));
  }
  return page + std::string(page_end);
}

}  // namespace startile::formats
