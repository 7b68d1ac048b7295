#include <algorithm>
#include <cmath>
#include <startile/codelets/lens/table.hpp>
#include <startile/codelets/prelude/plain.hpp>

namespace startile::lens::detail {

namespace {

template <class scalar>
struct Entries {
  using Halo = Entry<scalar>;
#include <startile/codelets/lens/physics/entry.math.h>

  static Anchor nearest_pixel(const Axis& axis, double centre) {
    if (axis.count == 0) return {centre, 0, axis.step};
    const auto last = static_cast<double>(axis.count - 1);
    const double pixel = std::clamp(std::round((centre - axis.first) / axis.step), 0.0, last);
    const double offset = (axis.first + pixel * axis.step) - centre;
    return {pixel, std::abs(offset) <= axis.rounding_at(pixel) ? 0 : offset, axis.step};
  }

  static Halo make(const Deflector& halo, const Axis& x, const Axis& y) {
    Halo entry{};
    const EntryScale scale = set_profile(&entry, static_cast<int>(halo.shape), halo.amplitude, halo.ellipticity,
                                         halo.core_arcsec, halo.cut_arcsec, halo.kappa, halo.gamma, WANT_POTENTIAL);
    set_axes(&entry, scale, std::cos(halo.angle_rad), std::sin(halo.angle_rad), nearest_pixel(x, halo.x_arcsec),
             nearest_pixel(y, halo.y_arcsec));
    return entry;
  }
};

}  // namespace

template <class T>
Table<T> make_table(std::span<const Deflector> deflectors, const Axis& x, const Axis& y) {
  Table<T> table;
  for (const Deflector& halo : deflectors) table.entries.push_back(Entries<T>::make(halo, x, y));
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
