#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <span>
#include <startile/apps/formats/bayes.hpp>

namespace startile::formats {

namespace {

using lens::Halo;
using lens::Profile;

constexpr Index max_chain_bytes = Index{1} << 30;

/// A column sets one member of some halos, each to its own multiple of the value; or a system's redshift; or nothing.
struct Column {
  double Halo::*member = nullptr;
  std::vector<std::pair<std::size_t, double>> halos = {};
  std::string system = {};
};

struct Parameter {
  std::string_view name;
  std::string_view unit;
  double Halo::*member;
};
constexpr std::array<Parameter, 7> parameters{{{"x", "(arcsec)", &Halo::x_arcsec},
                                               {"y", "(arcsec)", &Halo::y_arcsec},
                                               {"emass", "", &Halo::ellipticity},
                                               {"theta", "(deg)", &Halo::angle_deg},
                                               {"rc", "(arcsec)", &Halo::core_arcsec},
                                               {"rcut", "(arcsec)", &Halo::cut_arcsec},
                                               {"sigma", "(km/s)", &Halo::v_disp_km_s}}};

/// From words such as `rc (arcsec)`. Null if the name or the unit is another.
double Halo::*member_named(std::span<const std::string_view> words) {
  if (words.empty() || words.size() > 2) return nullptr;
  const auto* known = std::ranges::find(parameters, lower_case(words[0]), &Parameter::name);
  if (known == parameters.end() || (words.size() == 2 && lower_case(words[1]) != known->unit)) return nullptr;
  return known->member;
}

/// The n of `On` or `Potn`, or −1.
Index number_after(std::string_view prefix, std::string_view word) {
  if (!lower_case(word).starts_with(prefix)) return -1;
  const std::string_view digits = word.substr(prefix.size());
  const bool is_count =
      !digits.empty() && digits.size() < 9 && digits.find_first_not_of("0123456789") == std::string_view::npos;
  return is_count ? std::stol(std::string(digits)) : -1;
}

class Heading {
 public:
  Heading(std::string_view text, Place place, ParFile& par)
      : name_(split_fields(text, '\n')[0]), place_(std::move(place)), par_(par) {}

  Column column() {
    const Words words = split_words(name_);
    const std::string whole = lower_case(fmt::format("{}", fmt::join(words, " ")));
    if (whole == "nsample" || whole == "ln(lhood)" || whole == "chi2") return {};
    if (words.size() == 3 && whole.starts_with("redshift of ")) return {.system = system_of(words[2])};
    if (const Words sides = split_fields(name_, ':'); sides.size() == 2) {
      if (const auto member = member_named(split_words(sides[1]))) return of_potential(sides[0], member);
    } else if (const Index potfile = number_after("pot", words[0]); potfile >= 0) {
      const auto member = member_named(std::span(words).subspan(1));
      if (member == &Halo::cut_arcsec || member == &Halo::v_disp_km_s) return of_potfile(potfile, member);
    }
    refuse(
        "is not supported: a column is a halo's x, y, emass, theta, rc, rcut or sigma, a potfile's rcut or sigma, or a "
        "redshift, with radii in arcsec");
  }

 private:
  [[noreturn]] void refuse(std::string_view why) const {
    place_.refuse(fmt::format("the column {} {}", in_quotes(name_), why));
  }

  [[nodiscard]] Column of_potential(std::string_view label, double Halo::*member) const {
    const auto labelled =
        std::ranges::find(par_.potentials, lower_case(label), [](const auto& one) { return lower_case(one.label); });
    const Index index =
        labelled != par_.potentials.end() ? labelled - par_.potentials.begin() : number_after("o", label) - 1;
    if (index < 0 || index >= std::min(std::ssize(par_.potentials), std::ssize(par_.model.halos)))
      refuse("is of no `potential` in " + par_.files[0].string());
    const Profile profile = par_.model.halos[index].profile;
    const bool is_core = member == &Halo::core_arcsec;
    if (par_.potentials[index].has_concentration && (is_core || member == &Halo::v_disp_km_s))
      refuse("is of an NFW halo that is given by its concentration, which is not supported");
    if ((profile == Profile::sheet && member != &Halo::angle_deg) || (profile == Profile::sie && is_core) ||
        (profile != Profile::dpie && member == &Halo::cut_arcsec)) {
      refuse(fmt::format("is of a halo whose `profile` {} has no such parameter", static_cast<int>(profile)));
    }
    return {member, {{index, 1}}};
  }

