#include <algorithm>
#include <functional>
#include <numbers>
#include <startile/codelets/radio/maths.hpp>
#include <startile/codelets/radio/spreading.hpp>
#include <utility>

namespace startile::radio::detail {

namespace {

constexpr double pi = std::numbers::pi;
using Function = std::function<double(double)>;

double bessel_i0(double x) {
  double sum = 1;
  double term = 1;
  for (int k = 1; term > 1e-17 * sum; ++k) sum += term *= x * x / (4.0 * k * k);
  return sum;
}

/// On [-1, 1], with 1 in the middle.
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

/// Polynomials through the Chebyshev nodes of [-1, 1].
class Interpolation {
 public:
  explicit Interpolation(int terms) : terms_(terms), cosines_(std::size_t{4} * terms) {
    for (std::size_t i = 0; i < cosines_.size(); ++i)
      cosines_[i] = std::cos(std::numbers::pi_v<long double> * i / (2 * terms));
  }

  /// Highest power first.
  [[nodiscard]] std::vector<double> of(const Function& function) const {
    std::vector<double> values(terms_);
    for (int node = 0; node < terms_; ++node) values[node] = function(static_cast<double>(cosines_[2 * node + 1]));
    std::vector<long double> powers(terms_);
    std::vector<long double> chebyshev(terms_ + 1);
    std::vector<long double> previous(terms_ + 1);
    chebyshev[0] = previous[1] = 1;
    for (int order = 0; order < terms_; ++order) {
      long double weight = 0;
      for (int node = 0; node < terms_; ++node)
        weight += values[node] * cosines_[order * (2 * node + 1) % (4 * terms_)];
      weight *= (order == 0 ? 1.0L : 2.0L) / terms_;
      for (int k = 0; k < terms_; ++k) {
        powers[k] += weight * chebyshev[k];
        previous[k] = (k > 0 ? 2 * chebyshev[k - 1] : 0) - previous[k];
      }
      chebyshev.swap(previous);
    }
    return {powers.rbegin(), powers.rend()};
  }

 private:
  int terms_;
  std::vector<long double> cosines_;
};

/// `taper` is given turns per cell, above 0.
Correction correction_from(double oversampling, const Function& taper) {
  Correction correction{0.5 / oversampling, {}, 0};
  const std::vector<double> terms =
      Interpolation(CORRECTION_TERMS).of([&](double s) { return taper(correction.reach * std::sqrt((s + 1) / 2)); });
  std::copy(terms.begin(), terms.end(), std::begin(correction.terms));
  return correction;
}

struct Node {
  double z;
  double weight;
};

/// The positive half of the Gauss-Legendre rule of 2·`half` nodes.
std::vector<Node> legendre_nodes(int half) {
  const int count = 2 * half;
  std::vector<Node> nodes(half);
  for (int i = 0; i < half; ++i) {
    double z = std::cos(pi * (i + 0.75) / (count + 0.5));
    double slope = 0;
    for (int step = 0; step < 4; ++step) {
      double lower = 0;
      double value = 1;
      for (int k = 0; k < count; ++k) lower = std::exchange(value, ((2 * k + 1) * z * value - k * lower) / (k + 1));
      slope = count * (z * value - lower) / (z * z - 1);
      z -= value / slope;
    }
    nodes[i] = {z, 2 / ((1 - z * z) * slope * slope)};
  }
  return nodes;
}

}  // namespace

Spreading::Spreading(Kernel kernel, int cells, double oversampling)
    : support(cells), degree(std::min(cells + 2, MAX_TAP_TERMS - 1)), taps(std::size_t{MAX_SUPPORT} * (degree + 1)) {
  const Function shape = shape_of(kernel, support, oversampling);
  const Interpolation tap(degree + 1);
  for (int k = 0; 2 * k < support; ++k) {
    const std::vector<double> terms = tap.of([&](double x) { return shape((2 * k + 1 - support - x) / support); });
    for (int d = 0; d <= degree; ++d) {
      taps[d * MAX_SUPPORT + k] = terms[d];
      taps[d * MAX_SUPPORT + support - 1 - k] = (degree - d) % 2 == 0 ? terms[d] : -terms[d];
    }
  }

  std::vector<Node> nodes = legendre_nodes(support + 8);
  for (Node& node : nodes) {
    const double value = shape(node.z);
    node.weight *= support * value;
    energy_ += node.weight * value;
  }
  correction = correction_from(oversampling, [&](double t) {
    double sum = 0;
    for (const Node& node : nodes) sum += node.weight * std::cos(pi * support * node.z * t);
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
