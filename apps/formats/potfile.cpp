#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <span>
#include <startile/apps/formats/frame.hpp>
#include <startile/apps/formats/potfile.hpp>

namespace startile::formats {

namespace fs = std::filesystem;

namespace {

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
    par.potfiles.back().doubt = section.place.says(
        fmt::format("the flag of {} is not 0, so the first value may be only a prior's bound or mean; best.par lists "
                    "every fitted halo",
                    fmt::join(unfitted, " and ")));
    par.warnings.push_back(par.potfiles.back().doubt);
  }
  return scaling;
}

void add_galaxy(const Words& row, const Place& place, const Scaling& scaling, const Frame& frame, ParFile& par) {
  if (row.size() < 7)
    place.refuse(fmt::format("a row needs `id x y a b angle mag`, and this has {} columns", row.size()));
  const lens::Offset centre =
      frame.to_model(par.model, place, place.number(row[1], "`x`"), place.number(row[2], "`y`"));
  const double a = place.number(row[3], "`a`");
  const double b = place.number(row[4], "`b`");
  if (b > a || b < 0) place.refuse(fmt::format("`b` is {}, and must be from 0 to `a`, which is {}", b, a));
  const double luminosity = std::pow(10, 0.4 * (scaling.mag0 - place.number(row[6], "`mag`")));
  const ParFile::Member member{par.model.halos.size(), std::pow(luminosity, 1 / scaling.vdslope),
                               std::pow(luminosity, 2 / scaling.slope)};

  lens::Halo halo = scaling.halo;
  halo.x_arcsec = centre.x_arcsec;
  halo.y_arcsec = centre.y_arcsec;
  halo.ellipticity = a == b ? 0 : (a * a - b * b) / (a * a + b * b);
  halo.angle_deg = place.number(row[5], "`angle`");
  halo.v_disp_km_s *= member.v_disp_share;
  halo.core_arcsec *= std::sqrt(luminosity);
  halo.cut_arcsec *= member.cut_share;
  if (const std::string fault = lens::fault_of(halo); !fault.empty())
    place.refuse("scaled by its `mag`, this galaxy's " + fault);
  par.model.halos.push_back(halo);
  par.potfiles.back().members.push_back(member);
}

}  // namespace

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
  par.potfiles.emplace_back();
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
  Frame frame{kind == 3};
  const std::size_t before = par.model.halos.size();
  while (file.next()) {
    const Words row = split_words(file.content());
    if (!row.empty()) {
      add_galaxy(row, file.place(), scaling, frame, par);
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
