// A histogram's edges, by the four operations alone: a library's logarithm differs between machines.
#include <cmath>
#include <startile/tasks/fields/detail/portable.hpp>
#include <startile/tasks/fields/result.hpp>

namespace startile::fields {

namespace {

using namespace detail;

/// value * 2^x
double raised(double value, Quad x) {
  const double whole = std::round(static_cast<double>(x));
  const Quad rest = (x - whole) * ln2;
  Quad sum = 1;
  for (int n = 18; n > 0; --n) sum = 1 + sum * rest / n;
  int exponent = 0;
  const double mantissa = std::frexp(value, &exponent);
  return std::ldexp(static_cast<double>(mantissa * sum), exponent + static_cast<int>(whole));
}

}  // namespace

double Histogram::edge(Index n) const {
  const auto bins = static_cast<double>(counts.size());
  const auto place = static_cast<double>(n);
  if (place >= bins) return hi;
  if (is_logarithmic) return raised(lo, (log2_of(hi) - log2_of(lo)) * place / bins);
  if (std::isfinite(hi - lo)) return place * ((hi - lo) / bins) + lo;
  return 2 * (place * ((hi / 2 - lo / 2) / bins) + lo / 2);
}

}  // namespace startile::fields
