#include <cmath>
#include <complex>
#include <numbers>
#include <startile/apps/lens/formats/bayes_columns.hpp>
#include <startile/apps/lens/formats/fit/model_text.hpp>
#include <startile/apps/lens/mock_cluster.hpp>

namespace startile::bench {

namespace {

constexpr double pi = std::numbers::pi;

/// A position on the sky, as x + iy.
using Spot = std::complex<double>;

double scattered(int n, int prime) { return std::fmod(n * std::sqrt(prime), 1.0); }

/// Returns one plane's deflection, from the standard library's atan and atanh, with no code shared with the kernels.
std::array<double, 2> plane_deflection(const lens::Model& model, double z, double x, double y) {
  std::array<double, 2> alpha{};
  for (const lens::Halo& h : model.halos) {
    if (h.z != z) continue;
    const double q = std::sqrt((1 - h.ellipticity) / (1 + h.ellipticity));
    const double k = std::sqrt(1 - q * q);
    const double c = std::cos(h.angle_deg * pi / 180);
    const double s = std::sin(h.angle_deg * pi / 180);
    const double u = c * (x - h.x_arcsec) + s * (y - h.y_arcsec);
    const double v = c * (y - h.y_arcsec) - s * (x - h.x_arcsec);
    double weight = 6 * 7.209970e-6 * h.v_disp_km_s * h.v_disp_km_s * 2 * q / (1 + q) * h.cut_arcsec /
                    (h.cut_arcsec - h.core_arcsec) / k;
    for (const double radius : {h.core_arcsec, h.cut_arcsec}) {
      const double scaled = 2 * radius / (1 + q);
      const double w = std::sqrt(q * q * (scaled * scaled + u * u) + v * v);
      const double along = weight * std::atan(k * u / (w + scaled));
      const double across = weight * std::atanh(k * v / (w + q * q * scaled));
      alpha[0] += c * along - s * across;
      alpha[1] += s * along + c * across;
      weight = -weight;
    }
  }
  return alpha;
}

/// The lens equation of one source redshift, with derivatives by finite differences.
class PlainRays {
 public:
  PlainRays(const lens::Model& model, double z_source)
      : model_(model), ratio_(model.cosmology.distance_ratio(0.4, z_source)) {}

  [[nodiscard]] Spot source_of(Spot at) const {
    const auto [x, y] = plane_deflection(model_, 0.4, at.real(), at.imag());
    return at - ratio_ * Spot(x, y);
  }
  [[nodiscard]] double determinant(Spot at) const { return cross(slope(at, 1), slope(at, {0, 1})); }

  /// Returns the image to which Newton's method leads from `at`, if it leads to one.
  [[nodiscard]] std::optional<Spot> image_of(Spot source, Spot at) const {
    for (int n = 0; n < 20; ++n) {
      const Spot miss = source - source_of(at);
      if (std::abs(miss) < 1e-9) return at;
      const Spot by_x = slope(at, 1);
      const Spot by_y = slope(at, {0, 1});
      const Spot step = Spot(cross(miss, by_y), cross(by_x, miss)) / cross(by_x, by_y);
      at += step / std::max(1.0, std::abs(step) / 3);
    }
    return std::nullopt;
  }

 private:
  static double cross(Spot a, Spot b) { return (std::conj(a) * b).imag(); }
  [[nodiscard]] Spot slope(Spot at, Spot way) const {
    return (source_of(at + 1e-5 * way) - source_of(at - 1e-5 * way)) / 2e-5;
  }

