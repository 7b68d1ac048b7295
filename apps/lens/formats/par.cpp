#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <startile/apps/lens/formats/frame.hpp>
#include <startile/apps/lens/formats/potential.hpp>
#include <startile/apps/lens/formats/potfile.hpp>

namespace startile::formats {

namespace {

std::optional<lens::SkyPosition> read_reference(const ParSection& runmode) {
  const auto entry = runmode.find({"reference"});
  if (!entry || entry->number() == 0) return std::nullopt;
  return reference_point(entry->place, entry->label, {entry->values.begin(), entry->values.end()});
}

lens::Cosmology read_cosmology(const ParSection& section) {
  if (const auto model = section.find({"model"}); model && model->number() != 1) model->refuse("must be 1");
  const lens::Cosmology cosmology{section.number({"H0"}, 50), section.number({"omegaM"}, 1),
                                  section.number({"omegaX"}, 0), section.number({"wX"}, -1), section.number({"wa"}, 0)};
  if (cosmology.h0 < 2) section.require({"H0"}).refuse("must be in km/s/Mpc, such as 70");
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

/// Returns how many halos `nlens` asks for, or 0 if there is no such key.
double halos_announced(const std::optional<ParEntry>& nlens) {
  if (!nlens) return 0;
  const double count = nlens->number();
  if (count < 1 || count != std::floor(count)) nlens->refuse("must be a whole number, at least 1");
  return count;
}

/// A file that was typed may lack `fini`, or announce too many halos, but one with both faults has lost its end.
void refuse_if_cut_short(const ParText& text, double announced, const ParFile& par) {
  if (text.has_finish) return;
  const Place file{par.files[0].string()};
  if (announced > static_cast<double>(par.model.halos.size())) {
    file.refuse(fmt::format(
        "it seems to be cut short: it has no `fini`, and only {} of the {:.0f} halos that `nlentille` announces",
        par.model.halos.size(), announced));
  }
  if (text.is_fit_result && std::ranges::count(par.sections, "cosmology", &ParSection::name) == 0)
    file.refuse("it seems to be cut short: it has neither the `cosmology` nor the `fini` that Lenstool writes");
}

}  // namespace

ParSection ParFile::joined(std::string_view name) const {
  ParSection all{std::string(name), "", {files[0].string()}, {}};
  for (const ParSection& section : sections) {
    if (section.name != name) continue;
    all.place = section.place;
    all.lines.insert(all.lines.end(), section.lines.begin(), section.lines.end());
  }
  return all;
}

lens::ScaledModel ParFile::scaled_model() const {
  lens::ScaledModel scaled{model, {}, {potfiles.begin(), potfiles.end()}};
  for (std::size_t n = 0; n < potentials.size(); ++n) {
    if (model.halos[n].profile == lens::Profile::nfw) scaled.nfw[n] = potentials[n].nfw;
  }
  return scaled;
}

ParFile read_par(const std::filesystem::path& path) { return par_of(read_sections(path), path); }

ParFile par_of(ParText text, const std::filesystem::path& path) {
  ParFile par;
  par.files = {path};
  par.sections = std::move(text.sections);
  const std::vector<ParSection>& sections = par.sections;
  lens::Model& model = par.model;
  model.reference = read_reference(par.joined("runmode"));
  model.cosmology = read_cosmology(par.joined("cosmology"));
  model.field = read_field(par.joined("field"));
  for (const ParSection& section : sections) {
    if (section.name == "potential") par.potentials.push_back(read_potential(section, model));
  }
  for (const ParSection& section : sections) {
    if (section.name == "potfile") read_potfile(section, par);
  }
  if (model.halos.empty()) Place{path.string()}.refuse("it has no `potential`, and no `potfile` with galaxies");

  const std::optional<ParEntry> nlens = par.joined("grid").find({"nlens"});
  const double announced = halos_announced(nlens);
  refuse_if_cut_short(text, announced, par);
  if (text.halo_after_finish)
    par.warnings.push_back(text.halo_after_finish->says("this section is not read, since it is below `fini`"));
  if (nlens && announced < static_cast<double>(model.halos.size())) {
    par.warnings.push_back(nlens->place.says(
        fmt::format("{} keeps only the first {:.0f} of the {} halos", nlens->label, announced, model.halos.size())));
    model.halos.resize(static_cast<std::size_t>(announced));
    par.potentials.resize(std::min(par.potentials.size(), model.halos.size()));
    for (ParFile::Potfile& potfile : par.potfiles)
      std::erase_if(potfile.members, [&](const lens::Member& galaxy) { return galaxy.halo >= model.halos.size(); });
  }
  if (constexpr std::size_t most = 10; par.warnings.size() > most) {
    par.warnings[most - 1] = fmt::format("{} has {} more warnings", path.string(), par.warnings.size() - most + 1);
    par.warnings.resize(most);
  }
  return par;
}

}  // namespace startile::formats
