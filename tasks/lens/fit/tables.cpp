#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <startile/tasks/lens/detail/deflectors.hpp>
#include <startile/tasks/lens/detail/distances.hpp>
#include <startile/tasks/lens/fit/halo_table.hpp>
#include <startile/tasks/lens/fit/priors.hpp>
#include <startile/tasks/lens/fit/tables.hpp>

namespace startile::lens::detail {

namespace {

/// Appends a table, and returns its offset.
template <class T>
int append_table(std::vector<char>& bytes, const std::vector<T>& table) {
  const Index offset = round_up(std::ssize(bytes), 64);
  const auto size = static_cast<Index>(table.size() * sizeof(T));
  if (offset + size > Index{1} << 30)
    throw InputError("the fit has too many halos and parameters: its tables pass 1 GiB");
  bytes.resize(offset + size);
  if (size > 0) std::memcpy(bytes.data() + offset, table.data(), size);
  return narrow(offset);
}

void check_parameters(const FitProblem& problem) {
  const std::vector<Parameter>& parameters = problem.parameters;
  if (std::ssize(parameters) > max_parameters)
    throw InputError(
        fmt::format("a fit has at most {} parameters, and this has {}", max_parameters, parameters.size()));
  std::vector<bool> has_parameter(problem.observed.systems.size());
  for (const Parameter& parameter : parameters) {
    if (parameter.variable.quantity != Quantity::redshift) {
      if (std::ranges::count(parameters, parameter.variable, &Parameter::variable) > 1)
        throw InputError(parameter.name + " is a parameter twice");
      continue;
    }
    if (parameter.systems.empty()) throw InputError(parameter.name + " is the redshift of no system");
    for (const std::size_t system : parameter.systems) {
      if (system >= has_parameter.size() || has_parameter[system])
        throw InputError(parameter.name + " names a system that is not there, or that has another redshift parameter");
      has_parameter[system] = true;
    }
  }
}

struct ImageTables {
  std::vector<FitSystem> systems;
  std::vector<IndexRange> batches;
  std::vector<int> system_of;
  std::vector<double> seen;

