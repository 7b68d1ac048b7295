#include <cmath>
#include <numbers>
#include <startile/tasks/sar/detail/correlation.hpp>
#include <startile/tasks/sar/detail/network.hpp>
#include <startile/tasks/sar/detail/patches.hpp>
#include <startile/tasks/sar/detail/refinement.hpp>

namespace startile::sar::detail {

namespace {

/// The patches of one measurement: a chip, or part of an overlap as the earlier and the later burst see it.
using Site = std::vector<Patch>;
using Measurements = std::vector<std::optional<Measurement>>;

constexpr Looks diversity_looks{4, 16};

/// Returns the part of a burst that all dates cover. It passes over a date that would leave less than half.
Box shared_part(const Stack& stack, Index burst) {
  const Box whole = overlap_of(stack.mosaic.bursts[burst].valid, stack.mosaic.bursts[burst].owned);
  Box shared = whole;
  for (Index date = 1; date < stack.dates(); ++date) {
    if (const Box both = overlap_of(shared, stack.covered(date, burst)); 2 * both.size() >= whole.size()) shared = both;
  }
  return shared;
}

/// Spreads chips over each burst, with at least half a chip between them.
std::vector<Site> chip_sites(const Stack& stack) {
  const Index bursts = std::ssize(stack.mosaic.bursts);
  const Index wanted = std::clamp<Index>(128 / bursts, 16, 64);
  const auto room = [](Index side) { return (side + chip_side / 2) / (chip_side * 3 / 2); };
  const auto start = [](Index n, Index count, Index side) {
    const Index between = std::max((side - count * chip_side) / (count + 1), chip_side / 2);
    return (side - count * chip_side - (count - 1) * between) / 2 + n * (chip_side + between);
  };
  std::vector<Site> sites;
  for (Index burst = 0; burst < bursts; ++burst) {
    const Box valid = shared_part(stack, burst);
    if (std::min(valid.nx, valid.ny) < chip_side) continue;
    const Index rows = std::min(room(valid.ny), std::max(wanted / 8, wanted / room(valid.nx)));
    const Index columns = std::min(room(valid.nx), wanted / rows);
    for (Index n = 0; n < rows * columns; ++n) {
      sites.push_back({{burst,
                        {valid.x + start(n % columns, columns, valid.nx), valid.y + start(n / columns, rows, valid.ny),
                         chip_side, chip_side}}});
    }
  }
  return sites;
}

std::vector<Site> overlap_sites(const Mosaic& mosaic) {
  std::vector<Site> sites;
  for (Index burst = 1; burst < std::ssize(mosaic.bursts); ++burst) {
    const PlacedBurst& earlier = mosaic.bursts[burst - 1];
    const PlacedBurst& later = mosaic.bursts[burst];
    const Box both = earlier.burst->swath == later.burst->swath ? overlap_of(earlier.valid, later.valid) : Box{};
    for (Index x = both.x - both.x % CELL_SAMPLES; x < both.x + both.nx; x += CELL_SAMPLES) {
      const Box part = overlap_of(both, {x, both.y, CELL_SAMPLES, both.ny});
      if (part.nx >= diversity_looks.samples && part.ny >= diversity_looks.lines)
        sites.push_back({{burst - 1, part}, {burst, part}});
    }
  }
  return sites;
}

/// The sums over the looks of an overlap, of q = I₁·conj(I₂) for the interferograms of its two bursts.
struct DiversitySums {
  std::array<double, 2> sum{};
  std::array<double, 2> sum_of_squares{};
  double power = 0;
  double size = 0;
  double separation = 0;  ///< The sum of |q| times the difference of the bursts' frequencies, in radians a line.

  void add(const std::complex<double>& q, double radians_per_line) {
    if (!std::isfinite(q.real() + q.imag())) return;
    const double own = q.real() * q.real() + q.imag() * q.imag();
    *this += {{q.real(), q.imag()},
              {q.real() * q.real() - q.imag() * q.imag(), 2 * q.real() * q.imag()},
              own,
              std::sqrt(own),
              std::sqrt(own) * radians_per_line};
  }
  void operator+=(const DiversitySums& other) {
    for (int part = 0; part < 2; ++part) {
      sum[part] += other.sum[part];
      sum_of_squares[part] += other.sum_of_squares[part];
    }
    power += other.power;
    size += other.size;
    separation += other.separation;
  }

  /// Returns the shift by which the phase is ambiguous, in lines.
  [[nodiscard]] double period() const { return 2 * std::numbers::pi * std::abs(size / separation); }

