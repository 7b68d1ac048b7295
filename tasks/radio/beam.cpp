#include <array>
#include <cmath>
#include <numbers>
#include <numeric>
#include <startile/tasks/radio/detail/beam.hpp>

namespace startile::radio::detail {

namespace {

/// The beam is exp(−form · (l², 2lm, m²)).
using Form = std::array<double, 3>;

struct Pixel {
  Form powers;
  double value;
};

std::vector<Pixel> main_lobe(In<double> psf) {
  const Index nx = psf.shape.nx;
  const Index centre_x = nx / 2;
  const Index centre_y = psf.shape.ny / 2;
  std::vector<Pixel> lobe;
  std::vector<bool> seen(psf.size());
  for (std::vector<Index> open{centre_y * nx + centre_x}; !open.empty();) {
    const Index from = open.back();
    open.pop_back();
    for (Index step = 0; step < 9; ++step) {
      const Index x = from % nx + step % 3 - 1;
      const Index y = from / nx + step / 3 - 1;
      if (x < 0 || x >= nx || y < 0 || y >= psf.shape.ny || seen[y * nx + x]) continue;
      seen[y * nx + x] = true;
      const auto l = static_cast<double>(centre_x - x);
      const auto m = static_cast<double>(y - centre_y);
      if (psf(x, y) > 0.35 || l * l + m * m <= 2) lobe.push_back({{l * l, 2 * l * m, m * m}, psf(x, y)});
      if (psf(x, y) > 0.35) open.push_back(y * nx + x);
    }
  }
  return lobe;
}

double dot(const Form& a, const Form& b) { return std::inner_product(a.begin(), a.end(), b.begin(), 0.0); }

/// Minimises Σ (slope · (form · powers) − target)², where `equation` gives each pixel's slope and target.
template <class Equation>
Form least_squares(const std::vector<Pixel>& lobe, Equation equation) {
  std::array<Form, 3> normal{};
  Form right{};
  for (const Pixel& pixel : lobe) {
    const auto [slope, target] = equation(pixel);
    for (std::size_t i = 0; i < 3; ++i) {
      right[i] += slope * pixel.powers[i] * target;
      for (std::size_t j = 0; j < 3; ++j) normal[i][j] += slope * slope * pixel.powers[i] * pixel.powers[j];
    }
  }
  const auto cross = [](const Form& a, const Form& b) {
    return Form{a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]};
  };
  Form solution{};
  for (std::size_t i = 0; i < 3; ++i) {
    const Form dual = cross(normal[(i + 1) % 3], normal[(i + 2) % 3]);
    solution[i] = dot(dual, right) / dot(dual, normal[i]);
  }
  return solution;
}

}  // namespace

std::optional<Beam> fit_beam(In<double> psf) {
  const std::vector<Pixel> lobe = main_lobe(psf);
  Form form = least_squares(lobe, [](const Pixel& pixel) {
    const double value = std::max(pixel.value, 0.01);
    return std::pair(value, -value * std::log(value));
  });
  for (int step = 0; step < 20; ++step) {  // Gauss-Newton.
    form = least_squares(lobe, [&](const Pixel& pixel) {
      const double exponent = dot(form, pixel.powers);
      const double beam = std::exp(-exponent);
      return std::pair(beam, beam * exponent + beam - pixel.value);
    });
  }
  const double mean = (form[0] + form[2]) / 2;
  const double spread = std::hypot((form[0] - form[2]) / 2, form[1]);
  const auto width = [](double curvature) { return 2 * std::sqrt(std::numbers::ln2 / curvature); };
  const Beam beam{width(mean - spread), width(mean + spread),
                  std::atan2(-2 * form[1], form[0] - form[2]) * 90 / std::numbers::pi};
  return beam.major < 1e6 && beam.minor > 0 ? std::optional(beam) : std::nullopt;
}

}  // namespace startile::radio::detail
