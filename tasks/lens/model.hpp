// A parametric lens model. Angles are arcsec from its reference, with x to the West and y to the North.
#pragma once

#include <limits>
#include <optional>
#include <string>
#include <vector>

namespace startile::lens {

/// Dark energy has w = w0 + wa·z/(1 + z). There is no radiation.
struct Cosmology {
  double h0 = 70;  ///< km/s/Mpc
  double omega_m = 0.3;
  double omega_x = 0.7;
  double w0 = -1;
  double wa = 0;

  [[nodiscard]] double omega_k() const { return 1 - omega_m - omega_x; }
  /// H(z)/H0
  [[nodiscard]] double expansion(double z) const;
  [[nodiscard]] double angular_distance_mpc(double z) const;
  [[nodiscard]] double kpc_per_arcsec(double z) const;
  /// D_LS/D_S, or 0 if the lens is not in front of the source.
  [[nodiscard]] double distance_ratio(double z_lens, double z_source) const;
};

/// With Lenstool's numbers.
enum class Profile { sie = 1, point_mass = 7, piemd = 8, nfw = 12, sheet = 14, dpie = 81 };

struct Halo {
  Profile profile = Profile::dpie;
  double z = 0;
  double x_arcsec = 0;
  double y_arcsec = 0;
  double ellipticity = 0;  ///< (a² − b²)/(a² + b²)
  double angle_deg = 0;    ///< From +x towards +y.
  double v_disp_km_s = 0;
  double core_arcsec = 0;  ///< Or NFW's scale radius.
  double cut_arcsec = std::numeric_limits<double>::infinity();
  double kappa = 0;  ///< A sheet's.
  double gamma = 0;
  double mass_solar = 0;  ///< A point mass's.
};

/// Sets an NFW halo's velocity from its concentration. A mass, if not 0, also sets its scale radius.
void set_concentration(Halo& halo, const Cosmology& cosmology, double concentration, double m200_solar = 0);

/// Empty if the halo can be evaluated. Otherwise it says what is wrong, under the key of a .par file.
std::string fault_of(const Halo& halo);

/// No position or core may be larger, nor any cut or scale radius smaller than its inverse.
inline constexpr double max_angle_arcsec = 1e7;

/// In a model, or in all the samples of one together.
inline constexpr int max_halos_in_all = 1 << 22;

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

struct Offset {
  double x_arcsec = 0;
  double y_arcsec = 0;
};

/// Lenstool's flat conversion, and its inverse.
Offset offset_of(const SkyPosition& position, const SkyPosition& reference);
SkyPosition position_of(const Offset& offset, const SkyPosition& reference);

/// How halos at several redshifts act together.
enum class Planes {
  traced,  ///< Each ray passes from one redshift's halos to the next, as light does, and as Lenstool computes it.
  summed   ///< All halos are summed at the ray's position on the sky.
};

struct Model {
  std::vector<Halo> halos;
  Cosmology cosmology = {};
  std::optional<SkyPosition> reference = {};
  std::optional<Field> field = {};
  Planes planes = Planes::traced;
};

/// The source redshift at which every distance ratio is 1: the form in which maps are archived.
inline constexpr double normalised = std::numeric_limits<double>::infinity();

}  // namespace startile::lens
