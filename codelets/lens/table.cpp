#include <algorithm>
#include <cmath>
#include <startile/codelets/lens/table.hpp>

namespace startile::lens::detail {

namespace {

/// What keeps each precision's arithmetic in range. Each changes the result by far less than its tolerance.
struct Limits {
  double least_radius;  ///< A smaller core is none, and a point this near a singular centre is at it.
  double greatest_cut;  ///< A larger cut is none.
  double least_k2;      ///< The axis u carries a factor k, so a round halo must not have 0.
};
template <class T>
constexpr Limits limits = sizeof(T) == 8 ? Limits{1e-30, 1e18, 1e-16} : Limits{1e-11, 1e10, 1e-8};

struct Anchor {
  double pixel;
  double offset_arcsec;  ///< The pixel's offset from the halo.
};

Anchor nearest_pixel(const Axis& axis, double centre) {
  if (axis.count == 0) return {centre, 0};
  const auto last = static_cast<double>(axis.count - 1);
  const double pixel = std::clamp(std::round((centre - axis.first) / axis.step), 0.0, last);
  const double offset = (axis.first + pixel * axis.step) - centre;
  return {pixel, std::abs(offset) <= axis.rounding_at(pixel) ? 0 : offset};
}

/// What a profile tells the common part.
struct Scaling {
  double amplitude;
  double k = 1;
  bool is_singular = false;
};

template <class T>
Scaling set_isothermal(Entry<T>& entry, const Deflector& halo) {
  const double e = halo.ellipticity;
  const double q2 = (1 - e) / (1 + e);
  const double q = std::sqrt(q2);
  const double k2 = std::max(2 * e / (1 + e), limits<T>.least_k2);
  const double k = std::sqrt(k2);
  double amplitude = halo.amplitude * 2 * q / (1 + q);
  double inner = halo.core_arcsec;
  double outer = inner;
  const bool is_cut = halo.cut_arcsec < limits<T>.greatest_cut;
  if (is_cut) {
    inner = std::min(halo.core_arcsec, halo.cut_arcsec);
    outer = std::max(halo.core_arcsec, halo.cut_arcsec);
    if (constexpr double apart = 1e-5; std::abs(halo.core_arcsec / halo.cut_arcsec - 1) < apart) {
      const double mean = (inner + outer) / 2;
      inner = mean * (1 - apart);
      outer = mean * (1 + apart);
    }
    amplitude *= halo.cut_arcsec / (outer - inner);
  }
  const double s = inner < limits<T>.least_radius ? 0 : 2 * inner / (1 + q);
  const double s_outer = is_cut ? 2 * outer / (1 + q) : s;
  // The fast path subtracts the two radii's terms. That is too rough if they are near, or if the halo is flat.
  const bool is_plain = s > 0 && s_outer > 3 * s && (sizeof(T) == 8 ? q2 > 0.02 : q2 > 0.2);
  entry.shape = !is_cut ? SHAPE_PIEMD : is_plain ? SHAPE_PLAIN_DPIE : SHAPE_DPIE;
  entry.uu_weight = q2 / k2;
  entry.vv_weight = 1;
  entry.uv_weight = -2 / k;
  entry.core2 = q2 * s * s;
  entry.w2_gap = q2 * (s_outer - s) * (s_outer + s);
  entry.s = s;
  entry.e_offset = q2 * s / k;
  entry.s_gap = s_outer - s;
  entry.e_gap_slope = k / q2;
  entry.e_gap_offset = k * (s_outer - s);
  entry.s_outer = s_outer;
  entry.q_s_outer = q * s_outer;
  // Below this radius, a term s·ln(r/s) is nothing, and its argument could overflow.
  constexpr double least_for_log = sizeof(T) == 8 ? 1e-20 : 1e-8;
  entry.log_scale = s_outer > least_for_log ? 1 / std::pow((1 + q) * s_outer, 2) : 0;
  entry.log_ratio = s > least_for_log ? 2 * std::log1p((s_outer - s) / s) : 0;
  return {amplitude, k, s == 0};
}

template <class T>
Scaling set_profile(Entry<T>& entry, const Deflector& halo) {
  using Shape = Deflector::Shape;
  if (halo.shape == Shape::isothermal) return set_isothermal<T>(entry, halo);
  if (halo.shape == Shape::sheet) {
    entry.shape = SHAPE_SHEET;
    entry.uu_weight = halo.kappa + halo.gamma;
    entry.vv_weight = halo.kappa - halo.gamma;
    return {halo.amplitude};
  }
  if (halo.shape == Shape::point) {
    entry.shape = SHAPE_POINT;
    entry.uu_weight = entry.vv_weight = 1;
    return {halo.amplitude, 1, true};
  }
  const bool is_nfw = halo.shape == Shape::nfw;
  const double stretch = is_nfw ? halo.ellipticity : halo.ellipticity / 3;
  entry.shape = is_nfw ? SHAPE_NFW : SHAPE_SIE;
  entry.uu_weight = 1 - stretch;
  entry.vv_weight = 1 + stretch;
  if (is_nfw) {
    entry.s = halo.core_arcsec;
    entry.inverse_s = 1 / halo.core_arcsec;
  }
  return {halo.amplitude, 1, true};
}

template <class T>
Entry<T> make_entry(const Deflector& halo, const Axis& x, const Axis& y) {
  Entry<T> entry{};
  const auto [amplitude, k, is_singular] = set_profile<T>(entry, halo);
  const double c = std::cos(halo.angle_rad);
  const double s = std::sin(halo.angle_rad);
  const Anchor at_x = nearest_pixel(x, halo.x_arcsec);
  const Anchor at_y = nearest_pixel(y, halo.y_arcsec);
  entry.i0 = at_x.pixel;
  entry.j0 = at_y.pixel;
  entry.u_i = k * c * x.step;
  entry.u_j = k * s * y.step;
  entry.u0 = k * (c * at_x.offset_arcsec + s * at_y.offset_arcsec);
  entry.v_i = -s * x.step;
  entry.v_j = c * y.step;
  entry.v0 = c * at_y.offset_arcsec - s * at_x.offset_arcsec;
  entry.inverse_k = 1 / k;
  entry.alpha_cos = amplitude * c / k;
  entry.alpha_sin = amplitude * s / k;
  entry.half_amplitude = amplitude / 2;
  entry.gamma_cos = amplitude / 2 * (c * c - s * s);
  entry.gamma_sin = amplitude * c * s;
  entry.centre2 = is_singular ? std::pow(limits<T>.least_radius, 2) : -1;
  return entry;
}

}  // namespace

template <class T>
Table<T> make_table(std::span<const Deflector> deflectors, const Axis& x, const Axis& y) {
  Table<T> table;
  for (const Deflector& halo : deflectors) table.entries.push_back(make_entry<T>(halo, x, y));
  std::stable_sort(table.entries.begin(), table.entries.end(),
                   [](const Entry<T>& a, const Entry<T>& b) { return a.shape < b.shape; });
  for (const Entry<T>& entry : table.entries) {
    table.counts.plain += entry.shape == static_cast<T>(SHAPE_PLAIN_DPIE) ? 1 : 0;
    table.counts.all += 1;
  }
  return table;
}

template Table<float> make_table<float>(std::span<const Deflector>, const Axis&, const Axis&);
template Table<double> make_table<double>(std::span<const Deflector>, const Axis&, const Axis&);

}  // namespace startile::lens::detail
