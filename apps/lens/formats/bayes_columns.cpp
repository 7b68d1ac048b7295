#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <startile/apps/lens/formats/bayes_columns.hpp>
#include <startile/apps/lens/formats/potential.hpp>
#include <startile/apps/lens/formats/potfile.hpp>

namespace startile::formats {

namespace {

using lens::Cosmology;
using lens::Halo;
using lens::NfwSize;
using lens::Profile;
using Scaling = ParFile::Scaling;

/// Names are in lower case. A column may leave its unit out.
template <class Owner>
struct Parameter {
  std::string_view name;
  std::string_view unit;
  double Owner::*member;
};

constexpr auto of_cosmologies = std::to_array<Parameter<Cosmology>>({{"omegam", "", &Cosmology::omega_m},
                                                                     {"omegax", "", &Cosmology::omega_x},
                                                                     {"wx", "", &Cosmology::w0},
                                                                     {"wa", "", &Cosmology::wa}});
constexpr auto of_halos = std::to_array<Parameter<Halo>>({{"x", "(arcsec)", &Halo::x_arcsec},
                                                          {"y", "(arcsec)", &Halo::y_arcsec},
                                                          {"emass", "", &Halo::ellipticity},
                                                          {"gamma", "", &Halo::ellipticity},
                                                          {"kappa", "", &Halo::kappa},
                                                          {"theta", "(deg)", &Halo::angle_deg},
                                                          {"rc", "(arcsec)", &Halo::core_arcsec},
                                                          {"rs", "(arcsec)", &Halo::core_arcsec},
                                                          {"rcut", "(arcsec)", &Halo::cut_arcsec},
                                                          {"sigma", "(km/s)", &Halo::v_disp_km_s},
                                                          {"m200", "(msol)", &Halo::mass_solar}});
constexpr auto of_nfw_halos = std::to_array<Parameter<NfwSize>>({{"c", "", &NfwSize::concentration},
                                                                 {"m200", "(msol)", &NfwSize::m200_solar},
                                                                 {"r200", "(arcsec)", &NfwSize::r200_arcsec},
                                                                 {"rcut", "(arcsec)", &NfwSize::r200_arcsec},
                                                                 {"rs", "(arcsec)", &NfwSize::scale_arcsec},
                                                                 {"rc", "(arcsec)", &NfwSize::scale_arcsec},
                                                                 {"sigma", "(km/s)", &NfwSize::v_disp_km_s}});
constexpr auto of_potfiles = std::to_array<Parameter<Scaling>>({{"rcut", "(arcsec)", &Scaling::cut_arcsec},
                                                                {"sigma", "(km/s)", &Scaling::v_disp_km_s},
                                                                {"rcut_slope", "", &Scaling::slope},
                                                                {"sigma_slope", "", &Scaling::vdslope}});

/// Finds the member for text such as `rc (arcsec)`. Returns null if the name or the unit is another.
template <class Owner, std::size_t count>
double Owner::*member_named(const std::array<Parameter<Owner>, count>& parameters, std::string_view text) {
  const Words words = split_words(text);
  if (words.empty() || words.size() > 2) return nullptr;
  const auto* known = std::ranges::find(parameters, lower_case(words[0]), &Parameter<Owner>::name);
  if (known == parameters.end() || (words.size() == 2 && lower_case(words[1]) != known->unit)) return nullptr;
  return known->member;
}

/// Returns the n of `On` or `Potn`, or −1.
Index number_after(std::string_view prefix, std::string_view word) {
  if (!lower_case(word).starts_with(prefix)) return -1;
  const std::string_view digits = word.substr(prefix.size());
  const bool is_count =
      !digits.empty() && digits.size() < 9 && digits.find_first_not_of("0123456789") == std::string_view::npos;
  return is_count ? std::stol(std::string(digits)) : -1;
}

bool has_parameter(Profile profile, double Halo::*member) {
  if (member == &Halo::angle_deg) return true;
  if (member == &Halo::x_arcsec || member == &Halo::y_arcsec) return profile != Profile::sheet;
  if (member == &Halo::ellipticity) return profile != Profile::point_mass;
  if (member == &Halo::kappa) return profile == Profile::sheet;
  if (member == &Halo::mass_solar) return profile == Profile::point_mass;
  if (member == &Halo::core_arcsec) return profile == Profile::piemd || profile == Profile::dpie;
  if (member == &Halo::cut_arcsec) return profile == Profile::dpie;
  return profile != Profile::sheet && profile != Profile::point_mass;
}

constexpr std::array nfw_members{&NfwSize::concentration, &NfwSize::m200_solar, &NfwSize::r200_arcsec,
                                 &NfwSize::scale_arcsec, &NfwSize::v_disp_km_s};

Index known_members(const NfwSize& size) {
  return std::ranges::count_if(nfw_members, [&](double NfwSize::*member) { return size.*member != 0; });
}

/// Returns what an NFW halo keeps from the model beside the `sampled` members. Lenstool's bestopt.par lists all five,
/// so those of the file could otherwise outrank the chain's. A single column takes the first partner that it can have.
std::optional<NfwSize> kept_members(const NfwSize& sampled, const NfwSize& in_file, const Halo& halo) {
  if (known_members(lens::deciding_members(sampled)) == 2) return NfwSize{};
  if (known_members(sampled) > 1) return std::nullopt;
  for (double NfwSize::*partner : nfw_members) {
    if (sampled.*partner != 0) continue;
    NfwSize both = sampled;
    NfwSize kept;
    both.*partner = kept.*partner = in_file.*partner;
    if (known_members(lens::deciding_members(both)) == 2) return kept;
  }
  if (sampled.m200_solar != 0) return NfwSize{};
  if (sampled.v_disp_km_s != 0) return NfwSize{.scale_arcsec = halo.core_arcsec};
  return std::nullopt;
}

}  // namespace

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
  return parts.is_statistic() || parts.is_redshift() || member_named(of_cosmologies, parts.whole) != nullptr ||
         number_after("o", parts.owner) >= 0 || number_after("pot", parts.owner) >= 0 ||
         (parts.is_of_potential && member_named(of_halos, parts.parameter) != nullptr);
}

