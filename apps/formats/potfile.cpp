#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <span>
#include <startile/apps/formats/potfile.hpp>

namespace startile::formats {

namespace fs = std::filesystem;

namespace {

/// What a catalogue's two coordinates mean.
struct Frame {
  bool in_degrees = false;
  std::optional<lens::SkyPosition> origin;  ///< For arcsec from a point other than the model's reference.

  /// Takes up a `#REFERENCE` line, and passes over any other comment.
  void read(const TextFile& file) {
    const Words words = split_words(file.comment().substr(1));
    if (words.empty() || lower_case(words[0]) != "reference") return;
    const bool has_kind = words.size() > 1 && to_number(words[1]).has_value();
    if (!file.comment().starts_with("#REFERENCE") && !(has_kind && (words.size() == 2 || words.size() == 4))) return;
    const Place& place = file.place();
    const double kind = has_kind ? *to_number(words[1]) : -1;
    if (kind != 0 && (kind != 3 || words.size() < 4))
      place.refuse("`#REFERENCE` must be followed by 0, or by 3 RA DEC");
    in_degrees = kind == 0;
    origin.reset();
    if (!in_degrees) {
      origin = sky_position(place, place.number(words[2], "`#REFERENCE`'s RA"),
                            place.number(words[3], "`#REFERENCE`'s Dec"));
    }
  }