  explicit ImageTables(const FitProblem& problem) {
    const Observations& observed = problem.observed;
    for (const System& system : observed.systems) {
      const int index = narrow(std::ssize(systems));
      const int first = narrow(std::ssize(system_of));
      system_of.insert(system_of.end(), system.images.size(), index);
      systems.push_back({{system.z_source, -1, 0}, 0, {first, narrow(std::ssize(system_of))}});
      if (batches.empty() || systems.back().images.end - systems[batches.back().first].images.first > FIT_BATCH)
        batches.push_back({index, index});
      ++batches.back().end;
    }
    for (int n = 0; n < std::ssize(problem.parameters); ++n) {
      if (problem.parameters[n].variable.quantity != Quantity::redshift) continue;
      for (const std::size_t system : problem.parameters[n].systems) systems[system].z = {0, n, 0};
    }
    for (FitSystem& system : systems) {
      if (system.z.parameter >= 0) continue;
      if (!(system.z.value > nearest_redshift(problem.lens.model) && system.z.value <= 1e4))
        throw InputError(fmt::format("system {} has no redshift behind the lens", &system - systems.data() + 1));
      system.nearness = nearness(problem.lens.model.cosmology, system.z.value);
    }
    const Index stride = round_up(std::ssize(system_of), FIT_PADDING);
    seen.resize(SEEN_ROWS * stride);
    for (Index i = 0; const System& system : observed.systems) {
      for (const Offset& at : system.images) {
        seen[SEEN_X * stride + i] = at.x_arcsec;
        seen[SEEN_Y * stride + i] = at.y_arcsec;
        seen[SEEN_VARIANCE * stride + i] =
            observed.forme == -10 ? observed.variances[i] : observed.sigpos_arcsec * observed.sigpos_arcsec;
        ++i;
      }
    }
  }
};

}  // namespace

FitMethod method_for(int forme, bool is_distinct) {
  FitMethod method{};
  method.in_image_plane = forme < 0 ? 1 : 0;
  method.weights = forme == -2 ? WEIGHTS_MU : forme == 4 ? WEIGHTS_ROOT_MU : WEIGHTS_EQUAL;
  method.variance = forme < 0 ? VARIANCE_GIVEN : forme == 0 ? VARIANCE_BY_SYSTEM : VARIANCE_BY_IMAGE;
  method.is_distinct = is_distinct ? 1 : 0;
  return method;
}

void check_observations(const Observations& observed) {
  if (!is_known_forme(observed.forme))
    throw InputError(fmt::format("{} is not known: it must be -1, -2, -10, 0, 4 or 7",
                                 parameter("forme", std::to_string(observed.forme))));
  if (observed.is_distinct && observed.forme >= 0)
    throw InputError(parameter("distinct") + " needs a `forme` in the image plane: -1, -2 or -10");
  const auto is_variance = [](double variance) { return variance >= 1e-12 && variance <= 1e12; };
  if (!(observed.sigpos_arcsec > 0 && is_variance(observed.sigpos_arcsec * observed.sigpos_arcsec)))
    throw InputError(parameter("sigpos") + " must be from 1e-6 to 1e6 arcsec");
  if (observed.systems.empty()) throw InputError("there is no system of images");
  Index images = 0;
  for (const System& system : observed.systems) {
    const auto is_near = [](const Offset& at) {
      return std::abs(at.x_arcsec) + std::abs(at.y_arcsec) <= max_angle_arcsec;
    };
    if (system.images.size() < 2 || std::ssize(system.images) > max_system_images ||
        !std::ranges::all_of(system.images, is_near)) {
      throw InputError(fmt::format("system {} must have from 2 to {} images, within {:g} arcsec of the reference",
                                   &system - observed.systems.data() + 1, max_system_images, max_angle_arcsec));
    }
    images += std::ssize(system.images);
  }
  if (images > max_fit_images) throw InputError(fmt::format("a likelihood has at most {} images", max_fit_images));
  if (observed.forme == -10 &&
      (std::ssize(observed.variances) != images || !std::ranges::all_of(observed.variances, is_variance)))
    throw InputError("`forme` -10 needs a variance for each image, from 1e-12 to 1e12 square arcsec");
}

FitTables::FitTables(const FitProblem& problem)
    : method(method_for(problem.observed.forme, problem.observed.is_distinct)) {
  const Model& model = problem.lens.model;
  check_model(model, normalised);
  check_observations(problem.observed);
  check_parameters(problem);
  const ModelFamily family = problem.family();
  const ImageTables images(problem);
  const HaloTable halos(family.base(), problem.parameters);
  for (std::size_t n = 0; n < problem.parameters.size(); ++n) {
    bounds.push_back(bounds_of(problem, n));
    FitParameter& parameter = parameters.emplace_back(coordinate_for(problem, n));
    parameter.variant = halos.variant_of[n];
    parameter.redshift = problem.parameters[n].variable.quantity == Quantity::redshift ? shape.redshifts++ : -1;
  }

  const Cosmology& cosmology = model.cosmology;
  for (int n = 0; const double value : {cosmology.omega_m, cosmology.omega_x, cosmology.w0, cosmology.wa})
    shape.cosmology[n++] = {value, -1, 0};
  shape.universes = 1;
  for (int n = 0; n < std::ssize(parameters); ++n) {
    const Quantity quantity = problem.parameters[n].variable.quantity;
    if (!is_of_cosmology(quantity)) continue;
    shape.cosmology[static_cast<int>(quantity) - static_cast<int>(Quantity::omega_m)] = {0, n, 0};
    ++shape.universes;
  }
  shape.h0 = cosmology.h0;
  shape.stays_flat = family.stays_flat() ? 1 : 0;
  shape.is_traced = model.planes == Planes::traced ? 1 : 0;
  shape.images = narrow(std::ssize(images.system_of));
  shape.stride = narrow(std::ssize(images.seen) / SEEN_ROWS);
  shape.systems = narrow(std::ssize(images.systems));
  shape.batches = narrow(std::ssize(images.batches));
  shape.planes = narrow(std::ssize(halos.planes));
  shape.segments = narrow(std::ssize(halos.segments));
  shape.parameters = narrow(std::ssize(parameters));
  shape.variants = narrow(std::ssize(halos.variants));
  shape.own_halos = narrow(std::ssize(model.halos));
  shape.all_halos = narrow(std::ssize(halos.recipes));
  // The kernels count a model's workspace in an int, and a tile must hold at least one.
  if (Index{shape.stride} * (shape.segments + shape.planes + 3 * shape.parameters + 10) > Index{1} << 24)
    throw InputError("the likelihood has too many images for so many halos and parameters");

  static const std::vector<DistanceNode> nodes = distance_nodes(FIT_NODES);
  shape.nodes_at = append_table(bytes, nodes);
  shape.seen_at = append_table(bytes, images.seen);
  shape.system_of_at = append_table(bytes, images.system_of);
  shape.systems_at = append_table(bytes, images.systems);
  shape.batches_at = append_table(bytes, images.batches);
  shape.planes_at = append_table(bytes, halos.planes);
  shape.segments_at = append_table(bytes, halos.segments);
  shape.changes_at = append_table(bytes, halos.changes);
  shape.recipes_at = append_table(bytes, halos.recipes);
  shape.variants_at = append_table(bytes, halos.variants);
  shape.parameters_at = append_table(bytes, parameters);
}

}  // namespace startile::lens::detail
