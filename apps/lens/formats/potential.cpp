#include <fmt/format.h>

#include <startile/apps/lens/formats/frame.hpp>
#include <startile/apps/lens/formats/potential.hpp>

namespace startile::formats {

namespace {

using lens::Profile;

/// Profile 5 is Lenstool-HPC's SIE, whose files give it an idle `rcore`. In Lenstool itself, profile 5 has a core.
void refuse_cored_profile_5(const ParSection& section) {
  for (const ParSection::Line& line : section.lines) {
    if (!line.name.starts_with("core_radius") || lower_case(line.key) == "rcore") continue;
    const ParEntry core = section.entry_of(line);
    if (core.number() == 0) continue;
    core.refuse(
        "makes `profile` 5 a cored profile of Lenstool's that is not supported: for an SIE, write `profile 1` or drop "
        "the core");
  }
}

Profile profile_of(const ParEntry& entry) {
  const double number = entry.number();
  if (number == 0 || number == 5) return Profile::sie;
  for (const Profile profile :
       {Profile::sie, Profile::point_mass, Profile::piemd, Profile::nfw, Profile::sheet, Profile::dpie}) {
    if (number == static_cast<int>(profile)) return profile;
  }
  const std::string_view name = number == 13   ? " (Sersic)"
                                : number == 15 ? " (Einasto)"
                                : number == 16 ? " (Hernquist)"
                                               : "";
  entry.refuse(fmt::format("{}{} is not supported: it must be 0, 1, 5, 7, 8, 81, 12 or 14", number, name));
}

double read_coordinate(const ParSection& section, const lens::Model& model, bool is_x) {
  const auto arcsec = section.find({is_x ? "x_centre" : "y_centre"});
  const auto degrees = section.find({is_x ? "x_centre_wcs" : "y_centre_wcs"});
  if (!degrees || (arcsec && arcsec->place.line > degrees->place.line)) return arcsec ? arcsec->number() : 0;
  if (!model.reference) degrees->refuse("is in degrees, which needs a `reference` in runmode");
  lens::SkyPosition position = *model.reference;
  (is_x ? position.ra_deg : position.dec_deg) = degrees->number();
  const lens::Offset offset = Frame{true}.to_model(model, degrees->place, position.ra_deg, position.dec_deg);
  if (is_far(offset)) degrees->refuse("is over a degree from the `reference`: it must be in decimal degrees");
  return is_x ? offset.x_arcsec : offset.y_arcsec;
}

/// Returns the mass's ellipticity, or a sheet's shear, which Lenstool keeps under the same key.
double read_ellipticity(const ParSection& section, Profile profile) {
  std::optional<ParEntry> entry = section.find({"ellipticity"});
  double value = entry ? entry->number() : 0;
  const auto of_potential = section.find({"ellip_pot"});
  if (value == 0 && of_potential) {
    entry = of_potential;
    const double epsilon = entry->number();
    const bool is_elliptical_mass = profile == Profile::piemd || profile == Profile::dpie;
    if (is_elliptical_mass && epsilon >= 1) entry->refuse("must be under 1");
    value = is_elliptical_mass ? 2 * epsilon / (1 + epsilon * epsilon) : 3 * epsilon;
  }
  if (profile != Profile::sheet && (value < 0 || value >= 1))
    entry->refuse(fmt::format("gives an ellipticity of {:g}, which must be at least 0 and under 1", value));
  return value;
}

/// Returns the last line with this key. A radius of 0 kpc is one that was not given, so it hides no other spelling.
std::optional<ParEntry> find_kpc(const ParSection& section, std::string_view key) {
  const ParSection::Line* found = nullptr;
  for (const ParSection::Line& line : section.lines) {
    if (line.name == key && (found == nullptr || found->key == line.key || section.entry_of(line).number() != 0))
      found = &line;
  }
  if (found == nullptr) return std::nullopt;
  return section.entry_of(*found);
}

/// Returns a radius in arcsec. Its twin in kpc wins unless that is 0.
std::optional<double> read_radius(const ParSection& section, std::string_view key, bool may_be_zero,
                                  const lens::Model& model, double z) {
  const auto kpc = find_kpc(section, std::string(key) + "_kpc");
  const bool use_kpc = kpc && kpc->number() != 0;
  std::optional<ParEntry> entry = use_kpc ? kpc : section.find({key});
  if (!entry) entry = kpc;
  if (!entry) return std::nullopt;
  const double radius = entry->not_negative();
  if (radius == 0 && !may_be_zero) entry->refuse("is 0, and must be above it");
  return use_kpc ? arcsec_of_kpc(model, *entry, radius, z) : radius;
}

lens::NfwSize read_nfw(const ParSection& section, const lens::Model& model, lens::Halo& halo) {
  if (const auto alpha = section.find({"alpha"}); alpha && alpha->number() != 0 && alpha->number() != 1) {
    alpha->refuse("must be 0 or 1: generalised NFW is not supported");
  }
  const auto not_negative = [&](std::string_view key) {
    const auto entry = section.find({key});
    return entry ? entry->not_negative() : 0;
  };
  const lens::NfwSize size{not_negative("concentration"), not_negative("m200"),
                           read_radius(section, "cut_radius", true, model, halo.z).value_or(0),
                           read_radius(section, "core_radius", true, model, halo.z).value_or(0),
                           section.number({"v_disp"}, 0)};
  const lens::NfwSize used = lens::deciding_members(size);
  if (used.m200_solar > 0 && used.m200_solar < 1000)
    section.require({"m200"}).refuse("of an NFW halo must be in solar masses, and at least 1000");
  if (used.concentration > 0 || used.m200_solar > 0 || used.r200_arcsec > 0) {
    // Only a halo with a distance has a density.
    arcsec_of_kpc(model, section.require({"concentration", "m200", "cut_radius", "cut_radius_kpc"}), 1, halo.z);
  } else if (used.scale_arcsec == 0 || !section.find({"v_disp"})) {
    section.place.refuse(
        "this NFW halo needs `m200`; or `scale_radius` with `v_disp`, `concentration` or `r200`; or `concentration` "
        "with `r200`");
  }
  lens::set_nfw_size(halo, model.cosmology, size);
  return size;
}

}  // namespace

lens::Quantity as_kept_by(lens::Profile profile, lens::Quantity quantity) {
  if (quantity != lens::Quantity::ellipticity && quantity != lens::Quantity::gamma) return quantity;
  return profile == Profile::sheet ? lens::Quantity::gamma : lens::Quantity::ellipticity;
}

double arcsec_of_kpc(const lens::Model& model, const ParEntry& entry, double kpc, double z) {
  if (z <= 0) entry.refuse("needs a `z_lens` above 0");
  try {
    return kpc / model.cosmology.kpc_per_arcsec(z);
  } catch (const InputError& error) {
    entry.place.refuse(error.unspelled());
  }
}

ParFile::Potential read_potential(const ParSection& section, lens::Model& model) {
  ParFile::Potential potential{section.label};
  const ParEntry profile = section.require({"profile"});
  if (profile.number() == 5) refuse_cored_profile_5(section);
  lens::Halo halo{.profile = profile_of(profile)};
  halo.z = section.require({"z_lens"}).not_negative();
  halo.x_arcsec = read_coordinate(section, model, true);
  halo.y_arcsec = read_coordinate(section, model, false);
  // One of a fitted model's many galaxies may lie there by chance, but hardly a halo that comes first.
  if (model.halos.empty() && is_ra_and_dec(model, halo.x_arcsec, halo.y_arcsec)) {
    section.place.refuse(
        "this potential's `x_centre` and `y_centre` are RA and Dec, not arcsec: write `x_centre_wcs` and "
        "`y_centre_wcs`");
  }
  if (profile.number() != 0 && halo.profile != Profile::point_mass) {
    halo.angle_deg = section.number({"angle_pos"}, 0);
    (halo.profile == Profile::sheet ? halo.gamma : halo.ellipticity) = read_ellipticity(section, halo.profile);
  }
  halo.kappa = section.number({"kappa"}, 0);
  if (halo.kappa != 0 && halo.profile != Profile::sheet)
    section.require({"kappa"}).refuse("needs a potential of its own, with `profile` 14");

  if (halo.profile == Profile::point_mass) {
    const auto mass = section.find({"m200"});
    if (!mass) section.place.refuse("this point mass has no `masse`, in units of 1e12 solar masses");
    halo.mass_solar = mass->not_negative() * point_mass_unit_solar;
  } else if (halo.profile == Profile::nfw) {
    potential.nfw = read_nfw(section, model, halo);
  } else if (halo.profile != Profile::sheet) {
    halo.v_disp_km_s = section.require({"v_disp"}).number();
  }
  if (halo.profile == Profile::piemd || halo.profile == Profile::dpie)
    halo.core_arcsec = read_radius(section, "core_radius", true, model, halo.z).value_or(0);
  if (halo.profile == Profile::dpie)
    halo.cut_arcsec = read_radius(section, "cut_radius", false, model, halo.z).value_or(halo.cut_arcsec);
  if (const std::string fault = lens::fault_of(halo); !fault.empty()) section.place.refuse("this potential's " + fault);
  model.halos.push_back(halo);
  return potential;
}

}  // namespace startile::formats
