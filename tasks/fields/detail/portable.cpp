#include <cmath>
#include <startile/tasks/fields/detail/portable.hpp>

namespace startile::fields::detail {

// ln m = 2 artanh((m - 1) / (m + 1)).
Quad log2_of(double x) {
  int exponent = 0;
  const Quad mantissa = std::frexp(x, &exponent);
  const Quad t = (mantissa - 1) / (mantissa + 1);
  Quad sum = 0;
  for (int n = 45; n > 0; n -= 2) sum = sum * t * t + Quad{1} / n;
  return exponent + 2 * t * sum / ln2;
}

// By Taylor's series.
SineAndCosine sine_and_cosine(double angle) {
  const Quad square = Quad{angle} * angle;
  Quad sine = 1;
  Quad cosine = 1;
  for (int n = 56; n > 0; n -= 2) {
    sine = 1 - sine * square / (n * (n + 1));
    cosine = 1 - cosine * square / (n * (n - 1));
  }
  return {static_cast<double>(sine * angle), static_cast<double>(cosine)};
}

}  // namespace startile::fields::detail
