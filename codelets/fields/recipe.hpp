// What is computed from the fields that are read together, and the kernels' arguments that follow from that.
#pragma once

#include <memory>
#include <span>
#include <startile/codelets/fields/bricks.hpp>
#include <startile/runtime/cost.hpp>

namespace startile::fields::detail {

#include <startile/codelets/fields/types.math.h>

inline constexpr int max_slots = 128;

/// A slot is a field: first the inputs, and then each step's result.
struct Recipe {
  struct Step {
    int operation = EXPONENTIAL;
    std::array<int, 6> of = {};
    std::array<int, 2> axes = {};      ///< The axes of a curl's two derivatives.
    std::array<Triple, 6> reach = {};  ///< The layers round a cell that the step reads of each operand.
    int summands_at = 0;               ///< `Combining` describes this member and the next two.
    int summands = 0;
    double divisor = 1;
    bool varies = false;  ///< The factors differ from cell to cell. The table has none for ghost cells.
  };
  struct Measure {
    int kind = FIELD;
    std::array<int, 4> of = {};
  };
  int inputs = 0;
  std::vector<Step> steps;
  std::vector<Measure> measures;
  std::vector<Triple> halos;  ///< The layers that each slot needs around the cells.
  Triple grid = {};
  std::array<double, 3> spacing = {};  ///< 0 on a flat axis.
  /// The factors of weights and derivatives, and the summands. Kernels find the histograms' edges after it.
  std::shared_ptr<const std::vector<double>> table;
  std::array<Factor, 3> volumes = {};  ///< The factors of a cell's volume along x, y and z.
  Factor one = {};
  int sums = 0;
  int weighted_sums = 0;      ///< A bit for each sum that is wanted of terms times volumes.
  bool sums_weights = false;  ///< Averages are over volume.
  int profile = -1;
  int bins = 0;
  bool locates = false;
  bool finds_least_positive = false;
  bool only_counts = false;

  /// Returns the layout of the result for these cells. With weighted sums, as many quantities again follow, for the
  /// second partials.
  /// A profile's planes leave out the factor of its axis, so the box's own weighted sums are kept apart: as a
  /// first and a second partial where those further quantities would have their counts.
  [[nodiscard]] PartialsLayout layout(const Cuboid& cells) const;
  /// Returns the widest halo on each axis among the slots from `first_slot` on.
  [[nodiscard]] Triple widest_halo(int first_slot = 0) const;
  /// Returns the doubles of workspace that the steps need for a cuboid of this size.
  [[nodiscard]] Index workspace(const Triple& size) const;
  /// Returns the numbers of values loaded, of exponentials, and of values binned or located.
  [[nodiscard]] Work work(Index cells) const;
  /// Returns whether the FPGA kernels can follow this recipe. They have no weights and no `Combining`.
  [[nodiscard]] bool fits_fpga() const;
  /// Returns the variant that selects the recipe's performance model.
  [[nodiscard]] std::string variant() const;

  /// Appends the layouts of the steps' results, which lie in the workspace. `layouts` has an entry for each slot, and
  /// the inputs' entries must point to the first of the cells.
  void place_steps(const Triple& size, Layout* layouts) const;
  [[nodiscard]] Deriving deriving(int step, const Triple& size, const Layout* layouts) const;
  [[nodiscard]] Combining combining(int step, const Cuboid& cells, const Layout* layouts) const;
  /// `is_whole` asks for the box's own weighted sums beside a profile.
  [[nodiscard]] std::pair<ReduceArgs, Weighing> reduce_args(int measure, const Cuboid& cells, const Layout* layouts,
                                                            const PartialsLayout& partials, bool is_whole) const;
  [[nodiscard]] bool weighs_whole_apart() const { return weighted_sums != 0 && profile >= 0; }
  /// Returns the word at which a measure's two partials of the whole box start, if `weighs_whole_apart()`.
  [[nodiscard]] Index whole_at(int measure, const PartialsLayout& partials) const;
};

Layout layout_of(Index at, const Triple& strides, bool is_single);
Layout moved(Layout layout, const Triple& by);
/// Factors along x, y and z, for loops that run along the axes in this order, from the cell `first` on.
Factors factors_in_loops(const Factor* along_axes, const AxisOrder& order, const Triple& first);

/// `Memory` is whatever a back end's kernels take for a pointer.
template <class Memory>
struct Operands {
  std::array<Memory, max_slots> memory;
  std::array<Layout, max_slots> layouts;

  /// Returns the first `inputs` operands, moved on by this many cells along each axis.
  [[nodiscard]] Operands at(const Triple& by, int inputs) const {
    Operands part;
    for (int n = 0; n < inputs; ++n) {
      part.memory[n] = memory[n];
      part.layouts[n] = moved(layouts[n], by);
    }
    return part;
  }
};

/// Calls `derive(Deriving, six operands)` or `combine(Combining, four operands)` for each step, and then
/// `measure(ReduceArgs, Weighing, four operands)` for each quantity.
template <class Memory, class Derive, class Combine, class Measure>
void follow(const Recipe& recipe, const Cuboid& cells, Operands<Memory>& slots, Memory workspace,
            const PartialsLayout& partials, Derive derive, Combine combine, Measure measure) {
  const auto& memory = slots.memory;
  recipe.place_steps(cells.size, slots.layouts.data());
  for (int n = 0; n < static_cast<int>(recipe.steps.size()); ++n) {
    const auto& of = recipe.steps[n].of;
    slots.memory[recipe.inputs + n] = workspace;
    if (recipe.steps[n].operation >= COMBINATION) {
      combine(recipe.combining(n, cells, slots.layouts.data()), memory[of[0]], memory[of[1]], memory[of[2]],
              memory[of[3]]);
      continue;
    }
    derive(recipe.deriving(n, cells.size, slots.layouts.data()), memory[of[0]], memory[of[1]], memory[of[2]],
           memory[of[3]], memory[of[4]], memory[of[5]]);
  }
  for (int n = 0; n < static_cast<int>(recipe.measures.size()); ++n) {
    const auto& of = recipe.measures[n].of;
    for (const bool is_whole : {false, true}) {
      if (is_whole && !recipe.weighs_whole_apart()) break;
      const auto [args, weighing] = recipe.reduce_args(n, cells, slots.layouts.data(), partials, is_whole);
      measure(args, weighing, memory[of[0]], memory[of[1]], memory[of[2]], memory[of[3]]);
    }
  }
}

}  // namespace startile::fields::detail
