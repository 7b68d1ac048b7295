// What the program that started this process, such as mpirun or srun, says in its environment variables.
#pragma once

#include <string>

namespace startile::detail {

/// Whether a launcher started several processes, so that MPI must be started.
bool several_processes_launched();

/// The launcher's number for this process, or 0 without a launcher.
long launched_rank();

/// For a process in which MPI sees one rank. Throws if the launcher started more, since each would do the whole job and
/// write the same files. `mpi_name` is the MPI that this library was built with.
void refuse_launcher_without_mpi(const std::string& mpi_name);

}  // namespace startile::detail
