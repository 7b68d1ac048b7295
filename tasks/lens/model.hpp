/// @file
/// A parametric lens model. Angles are arcsec from the model's reference, with x to the West and y to the North.
#pragma once

#include <limits>
#include <optional>
#include <string>
#include <vector>

namespace startile::lens {

/// An FLRW universe. Dark energy has w = w0 + wa·z/(1 + z). There is no radiation.
struct Cosmology {
  double h0 = 70;        ///< The Hubble constant, in km/s/Mpc.
  double omega_m = 0.3;  ///< The density of matter today, over the critical density.
  double omega_x = 0.7;  ///< The density of dark energy today, over the critical density.
  double w0 = -1;
  double wa = 0;

  [[nodiscard]] double omega_k() const { return 1 - omega_m - omega_x; }
  /// Returns H(z)/H0.
  [[nodiscard]] double expansion(double z) const;
  /// Returns the angular-diameter distance to redshift z, in Mpc.
  [[nodiscard]] double angular_distance_mpc(double z) const;
  /// Returns the proper length that one arcsec spans at redshift z, in kpc.
  [[nodiscard]] double kpc_per_arcsec(double z) const;
  /// Returns D_LS/D_S, or 0 if the lens is not in front of the source.
  [[nodiscard]] double distance_ratio(double z_lens, double z_source) const;
};

/// A halo's mass profile. The values are Lenstool's profile numbers.
enum class Profile { sie = 1, point_mass = 7, piemd = 8, nfw = 12, sheet = 14, dpie = 81 };

/// One of a model's potentials. A profile ignores the members that it has no use for.
struct Halo {
  Profile profile = Profile::dpie;
  double z = 0;  ///< The redshift, from 0 to 10⁴.
  double x_arcsec = 0;
  double y_arcsec = 0;
  double ellipticity = 0;                                       ///< (a² − b²)/(a² + b²), at least 0 and under 1.
  double angle_deg = 0;                                         ///< The major axis, from +x towards +y.
  double v_disp_km_s = 0;                                       ///< Lenstool's `v_disp`.
  double core_arcsec = 0;                                       ///< The core radius, or an NFW halo's scale radius.
  double cut_arcsec = std::numeric_limits<double>::infinity();  ///< A dPIE halo's cut radius.
  double kappa = 0;                                             ///< A sheet's convergence.
  double gamma = 0;                                             ///< A sheet's shear, along `angle_deg`.
  double mass_solar = 0;                                        ///< The mass of a point mass, from 0 to 10¹⁸ M☉.
};

/// Sets an NFW halo's velocity from its concentration, r200 over the scale radius. If `m200_solar` is not 0, that mass
/// in M☉ first sets the scale radius.
void set_concentration(Halo& halo, const Cosmology& cosmology, double concentration, double m200_solar = 0);

/// Returns a message that names the halo's bad value by its key in a .par file, or nothing if the halo is valid.
std::string fault_of(const Halo& halo);

/// The largest position or core radius. Its inverse is the smallest cut radius or scale radius.
inline constexpr double max_angle_arcsec = 1e7;

/// The most halos in a model, or in all samples of a model together.
inline constexpr int max_halos_in_all = 1 << 22;

/// A rectangle on the sky, in arcsec.
struct Field {
  double x_min = 0;
  double x_max = 0;
  double y_min = 0;
  double y_max = 0;
};

struct SkyPosition {
  double ra_deg = 0;
  double dec_deg = 0;
};

/// A position in the model's frame, or the difference of two positions.
struct Offset {
  double x_arcsec = 0;
  double y_arcsec = 0;
};

/// A field that holds no point, from which `including` builds a bounding box.
inline constexpr Field no_field{std::numeric_limits<double>::infinity(), -std::numeric_limits<double>::infinity(),
                                std::numeric_limits<double>::infinity(), -std::numeric_limits<double>::infinity()};
/// Returns the smallest field that holds both `field` and a circle about `at`.
Field including(const Field& field, const Offset& at, double radius_arcsec = 0);
/// Returns `field` with a margin added on each side.
Field widened(const Field& field, double margin_arcsec);

/// Returns a position's offset from `reference`, by Lenstool's flat conversion.
Offset offset_of(const SkyPosition& position, const SkyPosition& reference);
/// Returns the position whose `offset_of` is `offset`.
SkyPosition position_of(const Offset& offset, const SkyPosition& reference);

/// How halos at several redshifts act together.
enum class Planes {
  traced,  ///< Each ray passes from one redshift's halos to the next, as light does, and as Lenstool computes it.
  summed   ///< All halos are summed at the ray's position on the sky.
};

struct Model {
  std::vector<Halo> halos;
  Cosmology cosmology = {};
  std::optional<SkyPosition> reference = {};  ///< The origin of the model's frame, if it is known.
  std::optional<Field> field = {};            ///< The default field of maps and curves, if the model has one.
  Planes planes = Planes::traced;
};

/// Returns the least redshift of a halo. No source at that redshift or less is lensed.
double nearest_redshift(const Model& model);

/// The source redshift at which every distance ratio is 1: the form in which maps are archived.
inline constexpr double normalised = std::numeric_limits<double>::infinity();

}  // namespace startile::lens
