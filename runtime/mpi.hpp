// For a program that has MPI of its own.
#pragma once

#include <mpi.h>

#include <startile/runtime/ranks.hpp>

namespace startile {

/// See `Ranks::of_communicator`.
inline Ranks ranks_of(MPI_Comm communicator) { return Ranks::of_communicator(MPI_Comm_c2f(communicator)); }

}  // namespace startile
