// The domain's codelets, and the files that hold their device code.
#pragma once

#include <startile/codelets/fields/reduce.hpp>
#include <startile/codelets/prelude/team.hpp>

#ifdef ST_GPU_COMPILER
#include <startile/codelets/prelude/team.cuh>
#endif

namespace startile::fields::detail {

using Codelets = CodeletList<Reduce, Merge>;

/// Returns one load for each variant of each codelet.
std::vector<Load> listed_loads();
/// Returns the programs that hold the codelets' FPGA kernels.
std::vector<FpgaProgram> listed_fpga_programs();

#ifdef ST_GPU_COMPILER
using namespace gpu;

// build.cmake joins the files below into OpenCL source too, so each file must follow the files that it uses.
// clang-format off
struct DeviceCode {
#include <startile/codelets/fields/scalars.math.h>
#include <startile/codelets/fields/differences.math.h>
#include <startile/codelets/fields/cells.math.h>
#include <startile/codelets/fields/exact.math.h>
#include <startile/codelets/fields/operands.math.h>
#include <startile/codelets/fields/patches.kernels.h>
#include <startile/codelets/fields/ladders.kernels.h>
#include <startile/codelets/fields/stencils.math.h>
#include <startile/codelets/fields/reduce.kernels.h>
#include <startile/codelets/fields/survey.kernels.h>
#include <startile/codelets/fields/weighted.kernels.h>
};
// clang-format on
#endif

}  // namespace startile::fields::detail