void ChainColumns::add(std::string_view text, const Place& place) {
  const Name name(text, place);
  Setter& setter = setters_.emplace_back();
  names_.push_back("the column " + in_quotes(name.whole));
  if (name.whole.empty() || name.is_statistic()) return;  // pandas gives its index no name.
  if (name.is_redshift()) {
    setter = [systems = systems_fitted_with(par_, system_of(split_words(name.whole)[2]))](Sample& sample, double z) {
      for (const std::string& system : systems) sample.redshifts[system] = z;
      return z >= 0;
    };
  } else if (const auto member = member_named(of_cosmologies, name.whole)) {
    setter = of_cosmology(member);
  } else {
    setter = name.is_of_potential ? of_potential(name) : of_potfile(name);
  }
}

ChainColumns::Setter ChainColumns::of_cosmology(double Cosmology::*member) {
  varies_cosmology_ = true;
  varies_omega_x_ = varies_omega_x_ || member == &Cosmology::omega_x;
  return [member](Sample& sample, double value) {
    sample.model.cosmology.*member = value;
    return true;
  };
}

ChainColumns::Setter ChainColumns::of_potential(const Name& name) {
  // Lenstool calls the n-th potential `On`, whatever its label.
  Index index = number_after("o", name.owner) - 1;
  if (index < -1) {
    index = std::ranges::find(par_.potentials, name.owner, [](const auto& one) { return lower_case(one.label); }) -
            par_.potentials.begin();
  }
  const auto of_size = member_named(of_nfw_halos, name.parameter);
  auto member = member_named(of_halos, name.parameter);
  if (member == nullptr && of_size == nullptr) name.refuse_as_unknown();
  if (index < 0 || index >= std::min(std::ssize(par_.potentials), std::ssize(par_.model.halos)))
    name.refuse("is of no `potential` in " + par_.files[0].string());
  const Profile profile = par_.model.halos[index].profile;
  if (profile == Profile::nfw && of_size != nullptr) return of_nfw(index, of_size);
  if (member == nullptr || !has_parameter(profile, member))
    name.refuse(fmt::format("is of a halo whose `profile` {} has no such parameter", static_cast<int>(profile)));
  if (profile == Profile::sheet && member == &Halo::ellipticity) member = &Halo::gamma;
  // Lenstool calls a point mass's `masse` M200 too, and keeps its unit.
  const double unit = member == &Halo::mass_solar ? point_mass_unit_solar : 1;
  return [index, member, unit](Sample& sample, double value) {
    sample.model.halos[index].*member = value * unit;
    return true;
  };
}

