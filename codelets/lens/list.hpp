// The domain's codelets, and the files that hold their device code.
#pragma once

#include <startile/codelets/lens/posterior.hpp>
#include <startile/codelets/prelude/team.hpp>

#ifdef ST_GPU_COMPILER
#include <startile/codelets/prelude/team.cuh>
#endif

namespace startile::lens::detail {

using Codelets =
    CodeletList<EvaluateGrid<double>, EvaluateGrid<float>, EvaluateFar<double>, EvaluateFar<float>, TraceGrid<double>,
                TraceGrid<float>, TracePoints, EvaluatePosterior<double>, EvaluatePosterior<float>>;

/// Returns one load for each variant of each codelet.
std::vector<Load> listed_loads();
/// Returns the programs that hold the codelets' FPGA kernels.
std::vector<FpgaProgram> listed_fpga_programs();

#ifdef ST_GPU_COMPILER
using namespace gpu;

// build.cmake joins the files below into OpenCL source too, so each file must follow the files that it uses.
// clang-format off
template <int WANT>
struct FarCode {
  using scalar = double;
  using real = Pack<double, 2>;
  using Halo = Entry<double>;
#include <startile/codelets/lens/profiles.math.h>
#include <startile/codelets/lens/thread_sum.math.h>
#include <startile/codelets/lens/stores.math.h>
#include <startile/codelets/lens/far.math.h>
#include <startile/codelets/lens/far.kernels.h>
#include <startile/codelets/lens/spread.math.h>
#include <startile/codelets/lens/posterior.kernels.h>
};

template <int WANT>
struct TraceCode {
  static constexpr int LANES = rays_per_thread(WANT);
  using scalar = double;
  using real = Pack<double, LANES>;
  using Halo = Entry<double>;
#include <startile/codelets/lens/profiles.math.h>
#include <startile/codelets/lens/thread_sum.math.h>
#include <startile/codelets/lens/stores.math.h>
#include <startile/codelets/lens/trace.math.h>
#include <startile/codelets/lens/trace.kernels.h>
};
// clang-format on
#endif

}  // namespace startile::lens::detail
