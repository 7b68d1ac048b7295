#include <startile/codelets/sar/resample.hpp>

namespace startile::sar::detail {

extern const std::string_view fpga_source;  // The preludes, the maths and resample_fpga.cl.

const FpgaProgram& fpga_program() {
  static const FpgaProgram program{"sar", std::string(fpga_source), {"sar_resample_v1", "sar_interfere_v2"}};
  return program;
}

std::string Resample::fpga_kernel(const Args& a) {
  const Frame& f = a.frame;
  for (const Surface& p : {f.azimuth_offset, f.range_offset, f.doppler, f.azimuth_carrier, f.range_carrier}) {
    if (p.rows > PADDED_ROWS || p.columns > PADDED_COLUMNS) return "";
  }
  return fpga_program().kernels[0];
}

void Resample::run(Fpga fpga, const Args& a, ClView<double> table, ClView<Word> azimuth, ClView<Word> range,
                   ClView<Word> window, ClView<Word>, ClView<Word> out) {
  fpga.launch(fpga_program(), fpga_kernel(a), a.frame, area_of(a.tile), area_of(a.part), area_of(a.window),
              table.buffer, azimuth.buffer, range.buffer, window.buffer, out.buffer);
}

void Interfere::run(Fpga fpga, const Args& a, ClView<Word> first, ClView<Word> second, ClView<Word> fringes,
                    ClView<Word> coherence) {
  fpga.launch(fpga_program(), fpga_kernel(a), a.pairing, narrow(a.nx), narrow(a.looks().nx), narrow(a.looks().ny),
              int{coherence.shape.size() > 0}, first.buffer, second.buffer, fringes.buffer, coherence.buffer);
}

}  // namespace startile::sar::detail
