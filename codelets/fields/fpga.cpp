#include <startile/codelets/fields/reduce.hpp>

namespace startile::fields::detail {

extern const std::string_view fpga_source;  // The preludes, the maths and reduce_fpga.cl.

const FpgaProgram& fpga_program() {
  static const FpgaProgram program{
      "fields", std::string(fpga_source), {"fields_reduce_v1", "fields_derive_v1", "fields_merge_v1"}};
  return program;
}

void Reduce::run(Fpga fpga, const Args& a, const Many<ClView<float>>& singles, const Many<ClView<double>>& doubles,
                 ClView<double> edges, ClView<double> workspace, ClView<Index> out) {
  const FpgaProgram& program = fpga_program();
  const PartialsLayout partials = a.recipe->layout(a.cells);
  Merge::run(fpga, {partials, {}}, {}, out);
  if (a.cells.cells() == 0) return;
  auto slots = operands(a, singles, doubles, [](const auto& tile) { return tile.buffer; });
  follow(
      *a.recipe, a.cells, slots, workspace.buffer, partials,
      [&](const Deriving& args, auto... of) {
        fpga.launch(program, program.kernels[1], args, of..., workspace.buffer);
      },
      [](const Combining&, auto...) {},  // `fpga_kernel` leaves such recipes, and weighted ones, to the cores.
      [&](const ReduceArgs& args, const Weighing&, auto... of) {
        fpga.launch(program, fpga_kernel(a), args, of..., edges.buffer, out.buffer);
      });
}

void Merge::run(Fpga fpga, const Args& a, const Many<ClView<Index>>& parts, ClView<Index> out) {
  steps(a, parts, [&](const PartialsLayout& from, ClView<Index> other, int keeps) {
    fpga.launch(fpga_program(), fpga_kernel(a), a.layout, out.buffer, from, other.buffer, keeps);
  });
}

}  // namespace startile::fields::detail
