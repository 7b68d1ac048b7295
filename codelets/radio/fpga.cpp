#include <startile/codelets/radio/projection.hpp>

namespace startile::radio::detail {

// The shared files, and each program's own.
extern const std::string_view fpga_source;
extern const std::string_view fpga_gridding_source;
extern const std::string_view fpga_projection_source;

namespace {

FpgaProgram program_of(const std::string& name, std::string_view own) {
  return {name,
          "#define ST_BITS 32\n#define ST_WIDTH 2\n\n" + std::string(fpga_source).append(own),
          {name + "_grid_v1", name + "_degrid_v1"}};
}

const FpgaProgram& program_for(const GridArgs& a) { return fpga_programs()[is_projected(a.geometry) ? 1 : 0]; }

Sweep whole_sweep(const GridArgs& a, Index segments) {
  return {a.patch, a.geometry.support, a.geometry.degree, 0, 0, 0, narrow(a.samples), narrow(segments - 1), 0, 0};
}

}  // namespace

const std::vector<FpgaProgram>& fpga_programs() {
  static const std::vector<FpgaProgram> programs{program_of("wstack", fpga_gridding_source),
                                                 program_of("wproj", fpga_projection_source)};
  return programs;
}

std::string fpga_gridder(const GridArgs& a, bool is_gridding, bool is_double) {
  return is_double || a.geometry.support > FOOTPRINT ? "" : program_for(a).kernels[is_gridding ? 0 : 1];
}

template <class T>
void Grid<T>::run(Fpga fpga, const Args& a, ClView<T> taps, ClView<Segment> segments, ClView<Located<T>> positions,
                  ClView<Complex> values, ClView<Complex> patch, ClView<int>) {
  fpga.launch(program_for(a), fpga_kernel(a), whole_sweep(a, segments.shape.nx), taps.buffer, segments.buffer,
              positions.buffer, values.buffer, patch.buffer);
}

template <class T>
void Degrid<T>::run(Fpga fpga, const Args& a, ClView<T> taps, ClView<Segment> segments, ClView<Located<T>> positions,
                    ClView<Complex> patch, ClView<Complex> values, ClView<int>) {
  fpga.launch(program_for(a), fpga_kernel(a), whole_sweep(a, segments.shape.nx), taps.buffer, segments.buffer,
              positions.buffer, patch.buffer, values.buffer);
}

template <class T>
void Project<T>::run(Fpga fpga, const Args& a, ClView<Projector> kernels, ClView<Complex> table,
                     ClView<Segment> segments, ClView<Located<T>> positions, ClView<Complex> values,
                     ClView<Complex> patch, ClView<int>) {
  fpga.launch(program_for(a), fpga_kernel(a), projecting(a, segments.shape.nx), kernels.buffer, table.buffer,
              segments.buffer, positions.buffer, values.buffer, patch.buffer);
}

template <class T>
void Deproject<T>::run(Fpga fpga, const Args& a, ClView<Projector> kernels, ClView<Complex> table,
                       ClView<Segment> segments, ClView<Located<T>> positions, ClView<Complex> patch,
                       ClView<Complex> values, ClView<int>) {
  fpga.launch(program_for(a), fpga_kernel(a), projecting(a, segments.shape.nx), kernels.buffer, table.buffer,
              segments.buffer, positions.buffer, patch.buffer, values.buffer);
}

template struct Grid<float>;
template struct Grid<double>;
template struct Degrid<float>;
template struct Degrid<double>;
template struct Project<float>;
template struct Project<double>;
template struct Deproject<float>;
template struct Deproject<double>;

}  // namespace startile::radio::detail
