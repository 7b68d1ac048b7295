// Between samples and a patch of the grid. Gridding first orders a task's samples by cell, so that those of one cell
// can be summed in registers.
#pragma once

#include <startile/codelets/radio/types.hpp>

namespace startile::radio::detail {

/// Returns the cells on one axis that a patch needs besides its tile's, of which `reach` come before the tile. The last
/// few may only ever receive zeros.
inline int halo_of(const Geometry& g) {
  return is_projected(g) ? 2 * g.reach + STAMP_STEP - 1 : narrow(round_up(g.support, FOOTPRINT)) - 1;
}

constexpr Index cells_in(const Extent& e) { return Index{e.columns} * e.rows * e.planes; }

struct GridArgs {
  Geometry geometry = {};
  Extent patch = {};  ///< Taps on planes outside it are left out.
  Index samples = 0;
  Index bins = 0;          ///< The bins of all segments together.
  bool on_device = false;  ///< A device works in whole cubes of FOOTPRINT.

  [[nodiscard]] Index cells() const { return cells_in(patch); }
  /// Returns the numbers of taps, samples and cells.
  [[nodiscard]] Work work() const {
    if (is_projected(geometry)) {
      const double usual_side = 5.5 + 0.5 * geometry.reach;  // A quarter of the way from 7 cells to the widest.
      return {double(samples) * usual_side * usual_side, double(samples), double(cells())};
    }
    const auto side = double(on_device ? round_up(geometry.support, FOOTPRINT) : geometry.support);
    // A narrower kernel exchanges fewer cells there, as its footprint moves in steps of two.
    const double share = on_device && geometry.support < FOOTPRINT ? 0.7 : 1;
    return {double(samples) * share * side * side * double(round_up(Index(side), 4)), double(samples), double(cells())};
  }
  /// Returns the ints of workspace that a device needs.
  [[nodiscard]] Index workspace() const;
};

/// Returns the FPGA programs: first for w-stacking, and then for w-projection.
const std::vector<FpgaProgram>& fpga_programs();
/// Returns the name of the FPGA kernel, or "" in double precision and for a support wider than FOOTPRINT.
std::string fpga_gridder(const GridArgs& a, bool is_gridding, bool is_double);

/// Calls `visit(segment, samples done, count)` for equal parts of each segment.
template <class Visit>
void for_each_part(const In<Segment>& segments, Index most, Visit visit) {
  for (Index s = 0; s + 1 < segments.size(); ++s) {
    const int count = segments(s + 1).first - segments(s).first;
    const int step = narrow(ceil_div(count, std::max<Index>(1, ceil_div(count, most))));
    for (int done = 0; done < count; done += step) visit(segments(s), done, std::min(step, count - done));
  }
}

/// Gives the segments their bins, and returns how many there are.
Index assign_bins(const Geometry& geometry, std::vector<Segment>& segments);

/// Spreads samples onto a patch of the grid, for w-stacking.
///
/// Tiles: the taps' polynomials, the segments, positions, values, the patch, and workspace.
template <class T>
struct Grid {
  static constexpr auto name = by_precision<T>("radio_grid_f32", "radio_grid_f64");
  static constexpr int version = 1;
  static constexpr bool needs_double = true;
  using Precision = T;
  using Args = GridArgs;
  using Complex = std::complex<T>;
  using Signature = void(Args, In<T>, In<Segment>, In<Located<T>>, In<Complex>, Out<Complex>, Scratch<int>);
  static std::string fpga_kernel(const Args& a) { return fpga_gridder(a, true, sizeof(T) == 8); }
  static Work work(const Args& a) { return a.work(); }
  static Work operations(const Args&) { return {sizeof(T) / 6.0, 150, 2 * sizeof(T)}; }

  static void run(Cpu, const Args&, In<T>, In<Segment>, In<Located<T>>, In<Complex>, Out<Complex>, Scratch<int>);
  static void launch(const auto& device, const Args& a, auto taps, auto segments, auto positions, auto values,
                     auto patch, auto workspace);
  static void run(Fpga, const Args&, ClView<T>, ClView<Segment>, ClView<Located<T>>, ClView<Complex>, ClView<Complex>,
                  ClView<int>);
};

/// Grid's adjoint. Tiles: polynomials, segments, positions, the patch, the values in the task's own numbering, and
/// workspace.
template <class T>
struct Degrid {
  static constexpr auto name = by_precision<T>("radio_degrid_f32", "radio_degrid_f64");
  static constexpr int version = 1;
  static constexpr bool needs_double = true;
  using Precision = T;
  using Args = GridArgs;
  using Complex = std::complex<T>;
  using Signature = typename Grid<T>::Signature;
  static std::string fpga_kernel(const Args& a) { return fpga_gridder(a, false, sizeof(T) == 8); }
  static Work work(const Args& a) { return a.work(); }
  static Work operations(const Args& a) { return Grid<T>::operations(a); }

  static void run(Cpu, const Args&, In<T>, In<Segment>, In<Located<T>>, In<Complex>, Out<Complex>, Scratch<int>);
  static void launch(const auto& device, const Args& a, auto taps, auto segments, auto positions, auto patch,
                     auto values, auto workspace);
  static void run(Fpga, const Args&, ClView<T>, ClView<Segment>, ClView<Located<T>>, ClView<Complex>, ClView<Complex>,
                  ClView<int>);
};

/// Where a device keeps what, in ints from the start of its workspace.
struct GridWorkspace {
  explicit GridWorkspace(const GridArgs& a);
  Index sums;     ///< The anchors' sums, which are cleared together with the counters before them.
  Index tickets;  ///< Each sample's bin, and its place in that bin.
  Index order;
  Index end;
};

}  // namespace startile::radio::detail
