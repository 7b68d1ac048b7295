#include <startile/codelets/lens/fit/codelets.hpp>
#include <startile/codelets/prelude/launches.hpp>
#include <startile/codelets/prelude/team.cuh>

namespace startile::lens::detail {

using namespace gpu;

struct FitCode {
  using scalar = double;
  using real = Pack<double, 1>;
  using Halo = Entry<double>;
#include <startile/codelets/lens/fit/lanes.math.h>
// kernels.inl uses lanes.math.h, and so must follow it.
#include <startile/codelets/lens/fit/kernels.inl>
};

Teams<FitCode> device_for(const FitCodelet&, const Gpu& worker) { return {worker}; }

}  // namespace startile::lens::detail

template struct startile::detail::Launches<startile::Gpu, startile::lens::detail::FitCodelets>;
