#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <startile/apps/lens/formats/bayes_columns.hpp>
#include <startile/apps/lens/formats/potential.hpp>
#include <startile/apps/lens/formats/potfile.hpp>

namespace startile::formats {

namespace {

/// A column may leave its unit out.
struct KnownName {
  std::string_view name;
  std::string_view unit;
  lens::Quantity quantity;
};

// Of two names for one quantity, the second is an NFW halo's.
constexpr auto of_halos = std::to_array<KnownName>({{"x", "(arcsec)", lens::Quantity::x},
                                                    {"y", "(arcsec)", lens::Quantity::y},
                                                    {"emass", "", lens::Quantity::ellipticity},
                                                    {"gamma", "", lens::Quantity::gamma},
                                                    {"kappa", "", lens::Quantity::kappa},
                                                    {"theta", "(deg)", lens::Quantity::angle},
                                                    {"rc", "(arcsec)", lens::Quantity::core},
                                                    {"rs", "(arcsec)", lens::Quantity::core},
                                                    {"sigma", "(km/s)", lens::Quantity::v_disp},
                                                    {"c", "", lens::Quantity::concentration},
                                                    {"rcut", "(arcsec)", lens::Quantity::cut},
                                                    {"r200", "(arcsec)", lens::Quantity::cut},
                                                    {"M200", "(Msol)", lens::Quantity::mass}});
constexpr auto of_cosmologies = std::to_array<KnownName>({{"omegaM", "", lens::Quantity::omega_m},
                                                          {"omegaX", "", lens::Quantity::omega_x},
                                                          {"wX", "", lens::Quantity::w0},
                                                          {"wa", "", lens::Quantity::wa}});
constexpr auto of_potfiles = std::to_array<KnownName>({{"rcut", "(arcsec)", lens::Quantity::galaxy_cut},
                                                       {"sigma", "(km/s)", lens::Quantity::galaxy_v_disp},
                                                       {"rcut_slope", "", lens::Quantity::slope},
                                                       {"sigma_slope", "", lens::Quantity::vdslope}});

/// Finds the quantity for text such as `rc (arcsec)`, in any case. Returns nothing if the name or the unit is another.
std::optional<lens::Quantity> quantity_named(std::span<const KnownName> names, std::string_view text) {
  const Words words = split_words(text);
  if (words.empty() || words.size() > 2) return std::nullopt;
  const auto known =
      std::ranges::find(names, lower_case(words[0]), [](const auto& one) { return lower_case(one.name); });
  if (known == names.end() || (words.size() == 2 && lower_case(words[1]) != lower_case(known->unit)))
    return std::nullopt;
  return known->quantity;
}

std::string name_in(std::span<const KnownName> names, lens::Quantity quantity, bool is_nfw = false) {
  auto known = std::ranges::find(names, quantity, &KnownName::quantity);
  if (is_nfw && known + 1 != names.end() && known[1].quantity == quantity) ++known;
  return fmt::format("{}{}{}", known->name, known->unit.empty() ? "" : " ", known->unit);
}

/// Returns the n of `On` or `Potn`, or −1.
Index number_after(std::string_view prefix, std::string_view word) {
  if (!lower_case(word).starts_with(prefix)) return -1;
  const std::string_view digits = word.substr(prefix.size());
  const bool is_count =
      !digits.empty() && digits.size() < 9 && digits.find_first_not_of("0123456789") == std::string_view::npos;
  return is_count ? std::stol(std::string(digits)) : -1;
}

}  // namespace

std::string column_name(const lens::Model& model, const lens::Variable& variable) {
  const auto [quantity, owner] = variable;
  if (lens::is_of_cosmology(quantity)) return name_in(of_cosmologies, quantity);
  if (lens::is_of_potfile(quantity)) return fmt::format("Pot{} {}", owner, name_in(of_potfiles, quantity));
  return fmt::format("O{} : {}", owner + 1,
                     name_in(of_halos, quantity, model.halos[owner].profile == lens::Profile::nfw));
}

double column_unit(const lens::Model& model, const lens::Variable& variable) {
  const bool is_mass = variable.quantity == lens::Quantity::mass;
  return is_mass && model.halos[variable.owner].profile == lens::Profile::point_mass ? point_mass_unit_solar : 1;
}

/// A column's name, as an owner such as `O1` or `Pot0`, and a parameter.
class ChainColumns::Name {
 public:
  Name(std::string_view text, Place place) : place_(std::move(place)) {
    whole = fmt::format("{}", fmt::join(split_words(text), " "));
    const std::size_t colon = whole.find(':');
    is_of_potential = colon != std::string::npos;
    const std::size_t end = is_of_potential ? colon : std::min(whole.find(' '), whole.size());
    owner = lower_case(split_fields(whole.substr(0, end), ':')[0]);
    parameter = whole.substr(std::min(end + 1, whole.size()));
  }

