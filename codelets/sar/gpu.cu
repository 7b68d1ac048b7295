#include <startile/codelets/prelude/team.cuh>
#include <startile/codelets/sar/on_device.hpp>

namespace startile::sar::detail {

using namespace gpu;

struct DeviceCode {
// clang-format off
#include <startile/codelets/sar/scalars.math.h>
#include <startile/codelets/sar/loops.math.h>
#include <startile/codelets/sar/pixels.math.h>
#include <startile/codelets/sar/resample.math.h>
#include <startile/codelets/sar/resample.kernels.h>
  // clang-format on
};

void Resample::run(Gpu gpu, const Args& a, In<double> table, In<Word> azimuth, In<Word> range, In<Word> window,
                   Scratch<Word> scratch, Part<Word> out) {
  resample_on(Teams<DeviceCode>{gpu}, a, table, azimuth, range, window, scratch, out);
}

void Interfere::run(Gpu gpu, const Args& a, In<Word> first, In<Word> second, Out<Word> fringes, Out<Word> coherence) {
  interfere_on(Teams<DeviceCode>{gpu}, a, first, second, fringes, coherence);
}

}  // namespace startile::sar::detail
