#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <startile/apps/lens/formats/fit/fit_file.hpp>
#include <startile/apps/lens/formats/fit/limits.hpp>

namespace startile::formats {

namespace {

/// The systems of a catalogue, in the order of their first rows.
struct ListedSystems {
  std::map<std::string, std::size_t> index;
  std::vector<std::vector<std::size_t>> rows;

  explicit ListedSystems(std::span<const Arc> arcs) {
    for (std::size_t row = 0; row < arcs.size(); ++row) {
      const std::size_t system = index.try_emplace(arcs[row].system, rows.size()).first->second;
      if (system == rows.size()) rows.emplace_back();
      rows[system].push_back(row);
    }
  }
};

/// Adds a parameter for each free `z_m_limit`, and gives each image its fixed redshift, or else infinity.
void read_redshifts(LimitedModel& read, std::vector<Arc>& arcs, const ListedSystems& systems) {
  const std::vector<RedshiftLimit> limits = redshift_limits(read.par);
  Redshifts given;
  for (const RedshiftLimit& limit : limits) {
    const std::optional<lens::Prior> prior = read_prior_at(limit.entry, limit.code_at());
    lens::Parameter parameter{"", {lens::Quantity::redshift}, prior.value_or(lens::Prior{})};
    for (const std::string& system : limit.systems) {
      if (!systems.index.contains(system)) {
        read.par.warnings.push_back(limit.entry.place.says(
            fmt::format("`z_m_limit` names the system {}, which the catalogue does not have", in_quotes(system))));
      } else if (std::ranges::count(parameter.systems, systems.index.at(system)) == 0) {
        if (!given.emplace(system, prior ? HUGE_VAL : limit.entry.number(limit.code_at() + 1)).second)
          limit.entry.refuse(fmt::format("names the system {}, which an earlier line names too: keep one of the two",
                                         in_quotes(system)));
        parameter.systems.push_back(systems.index.at(system));
      }
    }
    if (!prior || parameter.systems.empty()) continue;
    parameter.name = "Redshift of " + arcs[systems.rows[parameter.systems[0]].back()].id;
    read.parameters.push_back({std::move(parameter), limit.entry});
  }
  for (Arc& arc : arcs) {
    if (const auto z = given.find(arc.system); z != given.end() && std::isinf(z->second)) arc.z = 0;
  }
  share_redshifts(arcs, given, read.par.warnings);
}

void check_system(const Arc& first, std::size_t images, const lens::Model& model) {
  const std::string name = in_quotes(first.system);
  if (images == 1) {
    first.place.refuse(fmt::format(
        "system {} has only one image, which cannot constrain a fit: add its others, or put a # before the row", name));
  }
  if (static_cast<Index>(images) > lens::max_system_images)
    first.place.refuse(fmt::format("system {} has more than {} images", name, lens::max_system_images));
  if (first.z == 0)
    first.place.refuse(fmt::format("system {} has neither a redshift nor a `z_m_limit` in the model", name));
  if (first.z <= lens::nearest_redshift(model)) {
    first.place.refuse(fmt::format("system {} is at redshift {}, which is not behind the nearest halo, at {}", name,
                                   first.z, lens::nearest_redshift(model)));
  }
}

void refuse_repeated_image(std::span<const Arc> arcs, std::span<const std::size_t> rows) {
  std::set<std::pair<double, double>> places;
  for (const std::size_t row : rows) {
    if (!places.emplace(arcs[row].at.x_arcsec, arcs[row].at.y_arcsec).second)
      arcs[row].place.refuse(
          fmt::format("{} lies exactly where an earlier image of its system does: remove one of the two rows",
                      in_quotes(arcs[row].id)));
  }
}

/// Halos come first, then the cosmology, the redshifts in the file's order, and the potfiles.
auto column_order(const ListedParameter& listed) {
  const auto [quantity, owner] = listed.parameter.variable;
  const int part = lens::is_of_halo(quantity) ? 0 : lens::is_of_potfile(quantity) ? 2 : 1;
  return std::tuple(part, owner, quantity);
}

void read_inverse(FitFile& file) {
  const std::optional<ParEntry> inverse = file.par.joined("runmode").find({"inverse"});
  if (!inverse) return;
  file.is_best_only = inverse->number() == 4;
  if (inverse->number() != 3 || inverse->values.size() < 3) return;
  constexpr double most = 1e5;
  if (inverse->number(2) < 0 || inverse->number(2) > most)
    inverse->refuse(fmt::format("must ask for 0 to {:.0f} iterations, each of which is ten rows", most));
  file.least_rows = 10 * static_cast<Index>(std::ceil(inverse->number(2)));
}

/// Gives a refusal of `check` the place of a line.
void check_at(const Place& place, const auto& check) {
  try {
    check();
  } catch (const InputError& error) {
    place.refuse(error.unspelled());
  }
}

}  // namespace

FitFile read_fit_file(const std::filesystem::path& path, const LikelihoodChoices& choices) {
  LimitedModel read = read_limited_model(path);
  refuse_other_constraints(read.par);
  const std::optional<std::filesystem::path> catalogue = multfile_of(read.par);
  if (!catalogue)
    Place{path.string()}.refuse(
        "it names no catalogue of multiple images: add `multfile 1 FILE` to its `image` section");
  std::vector<Arc> arcs = read_arcs(*catalogue, read.par.model, reads_axes(forme_of(read.par, choices)));
  const ListedSystems systems(arcs);
  read_redshifts(read, arcs, systems);

  FitFile file{std::move(read.par), {}, {}, {}};
  file.par.files.push_back(*catalogue);
  std::vector<std::size_t> rows;
  std::vector<lens::System> kept;
  for (const std::vector<std::size_t>& of_system : systems.rows) {
    check_system(arcs[of_system[0]], of_system.size(), file.par.model);
    refuse_repeated_image(arcs, of_system);
    lens::System& system = kept.emplace_back(lens::System{{}, arcs[of_system[0]].z});
    for (const std::size_t row : of_system) system.images.push_back(file.images.emplace_back(arcs[row]).at);
    rows.insert(rows.end(), of_system.begin(), of_system.end());
  }
  file.problem = {file.par.scaled_model(), read_likelihood(file.par, choices, arcs, rows)};
  file.problem.observed.systems = std::move(kept);
  std::ranges::stable_sort(read.parameters, {}, column_order);
  for (ListedParameter& listed : read.parameters) {
    file.problem.parameters.push_back(std::move(listed.parameter));
    file.priors.push_back(std::move(listed.entry));
  }
  check_at({path.string()}, [&] { static_cast<void>(file.problem.family()); });
  for (std::size_t n = 0; n < file.priors.size(); ++n)
    check_at(file.priors[n].place, [&] { static_cast<void>(lens::bounds_of(file.problem, n)); });
  read_inverse(file);
  return file;
}

}  // namespace startile::formats
