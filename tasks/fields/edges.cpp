// A histogram's edges, by the four operations alone: a library's logarithm differs between machines.
#include <cmath>
#include <startile/tasks/fields/result.hpp>

namespace startile::fields {

namespace {

// IEEE's 128 bits, on every machine.
#if __LDBL_MANT_DIG__ == 113
using Quad = long double;
#else
using Quad = __float128;
#endif

constexpr Quad ln2 = Quad{0x1.62e42fefa39efp-1} + Quad{0x1.abc9e3b39803fp-56};

/// ln m = 2 artanh((m - 1) / (m + 1)).
Quad log2_of(double x) {
  int exponent = 0;
  const Quad mantissa = std::frexp(x, &exponent);
  const Quad t = (mantissa - 1) / (mantissa + 1);
  Quad sum = 0;
  for (int n = 45; n > 0; n -= 2) sum = sum * t * t + Quad{1} / n;
  return exponent + 2 * t * sum / ln2;
}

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
