// The maths and kernels of a fit, for every back end. build.cmake joins these files into OpenCL source too, so each
// file must follow the files that it uses.

// clang-format off
#include <startile/codelets/lens/profiles.math.h>
#include <startile/codelets/lens/trace.math.h>
#include <startile/codelets/lens/physics/distances.math.h>
#include <startile/codelets/lens/physics/halos.math.h>
#include <startile/codelets/lens/physics/entry.math.h>
#include <startile/codelets/lens/fit/coordinates.math.h>
#include <startile/codelets/lens/fit/workspace.math.h>
#include <startile/codelets/lens/fit/context.math.h>
#include <startile/codelets/lens/fit/model.kernels.h>
#include <startile/codelets/lens/fit/rays.kernels.h>
#include <startile/codelets/lens/fit/images.kernels.h>
#include <startile/codelets/lens/fit/residuals.kernels.h>
#include <startile/codelets/lens/fit/scores.kernels.h>
#include <startile/codelets/lens/fit/search.kernels.h>
#include <startile/codelets/lens/fit/chains.kernels.h>
// clang-format on
