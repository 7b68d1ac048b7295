// What is computed from the fields that are read together, and the kernels' jobs that follow from it.
#pragma once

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
    std::array<int, 2> axes = {};  ///< Of a curl's two derivatives.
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
  int sums = 0;
  int profile = -1;
  int bins = 0;
  bool locates = false;
  bool finds_least_positive = false;
  bool only_counts = false;

  /// The result for these cells.
  [[nodiscard]] Sheet sheet(const Cuboid& cells) const;
  /// Of the slots from this one on.
  [[nodiscard]] Triple widest_halo(int first_slot = 0) const;
  /// The doubles that the steps need.
  [[nodiscard]] Index workspace(const Triple& size) const;
  /// Values loaded, exponentials, and values binned or located.
  [[nodiscard]] Work work(Index cells) const;
  /// Names its model.
  [[nodiscard]] std::string variant() const;

  /// `layouts` are the slots', at the first of the cells. This adds the steps', which lie in the workspace.
  void place_steps(const Triple& size, Layout* layouts) const;
  [[nodiscard]] Deriving deriving(int step, const Triple& size, const Layout* layouts) const;
  [[nodiscard]] Measuring measuring(int measure, const Cuboid& cells, const Layout* layouts, const Sheet& sheet) const;
};

Layout layout_of(Index at, const Triple& strides, bool is_single);
Layout moved(Layout layout, const Triple& by);

/// `Memory` is whatever a back end's kernels take for a pointer.
template <class Memory>
struct Operands {
  std::array<Memory, max_slots> memory;
  std::array<Layout, max_slots> layouts;

  /// The same, at a cell that is further on by this.
  [[nodiscard]] Operands at(const Triple& by, int inputs) const {
    Operands part;
    for (int n = 0; n < inputs; ++n) {
      part.memory[n] = memory[n];
      part.layouts[n] = moved(layouts[n], by);
    }
    return part;
  }
};

/// Calls `derive(Deriving, six operands)` for each step, and then `measure(Measuring, four operands)` for each
/// quantity.
template <class Memory, class Derive, class Measure>
void follow(const Recipe& recipe, const Cuboid& cells, Operands<Memory>& slots, Memory workspace, const Sheet& sheet,
            Derive derive, Measure measure) {
  const auto& memory = slots.memory;
  recipe.place_steps(cells.size, slots.layouts.data());
  for (int n = 0; n < static_cast<int>(recipe.steps.size()); ++n) {
    const auto& of = recipe.steps[n].of;
    slots.memory[recipe.inputs + n] = workspace;
    derive(recipe.deriving(n, cells.size, slots.layouts.data()), memory[of[0]], memory[of[1]], memory[of[2]],
           memory[of[3]], memory[of[4]], memory[of[5]]);
  }
  for (int n = 0; n < static_cast<int>(recipe.measures.size()); ++n) {
    const auto& of = recipe.measures[n].of;
    measure(recipe.measuring(n, cells, slots.layouts.data(), sheet), memory[of[0]], memory[of[1]], memory[of[2]],
            memory[of[3]]);
  }
}

}  // namespace startile::fields::detail