  [[nodiscard]] std::optional<Measurement> measurement() const {
    const std::complex<double> all(sum[0], sum[1]);
    const double phase = std::arg(all);
    const double per_line = separation / size;
    const double across =
        (power - (std::complex(sum_of_squares[0], sum_of_squares[1]) * std::polar(1.0, -2 * phase)).real()) / 2;
    const double sigma = std::sqrt(std::max(across, 0.0)) / std::abs(std::abs(all) * per_line);
    if (!(std::abs(all) >= 5 * std::sqrt(power) && sigma <= 0.001)) return std::nullopt;
    return Measurement{phase / per_line, std::max(sigma, 1e-6)};
  }
};

/// Returns the mean of the lags near their median on both axes, or nothing if there are too few.
std::optional<Measurement> mean_lag(std::vector<Shift> lags, double Shift::*axis) {
  std::erase_if(lags, [](const Shift& lag) { return std::isnan(lag.lines + lag.samples); });
  const std::size_t peaks = lags.size();
  if (peaks < 3) return std::nullopt;
  Shift median;
  for (double Shift::*one : {&Shift::lines, &Shift::samples}) {
    std::ranges::stable_sort(lags, {}, one);
    median.*one = (lags[(peaks - 1) / 2].*one + lags[peaks / 2].*one) / 2;
  }
  std::erase_if(lags, [&](const Shift& lag) {
    return std::max(std::abs(lag.lines - median.lines), std::abs(lag.samples - median.samples)) > 0.25;
  });
  if (lags.size() < 3 || 2 * lags.size() < peaks) return std::nullopt;
  const auto count = static_cast<double>(lags.size());
  double mean = 0;
  double scatter = 0;
  for (const Shift& lag : lags) mean += lag.*axis / count;
  for (const Shift& lag : lags) scatter += (lag.*axis - mean) * (lag.*axis - mean);
  return Measurement{mean, std::max(std::sqrt(scatter / (count * (count - 1))), 1e-3)};
}

/// One pass of all paired dates over some sites.
class Pass {
 public:
  Pass(Graph& graph, const std::shared_ptr<const Stack>& stack, const Network& network)
      : graph_(graph), stack_(stack), network_(network) {}

  /// Returns a result for each pair and site, on every rank. `prepare(site, patches, date)` returns what is kept of a
  /// date, and `compare(site, first, second, result)` submits a task that sets a result from two of those.
  template <class Result, class Prepare, class Compare>
  std::vector<std::vector<Result>> run(const std::vector<Site>& sites, const std::map<Index, Shift>& shifts,
                                       Prepare prepare, Compare compare) const {
    const Ranks& ranks = graph_.ranks();
    const Index begin = std::ssize(sites) * ranks.rank() / ranks.size();
    const Index end = std::ssize(sites) * (ranks.rank() + 1) / ranks.size();
    const Index pairs = std::ssize(network_.pairs);
    std::vector<Result> own((end - begin) * pairs);
    PatchSubmitter submitter(graph_, stack_, shifts, false);
    const auto measure = [&](Index site, const std::vector<SolvedPatch>& patches) {
      std::map<Index, decltype(prepare(sites[site], patches, 0))> kept;
      Index next = 0;
      for (const Network::DatePair& pair : network_.pairs) {
        for (const Index date : {pair.first, pair.second}) {
          if (!kept.contains(date)) kept.emplace(date, prepare(sites[site], patches, date));
        }
        compare(sites[site], kept.at(pair.first), kept.at(pair.second), &own[(site - begin) * pairs + next]);
        ++next;
        // Pairs come in the order of their first dates.
        if (next < pairs && network_.pairs[next].first != pair.first) kept.erase(pair.first);
      }
    };
    graph_.run([&] {
      for (Index site = begin; site < end; ++site)
        submitter.add(sites[site], [&, site](const std::vector<SolvedPatch>& patches) { measure(site, patches); });
      submitter.finish();
    });
    std::vector<std::vector<Result>> all(pairs);
    for (const std::vector<Result>& of_rank : ranks.all_gather(own)) {
      for (Index n = 0; n < std::ssize(of_rank); ++n) all[n % pairs].push_back(of_rank[n]);
    }
    return all;
  }

  [[nodiscard]] std::vector<std::vector<Shift>> lags(const std::map<Index, Shift>& shifts) const {
    const auto amplitudes = [&](const Site& site, const std::vector<SolvedPatch>& patches, Index date) {
      const Tile<Word> chip = pixels(site[0], patches[0], date);
      const Tile<float> fine = graph_.buffer<float>({2 * chip_side, 2 * chip_side});
      const auto body = [phase = stack_->local_phase(date, site[0].burst, site[0].box)](In<Word> from, Out<float> to) {
        oversample_amplitudes(from, phase, to);
      };
      graph_.io<In<Word>, Out<float>>("sar_oversample", {1}, body, chip, fine);
      return fine;
    };
    const auto correlate = [&](const Site&, const Tile<float>& first, const Tile<float>& second, Shift* lag) {
      graph_.io<In<float>, In<float>>(
          "sar_correlate", {1}, [lag](In<float> a, In<float> b) { *lag = lag_between(a, b); }, first, second);
    };
    return run<Shift>(chip_sites(*stack_), shifts, amplitudes, correlate);
  }

