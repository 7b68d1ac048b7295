#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <startile/apps/lens/formats/arcs.hpp>
#include <startile/apps/lens/formats/catalogue.hpp>

namespace startile::formats {

namespace {

constexpr Index max_arcs = 100'000;

}  // namespace

std::vector<RedshiftLimit> redshift_limits(const ParFile& par) {
  const ParSection image = par.joined("image");
  std::vector<RedshiftLimit> limits;
  for (const ParSection::Line& line : image.lines) {
    if (line.name != "z_m_limit") continue;
    const ParEntry entry = image.entry_of(line);
    if (entry.number() == 0) continue;  // Lenstool's way to turn the line off.
    if (line.values.size() < 6) entry.refuse("needs N LABEL CODE Z1 Z2 STEP");
    RedshiftLimit& limit = limits.emplace_back(RedshiftLimit{entry, {}});
    for (std::size_t label = 1; label < line.values.size() - 4; ++label)
      limit.systems.push_back(system_of(line.values[label]));
  }
  return limits;
}

std::string system_of(std::string_view id) {
  const std::size_t last_digit = id.find_last_of("0123456789");
  const bool ends_in_image_letter = last_digit != std::string_view::npos && last_digit + 2 == id.size() &&
                                    std::isalpha(static_cast<unsigned char>(id.back())) != 0;
  if (ends_in_image_letter) return std::string(id.substr(0, id.size() - 1));
  const std::size_t dot = id.rfind('.');
  const std::size_t end = dot != std::string_view::npos ? dot : id.find_last_not_of("abcdefghijklmnopqrstuvwxyz") + 1;
  return std::string(end == 0 ? id : id.substr(0, end));
}

std::vector<Arc> read_arcs(const std::filesystem::path& path, const lens::Model& model, bool with_axes) {
  using enum Quantity;
  const std::vector needed = with_axes ? std::vector{id, x, y, a, b, z} : std::vector{id, x, y, z};
  Catalogue rows(
      path, model,
      {{"id x y a b angle z", {id, x, y, a, b, angle, z}, needed}, Catalogue::Kind::arcs, model.reference.has_value()});
  std::vector<Arc> arcs;
  while (rows.next()) {
    if (std::ssize(arcs) == max_arcs) rows.place().refuse(fmt::format("a catalogue has at most {} rows", max_arcs));
    const std::string name = rows.id();
    if (split_words(name).size() != 1) rows.place().refuse("an id must be one word");
    const double redshift = rows.text(z).empty() ? 0 : std::max(0.0, rows.source_redshift());
    arcs.push_back({name, system_of(name), rows.position(), redshift, rows.place(), with_axes ? rows.number(a) : 0,
                    with_axes ? rows.number(b) : 0});
  }
  if (arcs.empty()) Place{path.string()}.refuse("it has no row of `id x y a b angle z`");
  return arcs;
}

Redshifts fitted_redshifts(const ParFile& par) {
  Redshifts redshifts;
  for (const RedshiftLimit& limit : redshift_limits(par)) {
    const double code = limit.entry.number(limit.code_at());
    if (code != 0 && code != 3) continue;
    for (const std::string& system : limit.systems) redshifts[system] = limit.entry.number(limit.code_at() + 1);
  }
  return redshifts;
}

std::vector<std::string> systems_fitted_with(const ParFile& par, const std::string& system) {
  for (const RedshiftLimit& limit : redshift_limits(par)) {
    if (std::ranges::count(limit.systems, system) > 0) return limit.systems;
  }
  return {system};
}

void share_redshifts(std::vector<Arc>& arcs, const Redshifts& fitted, std::vector<std::string>& warnings) {
  Redshifts shared = fitted;
  const Arc* overruled = nullptr;
  for (const Arc& arc : arcs) {
    if (arc.z == 0) continue;
    const double z = shared.try_emplace(arc.system, arc.z).first->second;
    if (std::abs(z - arc.z) <= 0.01) continue;
    overruled = &arc;
    if (fitted.contains(arc.system)) continue;
    arc.place.refuse(fmt::format(
        "{} has redshift {}, but an earlier image of system {} has {}: give them one redshift, or ids of two systems",
        in_quotes(arc.id), arc.z, in_quotes(arc.system), z));
  }
  if (overruled != nullptr) {
    warnings.push_back(fmt::format("{} is listed at redshift {}, and takes {} from the model's `z_m_limit`",
                                   in_quotes(overruled->id), overruled->z, shared[overruled->system]));
  }
  for (Arc& arc : arcs) arc.z = shared[arc.system];
}

}  // namespace startile::formats
