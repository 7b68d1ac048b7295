// A histogram's edges, by the four operations alone: a library's logarithm differs between machines.
#include <cmath>
#include <numbers>
#include <startile/tasks/fields/result.hpp>

namespace startile::fields {

namespace {

constexpr long double ln2 = std::numbers::ln2_v<long double>;

/// ln m = 2 artanh((m - 1) / (m + 1)).
long double log2_of(long double x) {
  int exponent = 0;
  const long double mantissa = std::frexp(x, &exponent);
  const long double t = (mantissa - 1) / (mantissa + 1);
  long double sum = 0;
  for (int n = 45; n > 0; n -= 2) sum = sum * t * t + 1.0L / n;
  return exponent + 2 * t * sum / ln2;
}

long double exp2_of(long double x) {
  const long double whole = std::round(x);
  long double sum = 1;
  for (int n = 18; n > 0; --n) sum = 1 + sum * (x - whole) * ln2 / n;
  return std::ldexp(sum, static_cast<int>(whole));
}

}  // namespace

double Histogram::edge(Index n) const {
  const auto bins = static_cast<double>(counts.size());
  const auto place = static_cast<double>(n);
  if (place >= bins) return hi;
  if (is_logarithmic)
    return static_cast<double>(lo * exp2_of(log2_of(static_cast<long double>(hi) / lo) * place / bins));
  if (std::isfinite(hi - lo)) return place * ((hi - lo) / bins) + lo;
  return 2 * (place * ((hi / 2 - lo / 2) / bins) + lo / 2);
}

}  // namespace startile::fields
