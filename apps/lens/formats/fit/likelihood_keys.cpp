#include <fmt/format.h>

#include <cmath>
#include <startile/apps/lens/formats/fit/likelihood_keys.hpp>
#include <startile/apps/lens/formats/par_keys.hpp>

namespace startile::formats {

namespace {

double read_sigpos(const ParSection& image) {
  const std::optional<ParEntry> entry = image.find({"sigposArcsec", "sigpos"});
  if (!entry) return lens::Observations().sigpos_arcsec;
  const bool is_squared = entry->label.starts_with("`sigpos`");
  const bool has_prior = !is_squared && entry->values.size() == 3;
  if (entry->values.size() > 1 && !has_prior) entry->refuse("takes one number: the error of an image's position");
  if (has_prior && entry->number() != 0)
    entry->refuse(fmt::format("cannot be fitted: give it one value, or give {}", parameter("sigpos")));
  const double value = entry->number(has_prior ? 1 : 0);
  const double sigpos = is_squared ? std::sqrt(value) : value;
  if (!(sigpos >= 1e-6 && sigpos <= 1e6)) entry->refuse("must give an error from 1e-6 to 1e6 arcsec");
  return sigpos;
}

/// Refuses a line of `section` that has one of these keys, unless its flag is 0.
void refuse_flags(const ParSection& section, KeyNames keys) {
  for (const ParSection::Line& line : section.lines) {
    const ParEntry entry = section.entry_of(line);
    if (std::ranges::count(keys, lower_case(line.key)) > 0 && entry.number() != 0)
      entry.refuse(
          "adds a constraint that this fit lacks, which uses only the positions of multiple images: set its flag to 0");
  }
}

}  // namespace

std::optional<std::filesystem::path> multfile_of(const ParFile& par) {
  const std::optional<ParEntry> entry = par.joined("image").find({"multfile"});
  if (!entry || entry->number() == 0) return std::nullopt;
  return entry->named_file();
}

int forme_of(const ParFile& par, const LikelihoodChoices& choices) {
  if (choices.forme) return *choices.forme;
  const std::optional<ParEntry> entry = par.joined("image").find({"forme"});
  if (!entry) return -1;
  if (entry->number() != std::floor(entry->number()) || std::abs(entry->number()) > 1000)
    entry->refuse("must be a whole number");
  return static_cast<int>(entry->number());
}

lens::Observations read_likelihood(const ParFile& par, const LikelihoodChoices& choices, std::span<const Arc> arcs,
                                   std::span<const std::size_t> rows) {
  const ParSection image = par.joined("image");
  for (const ParSection::Line& line : image.lines) {
    if (line.name.empty() && resembles_fitting_key("image", line.key))
      image.entry_of(line).refuse("is not a key of `image`: " + advice_on_unknown("image", line.key));
  }
  const int forme = forme_of(par, choices);
  if (forme != 1 && !lens::is_known_forme(forme)) {
    constexpr auto choose = "is not supported: it must be -1, -2, -10, 0, 1, 4 or 7";
    if (choices.forme) throw InputError(fmt::format("{} {}", parameter("forme", std::to_string(forme)), choose));
    image.require({"forme"}).refuse(fmt::format("{} {}", forme, choose));
  }
  lens::Observations observed{.systems = {},
                              .forme = forme == 1 ? 0 : forme,
                              .sigpos_arcsec = choices.sigpos_arcsec ? *choices.sigpos_arcsec : read_sigpos(image),
                              .is_distinct = choices.is_distinct};
  for (const std::size_t row : rows) {
    const Arc& arc = arcs[row];
    observed.names.push_back(arc.id);
    if (forme == 1 && arc.a != arc.b)
      arc.place.refuse(
          "`a` and `b` differ, and `forme` 1 would fit the image's shape, which is not supported: use `forme` 0");
    if (forme != -10) continue;
    if (!(arc.a >= 1e-6 && arc.b >= 1e-6 && arc.a <= 1e6 && arc.b <= 1e6))
      arc.place.refuse(
          "`a` and `b` must be from 1e-6 to 1e6 arcsec, since `forme` -10 takes them as the position's error");
    observed.variances.push_back(arc.a * arc.b);
  }
  return observed;
}

void refuse_other_constraints(const ParFile& par) {
  refuse_flags(par.joined("image"), {"arcletstat", "critic", "sourcefit", "shearmap"});
  refuse_flags(par.joined("cleanlens"), {"cleanset"});
  refuse_flags(par.joined("dynfile"), {"dyntype"});
  for (const std::string_view name : {"image", "grid", "runmode"}) {
    const ParSection section = par.joined(name);
    // An unknown key of `image` may be a constraint that a later version of Lenstool has.
    for (const ParSection::Line& line : section.lines) {
      if (line.name.empty() && (name == "image" || resembles_fitting_key(name, line.key)))
        section.entry_of(line).refuse(fmt::format("is not a key of `{}`: {}", name, advice_on_unknown(name, line.key)));
    }
  }
}

}  // namespace startile::formats
