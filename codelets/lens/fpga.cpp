#include <fmt/format.h>

#include <startile/codelets/lens/trace.hpp>

namespace startile::lens::detail {

extern const std::string_view fpga_source;  // The preludes, the maths and evaluate_fpga.cl.
extern const std::string_view fpga_tracing_source;

namespace {

FpgaProgram program_in(int bits) {
  const std::string kernel = fmt::format("lens_maps_f{}_v2", bits);
  return {fmt::format("lens_f{}", bits),
          fmt::format("#define ST_BITS {}\n#define ST_WIDTH 2\n#define LENS_MAPS {}\n\n{}", bits, kernel, fpga_source),
          {kernel}};
}

}  // namespace

const std::vector<FpgaProgram>& fpga_programs() {
  static const std::vector<FpgaProgram> programs{program_in(32), program_in(64)};
  return programs;
}

template <class T>
void EvaluateGrid<T>::run(Fpga fpga, const Args& a, ClView<Entry<T>> halos, ClView<T> maps) {
  const Box& box = a.pixels;
  fpga.launch(fpga_program(), fpga_kernel(a), narrow(box.x), narrow(box.y), narrow(box.nx), narrow(box.ny), a.maps,
              wanted_for(a.maps), a.halos.all, halos.buffer, maps.buffer);
}
template void EvaluateGrid<float>::run(Fpga, const Args&, ClView<Entry<float>>, ClView<float>);
template void EvaluateGrid<double>::run(Fpga, const Args&, ClView<Entry<double>>, ClView<double>);

const FpgaProgram& fpga_tracing_program() {
  static const std::string kernel = "lens_traced_f64_v1";
  static const FpgaProgram program{
      "lens_traced",
      fmt::format("#define ST_BITS 64\n#define ST_WIDTH 2\n#define LENS_TRACED {}\n\n{}", kernel, fpga_tracing_source),
      {kernel}};
  return program;
}

template <class T>
void TraceGrid<T>::run(Fpga fpga, const Args& a, ClView<Plane> planes, ClView<Entry<double>> halos, ClView<T> maps) {
  fpga.launch(fpga_program(), fpga_kernel(a), a.tile, a.tracing, traced_for(a.tile.maps), int{sizeof(T) == 4},
              planes.buffer, halos.buffer, maps.buffer);
}
template void TraceGrid<float>::run(Fpga, const Args&, ClView<Plane>, ClView<Entry<double>>, ClView<float>);
template void TraceGrid<double>::run(Fpga, const Args&, ClView<Plane>, ClView<Entry<double>>, ClView<double>);

}  // namespace startile::lens::detail
