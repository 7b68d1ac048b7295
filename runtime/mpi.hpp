/// @file
/// For a program that uses MPI itself. This header needs MPI's headers.
#pragma once

#include <mpi.h>

#include <startile/runtime/ranks.hpp>

namespace startile {

/// Returns the ranks of `communicator`, for SessionOptions::ranks. The communicator is duplicated, so StarTile's
/// messages never meet the caller's. Collective.
inline Ranks ranks_of(MPI_Comm communicator) { return Ranks::of_communicator(MPI_Comm_c2f(communicator)); }

}  // namespace startile
