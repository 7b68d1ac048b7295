#include <fmt/format.h>

#include <cmath>
#include <startile/runtime/detail/numerics.hpp>
#include <startile/runtime/error.hpp>
#include <startile/tasks/lens/detail/constants.hpp>
#include <startile/tasks/lens/detail/distances.hpp>

namespace startile::lens {

namespace {

bool is_flat(const Cosmology& cosmology) { return std::abs(cosmology.omega_k()) <= 1e-9; }

double transverse(const Cosmology& cosmology, double comoving) {
  const double curvature = std::sqrt(std::abs(cosmology.omega_k()));
  if (is_flat(cosmology)) return comoving;
  return (cosmology.omega_k() > 0 ? std::sinh(curvature * comoving) : std::sin(curvature * comoving)) / curvature;
}

}  // namespace

double detail::comoving(const Cosmology& cosmology, double z) {
  if (z == normalised) return normalised;
  static const auto nodes = startile::detail::gauss_legendre(64);
  const double half_range = std::log1p(z) / 2;  // The variable is ln(1 + z).
  double sum = 0;
  for (const auto& node : nodes) {
    const double at = std::expm1(half_range * (1 + node.x));
    sum += node.weight * (1 + at) / cosmology.expansion(at);
  }
  const double distance = sum * half_range;
  if (!std::isfinite(distance) || (z > 0 && transverse(cosmology, distance) <= 0)) {
    throw InputError(fmt::format("the `cosmology` (`omegaM` {}, `omegaX` {}) has no distance to redshift {}",
                                 cosmology.omega_m, cosmology.omega_x, z));
  }
  return distance;
}

double detail::cotangent(const Cosmology& cosmology, double comoving) {
  if (is_flat(cosmology)) return 1 / comoving;
  const double curvature = std::sqrt(std::abs(cosmology.omega_k()));
  return curvature / (cosmology.omega_k() > 0 ? std::tanh(curvature * comoving) : std::tan(curvature * comoving));
}

double Cosmology::expansion(double z) const {
  const double a = 1 + z;
  const double dark_energy = omega_x * std::exp(3 * (1 + w0 + wa) * std::log(a) - 3 * wa * z / a);
  return std::sqrt((omega_m * a + omega_k()) * a * a + dark_energy);
}

double Cosmology::angular_distance_mpc(double z) const {
  return detail::light_km_s / h0 * transverse(*this, detail::comoving(*this, z)) / (1 + z);
}

double Cosmology::kpc_per_arcsec(double z) const {
  return 1000 * angular_distance_mpc(z) * detail::rad_per_deg / detail::arcsec_per_deg;
}

double Cosmology::distance_ratio(double z_lens, double z_source) const {
  const double lens = detail::comoving(*this, z_lens);
  const double source = detail::comoving(*this, z_source);
  if (source == normalised) return 1;
  return source > lens ? transverse(*this, source - lens) / transverse(*this, source) : 0;
}

}  // namespace startile::lens
