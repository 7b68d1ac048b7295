#include <algorithm>
#include <startile/codelets/sar/resample.hpp>

namespace startile::sar::detail {

bool is_compact(const Piece& piece, Index most, Index overhead) {
  return piece.window.size() <= std::min(most, 2 * (piece.part.nx + TAPS) * (piece.part.ny + TAPS) + overhead);
}

std::vector<Piece> take_pieces(const Offsets& offsets, std::vector<Piece>& open, Index most, Index overhead) {
  constexpr std::size_t most_pieces = 256;
  std::vector<Piece> pieces;
  while (!open.empty() && pieces.size() < most_pieces) {
    const Piece whole = open.back();
    open.pop_back();
    if (whole.part.size() > 1 && !is_compact(whole, most, overhead)) {
      const auto [x, y, nx, ny] = whole.part;
      const Piece first = piece_of(offsets, nx >= ny ? Box{x, y, nx / 2, ny} : Box{x, y, nx, ny / 2});
      const Piece second =
          piece_of(offsets, nx >= ny ? Box{x + nx / 2, y, nx - nx / 2, ny} : Box{x, y + ny / 2, nx, ny - ny / 2});
      // Halving helps a shear at once, and scattered offsets only when single pixels are left.
      const bool helps = 4 * (first.window.size() + second.window.size() + overhead) < 3 * whole.window.size();
      if (helps || whole.window.size() > std::min(most, whole.part.size() * (Index{TAPS} * TAPS + overhead))) {
        open.insert(open.end(), {second, first});
        continue;
      }
    }
    pieces.push_back(whole);
  }
  return pieces;
}

}  // namespace startile::sar::detail
