#include <fmt/format.h>

#include <cmath>
#include <startile/apps/formats/frame.hpp>
#include <startile/apps/formats/potfile.hpp>

namespace startile::formats {

namespace {

using lens::Profile;

/// All the sections of one name as one, so that the last of a key counts.
ParSection joined(const std::vector<ParSection>& sections, std::string_view name) {
  ParSection all;
  for (const ParSection& section : sections) {
    if (section.name != name) continue;
    all.place = section.place;
    all.lines.insert(all.lines.end(), section.lines.begin(), section.lines.end());
  }
  return all;
}

/// The sign is read from the text, because -00:30:45 has none in its first number.
double sexagesimal(const ParEntry& entry, std::size_t position) {
  const Words parts = position < entry.values.size() ? split_fields(entry.values[position], ':') : Words();
  if (parts.size() != 3) entry.refuse("1 needs hh:mm:ss and dd:mm:ss");
  const auto part = [&](std::size_t i) { return entry.place.number(parts[i], "a part of " + entry.label); };
  if (std::min(part(1), part(2)) < 0 || std::max(part(1), part(2)) > 60)
    entry.refuse("has minutes or seconds outside 0 to 60");
  return (parts[0].starts_with('-') ? -1 : 1) * (std::abs(part(0)) + part(1) / 60 + part(2) / 3600);
}

std::optional<lens::SkyPosition> read_reference(const ParSection& runmode) {
  const auto entry = runmode.find({"reference"});
  if (!entry || entry->number() == 0) return std::nullopt;
  if (entry->number() != 1 && entry->number() != 3)
    entry->refuse("must be 3 RA DEC in degrees, or 1 hh:mm:ss dd:mm:ss");
  const lens::SkyPosition position = entry->number() == 3
                                         ? lens::SkyPosition{entry->number(1), entry->number(2)}
                                         : lens::SkyPosition{15 * sexagesimal(*entry, 1), sexagesimal(*entry, 2)};
  if (std::abs(position.dec_deg) >= 90) entry->refuse("must have a declination between -90 and 90");
  return position;
}

lens::Cosmology read_cosmology(const ParSection& section) {
  if (const auto model = section.find({"model"}); model && model->number() != 1) model->refuse("must be 1");
  const lens::Cosmology cosmology{section.number({"H0"}, 50), section.number({"omegaM", "omega"}, 1),
                                  section.number({"omegaX", "lambda"}, 0), section.number({"wX", "w0"}, -1),
                                  section.number({"wa"}, 0)};
  if (cosmology.h0 <= 0) section.require({"H0"}).refuse("must be above 0");
  if (const auto entry = section.find({"omegaK"}); entry && std::abs(entry->number() - cosmology.omega_k()) > 1e-4) {
    entry->refuse(fmt::format("is {}, but 1 - omegaM - omegaX is {:.6g}", entry->number(), cosmology.omega_k()));
  }
  return cosmology;
}

std::optional<lens::Field> read_field(const ParSection& section) {
  const double half = section.number({"dmax"}, NAN);
  const lens::Field field{section.number({"xmin"}, -half), section.number({"xmax"}, half),
                          section.number({"ymin"}, -half), section.number({"ymax"}, half)};
  if (std::isnan(field.x_min + field.x_max + field.y_min + field.y_max)) return std::nullopt;
  return field;
}

Profile read_profile(const ParSection& section) {
  const ParEntry entry = section.require({"profile", "profil"});
  if (entry.number() == 5) {
    for (const std::string_view key : {"core_radius", "core_radius_kpc"}) {
      const auto core = section.find({key});
      if (!core || core->number() == 0) continue;
      core->refuse(
          "makes `profile` 5 a cored profile of Lenstool's that is not supported: for an SIE, write "
          "`profile 1` or drop the core");
    }
    return Profile::sie;
  }
  for (const Profile profile : {Profile::sie, Profile::piemd, Profile::dpie, Profile::nfw, Profile::sheet}) {
    if (entry.number() == static_cast<int>(profile)) return profile;
  }
  entry.refuse(fmt::format("{} is not supported: it must be 1, 5, 8, 81, 12 or 14", entry.number()));
}

lens::Offset read_centre(const ParSection& section, const lens::Model& model) {
  const auto coordinate = [&](Synonyms in_arcsec, Synonyms in_degrees, bool is_x) {
    const auto arcsec = section.find(in_arcsec);
    const auto degrees = section.find(in_degrees);
    if (!degrees || (arcsec && arcsec->place.line > degrees->place.line)) return arcsec ? arcsec->number() : 0;
    if (!model.reference) degrees->refuse("is in degrees, which needs a `reference` in runmode");
    lens::SkyPosition position = *model.reference;
    (is_x ? position.ra_deg : position.dec_deg) = degrees->number();
    const lens::Offset offset =
        offset_in(model, degrees->place, sky_position(degrees->place, position.ra_deg, position.dec_deg));
    return is_x ? offset.x_arcsec : offset.y_arcsec;
  };
  return {coordinate({"x_centre", "x_center"}, {"x_centre_wcs", "x_center_wcs"}, true),
          coordinate({"y_centre", "y_center"}, {"y_centre_wcs", "y_center_wcs"}, false)};
}

/// In arcsec. A radius in kpc that is not 0 wins over its twin.
std::optional<double> read_radius(const ParSection& section, Synonyms in_arcsec, Synonyms in_kpc, bool may_be_zero,
                                  const lens::Model& model, double z) {
  auto kpc = section.find(in_kpc);
  for (const std::string_view spelling : in_kpc) {
    if (kpc && kpc->number() == 0 && section.number({spelling}, 0) != 0) kpc = section.find({spelling});
  }
  const auto arcsec = section.find(in_arcsec);
  const bool use_kpc = kpc && (kpc->number() != 0 || !arcsec);
  const std::optional<ParEntry>& entry = use_kpc ? kpc : arcsec;
  if (!entry) return std::nullopt;
  const double radius = entry->not_negative();
  if (radius == 0 && !may_be_zero) entry->refuse("is 0, and must be above it");
  return use_kpc && radius != 0 ? arcsec_of_kpc(model, *entry, radius, z) : radius;
}

void read_nfw(const ParSection& section, const lens::Model& model, lens::Halo& halo) {
  if (const auto alpha = section.find({"alpha"}); alpha && alpha->number() != 0 && alpha->number() != 1) {
    alpha->refuse("must be 0 or 1: generalised NFW is not supported");
  }
  const auto not_negative = [&](Synonyms keys) {
    const auto entry = section.find(keys);
    return entry ? entry->not_negative() : 0;
  };
  const double concentration = not_negative({"concentration"});
  const double mass = concentration > 0 ? not_negative({"m200", "masse", "mass", "virial_mass"}) : 0;
  if (mass == 0) {
    const auto radius = read_radius(section, {"scale_radius", "core_radius", "rcore"},
                                    {"scale_radius_kpc", "core_radius_kpc"}, false, model, halo.z);
    if (!radius)
      section.place.refuse("this NFW halo needs `scale_radius` (or `core_radius`), or `m200` and `concentration`");
    halo.core_arcsec = *radius;
  }
  if (concentration == 0) {
    halo.v_disp_km_s = section.require({"v_disp"}).number();
    return;
  }
  arcsec_of_kpc(model, section.require({"concentration"}), 1, halo.z);  // The lens must have a distance.
  lens::set_concentration(halo, model.cosmology, concentration, mass);
}

lens::Halo read_halo(const ParSection& section, const lens::Model& model) {
  lens::Halo halo{.profile = read_profile(section)};
  halo.z = section.require({"z_lens"}).not_negative();
  if (const auto entry = section.find({"ellip_pot"}); entry && entry->number() != 0) {
    entry->refuse("is not supported: give the mass's `ellipticity`");
  }
  const lens::Offset centre = read_centre(section, model);
  halo.x_arcsec = centre.x_arcsec;
  halo.y_arcsec = centre.y_arcsec;
  halo.angle_deg = section.number({"angle_pos", "ellipticity_angle"}, 0);
  if (const auto entry = section.find({"ellipticity", "ellipticite", "ellipticitymass"})) {
    halo.ellipticity = entry->number();
    if (halo.ellipticity < 0 || halo.ellipticity >= 1) entry->refuse("must be at least 0 and under 1");
  }

  if (halo.profile == Profile::sheet) {
    halo.kappa = section.number({"kappa"}, 0);
    halo.gamma = section.number({"gamma"}, 0);
  } else if (halo.profile == Profile::nfw) {
    read_nfw(section, model, halo);
  } else {
    halo.v_disp_km_s = section.require({"v_disp"}).number();
  }
  if (halo.profile == Profile::piemd || halo.profile == Profile::dpie) {
    halo.core_arcsec = read_radius(section, {"core_radius", "scale_radius", "rcore"},
                                   {"core_radius_kpc", "scale_radius_kpc"}, true, model, halo.z)
                           .value_or(0);
  }
  if (halo.profile == Profile::dpie) {
    halo.cut_arcsec = read_radius(section, {"cut_radius", "rcut"}, {"cut_radius_kpc"}, false, model, halo.z)
                          .value_or(halo.cut_arcsec);
  }
  if (const std::string fault = lens::fault_of(halo); !fault.empty()) section.place.refuse("this potential's " + fault);
  return halo;
}

void keep_first_halos(const ParSection& grid, ParFile& par) {
  const auto entry = grid.find({"nlens", "nlentille"});
  if (!entry) return;
  const double count = entry->number();
  if (count < 1 || count != std::floor(count)) entry->refuse("must be a whole number, at least 1");
  std::vector<lens::Halo>& halos = par.model.halos;
  if (count >= static_cast<double>(halos.size())) return;
  par.warnings.push_back(entry->place.says(
      fmt::format("{} keeps only the first {:.0f} of the {} halos", entry->label, count, halos.size())));
  halos.resize(static_cast<std::size_t>(count));
}

}  // namespace

ParFile read_par(const std::filesystem::path& path) {
  const std::vector<ParSection> sections = read_sections(path);
  ParFile par;
  par.files = {path};
  par.image = joined(sections, "image");
  lens::Model& model = par.model;
  model.reference = read_reference(joined(sections, "runmode"));
  const ParSection cosmology = joined(sections, "cosmology");
  model.cosmology = read_cosmology(cosmology);
  cosmology.note_doubts({}, par.warnings);
  model.field = read_field(joined(sections, "field"));
  for (const ParSection& section : sections) {
    section.note_misspelt_name(par.warnings);
    if (section.name != "potential") continue;
    model.halos.push_back(read_halo(section, model));
    par.potentials.push_back(
        {section.label, model.halos.back().profile == Profile::nfw && section.number({"concentration"}, 0) > 0});
    section.note_doubts({}, par.warnings);
  }
  for (const ParSection& section : sections) {
    if (section.name == "potfile") read_potfile(section, par);
  }
  if (model.halos.empty()) Place{path.string()}.refuse("it has no `potential`, and no `potfile` with galaxies");
  keep_first_halos(joined(sections, "grid"), par);
  if (constexpr std::size_t most = 10; par.warnings.size() > most) {
    par.warnings[most - 1] = fmt::format("{} has {} more warnings", path.string(), par.warnings.size() - most + 1);
    par.warnings.resize(most);
  }
  return par;
}

}  // namespace startile::formats
