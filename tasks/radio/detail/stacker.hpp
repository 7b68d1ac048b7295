// The graph of one pass: from sorted samples through the windows of planes to the image, or back.
#pragma once

#include <startile/tasks/radio/detail/canvas.hpp>
#include <startile/tasks/radio/detail/projection.hpp>

namespace startile::radio::detail {

/// This rank's chunks.
template <class T>
struct SortedChunks {
  std::vector<int> groups;
  std::vector<Tile<Located<T>>> positions;
};

/// All ranks make the same calls in the same order.
template <class T>
class Stacker {
 public:
  using Complex = std::complex<T>;

  Stacker(Graph& graph, const Plan& plan, const KernelTable<T>& table, const Directory& directory,
          const SortedChunks<T>& chunks);

  /// Adds each chunk's `values` to the canvas.
  void image(const std::vector<Round>& rounds, const std::vector<Tile<Complex>>& values, Canvas& canvas);
  /// Returns each chunk's values. `load(site)` puts the model on that site's part of the canvas.
  std::vector<Tile<Complex>> predict(const std::vector<Round>& rounds, Canvas& canvas,
                                     const std::function<void(int)>& load);

 private:
  /// A patch, or one task's partial sum of it.
  struct Cells {
    Extent extent;
    Tile<Complex> tile;
  };
  /// Tiles with the pieces of them that a task reads or writes.
  struct Pieces {
    std::vector<Tile<Complex>> tiles;
    std::vector<Piece> pieces;
    void add(const Tile<Complex>& tile, Piece piece);
  };
  struct Planes {
    int first;
    int count;
  };
  struct PatchTask {
    const Strip* strip;
    std::size_t patch;
    const GriddingTask* task;
  };

  static std::vector<PatchTask> tasks_of(const std::vector<const Strip*>& strips);
  static std::vector<const Strip*> resident_strips(const Round& round);
  static std::vector<Planes> groups_of(const Window& window);
  [[nodiscard]] bool is_here(int site) const { return plan_.sites[site].rank == plan_.own_rank(graph_); }
  [[nodiscard]] fft::Lines lines_for(const Site& site, int length, fft::Sign sign) const;
  [[nodiscard]] Pieces rows_in(const std::vector<Cells>& cells, const Box& occupied, int plane) const;
  Tile<Complex> workspace_for(const Site& site, int length);
  Tile<Complex> carry(const Tile<Complex>& tile, Index size, int from, int to);

  template <class Stacking, class Projecting>
  void submit_gridding(const PatchTask& each, const std::vector<Directory::Span>& spans, const Extent& extent,
                       const Tile<const Located<T>>& positions, const Tile<const Complex>& from,
                       const Tile<Complex>& to);
  void grid(const std::vector<const Strip*>& strips, const std::vector<Tile<Complex>>& values);
  void degrid(const std::vector<const Strip*>& strips);
  void add_returned();
  void rows_to_image(const Window& window, const Strip& strip, int plane, std::map<int, Pieces>& halves);
  void stack(const Window& window, Planes planes, const std::vector<Tile<Complex>>& values, Canvas& canvas);
  void unstack_band(const Window& window, Planes planes, int site, const Canvas::Band& band,
                    std::vector<std::map<int, Pieces>>& halves);
  void unstack(const Window& window, Planes planes, Canvas& canvas);

  Graph& graph_;
  const Plan& plan_;
  const Geometry& g_;
  const Directory& directory_;
  const SortedChunks<T>& chunks_;
  Exchange<T> exchange_;
  KernelTable<T> table_;
  Tile<T> taps_;
  std::map<const Strip*, std::vector<Cells>> cells_;
  std::vector<Tile<Complex>> predicted_;
};

}  // namespace startile::radio::detail
