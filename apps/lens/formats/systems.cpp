#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <startile/apps/lens/formats/systems.hpp>
#include <startile/runtime/error.hpp>

namespace startile::formats {

namespace {

/// Keeps the systems that lie beyond this redshift, and returns the names of the others by the reason.
std::map<std::string, std::vector<std::string>> keep_systems(Systems& systems, double nearest) {
  const std::vector<Arc>& arcs = systems.arcs;
  std::map<std::string, std::vector<std::size_t>> members;
  for (std::size_t row = 0; row < arcs.size(); ++row) members[arcs[row].system].push_back(row);
  std::map<std::string, std::vector<std::string>> left_out;
  for (const auto& [name, rows] : members) {
    const double z = arcs[rows[0]].z;
    if (rows.size() == 1 || z <= nearest) {
      left_out[rows.size() == 1 ? "only one image" : "no redshift behind the lens"].push_back(name);
      continue;
    }
    lens::System& system = systems.kept.emplace_back(lens::System{{}, z});
    for (const std::size_t row : rows) system.images.push_back(arcs[row].at);
    systems.rows.insert(systems.rows.end(), rows.begin(), rows.end());
  }
  return left_out;
}

}  // namespace

Systems systems_at(std::vector<Arc> arcs, const Redshifts& sampled) {
  Systems systems{std::move(arcs), {}, {}};
  for (Arc& arc : systems.arcs) {
    if (const auto z = sampled.find(arc.system); z != sampled.end()) arc.z = std::max(z->second, 1e-300);
  }
  keep_systems(systems, 0);
  return systems;
}

Systems read_systems(const std::filesystem::path& path, const lens::Model& model, const Redshifts& fitted,
                     std::vector<std::string>& warnings) {
  Systems systems{read_arcs(path, model), {}, {}};
  share_redshifts(systems.arcs, fitted, warnings);
  const auto left_out = keep_systems(systems, lens::nearest_redshift(model));
  if (systems.kept.empty())
    Place{path.string()}.refuse(
        "it has no system with two images and a redshift behind the lens; ids go as 4.1 and 4.2, or 4a and 4b");
  for (const auto& [reason, names] : left_out) warnings.push_back(left_out_warning("system", names, reason));
  return systems;
}

double mu_power_of(const ParFile& par, std::optional<int> chosen) {
  const std::optional<ParEntry> forme = par.joined("image").find({"forme"});
  if (!forme && !chosen) return 0;
  const double number = chosen ? *chosen : forme->number();
  if (number == -2) return 1;
  if (number == 4 || number == 6) return 0.5;
  if (number != std::floor(number) || number > 10 || (number < -1 && number != -10))
    forme->refuse(
        fmt::format("is {}, whose weights for a source are not known here: give {}", number, parameter("barycentre")));
  return 0;
}

std::string left_out_warning(const std::string& what, std::span<const std::string> names, const std::string& reason) {
  const std::span<const std::string> shown = names.first(std::min<std::size_t>(names.size(), 10));
  return fmt::format("left out {} {}{} with {}: {}{}", names.size(), what, names.size() == 1 ? "" : "s", reason,
                     fmt::join(shown, ", "), shown.size() < names.size() ? " and more" : "");
}

}  // namespace startile::formats
