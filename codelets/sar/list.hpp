// The domain's codelets, and the files that hold their device code.
#pragma once

#include <startile/codelets/prelude/team.hpp>
#include <startile/codelets/sar/lattice.hpp>

#ifdef ST_GPU_COMPILER
#include <startile/codelets/prelude/team.cuh>
#endif

namespace startile::sar::detail {

using Codelets = CodeletList<Resample, Interfere, SolveHeights, EvaluateFields, ResampleDate>;

/// Returns one load for each variant of each codelet.
std::vector<Load> listed_loads();
/// Returns the programs that hold the codelets' FPGA kernels.
std::vector<FpgaProgram> listed_fpga_programs();

#ifdef ST_GPU_COMPILER
using namespace gpu;

// build.cmake joins the files below into OpenCL source too, so each file must follow the files that it uses.
// clang-format off
struct DeviceCode {
#include <startile/codelets/sar/scalars.math.h>
#include <startile/codelets/sar/loops.math.h>
#include <startile/codelets/sar/pixels.math.h>
#include <startile/codelets/sar/resample.math.h>
#include <startile/codelets/sar/resample.kernels.h>
#include <startile/codelets/sar/lattice.math.h>
#include <startile/codelets/sar/lattice.kernels.h>
};
// clang-format on
#endif

}  // namespace startile::sar::detail
