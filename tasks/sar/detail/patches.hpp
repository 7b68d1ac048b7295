// Submits the tasks of boxes of a stack. The lattice decides which posts and which windows of the secondaries a box
// needs, so CPU tasks work out the lattice a few boxes ahead.
#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <startile/tasks/sar/detail/stack.hpp>

namespace startile::sar::detail {

inline constexpr auto lattice_task_name = "sar_lattice";

/// A box of the stack's grid, as one of the reference's bursts sees it.
struct Patch {
  Index burst = 0;
  Box box;
};

/// The pairs of functions that a patch can give besides offsets, in the order of `GeometrySinks`.
enum class GroundFields { lon_and_lat, height, line_of_sight };

class PatchSubmitter;
struct PatchCells;

/// A patch whose heights are being solved. They stay on their device while the dates pass through.
class SolvedPatch {
 public:
  SolvedPatch(PatchSubmitter& submitter, const Patch& patch, std::shared_ptr<const PatchCells> cells);

  /// Writes a date's pixels to `out`, as complex floats. Those of date 0 are copied, and all others are resampled.
  void pixels(Index date, const Tile<Word>& out) const;
  /// Both write doubles. The second tile may be empty.
  void offsets(Index date, const Tile<Word>& azimuth, const Tile<Word>& range) const;
  void ground(GroundFields which, double fill, const Tile<Word>& first, const Tile<Word>& second) const;

 private:
  [[nodiscard]] std::vector<Cell> cells_of(Index lattice) const;
  void evaluate(Index lattice, const Finish& finish, const Tile<Word>& first, const Tile<Word>& second) const;
  void copy_reference(const Tile<Word>& out) const;
  void add_up(const Tile<int>& counts, Index date) const;

  PatchSubmitter& submitter_;
  Patch patch_;
  std::shared_ptr<const PatchCells> cells_;
  Tile<float> heights_;
};

class PatchSubmitter {
 public:
  using Use = std::function<void(const std::vector<SolvedPatch>&)>;

  /// `shifts` has a shift for each date whose pixels or offsets will be asked for, other than date 0.
  PatchSubmitter(Graph& graph, std::shared_ptr<const Stack> stack, std::map<Index, Shift> shifts, bool with_ground);

  /// Calls `use` with these patches, during this call or a later one.
  void add(const std::vector<Patch>& patches, Use use);
  /// Waits for all tasks. Returns the number of pixels that have a ground point, and then that of each secondary's
  /// pixels that are not filled.
  std::vector<Index> finish();

 private:
  friend class SolvedPatch;
  struct Waiting {
    std::vector<Patch> patches;
    std::vector<std::shared_ptr<PatchCells>> cells;
    Use use;
  };

  [[nodiscard]] std::shared_ptr<PatchCells> start_cells(const Patch& patch) const;
  void submit_first();

  Graph& graph_;
  std::shared_ptr<const Stack> stack_;
  std::map<Index, Shift> shifts_;
  std::shared_ptr<const std::vector<Index>> lattices_;
  std::shared_ptr<std::vector<std::atomic<Index>>> counts_;
  std::deque<Waiting> ahead_;
  Index rows_ahead_ = 0;
};

}  // namespace startile::sar::detail
