/// @file
/// The models that differ from one model in the values of some variables, such as the rows of a Markov chain.
#pragma once

#include <map>
#include <span>
#include <startile/tasks/lens/nfw.hpp>

namespace startile::lens {

/// A potfile's galaxy of magnitude `mag0`, and the exponents that scale it to the others.
struct Scaling {
  double v_disp_km_s = 0;
  double cut_arcsec = std::numeric_limits<double>::infinity();
  double slope = 4;    ///< A galaxy's cut radius goes as its luminosity to the power 2/slope.
  double vdslope = 4;  ///< A galaxy's velocity goes as its luminosity to the power 1/vdslope.
};

/// A galaxy of a potfile.
struct Member {
  std::size_t halo = 0;   ///< The galaxy's index in the model.
  double luminosity = 1;  ///< Relative to that of `mag0`.
};

/// Halos whose velocities and cut radii follow from their luminosities.
struct Potfile {
  Scaling scaling = {};
  std::vector<Member> members = {};
};

/// Sets the velocity and the cut radius of a galaxy of this luminosity.
void scale_galaxy(Halo& halo, const Scaling& scaling, double luminosity);

/// A model, with the settings from which some of its halos were derived.
struct ScaledModel {
  Model model;
  /// How NFW halos were given, by their index in the model. Any other NFW halo is set by its radius and velocity.
  std::map<std::size_t, NfwSize> nfw = {};
  std::vector<Potfile> potfiles = {};
};

/// What can vary, in the order of the columns of Lenstool's bayes.dat. The units are those of `Halo`.
enum class Quantity {
  x,
  y,
  ellipticity,
  gamma,
  kappa,
  angle,
  core,  ///< A core radius, or an NFW halo's scale radius.
  v_disp,
  concentration,
  cut,   ///< A cut radius, or an NFW halo's r200 in arcsec.
  mass,  ///< The mass of a point mass, or an NFW halo's m200, in M☉.
  omega_m,
  omega_x,
  w0,
  wa,
  redshift,  ///< The redshift of a source, which is no part of a model.
  galaxy_cut,
  galaxy_v_disp,
  slope,
  vdslope
};

constexpr bool is_of_halo(Quantity quantity) { return quantity <= Quantity::mass; }
constexpr bool is_of_cosmology(Quantity quantity) { return quantity >= Quantity::omega_m && quantity <= Quantity::wa; }
constexpr bool is_of_potfile(Quantity quantity) { return quantity >= Quantity::galaxy_cut; }

/// Returns whether a halo's lensing depends on a quantity. A potfile's quantities stand for its galaxies'.
bool depends_on(Profile profile, Quantity quantity);

struct Variable {
  Quantity quantity = Quantity::x;
  std::size_t owner = 0;  ///< The index of the halo or of the potfile, if the quantity is of one.

  bool operator==(const Variable&) const = default;
};

class ModelFamily {
 public:
  /// Throws InputError for a variable that the model lacks, and for variables that do not fix an NFW halo.
  ModelFamily(ScaledModel base, std::vector<Variable> variables);

  /// Returns the model in which each variable has its value. A flat universe stays flat unless `omega_x` is a variable.
  /// Throws InputError if the values do not give a valid model.
  [[nodiscard]] ScaledModel at(std::span<const double> values) const;

  /// Returns the model that the family was made from. Each NFW halo that can change is listed, with only those members
  /// of its size that set it together with the variables.
  [[nodiscard]] const ScaledModel& base() const { return base_; }
  [[nodiscard]] bool stays_flat() const { return stays_flat_; }

 private:
  ScaledModel base_;
  std::vector<Variable> variables_;
  bool stays_flat_ = false;
};

}  // namespace startile::lens
