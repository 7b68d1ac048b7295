// The geometry of a coregistration, from the cells of a lattice. The cells that a task gets cover its tile once.
#pragma once

#include <complex>
#include <startile/codelets/sar/resample.hpp>

namespace startile::sar::detail {

constexpr Box box_of(const Area& area) { return {area.x, area.y, area.nx, area.ny}; }
constexpr Box overlap_of(const Box& a, const Box& b) {
  const Index x = std::max(a.x, b.x);
  const Index y = std::max(a.y, b.y);
  const Box both{x, y, std::min(a.x + a.nx, b.x + b.nx) - x, std::min(a.y + a.ny, b.y + b.ny) - y};
  return both.nx > 0 && both.ny > 0 ? both : Box{};
}

/// A CPU's vectors read up to this many floats before the first post and after the last.
inline constexpr int post_margin = 64;
/// A tile of counts has this many for each cell. Only their sum has a meaning.
inline constexpr Index teams_in_cell = Index{CELL_SAMPLES} / TEAM_SAMPLES * (int{CELL_LINES} / RUN_LINES);

/// Converts `count` complex pixels from the type in which they are stored.
void widen_pixels(int type, const Word* from, Index count, std::complex<float>* to);
/// Returns the carrier in turns, and the Doppler in turns a line, at a place in the secondary.
std::array<double, 2> carrier_and_doppler(const Frame& frame, const double* table, double y, double x);

ST_KERNEL_NAME(sar_heights, TEAM_SAMPLES, 6);
ST_KERNEL_NAME(sar_fields, TEAM_SAMPLES, 4);
ST_KERNEL_NAME(sar_offsets, TEAM_SAMPLES, 4);

/// Finds each pixel's height on the DEM, or NaN, and counts the pixels that have one.
struct SolveHeights {
  static constexpr auto name = "sar_heights";
  static constexpr int version = 1;
  static constexpr bool needs_double = true;
  struct Args {
    Box tile;
    Index cells = 0;
  };
  /// The cells, their posts, the heights and the counts.
  using Signature = void(Args, In<Cell>, In<float>, Out<float>, Out<int>);

  static Work work(const Args& a) { return {static_cast<double>(a.tile.size())}; }
  static Work operations(const Args&) { return {400}; }

  static void run(Cpu, const Args&, In<Cell>, In<float>, Out<float>, Out<int>);
  static void launch(const auto& device, const Args& a, auto cells, auto posts, auto heights, auto counts) {
    device.launch(sar_heights, a.cells * teams_in_cell, 1, area_of(a.tile), cells, posts, heights, counts);
  }
};

/// Writes the cells' two functions at each pixel's height, as doubles. The second tile may be empty.
struct EvaluateFields {
  static constexpr auto name = "sar_fields";
  static constexpr int version = 1;
  static constexpr bool needs_double = true;
  struct Args {
    Box tile;
    Index cells = 0;
    Finish finish{};
  };
  using Signature = void(Args, In<Cell>, In<float>, Out<Word>, Out<Word>);

  static Work work(const Args& a) { return {static_cast<double>(a.tile.size())}; }
  static Work operations(const Args&) { return {100}; }

  static void run(Cpu, const Args&, In<Cell>, In<float>, Out<Word>, Out<Word>);
  static void launch(const auto& device, const Args& a, auto cells, auto heights, auto first, auto second) {
    device.launch(sar_fields, a.cells * teams_in_cell, 1, area_of(a.tile), a.finish, narrow(second.shape.size()), cells,
                  heights, first, second);
  }
};

/// Resamples a tile of one date with the offsets that the cells give, and counts the pixels that are not filled. The
/// offsets stay in a core's cache, or in a GPU's memory.
struct ResampleDate {
  static constexpr auto name = "sar_resample_date";
  static constexpr int version = 1;
  static constexpr bool needs_double = true;
  struct Args {
    Resample::Args resample;  ///< Its part is the whole tile, and its offsets are of the type FLOAT64.
    Index cells = 0;
  };
  /// The table, the cells, the heights, the window, a GPU's room for it in floats and for both offsets, the tile and
  /// the counts.
  using Signature = void(Args, In<double>, In<Cell>, In<float>, In<Word>, Scratch<Word>, Scratch<Word>, Scratch<Word>,
                         Out<Word>, Out<int>);

  static std::string variant(const Args& a) { return a.resample.frame.has_carrier != 0 ? "carrier" : "plain"; }
  static std::vector<Args> examples() {
    std::vector<Args> both(2);
    both[1].resample.frame.has_carrier = 1;
    return both;
  }
  static Work work(const Args& a) { return Resample::work(a.resample); }
  static Work operations(const Args& a) { return {190, a.resample.frame.has_carrier != 0 ? 30.0 : 10.0}; }

  static void run(Cpu, const Args&, In<double>, In<Cell>, In<float>, In<Word>, Scratch<Word>, Scratch<Word>,
                  Scratch<Word>, Out<Word>, Out<int>);
  template <class Room>
  static void launch(const auto& device, const Args& a, auto table, auto cells, auto heights, auto window,
                     Room deramped, Room azimuth, Room range, auto out, auto counts) {
    device.launch(sar_offsets, a.cells * teams_in_cell, 1, a.resample.frame, area_of(a.resample.tile), table, cells,
                  heights, azimuth, range, counts);
    Resample::launch(device, a.resample, table, azimuth, range, window, deramped, out);
  }
};

}  // namespace startile::sar::detail
