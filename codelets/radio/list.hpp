// The domain's codelets, and the files that hold their device code.
#pragma once

#include <startile/codelets/prelude/team.hpp>
#include <startile/codelets/radio/clean/joined.hpp>
#include <startile/codelets/radio/clean/pixels.hpp>
#include <startile/codelets/radio/clean/points.hpp>
#include <startile/codelets/radio/clean/spectra.hpp>
#include <startile/codelets/radio/planes.hpp>
#include <startile/codelets/radio/projection.hpp>
#include <startile/codelets/radio/samples.hpp>

#ifdef ST_GPU_COMPILER
#include <startile/codelets/prelude/team.cuh>
#endif

namespace startile::radio::detail {

// clang-format off
using Codelets = CodeletList<
    Sort<float, float>, Sort<double, float>, Sort<double, double>,
    ToBuckets<float, float>, ToBuckets<double, float>, ToBuckets<double, double>,
    FromBuckets<float, float>, FromBuckets<double, float>, FromBuckets<double, double>,
    SubtractModel<float>, SubtractModel<double>,
    Route<float, Located<float>>, Route<double, Located<double>>,
    Route<float, std::complex<float>>, Route<double, std::complex<double>>, Route<double, double>,
    Grid<float>, Grid<double>, Degrid<float>, Degrid<double>,
    MeasureKernels, MakeKernels<float>, MakeKernels<double>,
    Project<float>, Project<double>, Deproject<float>, Deproject<double>,
    TransformRows<float>, TransformRows<double>,
    StackPlanes<float>, StackPlanes<double>, UnstackPlanes<float>, UnstackPlanes<double>,
    Correct<double, float>, Correct<float, double>, Correct<double, double>,
    AddPixels<float, float>, AddPixels<double, float>,
    AddPixels<float, std::complex<float>>, AddPixels<std::complex<float>, float>,
    SlideWindow, DrawComponents, CountLevels, Shortlist, FindComponents, SubtractSources,
    CleanTransform, InvertColumns, InvertRows, SampleSpectra, SubtractComponents, FindJoined>;
// clang-format on

/// Returns one load for each variant of each codelet.
std::vector<Load> listed_loads();
/// Returns the programs that hold the codelets' FPGA kernels.
std::vector<FpgaProgram> listed_fpga_programs();

#ifdef ST_GPU_COMPILER
using namespace gpu;

// build.cmake joins the files below into OpenCL source too, so each file must follow the files that it uses.
// clang-format off
template <class scalar>
struct DeviceCode {
#include <startile/codelets/radio/taps.math.h>
#include <startile/codelets/radio/geometry.math.h>
#include <startile/codelets/radio/samples.kernels.h>
#include <startile/codelets/radio/gridding.kernels.h>
#include <startile/codelets/radio/projection.kernels.h>
#include <startile/codelets/radio/planes.kernels.h>
#include <startile/codelets/radio/clean/points.math.h>
#include <startile/codelets/radio/clean/joined.math.h>
#include <startile/codelets/radio/clean/points.kernels.h>
#include <startile/codelets/radio/clean/pixels.kernels.h>
#include <startile/codelets/radio/clean/spectra.kernels.h>
#include <startile/codelets/radio/clean/joined.kernels.h>
};
// clang-format on
#endif

}  // namespace startile::radio::detail
