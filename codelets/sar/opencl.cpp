#include <startile/codelets/sar/on_device.hpp>

namespace startile::sar::detail {

extern const std::string_view opencl_source;  // The prelude, the maths and the kernels.

static startile::detail::ClTeams teams(const OpenCl& worker) {
  return {worker, {"sar", opencl_source, "-DST_BITS=32"}};
}

void Resample::run(OpenCl cl, const Args& a, ClView<double> table, ClView<Word> azimuth, ClView<Word> range,
                   ClView<Word> window, ClView<Word> scratch, ClView<Word> out) {
  resample_on(teams(cl), a, table, azimuth, range, window, scratch, out);
}

void Interfere::run(OpenCl cl, const Args& a, ClView<Word> first, ClView<Word> second, ClView<Word> fringes,
                    ClView<Word> coherence) {
  interfere_on(teams(cl), a, first, second, fringes, coherence);
}

}  // namespace startile::sar::detail
