#include <fmt/format.h>

#include <cmath>
#include <startile/runtime/detail/numerics.hpp>
#include <startile/runtime/error.hpp>
#include <startile/tasks/lens/detail/constants.hpp>
#include <startile/tasks/lens/detail/distances.hpp>

namespace startile::lens {

namespace {

double transverse(const Cosmology& cosmology, double comoving) {
  const detail::Universe universe = detail::universe_of(cosmology);
  return detail::transverse_distance(&universe, comoving);
}

}  // namespace

std::vector<detail::DistanceNode> detail::distance_nodes(int count) {
  std::vector<DistanceNode> nodes;
  for (const auto& node : startile::detail::gauss_legendre(count)) nodes.push_back({node.x, node.weight});
  return nodes;
}

double detail::comoving(const Cosmology& cosmology, double z) {
  if (z == normalised) return normalised;
  static const std::vector<DistanceNode> nodes = distance_nodes(64);
  const Universe universe = universe_of(cosmology);
  const double distance = comoving_distance(&universe, z, nodes.data(), narrow(std::ssize(nodes)));
  if (!std::isfinite(distance) || (z > 0 && transverse(cosmology, distance) <= 0)) {
    throw InputError(fmt::format("the `cosmology` (`omegaM` {}, `omegaX` {}) has no distance to redshift {}",
                                 cosmology.omega_m, cosmology.omega_x, z));
  }
  return distance;
}

double detail::nearness(const Cosmology& cosmology, double z) {
  const Universe universe = universe_of(cosmology);
  return z == normalised ? -HUGE_VAL : nearness_at(&universe, comoving(cosmology, z));
}

detail::Surroundings detail::surroundings_at(const Cosmology& cosmology, double z) {
  const Universe universe = universe_of(cosmology);
  return surroundings_of(&universe, z, cosmology.angular_distance_mpc(z));
}

double Cosmology::expansion(double z) const {
  const detail::Universe universe = detail::universe_of(*this);
  return detail::expansion_of(&universe, z);
}

double Cosmology::angular_distance_mpc(double z) const {
  const detail::Universe universe = detail::universe_of(*this);
  return detail::angular_mpc(&universe, transverse(*this, detail::comoving(*this, z)), z);
}

double Cosmology::kpc_per_arcsec(double z) const { return 1000 * detail::mpc_per_arcsec_at(angular_distance_mpc(z)); }

double Cosmology::distance_ratio(double z_lens, double z_source) const {
  const double lens = detail::comoving(*this, z_lens);
  const double source = detail::comoving(*this, z_source);
  if (source == normalised) return 1;
  return source > lens ? transverse(*this, source - lens) / transverse(*this, source) : 0;
}

}  // namespace startile::lens