  [[nodiscard]] bool is_statistic() const {
    return parameter.empty() && (owner == "nsample" || owner == "ln(lhood)" || owner == "chi2" || owner == "evidence");
  }
  [[nodiscard]] bool is_redshift() const {
    return lower_case(whole).starts_with("redshift of ") && split_words(whole).size() == 3;
  }
  [[noreturn]] void refuse(std::string_view why) const {
    place_.refuse(fmt::format("the column {} {}", in_quotes(whole), why));
  }
  [[noreturn]] void refuse_as_unknown() const {
    refuse(
        "is not supported: a column is a halo's x, y, emass, gamma, theta, rc, rs, rcut, r200, sigma, c or M200, with "
        "radii in arcsec; a potfile's rcut, sigma or slopes; omegaM, omegaX, wX or wa; or a redshift");
  }

  std::string whole;
  std::string owner;  ///< In lower case.
  std::string parameter;
  bool is_of_potential = false;

 private:
  Place place_;
};

bool ChainColumns::is_column(std::string_view name) {
  const Name parts(name, {});
  return parts.is_statistic() || parts.is_redshift() || quantity_named(of_cosmologies, parts.whole) ||
         number_after("o", parts.owner) >= 0 || number_after("pot", parts.owner) >= 0 ||
         (parts.is_of_potential && quantity_named(of_halos, parts.parameter));
}

void ChainColumns::add(std::string_view text, const Place& place) {
  const Name name(text, place);
  Column column{count_++, name.whole, {lens::Quantity::redshift}};
  if (name.whole.empty() || name.is_statistic()) return;  // pandas gives its index no name.
  if (name.is_redshift()) {
    column.systems = systems_fitted_with(par_, system_of(split_words(name.whole)[2]));
  } else if (const auto quantity = quantity_named(of_cosmologies, name.whole)) {
    column.variable = {*quantity};
  } else {
    column.variable = name.is_of_potential ? of_potential(name) : of_potfile(name);
  }
  columns_.push_back(std::move(column));
}

lens::Variable ChainColumns::of_potential(const Name& name) const {
  // Lenstool calls the n-th potential `On`, whatever its label.
  Index index = number_after("o", name.owner) - 1;
  if (index < -1) {
    index = std::ranges::find(par_.potentials, name.owner, [](const auto& one) { return lower_case(one.label); }) -
            par_.potentials.begin();
  }
  const std::optional<lens::Quantity> named = quantity_named(of_halos, name.parameter);
  if (!named) name.refuse_as_unknown();
  if (index < 0 || index >= std::ssize(par_.potentials))
    name.refuse("is of no `potential` in " + par_.files[0].string());
  const lens::Profile profile = par_.model.halos[index].profile;
  const lens::Quantity quantity = as_kept_by(profile, *named);
  if (!lens::depends_on(profile, quantity))
    name.refuse(fmt::format("is of a halo whose `profile` {} has no such parameter", static_cast<int>(profile)));
  return {quantity, static_cast<std::size_t>(index)};
}

lens::Variable ChainColumns::of_potfile(const Name& name) {
  const Index index = number_after("pot", name.owner);
  const std::optional<lens::Quantity> quantity = quantity_named(of_potfiles, name.parameter);
  if (index < 0 || !quantity) name.refuse_as_unknown();
  if (index >= std::ssize(par_.potfiles) || par_.potfiles[index].members.empty()) {
    name.refuse(fmt::format("is of no `potfile` with scaled galaxies in {}: give the model's bestopt.par",
                            par_.files[0].string()));
  }
  settle_flat_prior(par_, index, *quantity);
  return {*quantity, static_cast<std::size_t>(index)};
}

void ChainColumns::finish(const Place& place) {
  std::vector<lens::Variable> variables(columns_.size());
  std::ranges::transform(columns_, variables.begin(), &Column::variable);
  try {
    family_.emplace(par_.scaled_model(), std::move(variables));
  } catch (const InputError& error) {
    place.refuse(error.unspelled());
  }
}

/// Covers the values that no check of a halo would catch.
bool ChainColumns::is_allowed(const lens::Variable& variable, double value) const {
  switch (variable.quantity) {
    case lens::Quantity::redshift:
      return value >= 0;
    case lens::Quantity::galaxy_cut:
      return value > 0;
    case lens::Quantity::slope:
    case lens::Quantity::vdslope:
      return value != 0;
    case lens::Quantity::core:
    case lens::Quantity::concentration:
    case lens::Quantity::cut:
    case lens::Quantity::mass:
      return value > 0 || par_.model.halos[variable.owner].profile != lens::Profile::nfw;
    default:
      return true;
  }
}

lens::Model ChainColumns::sample(const std::function<double(std::size_t)>& value_of, const Place& place,
                                 Redshifts& redshifts) const {
  std::vector<double> values;
  for (const Column& column : columns_) {
    const double value = values.emplace_back(value_of(column.index) * column_unit(par_.model, column.variable));
    if (!is_allowed(column.variable, value))
      place.refuse(fmt::format("the column {} must be above 0", in_quotes(column.name)));
    for (const std::string& system : column.systems) redshifts[system] = value;
  }
  try {
    return family_->at(values).model;
  } catch (const InputError& error) {
    place.refuse(error.unspelled());
  }
}

}  // namespace startile::formats
