#include <cmath>
#include <numeric>
#include <startile/tests/reference/fields.hpp>

namespace startile::reference {

double exact_sum(const std::vector<double>& terms) {
  const double oddities = std::accumulate(terms.begin(), terms.end(), 0.0,
                                          [](double sum, double x) { return std::isfinite(x) ? sum : sum + x; });
  if (oddities != 0) return oddities;
  constexpr int lowest = -1074 - 53;
  for (const int sign : {1, -1}) {
    std::vector<__int128> bits(2300);
    for (const double x : terms) {
      int exponent = 0;
      const double mantissa = std::frexp(sign * x, &exponent);
      bits[exponent - 53 - lowest] += static_cast<Index>(std::ldexp(mantissa, 53));
    }
    for (std::size_t n = 0; n + 1 < bits.size(); ++n) {
      bits[n + 1] += bits[n] >> 1;
      bits[n] &= 1;
    }
    if (bits.back() < 0) continue;
    int top = static_cast<int>(bits.size()) - 1;
    while (top > 53 && bits[top] == 0) --top;
    const int last = top - 52;
    Index kept = 0;
    for (int n = top; n >= last; --n) kept = 2 * kept + static_cast<Index>(bits[n]);
    const bool has_more = std::count(bits.begin(), bits.begin() + last - 1, 1) > 0;
    if (bits[last - 1] == 1 && (has_more || kept % 2 == 1)) ++kept;
    return sign * std::ldexp(static_cast<double>(kept), last + lowest);
  }
  return NAN;
}

double own_exp(double t) {
  if (std::isnan(t)) return t;
  if (t < -708 || t > 709.782712893384) return t < 0 ? 0 : HUGE_VAL;
  const double k = std::fma(t, 1.4426950408889634, 0x1.8p52) - 0x1.8p52;
  const double r = std::fma(k, -2.3190468138462996e-17, std::fma(k, -0.6931471805599453, t));
  std::array<double, 14> factorials{1};
  for (int n = 1; n < 14; ++n) factorials[n] = factorials[n - 1] * n;
  double sum = 0;
  for (int n = 13; n >= 0; --n) sum = std::fma(sum, r, 1 / factorials[n]);
  return std::ldexp(sum, static_cast<int>(k));
}

fields::Statistics statistics(const std::vector<Cell>& cells, bool skip_nan) {
  fields::Statistics s{0, 0, 0, NAN, NAN, 0, NAN, NAN, NAN, NAN, NAN};
  std::vector<double> v;
  std::vector<double> p;
  std::vector<double> e;
  for (const Cell& cell : cells) {
    s.inf += std::isinf(cell.v) ? 1 : 0;
    if (std::isnan(cell.v) && s.nan++ == 0) s.nan_at = cell.place;
    if (std::isnan(cell.v)) continue;
    if (v.empty() || cell.v < s.min) s.min = cell.v + 0, s.min_at = cell.place;
    if (v.empty() || cell.v > s.max) s.max = cell.v + 0, s.max_at = cell.place;
    v.push_back(cell.v);
    p.push_back(cell.v * cell.v);
    e.push_back(cell.e);
  }
  s.count = std::ssize(v) + (skip_nan ? 0 : s.nan);
  if (s.count == 0) s.integral = 0;
  if (s.count > std::ssize(v)) s.min = s.max = s.sum = NAN;
  if (s.count > std::ssize(v) || v.empty()) return s;
  const auto count = static_cast<double>(s.count);
  s.sum = exact_sum(v);
  s.mean = s.sum / count + 0;
  s.rms = std::sqrt(exact_sum(p) / count);
  s.rms_exp = std::sqrt(exact_sum(e) / count);
  if (std::isinf(std::ranges::max(p))) return s;
  // About the first value, whose differences from those near it are exact.
  long double mean = 0;
  for (const double x : v) mean += (static_cast<long double>(x) - v[0]) / count;
  long double squares = 0;
  for (const double x : v) squares += std::pow(static_cast<long double>(x) - v[0] - mean, 2);
  s.std = static_cast<double>(std::sqrt(squares / count));
  return s;
}

fields::Statistics weighted_statistics(const std::vector<Cell>& cells, bool skip_nan, bool is_over_volume) {
  fields::Statistics s = statistics(cells, skip_nan);
  std::vector<Cell> kept;
  std::ranges::copy_if(cells, std::back_inserter(kept), [](const Cell& cell) { return !std::isnan(cell.v); });
  if (kept.empty() || s.count > std::ssize(kept)) return s;
  const auto sum_of = [&](auto term_of) {
    std::vector<double> terms;
    for (const Cell& cell : kept) {
      const double term = term_of(cell);
      terms.push_back(std::isinf(term) ? term : cell.volume * term);
      if (std::isfinite(terms.back())) terms.push_back(std::fma(cell.volume, term, -terms.back()));
    }
    return exact_sum(terms);
  };
  s.integral = sum_of([](const Cell& cell) { return cell.v; });
  if (!is_over_volume) return s;
  const double volume = sum_of([](const Cell&) { return 1; });
  s.mean = s.rms = s.rms_exp = s.std = NAN;
  if (volume == 0) return s;
  s.mean = s.integral / volume + 0;
  s.rms = std::sqrt(sum_of([](const Cell& cell) { return cell.v * cell.v; }) / volume);
  s.rms_exp = std::sqrt(sum_of([](const Cell& cell) { return cell.e; }) / volume);
  if (std::isinf(s.rms)) return s;
  const long double centre = std::ranges::max(kept, {}, &Cell::volume).v;
  long double mean = 0;
  for (const Cell& cell : kept) mean += (cell.v - centre) * cell.volume / volume;
  long double squares = 0;
  for (const Cell& cell : kept) squares += std::pow(cell.v - centre - mean, 2) * cell.volume;
  s.std = static_cast<double>(std::sqrt(squares / volume));
  return s;
}

std::vector<Index> histogram(const std::vector<Cell>& cells, const std::vector<double>& edges) {
  std::vector<Index> counts(edges.size() + 1);
  for (const Cell& cell : cells) {
    if (std::isnan(cell.v)) continue;
    ++counts[cell.v == edges.back() ? edges.size() - 1 : std::ranges::upper_bound(edges, cell.v) - edges.begin()];
  }
  return counts;
}

}  // namespace startile::reference
