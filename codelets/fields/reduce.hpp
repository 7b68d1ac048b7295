// Reducing fields to partials, and merging those. A result is an array of 64-bit words: see PartialsLayout.
#pragma once

#include <startile/codelets/fields/recipe.hpp>
#include <startile/runtime/worker.hpp>

namespace startile::fields::detail {

const FpgaProgram& fpga_program();

/// A core's own memory for `accumulate`, which grows only when a recipe is new to it.
struct Workbench {
  std::vector<double> doubles;
  void prepare(const Recipe& recipe);
};

/// On this thread, adds cells to a result. `inputs` are at the first of them, and need not be aligned.
void accumulate(const Recipe& recipe, const Cuboid& cells, const Operands<const void*>& inputs, const double* edges,
                const PartialsLayout& partials, Index* result, Workbench& workbench);

/// Computes all that a recipe asks for, over a cuboid of cells.
struct Reduce {
  static constexpr auto name = "fields_reduce";
  static constexpr int version = 1;
  static constexpr bool needs_double = true;
  struct Args {
    std::shared_ptr<const Recipe> recipe;
    Cuboid cells;
    std::vector<Layout> inputs;  ///< Each takes the next tile of its precision.
  };
  /// The inputs, the recipe's table followed by each quantity's edges, a device's room for the derived fields, and the
  /// result.
  using Signature = void(Args, Many<In<float>>, Many<In<double>>, In<double>, Scratch<double>, Out<Index>);

  static std::string variant(const Args& a) { return a.recipe->variant(); }
  static std::vector<Args> examples();
  static std::string fpga_kernel(const Args& a) { return a.recipe->fits_fpga() ? fpga_program().kernels[0] : ""; }
  static Work work(const Args& a) { return a.recipe->work(a.cells.cells()); }
  static Work operations(const Args&) { return {12, 12, 20}; }

  static void run(Cpu, const Args&, const Many<In<float>>&, const Many<In<double>>&, In<double>, Scratch<double>,
                  Out<Index>);
  static void launch(const auto& device, const Args& a, const auto& singles, const auto& doubles, auto edges,
                     auto workspace, auto out);
  static void run(Fpga, const Args&, const Many<ClView<float>>&, const Many<ClView<double>>&, ClView<double>,
                  ClView<double>, ClView<Index>);
  /// Starts the reduction on arrays that the caller holds on a GPU.
  static void launch(Gpu, const Recipe&, const Cuboid& cells, const Operands<const void*>& inputs, const double* edges,
                     double* workspace, Index* result);

  /// Returns the inputs' addresses and layouts. `memory(view)` must return the address that the kernels take for a
  /// tile.
  template <class Singles, class Doubles, class ToMemory>
  static auto operands(const Args& a, const Singles& singles, const Doubles& doubles, ToMemory memory) {
    Operands<decltype(memory(singles[0]))> all;
    auto single = singles.begin();
    auto wide = doubles.begin();
    for (std::size_t n = 0; n < a.inputs.size(); ++n) {
      all.layouts[n] = a.inputs[n];
      all.memory[n] = a.inputs[n].is_single != 0 ? memory(*single++) : memory(*wide++);
    }
    return all;
  }
};

/// The performance model of the codelet in tasks/fields that reads and reduces in one task, on CPU cores alone.
struct StreamModel {
  static constexpr auto name = "fields_stream";
  static constexpr int version = 1;
  static constexpr Work operations_per_unit = {20, 12, 20};
};

/// Merges any number of results into one, whose planes must include all of theirs.
struct Merge {
  static constexpr auto name = "fields_merge";
  static constexpr int version = 1;
  static constexpr bool needs_double = true;  // It shares a program with the reduction.
  struct Args {
    PartialsLayout layout{};
    std::vector<PartialsLayout> parts;
  };
  using Signature = void(Args, Many<In<Index>>, Out<Index>);

  static std::string fpga_kernel(const Args&) { return fpga_program().kernels[2]; }
  static Work work(const Args& a);
  static Work operations(const Args&) { return {4, 1e4}; }

  static void run(Cpu, const Args&, const Many<In<Index>>&, Out<Index>);
  static void launch(const auto& device, const Args& a, const auto& parts, auto out);
  static void run(Fpga, const Args&, const Many<ClView<Index>>&, ClView<Index>);
  /// Merges one result into another, in arrays that the caller holds on a GPU: see `merge_row`.
  static void launch(Gpu, const PartialsLayout& partials, Index* result, const PartialsLayout& from, const Index* other,
                     bool keeps);

  /// Calls `step(from, other, keeps)` for each part, or once with an empty part if there is none.
  template <class Parts, class Step>
  static void steps(const Args& a, const Parts& parts, Step step) {
    if (parts.empty()) step(PartialsLayout{}, typename Parts::value_type{}, 0);
    for (std::size_t n = 0; n < parts.size(); ++n) step(a.parts[n], parts[n], n > 0 ? 1 : 0);
  }
};

}  // namespace startile::fields::detail
