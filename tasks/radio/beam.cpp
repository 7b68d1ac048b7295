#include <array>
#include <cmath>
#include <numbers>
#include <numeric>
#include <startile/runtime/detail/numerics.hpp>
#include <startile/runtime/detail/system/units.hpp>
#include <startile/tasks/radio/beam.hpp>

namespace startile::radio {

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
Form least_squares(const std::vector<Pixel>& lobe, bool is_circular, Equation equation) {
  startile::detail::LeastSquares<3> ellipse;
  startile::detail::LeastSquares<1> circle;
  for (const Pixel& pixel : lobe) {
    const auto [slope, target] = equation(pixel);
    const auto [ll, lm, mm] = pixel.powers;
    ellipse.add({slope * ll, slope * lm, slope * mm}, target);
    circle.add({slope * (ll + mm)}, target);
  }
  if (!is_circular) return ellipse.solve({-HUGE_VAL, -HUGE_VAL, -HUGE_VAL});
  const double curvature = circle.solve({-HUGE_VAL})[0];
  return {curvature, 0, curvature};
}

}  // namespace

std::optional<Beam> fit_beam(const ImageStore& psf, const Shape& shape, bool is_circular) {
  const Index side = std::min<Index>({shape.nx, shape.ny, 256});
  std::vector<double> row(shape.nx);
  std::vector<double> middle;
  for (Index y = 0; y < side; ++y) {
    psf.read({0, shape.ny / 2 - side / 2 + y, shape.nx, 1}, View<double>{row.data(), {shape.nx}});
    std::copy_n(row.begin() + (shape.nx / 2 - side / 2), side, std::back_inserter(middle));
  }
  const std::vector<Pixel> lobe = main_lobe({middle.data(), {side, side}});
  Form form = least_squares(lobe, is_circular, [](const Pixel& pixel) {
    const double value = std::max(pixel.value, 0.01);
    return std::pair(value, -value * std::log(value));
  });
  for (int step = 0; step < 20; ++step) {  // Gauss-Newton.
    form = least_squares(lobe, is_circular, [&](const Pixel& pixel) {
      const double exponent = dot(form, pixel.powers);
      const double beam = std::exp(-exponent);
      return std::pair(beam, beam * exponent + beam - pixel.value);
    });
  }
  const double mean = (form[0] + form[2]) / 2;
  const double spread = std::hypot((form[0] - form[2]) / 2, form[1]);
  const auto width = [](double curvature) { return 2 * std::sqrt(std::numbers::ln2 / curvature); };
  const Beam beam{width(mean - spread), width(mean + spread),
                  is_circular ? 0 : std::atan2(-2 * form[1], form[0] - form[2]) * 90 / std::numbers::pi};
  return beam.major < 1e6 && beam.minor > 0 ? std::optional(beam) : std::nullopt;
}

void add_restored(const SkyModel& model, const Beam& beam, const Box& rows, View<double> pixels) {
  if (model.size() == 0) return;
  const double sine = std::sin(beam.angle_deg * startile::detail::rad_per_deg);
  const double cosine = std::cos(beam.angle_deg * startile::detail::rad_per_deg);
  // At 2.5 widths the beam is 3e-8. It is symmetric about its middle, so half of it is kept.
  const Index reach = std::min(static_cast<Index>(2.5 * beam.major) + 1, rows.nx);
  const std::span<const Component> near =
      components_in(model.layers[0], {0, rows.y - reach, rows.nx, rows.ny + 2 * reach});
  std::vector<std::vector<double>> lines(reach + 1);
  const auto line_at = [&](Index up) -> const std::vector<double>& {
    for (Index across = std::ssize(lines[up]) - reach; across <= reach; ++across) {
      const auto l = static_cast<double>(-across);
      const auto m = static_cast<double>(up);
      lines[up].push_back(std::exp2(-std::pow(2 * (m * cosine + l * sine) / beam.major, 2) -
                                    std::pow(2 * (l * cosine - m * sine) / beam.minor, 2)));
    }
    return lines[up];
  };
  for (const Component& component : near) {
    const Index x0 = component.pixel % rows.nx;
    const Index y0 = component.pixel / rows.nx;
    for (Index y = std::max(rows.y, y0 - reach); y < std::min(rows.y + rows.ny, y0 + reach + 1); ++y) {
      const double* middle = &line_at(std::abs(y - y0))[reach];
      const Index way = y < y0 ? -1 : 1;
      for (Index x = std::max<Index>(0, x0 - reach); x < std::min(rows.nx, x0 + reach + 1); ++x) {
        pixels(x, y - rows.y) += component.flux * middle[way * (x - x0)];
      }
    }
  }
}

}  // namespace startile::radio
