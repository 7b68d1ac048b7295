// By Gauss's theorem, the integral of kappa over a disc is half the flux of the deflection through its rim. That has no
// singular centres to resolve, and arcs of the rim are halved until their halves agree with them.
#include <fmt/format.h>

#include <numbers>
#include <startile/runtime/detail/numerics.hpp>
#include <startile/runtime/error.hpp>
#include <startile/tasks/lens/detail/constants.hpp>
#include <startile/tasks/lens/detail/deflectors.hpp>
#include <startile/tasks/lens/detail/tracer.hpp>
#include <startile/tasks/lens/mass.hpp>

namespace startile::lens {

using namespace detail;

namespace {

constexpr auto mass_job_name = "lens_mass";
constexpr int first_arcs = 32;
constexpr int nodes_per_arc = 8;
constexpr double rays_per_circle = 6 * first_arcs * nodes_per_arc;
constexpr Index circles_at_once = 256;

double unit_at(const Cosmology& cosmology, double z) {
  return light_km_s * light_km_s * inverse_gravity * cosmology.angular_distance_mpc(z) *
         std::pow(rad_per_deg / arcsec_per_deg, 2) / (4 * std::numbers::pi);
}

struct Arc {
  std::size_t circle = 0;
  double start_rad = 0;
  double width_rad = 0;
  double flux = 0;  ///< Half the flux of the deflection through the arc.
  double size = 0;  ///< What `flux` would be if every deflection pointed outwards.
};

void integrate(std::vector<Arc>& arcs, const Offset& centre, std::span<const double> radii, Tracer& tracer) {
  static const auto nodes = startile::detail::gauss_legendre(nodes_per_arc);
  const double nearness = tracer.nearness_of(normalised);
  std::vector<Ray> rays;
  std::vector<Offset> outwards;
  for (const Arc& arc : arcs) {
    for (const auto& node : nodes) {
      const double angle = arc.start_rad + arc.width_rad * (1 + node.x) / 2;
      const Offset& out =
          outwards.emplace_back(Offset{radii[arc.circle] * std::cos(angle), radii[arc.circle] * std::sin(angle)});
      rays.push_back({{centre.x_arcsec + out.x_arcsec, centre.y_arcsec + out.y_arcsec}, nearness});
    }
  }
  const std::vector<Traced> traced = tracer.trace(rays);
  for (std::size_t n = 0; n < rays.size(); ++n) {
    Arc& arc = arcs[n / nodes_per_arc];
    const double weight = nodes[n % nodes_per_arc].weight * arc.width_rad / 4;
    arc.flux += weight * (traced[n].alpha_x * outwards[n].x_arcsec + traced[n].alpha_y * outwards[n].y_arcsec);
    arc.size += weight * radii[arc.circle] * distance({traced[n].alpha_x, traced[n].alpha_y}, {});
  }
}

/// Returns the integral of kappa over each disc, in arcsec².
std::vector<double> discs(const Offset& centre, std::span<const double> radii, Tracer& tracer) {
  std::vector<Arc> open;
  constexpr double width = 2 * std::numbers::pi / first_arcs;
  for (std::size_t circle = 0; circle < radii.size(); ++circle) {
    for (int n = 0; n < first_arcs; ++n) open.push_back({circle, n * width, width});
  }
  integrate(open, centre, radii, tracer);
  std::vector<double> allowed(radii.size());
  for (const Arc& arc : open) allowed[arc.circle] += 1e-10 * arc.size;

  std::vector<double> sums(radii.size());
  while (!open.empty()) {
    std::vector<Arc> halves;
    for (const Arc& arc : open) {
      for (const double half : {0.0, 0.5})
        halves.push_back({arc.circle, arc.start_rad + half * arc.width_rad, arc.width_rad / 2});
    }
    integrate(halves, centre, radii, tracer);
    for (auto half = halves.begin(); const Arc& arc : std::exchange(open, {})) {
      const double finer = half[0].flux + half[1].flux;
      // The second term is the rounding of a deflection, which is all there is beyond a small halo's cut.
      const double noise = 1e-11 * radii[arc.circle] * arc.width_rad;
      if (std::abs(finer - arc.flux) <= allowed[arc.circle] + noise || arc.width_rad < 1e-10) {
        sums[arc.circle] += finer;
      } else {
        open.insert(open.end(), half, half + 2);
      }
      half += 2;
    }
  }
  return sums;
}

/// Checks the input, and returns the work on each model's circles, one model after another.
TilingRequest circles_of(std::span<const Model> models, const MassRequest& request) {
  if (models.empty()) throw InputError("there is no model");
  for (const Model& model : models) mass_unit(model);
  check_points(std::array{Point{request.centre.x_arcsec, request.centre.y_arcsec}}, parameter("centre"));
  for (const double radius : request.radii_arcsec) {
    if (!(radius >= 1e-6 && radius <= max_angle_arcsec))
      throw InputError(fmt::format("{} has {:g}, and each must be from 1e-06 to {:g} arcsec", parameter("radii"),
                                   radius, max_angle_arcsec));
  }
  return PlaneTables({models[0], normalised})
      .request(std::ssize(models) * std::ssize(request.radii_arcsec), rays_per_circle, maps_but_potential);
}

}  // namespace

double mass_unit(const Model& model) {
  check_model(model, normalised);
  const double unit = unit_at(model.cosmology, std::ranges::max(model.halos, {}, &Halo::z).z);
  if (unit == 0) throw InputError("a mass needs a `z_lens` above 0");
  return unit;
}

Model as_mass(Model model, double unit) {
  std::map<double, double> scales;
  for (Halo& halo : model.halos) {
    const auto [scale, is_new] = scales.try_emplace(halo.z);
    if (is_new) scale->second = unit_at(model.cosmology, halo.z) / unit;
    halo.v_disp_km_s *= std::sqrt(scale->second);
    halo.kappa *= scale->second;
    halo.gamma *= scale->second;
    // Lenstool's constant for a point mass is 0.07% under that of its G, so the mass is set to come out whole.
    if (halo.profile == Profile::point_mass)
      halo.mass_solar *=
          model.cosmology.angular_distance_mpc(halo.z) / (std::numbers::pi * unit * arcsec2_mpc_per_solar_mass);
  }
  model.planes = Planes::summed;
  return model;
}

MassJob::MassJob(std::span<const Model> models, MassRequest request)
    : models_(models), request_(std::move(request)), circles_(circles_of(models, request_)) {
  add_stage(mass_job_name, circles_);
}

std::vector<double> MassJob::run(Graph& graph) const {
  const Portion own = own_portion(graph, mass_job_name, circles_);
  const Index count = std::ssize(request_.radii_arcsec);
  std::vector<double> masses;
  for (Index next = own.begin; next < own.end;) {
    const Model& model = models_[next / count];
    const double unit = mass_unit(model);
    Tracer tracer(graph, {as_mass(model, unit), normalised}, request_.tile);
    const Index taken = std::min({own.end - next, count - next % count, circles_at_once});
    for (const double disc :
         discs(request_.centre, std::span(request_.radii_arcsec).subspan(next % count, taken), tracer))
      masses.push_back(unit * disc);
    next += taken;
  }
  return joined(graph, masses);
}

std::vector<double> enclosed_masses(Graph& graph, std::span<const Model> models, const MassRequest& request) {
  return MassJob(models, request).run(graph);
}

std::vector<Spread> mass_spreads(std::span<const double> masses, Index circles) {
  std::vector<Spread> spreads;
  for (Index circle = 0; circle < circles; ++circle) {
    std::vector<double> sampled;
    for (Index at = circle; at < std::ssize(masses); at += circles) sampled.push_back(masses[at]);
    spreads.push_back(spread_of(std::move(sampled)));
  }
  return spreads;
}

}  // namespace startile::lens