  Column of_potfile(Index index, double Halo::*member) {
    if (index >= std::ssize(par_.potfiles))
      refuse(fmt::format("is of no `potfile` in {}: give the model's bestopt.par", par_.files[0].string()));
    std::erase(par_.warnings, par_.potfiles[index].doubt);
    Column column{member};
    for (const ParFile::Member& galaxy : par_.potfiles[index].members) {
      if (galaxy.halo < par_.model.halos.size())
        column.halos.emplace_back(galaxy.halo, member == &Halo::cut_arcsec ? galaxy.cut_share : galaxy.v_disp_share);
    }
    return column;
  }

  std::string_view name_;
  Place place_;
  ParFile& par_;
};

void add_sample(const Words& row, const Place& place, std::span<const Column> columns, const lens::Model& base,
                Chain& chain) {
  lens::Model& model = chain.models.emplace_back(base);
  Redshifts& redshifts = chain.redshifts.emplace_back();
  for (std::size_t c = 0; c < columns.size(); ++c) {
    if (columns[c].member == nullptr && columns[c].system.empty()) continue;
    const double value = place.number(row[c], fmt::format("column {}", c + 1));
    for (const auto& [halo, share] : columns[c].halos) model.halos[halo].*columns[c].member = share * value;
    if (columns[c].system.empty()) continue;
    if (value <= 0) place.refuse(fmt::format("column {} is a redshift, and must be above 0", c + 1));
    redshifts[columns[c].system] = value;
  }
  for (const Halo& halo : model.halos) {
    if (const std::string fault = lens::fault_of(halo); !fault.empty())
      place.refuse(fmt::format("in this sample, halo {}'s {}", &halo - model.halos.data() + 1, fault));
  }
}

}  // namespace

std::vector<Index> evenly_spaced(Index count, Index wanted) {
  std::vector<Index> places(std::min(count, wanted));
  for (Index n = 0; n < std::ssize(places); ++n) places[n] = n * count / std::ssize(places);
  return places;
}

Chain read_bayes(const std::filesystem::path& path, ParFile& par, Index samples) {
  TextFile file(path, max_chain_bytes);
  std::vector<Column> columns;
  std::vector<std::pair<Index, std::string_view>> rows;
  while (file.next()) {
    if (const std::size_t count = split_words(file.content()).size(); count > 0) {
      if (count != columns.size())
        file.place().refuse(
            fmt::format("the row has {} values, and the `#` lines name {} columns", count, columns.size()));
      rows.emplace_back(file.place().line, file.content());
    } else if (rows.empty() && !file.comment().empty() && !split_words(file.comment().substr(1)).empty()) {
      columns.push_back(Heading(file.comment().substr(1), file.place(), par).column());
    }
  }
  if (rows.empty()) Place{path.string()}.refuse("it has no sample");
  const Index most = lens::max_halos_in_all / std::ssize(par.model.halos);
  if (std::min(std::ssize(rows), samples) > most)
    Place{path.string()}.refuse(fmt::format("at most {} samples of this model fit in one job: give `--samples`", most));

  Chain chain;
  for (const Index row : evenly_spaced(std::ssize(rows), samples))
    add_sample(split_words(rows[row].second), {path.string(), rows[row].first}, columns, par.model, chain);
  par.files.push_back(path);
  return chain;
}

}  // namespace startile::formats