  [[nodiscard]] lens::Offset to_model(const lens::Model& model, const Place& place, double x, double y) const {
    if (in_degrees) return offset_in(model, place, sky_position(place, x, y));
    if (!origin) return {x, y};
    // Going through degrees would round the position for nothing.
    if (model.reference && model.reference->ra_deg == origin->ra_deg && model.reference->dec_deg == origin->dec_deg) {
      return {x, y};
    }
    return offset_in(model, place, lens::position_of({x, y}, *origin));
  }
};

/// A galaxy of magnitude mag0, and the exponents that scale it.
struct Scaling {
  lens::Halo halo;
  double mag0 = 17;
  double slope = 4;
  double vdslope = 4;
};

Scaling read_scaling(const ParSection& section, ParFile& par) {
  for (const std::string_view key : {"vdscatter", "rcutscatter"}) {
    const auto entry = section.find({key});
    if (entry && entry->number() != 0) entry->refuse("is not supported: its flag must be 0");
  }
  if (const auto type = section.find({"type"}); type && type->number() != 81) type->refuse("must be 81 in a potfile");

  std::vector<std::string> unfitted;
  const auto first_value = [&](const ParEntry& entry) {
    if (entry.number(0) != 0) unfitted.push_back(entry.label);
    return entry.number(1);
  };
  const auto exponent = [&](std::string_view key) {
    const auto entry = section.find({key});
    const double value = entry ? first_value(*entry) : 4;
    if (value == 0) entry->refuse("must not be 0");
    return value;
  };
  Scaling scaling;
  lens::Halo& halo = scaling.halo;
  halo.z = section.require({"zlens", "z_lens"}).not_negative();
  halo.v_disp_km_s = first_value(section.require({"sigma"}));
  if (const auto entry = section.find({"core"}) ? section.find({"core"}) : section.find({"corekpc"})) {
    const double core = entry->not_negative();
    halo.core_arcsec = section.find({"core"}) || core == 0 ? core : arcsec_of_kpc(par.model, *entry, core, halo.z);
  }
  if (const auto entry = section.find({"cut"}) ? section.find({"cut"}) : section.find({"cutkpc"})) {
    const double cut = first_value(*entry);
    if (cut <= 0) entry->refuse("must be above 0");
    halo.cut_arcsec = section.find({"cut"}) ? cut : arcsec_of_kpc(par.model, *entry, cut, halo.z);
  }
  scaling.mag0 = section.number({"mag0"}, scaling.mag0);
  scaling.slope = exponent("slope");
  scaling.vdslope = exponent("vdslope");
  if (!unfitted.empty()) {
    par.warnings.push_back(section.place.says(
        fmt::format("the flag of {} is not 0, so the first value may be only a prior's bound or mean; best.par lists "
                    "every fitted halo",
                    fmt::join(unfitted, " and "))));
  }
  return scaling;
}

lens::Halo read_galaxy(const Words& row, const Place& place, const Scaling& scaling, const Frame& frame,
                       const lens::Model& model) {
  if (row.size() < 7)
    place.refuse(fmt::format("a row needs `id x y a b angle mag`, and this has {} columns", row.size()));
  const lens::Offset centre = frame.to_model(model, place, place.number(row[1], "`x`"), place.number(row[2], "`y`"));
  const double a = place.number(row[3], "`a`");
  const double b = place.number(row[4], "`b`");
  if (b > a || b < 0) place.refuse(fmt::format("`b` is {}, and must be from 0 to `a`, which is {}", b, a));
  const double luminosity = std::pow(10, 0.4 * (scaling.mag0 - place.number(row[6], "`mag`")));

  lens::Halo halo = scaling.halo;
  halo.x_arcsec = centre.x_arcsec;
  halo.y_arcsec = centre.y_arcsec;
  halo.ellipticity = a == b ? 0 : (a * a - b * b) / (a * a + b * b);
  halo.angle_deg = place.number(row[5], "`angle`");
  halo.v_disp_km_s *= std::pow(luminosity, 1 / scaling.vdslope);
  halo.core_arcsec *= std::sqrt(luminosity);
  halo.cut_arcsec *= std::pow(luminosity, 2 / scaling.slope);
  if (const std::string fault = lens::fault_of(halo); !fault.empty())
    place.refuse("scaled by its `mag`, this galaxy's " + fault);
  return halo;
}

}  // namespace

bool is_far(const lens::Offset& offset) { return std::hypot(offset.x_arcsec, offset.y_arcsec) > 3600; }

lens::SkyPosition sky_position(const Place& place, double ra_deg, double dec_deg) {
  if (std::abs(dec_deg) > 90 || std::abs(ra_deg) > 720) {
    place.refuse(fmt::format("RA {} and Dec {} are not a position in degrees", ra_deg, dec_deg));
  }
  return {ra_deg, dec_deg};
}

lens::Offset offset_in(const lens::Model& model, const Place& place, const lens::SkyPosition& position) {
  if (!model.reference) place.refuse("a position in degrees needs a `reference` in the model's runmode");
  return lens::offset_of(position, *model.reference);
}

double arcsec_of_kpc(const lens::Model& model, const ParEntry& entry, double kpc, double z) {
  if (z <= 0) entry.refuse("needs a `z_lens` above 0");
  try {
    return kpc / model.cosmology.kpc_per_arcsec(z);
  } catch (const InputError& error) {
    entry.place.refuse(error.what());
  }
}

void read_potfile(const ParSection& section, ParFile& par) {
  const ParEntry source = section.require({"filein"});
  const double kind = source.number();
  if (kind != 1 && kind != 3) source.refuse("must be of kind 1 or 3");
  if (source.values.size() < 2) source.refuse("names no file");
  const Scaling scaling = read_scaling(section, par);
  section.note_doubts({"filein", "sigma", "cut", "cutkpc", "slope", "vdslope", "vdscatter", "rcutscatter"},
                      par.warnings);

  const fs::path folder = par.files[0].parent_path();
  fs::path path = folder / fmt::format("{}", fmt::join(source.values.begin() + 1, source.values.end(), " "));
  std::error_code ignored;
  if (!fs::exists(path, ignored)) path = folder / source.values[1];
  if (!fs::exists(path, ignored)) source.refuse(fmt::format("names {}, which is not there", path.string()));
  par.files.push_back(path);

  TextFile file(path, max_model_bytes);
  Frame frame{.in_degrees = kind == 3, .origin = {}};
  const std::size_t before = par.model.halos.size();
  while (file.next()) {
    const Words row = split_words(file.content());
    if (!row.empty()) {
      par.model.halos.push_back(read_galaxy(row, file.place(), scaling, frame, par.model));
    } else if (!file.comment().empty()) {
      frame.read(file);
    }
  }
  const std::span<const lens::Halo> galaxies = std::span(par.model.halos).subspan(before);
  if (galaxies.empty()) par.warnings.push_back(path.string() + " lists no galaxy");
  if (std::any_of(galaxies.begin(), galaxies.end(), [](const lens::Halo& h) {
        return is_far({h.x_arcsec, h.y_arcsec});
      })) {
    par.warnings.push_back(path.string() +
                           " has galaxies over a degree from the reference: check `filein` and `#REFERENCE`");
  }
}

}  // namespace startile::formats