  [[nodiscard]] std::vector<std::vector<DiversitySums>> diversities(const std::map<Index, Shift>& shifts) const {
    using Both = std::array<Tile<Word>, 2>;
    const auto in_both_bursts = [&](const Site& site, const std::vector<SolvedPatch>& patches, Index date) {
      return Both{pixels(site[0], patches[0], date), pixels(site[1], patches[1], date)};
    };
    const auto compare = [&](const Site& site, const Both& first, const Both& second, DiversitySums* sums) {
      const Box& box = site[0].box;
      const Interfere::Args args{
          {diversity_looks.lines, diversity_looks.samples, COMPLEX64, COMPLEX64, 1}, box.nx, box.ny};
      const auto fringes = [&](int burst) {
        const Tile<Word> looks = graph_.buffer<Word>({2 * args.looks().nx, args.looks().ny});
        graph_.submit<Interfere>(args, first[burst], second[burst], looks, graph_.tile<Word>({0, 0}));
        return looks;
      };
      const double separation =
          stack_->local_phase(0, site[0].burst, box).per_line - stack_->local_phase(0, site[1].burst, box).per_line;
      const auto body = [sums, separation](In<Word> earlier, In<Word> later) {
        for (Index y = 0; y < earlier.shape.ny; ++y) {
          for (Index x = 0; x < earlier.shape.nx / 2; ++x) {
            const auto look = [&](const In<Word>& all) {
              return std::complex<double>(reinterpret_cast<const Complex*>(all.row(y))[x]);
            };
            sums->add(look(earlier) * std::conj(look(later)), separation);
          }
        }
      };
      const Both looks{fringes(0), fringes(1)};
      graph_.io<In<Word>, In<Word>>("sar_diversity", {1}, body, looks[0], looks[1]);
    };
    return run<DiversitySums>(overlap_sites(stack_->mosaic), shifts, in_both_bursts, compare);
  }

 private:
  [[nodiscard]] Tile<Word> pixels(const Patch& patch, const SolvedPatch& solved, Index date) const {
    const Tile<Word> tile = graph_.buffer<Word>({2 * patch.box.nx, patch.box.ny});
    solved.pixels(date, tile);
    return tile;
  }

  Graph& graph_;
  const std::shared_ptr<const Stack>& stack_;
  const Network& network_;
};

/// Returns each pair's azimuth shift by spectral diversity. That is ambiguous by about a tenth of a line, so the dates
/// are first moved by what the correlation has found, where that is sure enough. `shifts` has the range shifts.
Measurements by_diversity(const Pass& pass, const Network& network, const Measurements& correlated,
                          std::map<Index, Shift> shifts) {
  Measurements sure = correlated;
  for (std::optional<Measurement>& one : sure) {
    if (one && one->sigma > 0.015) one.reset();
  }
  const std::vector<std::optional<double>> coarse = network.solve(sure, &Shift::lines);
  for (auto& [date, shift] : shifts) shift.lines = coarse[date].value_or(0);
  Measurements all;
  for (const std::vector<DiversitySums>& of_sites : pass.diversities(shifts)) {
    DiversitySums sums;
    for (const DiversitySums& own : of_sites) sums += own;
    const auto [first, second] = network.pairs[all.size()];
    const std::optional<Measurement>& rough = correlated[all.size()];
    std::optional<Measurement>& fine = all.emplace_back(sums.measurement());
    if (fine) fine->value += coarse[second].value_or(0) - coarse[first].value_or(0);
    if (fine && rough && std::abs(fine->value - rough->value) > sums.period() / 2 + 3 * rough->sigma) fine.reset();
  }
  return all;
}

}  // namespace

Index refinement_pixels(const Stack& stack) {
  Index pixels = 0;
  for (const std::vector<Site>& sites : {chip_sites(stack), overlap_sites(stack.mosaic)}) {
    for (const Site& site : sites) pixels += std::ssize(site) * site[0].box.size();
  }
  return pixels;
}

void refine(Graph& graph, const std::shared_ptr<const Stack>& stack, std::vector<DateResult>& secondaries) {
  const Network network(*stack);
  if (network.pairs.empty()) return;
  const auto take = [&](const Measurements& measured, double Shift::*axis, bool DateResult::*is_refined) {
    const std::vector<std::optional<double>> shifts = network.solve(measured, axis);
    for (Index date = 1; date < stack->dates(); ++date) {
      secondaries[date - 1].shift.*axis = shifts[date].value_or(0);
      secondaries[date - 1].*is_refined = shifts[date].has_value();
    }
  };
  const Pass pass(graph, stack, network);
  std::map<Index, Shift> shifts;
  for (const Index date : network.dates) {
    if (date != 0) shifts[date] = {};
  }
  Measurements in_range;
  Measurements in_azimuth;
  for (const std::vector<Shift>& lags : pass.lags(shifts)) {
    in_range.push_back(mean_lag(lags, &Shift::samples));
    in_azimuth.push_back(mean_lag(lags, &Shift::lines));
  }
  take(in_range, &Shift::samples, &DateResult::is_range_refined);

  if (stack->request.reference.is_tops) {
    for (auto& [date, shift] : shifts) shift.samples = secondaries[date - 1].shift.samples;
    in_azimuth = by_diversity(pass, network, in_azimuth, shifts);
  }
  take(in_azimuth, &Shift::lines, &DateResult::is_azimuth_refined);
}

}  // namespace startile::sar::detail
