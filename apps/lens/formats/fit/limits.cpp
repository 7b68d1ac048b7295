#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <startile/apps/lens/formats/bayes_columns.hpp>
#include <startile/apps/lens/formats/fit/limits.hpp>
#include <startile/apps/lens/formats/par_keys.hpp>
#include <startile/apps/lens/formats/potential.hpp>

namespace startile::formats {

namespace {

/// A key that may have a prior, and a value that any profile accepts for it.
struct FreeKey {
  std::string_view name;
  lens::Quantity quantity;
  std::string_view stand_in;

  [[nodiscard]] bool is_in_kpc() const { return name.ends_with("kpc"); }
};

constexpr auto halo_keys = std::to_array<FreeKey>({{"x_centre", lens::Quantity::x, "0"},
                                                   {"y_centre", lens::Quantity::y, "0"},
                                                   {"ellipticity", lens::Quantity::ellipticity, "0.1"},
                                                   {"kappa", lens::Quantity::kappa, "0"},
                                                   {"angle_pos", lens::Quantity::angle, "0"},
                                                   {"core_radius", lens::Quantity::core, "1"},
                                                   {"core_radius_kpc", lens::Quantity::core, "5"},
                                                   {"v_disp", lens::Quantity::v_disp, "100"},
                                                   {"concentration", lens::Quantity::concentration, "5"},
                                                   {"cut_radius", lens::Quantity::cut, "100"},
                                                   {"cut_radius_kpc", lens::Quantity::cut, "500"},
                                                   {"m200", lens::Quantity::mass, "1e5"}});
constexpr auto potfile_keys = std::to_array<FreeKey>({{"cut", lens::Quantity::galaxy_cut, "10"},
                                                      {"cutkpc", lens::Quantity::galaxy_cut, "50"},
                                                      {"sigma", lens::Quantity::galaxy_v_disp, "100"},
                                                      {"slope", lens::Quantity::slope, "4"},
                                                      {"vdslope", lens::Quantity::vdslope, "4"}});
constexpr auto cosmology_keys = std::to_array<FreeKey>({{"omegaM", lens::Quantity::omega_m, ""},
                                                        {"omegaX", lens::Quantity::omega_x, ""},
                                                        {"wX", lens::Quantity::w0, ""},
                                                        {"wa", lens::Quantity::wa, ""}});

struct FreeLine {
  const FreeKey* key;
  lens::Prior prior;
  ParEntry entry;
};

std::vector<ParSection*> sections_named(ParText& text, std::string_view name) {
  std::vector<ParSection*> found;
  for (ParSection& section : text.sections) {
    if (section.name == name) found.push_back(&section);
  }
  return found;
}

/// Returns the priors of a section whose keys are those of the section `like`. The last line of a key counts.
std::vector<FreeLine> free_lines(const ParSection& section, std::string_view like, std::span<const FreeKey> keys) {
  std::vector<FreeLine> found;
  for (ParSection::Line line : section.lines) {
    const std::optional<ParWord> word = known_key(like, line.key);
    if (!word)
      section.entry_of(line).refuse(
          fmt::format("is not a key of `{}`: {}", section.name, advice_on_unknown(like, line.key)));
    line.name = word->name;
    const ParEntry entry = section.entry_of(line);
    const std::optional<lens::Prior> prior = read_prior_at(entry);
    const auto key = std::ranges::find(keys, word->name, &FreeKey::name);
    if (key == keys.end()) {
      if (prior && word->name == "ellip_pot")
        entry.refuse("cannot be fitted: give a prior for the mass's `ellipticity`");
      if (prior) entry.refuse("cannot be fitted: give it the code 0, or put a # before the line");
      continue;
    }
    const auto earlier = std::ranges::find(found, key->quantity, [](const FreeLine& one) { return one.key->quantity; });
    if (earlier != found.end()) {
      if (prior && earlier->key != &*key)
        entry.refuse(fmt::format("has a prior, and so has {}: keep one of the two", earlier->entry.label));
      found.erase(earlier);
    }
    if (prior) found.push_back({&*key, *prior, entry});
  }
  return found;
}

void give_stand_in(ParSection& potential, const FreeLine& free) {
  const std::string_view stem = free.key->name.substr(0, free.key->name.find("_kpc"));
  std::erase_if(potential.lines, [&](const ParSection::Line& line) { return line.name.starts_with(stem); });
  potential.lines.push_back(
      {free.entry.place.line, free.key->name, std::string(free.key->name), {std::string(free.key->stand_in)}});
}

/// Returns the priors of a potfile, and puts a fixed value in the place of each.
std::vector<FreeLine> take_potfile_priors(ParSection& potfile) {
  std::vector<FreeLine> found;
  if (potfile.require({"filein"}).number() == 0) return found;
  for (const FreeKey& key : potfile_keys) {
    const std::optional<ParEntry> entry = potfile.find({key.name});
    if (!entry || entry->values.size() < 2) continue;
    const std::optional<lens::Prior> prior = read_prior_at(*entry);
    if (!prior) continue;
    if (key.is_in_kpc() && potfile.find({"cut"}))
      entry->refuse("has a prior, but `cut` stands in its place: remove one of the two");
    found.push_back({&key, *prior, *entry});
    potfile.lines.push_back({entry->place.line, key.name, std::string(key.name), {"0", std::string(key.stand_in)}});
  }
  return found;
}

/// `z` is the redshift at which a prior in kpc becomes one in arcsec.
ListedParameter parameter_from(const FreeLine& free, const lens::Model& model, const lens::Variable& variable,
                               double z) {
  const double unit = free.key->is_in_kpc() ? arcsec_of_kpc(model, free.entry, 1, z) : column_unit(model, variable);
  return {{column_name(model, variable), variable, {free.prior.kind, free.prior.a * unit, free.prior.b * unit}},
          free.entry};
}

ListedParameter halo_parameter(const FreeLine& free, const ParSection& potential, const lens::Model& model,
                               std::size_t n) {
  if (n >= model.halos.size()) free.entry.refuse("is a prior for a potential that `nlens` leaves out");
  const lens::Halo& halo = model.halos[n];
  const lens::Quantity quantity = as_kept_by(halo.profile, free.key->quantity);
  const double profile = potential.number({"profile"}, 0);
  const bool is_shape = quantity == lens::Quantity::ellipticity || quantity == lens::Quantity::angle;
  if (!lens::depends_on(halo.profile, quantity) || (profile == 0 && is_shape))
    free.entry.refuse(fmt::format("has a prior, but `profile` {} of potential {} does not use it", profile, n + 1));
  return parameter_from(free, model, {quantity, n}, halo.z);
}

ListedParameter potfile_parameter(const FreeLine& free, const ParFile& par, std::size_t n) {
  const std::vector<lens::Member>& members = par.potfiles[n].members;
  if (members.empty())
    free.entry.refuse("has a prior, but `filein 2` scales no galaxy, or `nlens` leaves out all of this potfile's");
  if (!lens::depends_on(par.model.halos[members[0].halo].profile, free.key->quantity))
    free.entry.refuse("has a prior, but no galaxy of this potfile depends on it");
  return parameter_from(free, par.model, {free.key->quantity, n}, par.model.halos[members[0].halo].z);
}

/// Returns the potential for which a `limit` seems to be meant, if that is not the n-th, to which it belongs.
std::optional<std::size_t> seemingly_meant(const ParSection& limit, std::size_t n,
                                           std::span<ParSection* const> potentials) {
  const auto is_above = [&](const ParSection* potential) { return potential + 1 == &limit; };
  const auto has_label = [&](const ParSection* potential) {
    return !limit.label.empty() && potential->label == limit.label;
  };
  if (is_above(potentials[n]) || has_label(potentials[n])) return std::nullopt;
  auto meant = std::ranges::find_if(potentials, has_label);
  if (meant == potentials.end()) meant = std::ranges::find_if(potentials, is_above);
  if (meant == potentials.end()) return std::nullopt;
  return meant - potentials.begin();
}

/// Returns how many potentials are fitted: those that `nlens_opt` counts, or else all.
std::size_t fitted_potentials(ParText& text) {
  std::size_t count = SIZE_MAX;
  for (const ParSection* grid : sections_named(text, "grid")) {
    const std::optional<ParEntry> entry = grid->find({"nlens_opt"});
    if (!entry) continue;
    if (entry->not_negative() != std::floor(entry->number())) entry->refuse("must be a whole number");
    count = static_cast<std::size_t>(std::min(entry->number(), 1e9));
  }
  return count;
}

}  // namespace

std::optional<lens::Prior> read_prior_at(const ParEntry& entry, std::size_t code_at) {
  const double code = entry.number(code_at);
  if (code == 0) return std::nullopt;
  if (code != 1 && code != 3)
    entry.refuse(fmt::format("has the prior's code {}, which must be 0 (fixed), 1 (flat) or 3 (Gaussian)", code));
  if (entry.values.size() < code_at + 3 || entry.values.size() > code_at + 4)
    entry.refuse("takes a prior as CODE A B, and at most a step after it");
  return lens::Prior{code == 1 ? lens::Prior::Kind::flat : lens::Prior::Kind::gaussian, entry.number(code_at + 1),
                     entry.number(code_at + 2)};
}

LimitedModel read_limited_model(const std::filesystem::path& path) {
  ParText text = read_sections(path);
  std::vector<ParSection> as_typed = text.sections;
  const std::vector<ParSection*> potentials = sections_named(text, "potential");
  const std::size_t fitted = fitted_potentials(text);
  std::vector<std::string> warnings;
  std::vector<std::vector<FreeLine>> of_halos;
  for (const ParSection* limit : sections_named(text, "limit")) {
    const std::size_t n = of_halos.size();
    if (n >= fitted) {
      const auto is_free = [](const ParSection::Line& line) {
        return !line.values.empty() && to_number(line.values[0]) != 0.0;
      };
      if (std::ranges::any_of(limit->lines, is_free))
        warnings.push_back(limit->place.says(fmt::format("this `limit` is not used, since `nlens_opt` is {}", fitted)));
      continue;
    }
    for (const FreeLine& free : of_halos.emplace_back(free_lines(*limit, "potential", halo_keys))) {
      if (n >= potentials.size())
        limit->place.refuse(
            fmt::format("this is `limit` number {}, and there are only {} potentials", n + 1, potentials.size()));
      give_stand_in(*potentials[n], free);
    }
    if (const auto meant = of_halos[n].empty() ? std::nullopt : seemingly_meant(*limit, n, potentials)) {
      warnings.push_back(limit->place.says(
          fmt::format("this is `limit` number {0}, so it belongs to potential number {0}, as in Lenstool. If it is "
                      "meant for number {1}, give each potential before that one a `limit`, which may be empty",
                      n + 1, *meant + 1)));
    }
  }
  std::vector<std::vector<FreeLine>> of_potfiles;
  for (ParSection* potfile : sections_named(text, "potfile")) of_potfiles.push_back(take_potfile_priors(*potfile));

  LimitedModel read{par_of(text, path), {}};
  ParFile& par = read.par;
  par.sections = std::move(as_typed);
  par.warnings.insert(par.warnings.end(), warnings.begin(), warnings.end());
  for (std::size_t n = 0; n < of_halos.size(); ++n) {
    for (const FreeLine& free : of_halos[n])
      read.parameters.push_back(halo_parameter(free, *potentials[n], par.model, n));
  }
  for (std::size_t n = 0; n < of_potfiles.size(); ++n) {
    for (const FreeLine& free : of_potfiles[n]) read.parameters.push_back(potfile_parameter(free, par, n));
  }
  for (const FreeLine& free : free_lines(par.joined("cosmolimit"), "cosmology", cosmology_keys)) {
    for (const ParSection* potfile : sections_named(text, "potfile")) {
      if (potfile->require({"filein"}).number() == 2)
        free.entry.refuse("cannot be fitted beside `filein 2`, whose radii in kpc would change with it");
    }
    read.parameters.push_back(parameter_from(free, par.model, {free.key->quantity}, 0));
  }
  return read;
}

}  // namespace startile::formats
