#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <startile/apps/lens/formats/systems.hpp>
#include <startile/runtime/error.hpp>

namespace startile::formats {

Systems read_systems(const std::filesystem::path& path, const lens::Model& model, const Redshifts& fitted,
                     std::vector<std::string>& warnings) {
  Systems systems{read_arcs(path, model), {}, {}};
  share_redshifts(systems.arcs, fitted, warnings);
  const std::vector<Arc>& arcs = systems.arcs;
  std::map<std::string, std::vector<std::size_t>> members;
  for (std::size_t row = 0; row < arcs.size(); ++row) members[arcs[row].system].push_back(row);
  const double nearest = lens::nearest_redshift(model);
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
  if (systems.kept.empty())
    Place{path.string()}.refuse(
        "it has no system with two images and a redshift behind the lens; ids go as 4.1 and 4.2, or 4a and 4b");
  for (const auto& [reason, names] : left_out) warnings.push_back(left_out_warning("system", names, reason));
  return systems;
}

double mu_power_of(const ParFile& par) {
  const std::optional<ParEntry> forme = par.image.find({"forme"});
  if (!forme) return 0;
  const double number = forme->number();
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
