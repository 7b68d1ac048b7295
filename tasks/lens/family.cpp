#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <startile/runtime/error.hpp>
#include <startile/tasks/lens/detail/distances.hpp>
#include <startile/tasks/lens/family.hpp>

namespace startile::lens {

namespace {

constexpr std::array nfw_members{&NfwSize::concentration, &NfwSize::m200_solar, &NfwSize::r200_arcsec,
                                 &NfwSize::scale_arcsec, &NfwSize::v_disp_km_s};

/// Returns the member of an NFW halo's size that a quantity stands for, or null.
double NfwSize::*nfw_member(Quantity quantity) {
  constexpr std::array quantities{Quantity::concentration, Quantity::mass, Quantity::cut, Quantity::core,
                                  Quantity::v_disp};
  const auto* found = std::ranges::find(quantities, quantity);
  return found == quantities.end() ? nullptr : nfw_members[found - quantities.begin()];
}

auto known_members(const NfwSize& size) {
  return std::ranges::count_if(nfw_members, [&](double NfwSize::*member) { return size.*member != 0; });
}

/// Returns what an NFW halo keeps from the model beside the `varied` members. Lenstool's bestopt.par lists all five, so
/// those of the model could otherwise outrank the variables. A single variable takes the first partner that it can
/// have.
std::optional<NfwSize> kept_members(const NfwSize& varied, const NfwSize& given, const Halo& halo) {
  if (known_members(varied) == 0) return deciding_members(given);
  if (known_members(deciding_members(varied)) == 2) return NfwSize{};
  if (known_members(varied) > 1) return std::nullopt;
  for (double NfwSize::*partner : nfw_members) {
    if (varied.*partner != 0) continue;
    NfwSize both = varied;
    NfwSize kept;
    both.*partner = kept.*partner = given.*partner;
    if (known_members(deciding_members(both)) == 2) return kept;
  }
  if (varied.m200_solar != 0) return NfwSize{};
  if (varied.v_disp_km_s != 0) return NfwSize{.scale_arcsec = halo.core_arcsec};
  return std::nullopt;
}

void check_variable(const ScaledModel& base, const Variable& variable) {
  const auto [quantity, owner] = variable;
  if (is_of_halo(quantity) &&
      (owner >= base.model.halos.size() || !depends_on(base.model.halos[owner].profile, quantity)))
    throw InputError(fmt::format("the model has no halo {} with the quantity that is to vary", owner + 1));
  if (is_of_potfile(quantity) && (owner >= base.potfiles.size() || base.potfiles[owner].members.empty()))
    throw InputError(fmt::format("the model has no potfile {} with scaled galaxies", owner));
}

/// Returns where a model keeps a variable's value. The variable must not be a redshift.
double& place_of(ScaledModel& scaled, const Variable& variable) {
  const auto [quantity, owner] = variable;
  const auto after = [&](Quantity first) { return static_cast<int>(variable.quantity) - static_cast<int>(first); };
  if (is_of_potfile(quantity)) {
    constexpr std::array members{&Scaling::cut_arcsec, &Scaling::v_disp_km_s, &Scaling::slope, &Scaling::vdslope};
    return scaled.potfiles[owner].scaling.*members[after(Quantity::galaxy_cut)];
  }
  if (is_of_cosmology(quantity)) {
    constexpr std::array members{&Cosmology::omega_m, &Cosmology::omega_x, &Cosmology::w0, &Cosmology::wa};
    return scaled.model.cosmology.*members[after(Quantity::omega_m)];
  }
  Halo& halo = scaled.model.halos[owner];
  if (halo.profile == Profile::nfw && nfw_member(quantity) != nullptr) return scaled.nfw[owner].*nfw_member(quantity);
  constexpr std::array<double Halo::*, 11> members{&Halo::x_arcsec,    &Halo::y_arcsec,    &Halo::ellipticity,
                                                   &Halo::gamma,       &Halo::kappa,       &Halo::angle_deg,
                                                   &Halo::core_arcsec, &Halo::v_disp_km_s, nullptr,
                                                   &Halo::cut_arcsec,  &Halo::mass_solar};
  return halo.*members[after(Quantity::x)];
}

}  // namespace

void scale_galaxy(Halo& halo, const Scaling& scaling, double luminosity) {
  halo.v_disp_km_s = scaling.v_disp_km_s * detail::v_disp_factor(luminosity, scaling.vdslope);
  if (halo.profile == Profile::dpie)
    halo.cut_arcsec = scaling.cut_arcsec * detail::cut_factor(luminosity, scaling.slope);
}

bool depends_on(Profile profile, Quantity quantity) {
  const bool is_extended = profile != Profile::sheet && profile != Profile::point_mass;
  switch (quantity) {
    case Quantity::x:
    case Quantity::y:
      return profile != Profile::sheet;
    case Quantity::gamma:
    case Quantity::kappa:
      return profile == Profile::sheet;
    case Quantity::angle:
      return profile != Profile::point_mass;
    case Quantity::core:
      return is_extended && profile != Profile::sie;
    case Quantity::concentration:
      return profile == Profile::nfw;
    case Quantity::cut:
      return profile == Profile::dpie || profile == Profile::nfw;
    case Quantity::mass:
      return profile == Profile::point_mass || profile == Profile::nfw;
    case Quantity::galaxy_cut:
    case Quantity::slope:
      return profile == Profile::dpie;
    default:
      return is_extended;
  }
}

ModelFamily::ModelFamily(ScaledModel base, std::vector<Variable> variables)
    : base_(std::move(base)), variables_(std::move(variables)) {
  const std::vector<Halo>& halos = base_.model.halos;
  for (const Potfile& potfile : base_.potfiles) {
    if (std::ranges::any_of(potfile.members, [&](const Member& member) { return member.halo >= halos.size(); }))
      throw InputError("a potfile lists a galaxy that is not among the model's halos");
  }
  for (const Variable& variable : variables_) check_variable(base_, variable);
  const bool varies_cosmology = std::ranges::any_of(variables_, is_of_cosmology, &Variable::quantity);
  const detail::Universe universe = detail::universe_of(base_.model.cosmology);
  stays_flat_ = varies_cosmology && detail::is_flat(&universe) &&
                std::ranges::count(variables_, Quantity::omega_x, &Variable::quantity) == 0;

  std::map<std::size_t, NfwSize> varied;
  for (const auto& [quantity, owner] : variables_) {
    if (nfw_member(quantity) != nullptr && halos[owner].profile == Profile::nfw)
      varied[owner].*nfw_member(quantity) = 1;
  }
  // The velocity of an NFW halo with a given mass or concentration depends on the cosmology.
  for (const auto& [halo, size] : base_.nfw) {
    if (varies_cosmology && halo < halos.size() && halos[halo].profile == Profile::nfw) varied.try_emplace(halo);
  }
  for (auto& [halo, size] : varied) {
    const NfwSize own{.scale_arcsec = halos[halo].core_arcsec, .v_disp_km_s = halos[halo].v_disp_km_s};
    const std::optional<NfwSize> kept = kept_members(size, base_.nfw.try_emplace(halo, own).first->second, halos[halo]);
    if (!kept)
      throw InputError(
          fmt::format("the parameters of O{} do not fix an NFW halo, even with what the model gives", halo + 1));
    size = *kept;
  }
  base_.nfw = std::move(varied);
}

ScaledModel ModelFamily::at(std::span<const double> values) const {
  if (values.size() != variables_.size())
    throw InputError(fmt::format("there are {} values for {} parameters", values.size(), variables_.size()));
  ScaledModel scaled = base_;
  Model& model = scaled.model;
  std::vector<bool> is_rescaled(scaled.potfiles.size());
  bool varies_cosmology = false;
  for (std::size_t n = 0; n < values.size(); ++n) {
    const auto [quantity, owner] = variables_[n];
    if (quantity != Quantity::redshift) place_of(scaled, variables_[n]) = values[n];
    if (is_of_potfile(quantity)) is_rescaled[owner] = true;
    varies_cosmology = varies_cosmology || is_of_cosmology(quantity);
  }
  if (stays_flat_) model.cosmology.omega_x = 1 - model.cosmology.omega_m;
  if (varies_cosmology) static_cast<void>(detail::comoving(model.cosmology, nearest_redshift(model)));
  for (const auto& [halo, size] : scaled.nfw) set_nfw_size(model.halos[halo], model.cosmology, size);
  for (std::size_t n = 0; n < is_rescaled.size(); ++n) {
    if (!is_rescaled[n]) continue;
    for (const Member& galaxy : scaled.potfiles[n].members)
      scale_galaxy(model.halos[galaxy.halo], scaled.potfiles[n].scaling, galaxy.luminosity);
  }
  for (const Halo& halo : model.halos) {
    if (const std::string fault = fault_of(halo); !fault.empty())
      throw InputError(fmt::format("in this sample, halo {}'s {}", &halo - model.halos.data() + 1, fault));
  }
  return scaled;
}

}  // namespace startile::lens
