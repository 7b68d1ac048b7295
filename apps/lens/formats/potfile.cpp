#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <startile/apps/lens/formats/catalogue.hpp>
#include <startile/apps/lens/formats/potential.hpp>
#include <startile/apps/lens/formats/potfile.hpp>

namespace startile::formats {

namespace fs = std::filesystem;

namespace {

using lens::Profile;
using lens::Scaling;

/// Returns the first value of a line `KEY CODE A B`, which Lenstool uses until it has fitted the model. That is the
/// value itself for code 0, and a Gaussian's mean for code 3. For other codes it is a bound.
double read_prior(const ParEntry& entry, lens::Quantity quantity, ParFile::Potfile& potfile) {
  if (entry.values.size() < 2 || entry.values.size() > 4 || entry.number(0) != std::floor(entry.number(0)) ||
      std::abs(entry.number(0)) > 9) {
    entry.refuse("takes a prior's code, then its value, such as `0 4` for a fixed value of 4");
  }
  for (std::size_t n = 2; n < entry.values.size(); ++n) static_cast<void>(entry.number(n));
  if (entry.number(0) != 0 && entry.number(0) != 3) potfile.flat_priors[entry.label] = quantity;
  return entry.number(1);
}

/// Returns Lenstool's number for the galaxies' profile.
double read_type(const ParSection& section) {
  const double type = section.number({"type"}, 81);
  if (type != 0 && type != 1 && type != 8 && type != 81)
    section.require({"type"}).refuse("must be 0, 1, 8 or 81 in a potfile");
  if (section.number({"profile"}, type) != type)
    section.require({"profile"}).refuse("does not set a potfile's profile: write `type`");
  return type;
}

/// Reads the scaling relations into `potfile`, and returns the galaxy of magnitude `mag0` before they are applied.
lens::Halo read_scaling(const ParSection& section, const lens::Model& model, ParFile::Potfile& potfile) {
  const double type = read_type(section);
  lens::Halo halo{.profile = type == 81 ? Profile::dpie : type == 8 ? Profile::piemd : Profile::sie};
  halo.z = section.require({"zlens"}).not_negative();
  Scaling& scaling = potfile.scaling;
  scaling.v_disp_km_s = read_prior(section.require({"sigma"}), lens::Quantity::galaxy_v_disp, potfile);
  const auto read_exponent = [&](std::string_view key, lens::Quantity quantity, double& exponent) {
    const auto entry = section.find({key});
    if (entry) exponent = read_prior(*entry, quantity, potfile);
    if (exponent == 0) entry->refuse("must not be 0");
  };
  read_exponent("vdslope", lens::Quantity::vdslope, scaling.vdslope);
  if (halo.profile == Profile::sie) return halo;

  const auto core_arcsec = section.find({"core"});
  if (const auto entry = core_arcsec ? core_arcsec : section.find({"corekpc"})) {
    const double core = entry->not_negative();
    halo.core_arcsec = core_arcsec || core == 0 ? core : arcsec_of_kpc(model, *entry, core, halo.z);
  }
  if (halo.profile == Profile::piemd) return halo;

  const auto cut_arcsec = section.find({"cut"});
  if (const auto entry = cut_arcsec ? cut_arcsec : section.find({"cutkpc"})) {
    const double cut = read_prior(*entry, lens::Quantity::galaxy_cut, potfile);
    if (cut <= 0) entry->refuse("must be above 0");
    scaling.cut_arcsec = cut_arcsec ? cut : arcsec_of_kpc(model, *entry, cut, halo.z);
  }
  read_exponent("slope", lens::Quantity::slope, scaling.slope);
  return halo;
}

std::string flat_prior_warning(const ParFile::Potfile& potfile) {
  Words keys;
  for (const auto& prior : potfile.flat_priors) keys.emplace_back(prior.first);
  return potfile.place.says(
      fmt::format("the first bound of a flat prior is taken for {}, as in Lenstool; best.par lists the fitted halos",
                  fmt::join(keys, " and ")));
}

/// Lenstool's `filein` 1 and 3.
void add_scaled_galaxies(const ParSection& section, const fs::path& path, bool in_degrees, ParFile& par) {
  ParFile::Potfile& potfile = par.potfiles.back();
  const lens::Halo typical = read_scaling(section, par.model, potfile);
  const bool is_round = read_type(section) == 0;
  const double mag0 = section.number({"mag0"}, 17);
  if (!potfile.flat_priors.empty()) par.warnings.push_back(flat_prior_warning(potfile));

  using enum Quantity;
  Catalogue rows(path, par.model,
                 {{"id x y a b angle mag", {id, x, y, a, b, angle, mag}, {x, y, a, b, angle, mag}},
                  Catalogue::Kind::galaxies,
                  in_degrees});
  while (rows.next()) {
    const double major = rows.number(a);
    const double minor = rows.number(b);
    if (minor > major || minor < 0)
      rows.place().refuse(fmt::format("`b` is {}, and must be from 0 to `a`, which is {}", minor, major));
    if (rows.number(mag) == 0) rows.place().refuse("`mag` is 0, which means unknown: give it, or drop the row");
    const double luminosity = std::pow(10, 0.4 * (mag0 - rows.number(mag)));
    lens::Halo halo = typical;
    halo.x_arcsec = rows.position().x_arcsec;
    halo.y_arcsec = rows.position().y_arcsec;
    if (!is_round && major != minor)
      halo.ellipticity = (major * major - minor * minor) / (major * major + minor * minor);
    halo.angle_deg = rows.number(angle);
    halo.core_arcsec *= std::sqrt(luminosity);
    scale_galaxy(halo, potfile.scaling, luminosity);
    if (const std::string fault = lens::fault_of(halo); !fault.empty())
      rows.place().refuse("scaled by its `mag`, this galaxy's " + fault);
    potfile.members.push_back({par.model.halos.size(), luminosity});
    par.model.halos.push_back(halo);
  }
}

/// Lenstool's `filein` 2, in which each row stands for a `potential` section.
void add_listed_halos(const fs::path& path, lens::Model& model) {
  using enum Quantity;
  const std::vector columns{profile, x, y, ellipticity, angle, core, cut, v_disp, z};
  Catalogue rows(path, model,
                 {{"profile x y e angle core_kpc cut_kpc v_disp z", columns, columns},
                  Catalogue::Kind::galaxies,
                  model.reference.has_value()});
  while (rows.next()) {
    ParSection section{"row", "", rows.place(), {}};
    const auto add = [&](std::string_view key, double value) {
      section.lines.push_back({rows.place().line, key, std::string(key), {shortest(value)}});
    };
    add("profile", rows.number(profile));
    add("x_centre", rows.position().x_arcsec);
    add("y_centre", rows.position().y_arcsec);
    add("ellipticity", rows.number(ellipticity));
    add("angle_pos", rows.number(angle));
    add("core_radius_kpc", rows.number(core));
    add("cut_radius_kpc", rows.number(cut));
    add("v_disp", rows.number(v_disp));
    add("z_lens", rows.number(z));
    read_potential(section, model);
  }
}

}  // namespace

void settle_flat_prior(ParFile& par, std::size_t n, lens::Quantity quantity) {
  ParFile::Potfile& potfile = par.potfiles[n];
  const auto warning = std::ranges::find(par.warnings, flat_prior_warning(potfile));
  std::erase_if(potfile.flat_priors, [&](const auto& prior) { return prior.second == quantity; });
  if (warning == par.warnings.end()) return;
  *warning = flat_prior_warning(potfile);
  if (potfile.flat_priors.empty()) par.warnings.erase(warning);
}

void read_potfile(const ParSection& section, ParFile& par) {
  par.potfiles.push_back({{}, section.place});
  const ParEntry filein = section.require({"filein"});
  const double kind = filein.number();
  if (kind == 0) return;  // Lenstool's way to turn a potfile off.
  if (kind != 1 && kind != 2 && kind != 3) filein.refuse("must be of kind 0, 1, 2 or 3");
  for (const std::string_view key : {"vdscatter", "rcutscatter", "select"}) {
    const auto entry = section.find({key});
    if (entry && entry->number() != 0) entry->refuse("is not supported: its flag must be 0");
  }
  const fs::path path = filein.named_file();
  par.files.push_back(path);
  const std::size_t before = par.model.halos.size();
  kind == 2 ? add_listed_halos(path, par.model) : add_scaled_galaxies(section, path, kind == 3, par);
  if (par.model.halos.size() == before)
    Place{path.string()}.refuse("it lists no galaxy: restore its rows, or turn the potfile off with `filein 0`");
}

}  // namespace startile::formats