ChainColumns::Setter ChainColumns::of_nfw(std::size_t halo, double NfwSize::*member) {
  nfw_[halo].*member = 1;
  return [halo, member](Sample& sample, double value) {
    sample.nfw[halo].*member = value;
    return value > 0 || member == &NfwSize::v_disp_km_s;
  };
}

ChainColumns::Setter ChainColumns::of_potfile(const Name& name) {
  const Index index = number_after("pot", name.owner);
  const auto member = member_named(of_potfiles, name.parameter);
  if (index < 0 || member == nullptr) name.refuse_as_unknown();
  if (index >= std::ssize(par_.potfiles) || par_.potfiles[index].members.empty()) {
    name.refuse(fmt::format("is of no `potfile` with scaled galaxies in {}: give the model's bestopt.par",
                            par_.files[0].string()));
  }
  ParFile::Potfile& potfile = par_.potfiles[index];
  scalings_[index] = potfile.scaling;
  const auto warning = std::ranges::find(par_.warnings, flat_prior_warning(potfile));
  std::erase_if(potfile.flat_priors, [&](const auto& prior) { return prior.second == member; });
  if (warning != par_.warnings.end()) {
    *warning = flat_prior_warning(potfile);
    if (potfile.flat_priors.empty()) par_.warnings.erase(warning);
  }
  return [index, member](Sample& sample, double value) {
    sample.scalings[index].*member = value;
    return value > 0 || (value < 0 && member != &Scaling::cut_arcsec) || member == &Scaling::v_disp_km_s;
  };
}

void ChainColumns::finish(const Place& place) {
  for (auto& [halo, size] : nfw_) {
    const std::optional<NfwSize> kept = kept_members(size, par_.potentials[halo].nfw, par_.model.halos[halo]);
    if (!kept) {
      place.refuse(fmt::format("the columns of O{} do not fix an NFW halo, even with what {} gives for it", halo + 1,
                               par_.files[0].string()));
    }
    size = *kept;
  }
  if (!varies_cosmology_) return;
  // The velocity of an NFW halo with a given mass or concentration depends on the cosmology.
  for (std::size_t halo = 0; halo < std::min(par_.potentials.size(), par_.model.halos.size()); ++halo) {
    if (par_.model.halos[halo].profile == Profile::nfw) nfw_.try_emplace(halo, par_.potentials[halo].nfw);
  }
}

void ChainColumns::apply(const std::function<double(std::size_t)>& value_of, const Place& place, lens::Model& model,
                         Redshifts& redshifts) const {
  Sample sample{model, redshifts, nfw_, scalings_};
  for (std::size_t c = 0; c < setters_.size(); ++c) {
    if (setters_[c] && !setters_[c](sample, value_of(c))) place.refuse(names_[c] + " must be above 0");
  }
  if (varies_cosmology_ && !varies_omega_x_ && std::abs(par_.model.cosmology.omega_k()) <= 1e-9)
    model.cosmology.omega_x = 1 - model.cosmology.omega_m;
  try {
    if (varies_cosmology_) static_cast<void>(model.cosmology.angular_distance_mpc(model.halos[0].z));
    for (const auto& [halo, size] : sample.nfw) lens::set_nfw_size(model.halos[halo], model.cosmology, size);
  } catch (const InputError& error) {
    place.refuse(error.unspelled());
  }
  for (const auto& [potfile, scaling] : sample.scalings) {
    for (const ParFile::Member& galaxy : par_.potfiles[potfile].members) {
      if (galaxy.halo < model.halos.size()) scale_galaxy(model.halos[galaxy.halo], scaling, galaxy.luminosity);
    }
  }
  for (const Halo& halo : model.halos) {
    if (const std::string fault = lens::fault_of(halo); !fault.empty())
      place.refuse(fmt::format("in this sample, halo {}'s {}", &halo - model.halos.data() + 1, fault));
  }
}

}  // namespace startile::formats
