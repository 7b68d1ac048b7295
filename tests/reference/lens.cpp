#include <cmath>
#include <map>
#include <numbers>
#include <startile/tests/reference/lens.hpp>

namespace startile::reference {

namespace {

using Real = long double;
constexpr Real big_k = 7.209970e-6L;

/// ψ and its derivatives on a halo's own axes.
struct Derivatives {
  Real psi = 0, u = 0, v = 0, uu = 0, vv = 0, uv = 0;

  void add(const Derivatives& other, Real weight) {
    psi += weight * other.psi;
    u += weight * other.u;
    v += weight * other.v;
    uu += weight * other.uu;
    vv += weight * other.vv;
    uv += weight * other.uv;
  }
};

Real big_t(Real z) {
  if (z == 0) return 1;
  return z > 0 ? std::atan(std::sqrt(z)) / std::sqrt(z) : std::atanh(std::sqrt(-z)) / std::sqrt(-z);
}

Derivatives big_i(Real q, Real radius, Real u, Real v) {
  const Real k2 = 1 - q * q;
  const Real s = 2 * radius / (1 + q);
  const Real w = std::sqrt(q * q * (s * s + u * u) + v * v);
  const Real tu = u / (w + s);
  const Real tv = v / (w + q * q * s);
  const Real d = w * ((1 + q * q) * s * s + 2 * s * w + u * u + v * v);
  Derivatives i{0,
                tu * big_t(k2 * tu * tu),
                tv * big_t(-k2 * tv * tv),
                (q * q * s * s + v * v + s * w) / d,
                (s * s + u * u + s * w) / d,
                -u * v / d};
  i.psi = u * i.u + v * i.v;
  if (s > 0) i.psi -= s / 2 * std::log(((w + s) * (w + s) + k2 * u * u) / ((1 + q) * s * (1 + q) * s));
  return i;
}

Derivatives isothermal(const lens::Halo& halo, Real u, Real v) {
  const Real q = std::sqrt((1 - Real{halo.ellipticity}) / (1 + Real{halo.ellipticity}));
  const Real b = 6 * big_k * halo.v_disp_km_s * halo.v_disp_km_s * 2 * q / (1 + q);
  Derivatives sum;
  if (halo.profile == lens::Profile::piemd || std::isinf(halo.cut_arcsec)) {
    sum.add(big_i(q, halo.core_arcsec, u, v), b);
    return sum;
  }
  Real core = halo.core_arcsec;
  Real cut = halo.cut_arcsec;
  if (std::abs(core / cut - 1) < 1e-5L) {
    const Real mean = (core + cut) / 2;
    core = mean * (1 - 1e-5L);
    cut = mean * (1 + 1e-5L);
  }
  sum.add(big_i(q, core, u, v), b * halo.cut_arcsec / (cut - core));
  sum.add(big_i(q, cut, u, v), -b * halo.cut_arcsec / (cut - core));
  return sum;
}

/// P, P′ and P″.
std::array<Real, 3> nfw(Real b, Real rs, Real r) {
  const Real t = r / rs;
  const Real delta = t * t - 1;
  Real big_f = big_t(delta);
  Real g = std::log(t / 2) + big_f;
  Real p = std::pow(std::log(t / 2), 2) + delta * big_f * big_f;
  if (t < 0.01L) {
    const Real rho = std::sqrt(-delta);
    const Real l = std::log(2 / t);
    const Real m = std::log1p(-t * t / (2 * (1 + rho)));
    big_f = (l + m) / rho;
    g = (l * t * t / (1 + rho) + m) / rho;
    p = -m * (2 * l + m);
  }
  const Real f = std::abs(delta) < 1e-5L ? 1.0L / 3 - delta / 5 + delta * delta / 7 : (1 - big_f) / delta;
  return {b * rs / 2 * p, b * g / t, b / rs * (f - g / (t * t))};
}

Derivatives stretched(const lens::Halo& halo, Real u, Real v) {
  const bool is_nfw = halo.profile == lens::Profile::nfw;
  const Real eps = is_nfw ? halo.ellipticity : halo.ellipticity / 3.0L;
  const Real r = std::sqrt((1 - eps) * u * u + (1 + eps) * v * v);
  const Real sigma2 = Real{halo.v_disp_km_s} * halo.v_disp_km_s;
  const auto [p, p1, p2] = is_nfw ? nfw(6 * big_k * sigma2, halo.core_arcsec, r)
                                  : std::array<Real, 3>{4 * big_k * sigma2 * r, 4 * big_k * sigma2, 0};
  const Real ru = (1 - eps) * u / r;
  const Real rv = (1 + eps) * v / r;
  const Real h = p2 - p1 / r;
  return {p, p1 * ru, p1 * rv, h * ru * ru + (1 - eps) * p1 / r, h * rv * rv + (1 + eps) * p1 / r, h * ru * rv};
}

Derivatives point_mass(Real b, Real u, Real v) {
  const Real r2 = u * u + v * v;
  return {b * std::log(r2) / 2,
          b * u / r2,
          b * v / r2,
          b * (v * v - u * u) / (r2 * r2),
          b * (u * u - v * v) / (r2 * r2),
          -2 * b * u * v / (r2 * r2)};
}

/// A point mass's `mass_solar` must already be its b.
Derivatives on_own_axes(const lens::Halo& halo, Real u, Real v) {
  if (halo.profile == lens::Profile::sheet) {
    const Real a = Real{halo.kappa} + halo.gamma;
    const Real b = Real{halo.kappa} - halo.gamma;
    return {(a * u * u + b * v * v) / 2, a * u, b * v, a, b, 0};
  }
  const bool is_isothermal = halo.profile == lens::Profile::piemd || halo.profile == lens::Profile::dpie;
  if (u == 0 && v == 0 && (!is_isothermal || halo.core_arcsec == 0)) return {};
  if (halo.profile == lens::Profile::point_mass) return point_mass(halo.mass_solar, u, v);
  return is_isothermal ? isothermal(halo, u, v) : stretched(halo, u, v);
}

/// By Simpson's rule in z itself.
Real comoving_distance(const lens::Cosmology& c, Real z1, Real z2) {
  const Real omega_k = 1 - Real{c.omega_m} - c.omega_x;
  constexpr int steps = 4000;
  Real chi = 0;
  for (int i = 0; i <= steps; ++i) {
    const Real z = z1 + (z2 - z1) * i / steps;
    const Real e2 = c.omega_m * std::pow(1 + z, 3) + omega_k * (1 + z) * (1 + z) +
                    c.omega_x * std::pow(1 + z, 3 * (1 + Real{c.w0} + c.wa)) * std::exp(-3 * c.wa * z / (1 + z));
    chi += (i == 0 || i == steps ? 1 : i % 2 == 1 ? 4 : 2) / std::sqrt(e2) * (z2 - z1) / (3 * steps);
  }
  return chi;
}

Real transverse_distance(const lens::Cosmology& c, Real chi) {
  const Real omega_k = 1 - Real{c.omega_m} - c.omega_x;
  if (std::abs(omega_k) <= 1e-9L) return chi;
  const Real root = std::sqrt(std::abs(omega_k));
  return (omega_k > 0 ? std::sinh(root * chi) : std::sin(root * chi)) / root;
}

/// Here u and v stand for x and y.
Derivatives on_sky(const lens::Halo& halo, Real x, Real y) {
  const Real c = std::cos(halo.angle_deg * std::numbers::pi_v<Real> / 180);
  const Real s = std::sin(halo.angle_deg * std::numbers::pi_v<Real> / 180);
  const Real dx = x - halo.x_arcsec;
  const Real dy = y - halo.y_arcsec;
  const Derivatives d = on_own_axes(halo, c * dx + s * dy, c * dy - s * dx);
  return {d.psi,
          c * d.u - s * d.v,
          s * d.u + c * d.v,
          c * c * d.uu + s * s * d.vv - 2 * c * s * d.uv,
          s * s * d.uu + c * c * d.vv + 2 * c * s * d.uv,
          c * s * (d.uu - d.vv) + (c * c - s * s) * d.uv};
}

/// An angle, and its derivatives by the position on the sky.
struct Ray {
  Real x, y, xx, xy, yx, yy;
};

Lensing maps_of(Real x, Real y, const Ray& end, Real potential) {
  const std::array<Real, 8> values{x - end.x,
                                   y - end.y,
                                   1 - (end.xx + end.yy) / 2,
                                   (end.yy - end.xx) / 2,
                                   -(end.xy + end.yx) / 2,
                                   1 / (end.xx * end.yy - end.xy * end.yx),
                                   (end.xy - end.yx) / 2,
                                   potential};
  Lensing rounded{};
  for (std::size_t i = 0; i < values.size(); ++i) rounded[i] = static_cast<double>(values[i]);
  return rounded;
}

}  // namespace

double distance_ratio(const lens::Cosmology& cosmology, double z_lens, double z_source) {
  if (std::isinf(z_source)) return 1;
  if (z_lens >= z_source) return 0;
  return static_cast<double>(transverse_distance(cosmology, comoving_distance(cosmology, z_lens, z_source)) /
                             transverse_distance(cosmology, comoving_distance(cosmology, 0, z_source)));
}

std::vector<double> distance_ratios(const lens::Model& model, double z_source) {
  std::map<double, double> known;
  std::vector<double> ratios;
  for (const lens::Halo& halo : model.halos) {
    if (!known.contains(halo.z)) known[halo.z] = distance_ratio(model.cosmology, halo.z, z_source);
    ratios.push_back(known[halo.z]);
  }
  return ratios;
}

Lensing lensing(const std::vector<lens::Halo>& halos, const std::vector<double>& ratios, Real x, Real y) {
  Derivatives sky;
  for (std::size_t i = 0; i < halos.size(); ++i) sky.add(on_sky(halos[i], x, y), ratios[i]);
  return maps_of(x, y, {x - sky.u, y - sky.v, 1 - sky.uu, -sky.uv, -sky.uv, 1 - sky.vv}, sky.psi);
}

Tracing::Tracing(const lens::Model& model, double z_source) {
  const lens::Cosmology& c = model.cosmology;
  std::map<double, std::vector<lens::Halo>> by_redshift;
  for (const lens::Halo& halo : model.halos) {
    if (halo.z < z_source) by_redshift[halo.z].push_back(halo);
  }
  std::vector<Real> distances;
  const auto add_ratios_to = [&](double z) {
    std::vector<Real>& ratios = ratios_.emplace_back();
    const Real chi = std::isinf(z) ? 0 : comoving_distance(c, 0, z);
    for (const Real nearer : distances)
      ratios.push_back(std::isinf(z) ? 1 : transverse_distance(c, chi - nearer) / transverse_distance(c, chi));
    distances.push_back(chi);
  };
  for (auto& [z, halos] : by_redshift) {
    add_ratios_to(z);
    const Real mpc = 299792.458L / c.h0 * transverse_distance(c, distances.back());
    for (lens::Halo& halo : halos) halo.mass_solar *= static_cast<double>(8135.0155e-12L * (1 + z) / mpc);
    planes_.push_back(halos);
    days_.push_back(mpc * 3.0856775814913673e19L / 299792.458L / 86400 *
                    std::pow(std::numbers::pi_v<Real> / 648000, 2));
  }
  add_ratios_to(z_source);
}

Lensing Tracing::at(Real x, Real y, double* days) const {
  std::vector<Ray> rays;
  std::vector<Derivatives> sums;
  for (const std::vector<Real>& ratios : ratios_) {
    Ray ray{x, y, 1, 0, 0, 1};
    for (std::size_t j = 0; j < ratios.size(); ++j) {
      const Derivatives& h = sums[j];
      const Ray& a = rays[j];
      ray = {ray.x - ratios[j] * h.u,
             ray.y - ratios[j] * h.v,
             ray.xx - ratios[j] * (h.uu * a.xx + h.uv * a.yx),
             ray.xy - ratios[j] * (h.uu * a.xy + h.uv * a.yy),
             ray.yx - ratios[j] * (h.uv * a.xx + h.vv * a.yx),
             ray.yy - ratios[j] * (h.uv * a.xy + h.vv * a.yy)};
    }
    rays.push_back(ray);
    if (sums.size() == planes_.size()) break;
    Derivatives sum;
    for (const lens::Halo& halo : planes_[sums.size()]) sum.add(on_sky(halo, ray.x, ray.y), 1);
    sums.push_back(sum);
  }
  Real time = 0;
  for (std::size_t j = 0; j < sums.size(); ++j) {
    const Real moved = std::hypot(rays[j + 1].x - rays[j].x, rays[j + 1].y - rays[j].y);
    time += days_[j] * (moved * moved / (2 * ratios_[j + 1][j]) - sums[j].psi);
  }
  if (days != nullptr) *days = static_cast<double>(time);
  return maps_of(x, y, rays.back(), sums.size() > 1 ? NAN : sums.empty() ? 0 : ratios_[1][0] * sums[0].psi);
}

double error_of(int map, double value, const Lensing& expected) {
  if (map == 7 && std::isnan(expected[7])) return std::isnan(value) ? 0 : HUGE_VAL;
  if (!std::isfinite(value)) return HUGE_VAL;
  const double q = 1 + std::abs(expected[2]) + std::hypot(expected[3], expected[4]);
  if (map == 5) return std::abs(1 / value - 1 / expected[5]) / (4 * q * q);
  return std::abs(value - expected.at(map)) / (map < 2 ? 1 : map == 7 ? 100 : q);
}

}  // namespace startile::reference
