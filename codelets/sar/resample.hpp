// Resampling an SLC, and pairing two. Tiles hold pixels as they are stored, in 32-bit words.
#pragma once

#include <startile/codelets/prelude/team.hpp>
#include <startile/runtime/cost.hpp>

namespace startile::sar::detail {

#include <startile/codelets/sar/teams.math.h>
#include <startile/codelets/sar/types.math.h>

using Word = unsigned;

constexpr Index words_in(int type) { return type == ABSENT ? 0 : type == FLOAT64 || type == COMPLEX64 ? 2 : 1; }
constexpr Area area_of(const Box& box) { return {narrow(box.x), narrow(box.y), narrow(box.nx), narrow(box.ny)}; }

/// A tile of the output, with all that decides where its pixels lie in the secondary.
struct Offsets {
  const Frame& frame;
  const double* table;
  Box tile;
  In<Word> azimuth;
  In<Word> range;
};

/// Part of a tile, and the window of the secondary that holds the taps of all its computed pixels.
struct Piece {
  Box part;
  Box window;
  Index computed = 0;
};

Piece piece_of(const Offsets& offsets, const Box& part);
/// Halves the `open` pieces until no window has more than `most` pixels, or many more than it needs. Another piece is
/// not worth saving fewer than `overhead` pixels. Returns a bounded number of pieces, and leaves the rest open.
std::vector<Piece> take_pieces(const Offsets& offsets, std::vector<Piece>& open, Index most, Index overhead);
/// Returns whether `take_pieces` would leave this piece whole.
bool is_compact(const Piece& piece, Index most, Index overhead);

const FpgaProgram& fpga_program();

inline constexpr int team_size = int{TEAM_ACROSS} * TEAM_DOWN;
ST_KERNEL_NAME(sar_deramp, team_size, 8);
ST_KERNEL_NAME(sar_resample, team_size, 7);
ST_KERNEL_NAME(sar_interfere, team_size, 8);

/// Returns the teams that cover `nx` by `ny` pixels, if each thread takes this many rows.
inline Index teams_for(Index nx, Index ny, Index rows) {
  return ceil_div(nx, TEAM_ACROSS) * ceil_div(ny, TEAM_DOWN * rows);
}

/// Takes the carrier off a window of the secondary, and interpolates part of a tile from it.
struct Resample {
  static constexpr auto name = "sar_resample";
  static constexpr int version = 1;
  static constexpr bool needs_double = true;
  struct Args {
    Frame frame{};
    Box tile;
    Box part;
    Box window;
  };
  /// The table, the azimuth and range offsets, the window, a GPU's room for it in floats, and the tile.
  using Signature = void(Args, In<double>, In<Word>, In<Word>, In<Word>, Scratch<Word>, Part<Word>);

  static bool needs_scratch(const Frame& f) { return f.has_carrier != 0 || f.secondary_type != COMPLEX64; }
  static std::string variant(const Args& a) {
    return std::string(a.frame.has_carrier != 0 ? "carrier" : "plain") +
           (a.frame.doppler_grid.rows > 0 ? "-table" : "");
  }
  static std::vector<Args> examples() {
    std::vector<Args> all(4);
    all[2].frame.has_carrier = all[3].frame.has_carrier = 1;
    all[1].frame.doppler_grid.rows = all[3].frame.doppler_grid.rows = 1;
    return all;
  }
  static std::string fpga_kernel(const Args& a);
  static Work work(const Args& a) { return {static_cast<double>(a.part.size()), static_cast<double>(a.window.size())}; }
  static Work operations(const Args& a) { return {150, a.frame.has_carrier != 0 ? 30.0 : 10.0}; }

  static void run(Cpu, const Args&, In<double>, In<Word>, In<Word>, In<Word>, Scratch<Word>, Part<Word>);
  static void launch(const auto& device, const Args& a, auto table, auto azimuth, auto range, auto window, auto scratch,
                     auto out) {
    auto deramped = device.memory(window);
    if (needs_scratch(a.frame)) {
      deramped = device.memory(scratch);
      device.launch(sar_deramp, teams_for(a.window.nx, a.window.ny, DERAMPED_ROWS), 1, a.frame, area_of(a.window),
                    table, window, deramped);
    }
    device.launch(sar_resample, teams_for(a.part.nx, a.part.ny, RESAMPLED_ROWS), 1, a.frame, area_of(a.tile),
                  area_of(a.part), area_of(a.window), table, azimuth, range, deramped, out);
  }
  static void run(Fpga, const Args&, ClView<double>, ClView<Word>, ClView<Word>, ClView<Word>, ClView<Word>,
                  ClView<Word>);
};

/// Writes the mean of first * conj(second) over each whole look of a tile, and the coherence unless that tile is empty.
struct Interfere {
  static constexpr auto name = "sar_interfere";
  static constexpr int version = 1;
  static constexpr bool needs_double = true;
  struct Args {
    Pairing pairing{1, 1, COMPLEX64, COMPLEX64, 0};
    Index nx = 0;  ///< In pixels.
    Index ny = 0;
    [[nodiscard]] Shape looks() const { return {nx / pairing.samples, ny / pairing.lines}; }
  };
  using Signature = void(Args, In<Word>, In<Word>, Out<Word>, Out<Word>);

  static std::string fpga_kernel(const Args&) { return fpga_program().kernels[1]; }
  static Work work(const Args& a) { return {static_cast<double>(a.nx * a.ny), static_cast<double>(a.looks().size())}; }
  static Work operations(const Args&) { return {20, 30}; }

  static void run(Cpu, const Args&, In<Word>, In<Word>, Out<Word>, Out<Word>);
  static void launch(const auto& device, const Args& a, auto first, auto second, auto fringes, auto coherence) {
    const Shape looks = a.looks();
    device.launch(sar_interfere, teams_for(looks.nx, looks.ny, 1), 1, a.pairing, narrow(a.nx), narrow(looks.nx),
                  narrow(looks.ny), first, second, fringes, coherence);
  }
  static void run(Fpga, const Args&, ClView<Word>, ClView<Word>, ClView<Word>, ClView<Word>);
};

}  // namespace startile::sar::detail