  const lens::Model& model_;
  double ratio_;
};

/// Returns the n-th source's images that lie clear of the galaxies and the critical curves, with errors of 0.1 arcsec.
lens::System mock_system(const lens::Model& model, int n) {
  lens::System system{{}, 1.5 + 3 * scattered(n, 13)};
  const PlainRays rays(model, system.z_source);
  const Spot source = Spot(-7, 5) + std::polar(7 * std::sqrt(scattered(n, 17)), 2 * pi * scattered(n, 19));
  std::vector<Spot> found;
  for (int start = 0; start < 8; ++start) {
    const std::optional<Spot> image = rays.image_of(source, Spot(-5, 4) + std::polar(22.0, start * pi / 4));
    if (!image || std::abs(rays.determinant(*image)) < 0.08) continue;
    const auto is_near = [&](Spot other) { return std::abs(other - *image) < 2.5; };
    const auto is_beside = [&](const lens::Halo& halo) { return is_near({halo.x_arcsec, halo.y_arcsec}); };
    if (std::ranges::any_of(found, is_near) || std::ranges::any_of(model.halos, is_beside)) continue;
    const Spot seen = found.emplace_back(*image) + std::polar(0.1, 2 * pi * scattered(8 * n + start, 23));
    system.images.push_back({seen.real(), seen.imag()});
  }
  return system;
}

}  // namespace

lens::Model cluster(int count, int planes) {
  const auto halo = [](double x, double y, double e, double angle, double core, double cut, double v_disp) {
    return lens::Halo{lens::Profile::dpie, 0.4, x, y, e, angle, v_disp, core, cut};
  };
  lens::Model model{{halo(0, 0, 0.5, 30, 12, 200, 950), halo(-25, 18, 0.3, 110, 8, 200, 600)}};
  for (int i = 1; i <= count - 2; ++i) {
    const auto uniform = [i](int prime) { return scattered(i, prime); };
    const double size = std::pow(10, -uniform(5));
    model.halos.push_back(halo(100 * uniform(2) * std::cos(2 * pi * uniform(3)),
                               100 * uniform(2) * std::sin(2 * pi * uniform(3)), 0.6 * uniform(7), 180 * uniform(11),
                               0.03 * size, 8 * size, 180 * std::sqrt(size)));
  }
  for (int i = 1; i < count && planes == 2; i += 2) model.halos[i].z = 0.9;
  return model;
}

std::array<double, 2> plain_deflection(const lens::Model& model, double x, double y) {
  static const double ratio = model.cosmology.distance_ratio(0.4, 0.9);
  const auto near = plane_deflection(model, 0.4, x, y);
  const auto far = plane_deflection(model, 0.9, x - ratio * near[0], y - ratio * near[1]);
  return {near[0] + far[0], near[1] + far[1]};
}

MockFit mock_fit(int halos, int systems, int forme) {
  MockFit mock{{{cluster(halos, 1)}, {{}, forme}}, {}};
  lens::FitProblem& problem = mock.problem;
  const lens::Model& model = problem.lens.model;
  lens::Potfile& potfile = problem.lens.potfiles.emplace_back(lens::Potfile{{180, 8}});
  for (std::size_t n = 2; n < model.halos.size(); ++n)
    potfile.members.push_back({n, std::pow(model.halos[n].cut_arcsec / 8, 2)});
  const auto vary = [&](lens::Quantity quantity, std::size_t owner, double truth, double reach) {
    const lens::Variable variable{quantity, owner};
    const std::string name =
        quantity == lens::Quantity::redshift ? "a redshift" : formats::column_name(model, variable);
    problem.parameters.push_back({name, variable, {lens::Prior::Kind::flat, truth - reach, truth + reach}});
    mock.truth.push_back(truth);
  };
  for (const std::size_t n : {0, 1}) {
    const lens::Halo& halo = model.halos[n];
    vary(lens::Quantity::x, n, halo.x_arcsec, 5);
    vary(lens::Quantity::y, n, halo.y_arcsec, 5);
    vary(lens::Quantity::ellipticity, n, halo.ellipticity, 0.2);
    vary(lens::Quantity::angle, n, halo.angle_deg, 30);
    vary(lens::Quantity::core, n, halo.core_arcsec, 5);
    vary(lens::Quantity::v_disp, n, halo.v_disp_km_s, 200);
  }
  vary(lens::Quantity::galaxy_cut, 0, potfile.scaling.cut_arcsec, 5);
  vary(lens::Quantity::galaxy_v_disp, 0, potfile.scaling.v_disp_km_s, 50);
  std::vector<lens::System>& kept = problem.observed.systems;
  for (int n = 1; std::ssize(kept) < systems; ++n) {
    const lens::System system = mock_system(model, n);
    if (system.images.size() < 2) continue;
    kept.push_back(system);
    if (kept.size() % 4 != 0) continue;
    vary(lens::Quantity::redshift, 0, system.z_source, 0.5);
    problem.parameters.back().systems = {kept.size() - 1};
  }
  return mock;
}

double plain_chi2(const lens::FitProblem& problem, std::span<const double> values) {
  const lens::Model model = problem.family().at(values).model;
  const std::vector<double> redshifts = formats::redshifts_at(problem, values);
  double sum = 0;
  for (std::size_t s = 0; s < redshifts.size(); ++s) {
    const PlainRays rays(model, redshifts[s]);
    std::vector<Spot> images;
    for (const lens::Offset& at : problem.observed.systems[s].images) images.emplace_back(at.x_arcsec, at.y_arcsec);
    Spot source;
    for (const Spot seen : images) source += rays.source_of(seen) / static_cast<double>(images.size());
    for (const Spot seen : images) {
      sum += problem.observed.forme < 0 ? std::norm(rays.image_of(source, seen).value_or(NAN) - seen)
                                        : std::norm(source - rays.source_of(seen)) / std::abs(rays.determinant(seen));
    }
  }
  return sum / std::pow(problem.observed.sigpos_arcsec, 2);
}

}  // namespace startile::bench
