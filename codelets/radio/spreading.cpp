#include <algorithm>
#include <functional>
#include <numbers>
#include <startile/codelets/radio/maths.hpp>
#include <startile/codelets/radio/spreading.hpp>
#include <startile/runtime/detail/numerics.hpp>

namespace startile::radio::detail {

namespace {

constexpr double pi = std::numbers::pi;
using Function = std::function<double(double)>;
using startile::detail::ChebyshevInterpolation;

double bessel_i0(double x) {
  double sum = 1;
  double term = 1;
  for (int k = 1; term > 1e-17 * sum; ++k) sum += term *= x * x / (4.0 * k * k);
  return sum;
}

/// Returns the kernel's shape as a function on [-1, 1], whose value in the middle is 1.
Function shape_of(Kernel kernel, int support, double oversampling) {
  const double c = pi * support * (1 - 0.5 / oversampling);
  if (kernel == Kernel::gauss) return [c](double z) { return std::exp(-c * z * z / 2); };
  if (kernel == Kernel::kaiser_bessel) {
    const double beta = std::sqrt(c * c - 0.8 * pi * pi);
    return [beta, peak = bessel_i0(beta)](double z) { return bessel_i0(beta * std::sqrt(1 - z * z)) / peak; };
  }
  // The exponential of a semicircle. A power slightly above its 1/2, found by search, has a third of the error.
  struct Tuned {
    int widest;
    double factor;
    double power;
  };
  constexpr std::array<Tuned, 7> table{{{4, 0.84, 0.525},
                                        {5, 0.86, 0.525},
                                        {6, 0.89, 0.52},
                                        {7, 0.906, 0.517},
                                        {10, 0.915, 0.515},
                                        {14, 0.935, 0.51},
                                        {MAX_SUPPORT, 0.96, 0.505}}};
  const Tuned tuned =
      *std::find_if(table.begin(), table.end(), [&](const Tuned& row) { return support <= row.widest; });
  const double beta = c * tuned.factor;
  const double power = tuned.power;
  return [beta, power](double z) { return std::exp(beta * std::expm1(power * std::log1p(-z * z))); };
}

/// `taper` is given turns per cell, above 0.
Correction correction_from(double oversampling, const Function& taper) {
  Correction correction{0.5 / oversampling, {}, 0};
  const std::vector<double> terms = ChebyshevInterpolation(CORRECTION_TERMS).of([&](double s) {
    return taper(correction.reach * std::sqrt((s + 1) / 2));
  });
  std::copy(terms.rbegin(), terms.rend(), std::begin(correction.terms));
  return correction;
}

}  // namespace

Spreading::Spreading(Kernel kernel, int cells, double oversampling)
    : support(cells), degree(std::min(cells + 2, MAX_TAP_TERMS - 1)), taps(std::size_t{MAX_SUPPORT} * (degree + 1)) {
  const Function shape = shape_of(kernel, support, oversampling);
  const ChebyshevInterpolation tap(degree + 1);
  for (int k = 0; 2 * k < support; ++k) {
    const std::vector<double> terms = tap.of([&](double x) { return shape((2 * k + 1 - support - x) / support); });
    for (int d = 0; d <= degree; ++d) {
      taps[d * MAX_SUPPORT + k] = terms[degree - d];
      taps[d * MAX_SUPPORT + support - 1 - k] = (degree - d) % 2 == 0 ? terms[degree - d] : -terms[degree - d];
    }
  }

  auto nodes = startile::detail::gauss_legendre(2 * (support + 8));
  nodes.resize(nodes.size() / 2);  // The shape is even, so the positive nodes are enough.
  for (auto& node : nodes) {
    const double value = shape(node.x);
    node.weight *= support * value;
    energy_ += node.weight * value;
  }
  correction = correction_from(oversampling, [&](double t) {
    double sum = 0;
    for (const auto& node : nodes) sum += node.weight * std::cos(pi * support * node.x * t);
    return sum;
  });
}

double projection_taper(double t) {
  constexpr double beta = 9.4;
  return bessel_i0(beta * std::sqrt(1 - 4 * t * t)) / bessel_i0(beta);
}

Correction projection_correction(int oversample, double oversampling) {
  return correction_from(oversampling, [&](double t) {
    return projection_taper(t) * std::sin(pi * t / oversample) / (pi * t / oversample);
  });
}

// It judges the polynomials that the kernels use, so their own errors count too.
double Spreading::error() const {
  constexpr int places = 12;
  constexpr int steps = 24;
  double worst = 0;
  for (int place = 0; place <= places; ++place) {
    const double x = 1.0 * place / places;  // The other half is its mirror image.
    std::array<double, MAX_SUPPORT> values{};
    for (std::size_t i = 0; i < taps.size(); ++i) values[i % MAX_SUPPORT] = values[i % MAX_SUPPORT] * x + taps[i];
    for (int step = 0; step <= steps; ++step) {
      const double t = correction.reach * std::sin(pi / 2 * step / steps);
      const std::complex<double> next = std::polar(1.0, 2 * pi * t);
      std::complex<double> sum = 0;
      for (int k = support - 1; k >= 0; --k) sum = sum * next + values[k];
      sum *= std::polar(1.0, pi * t * (1 - support - x));
      worst = std::max(worst, std::norm(1.0 - sum / Maths<double>::kernel_transform(correction, t)));
    }
  }
  return std::sqrt(worst);
}

double Spreading::magnification() const {
  return std::pow(std::sqrt(energy_) / std::abs(Maths<double>::kernel_transform(correction, correction.reach)), 3);
}

}  // namespace startile::radio::detail
