#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <startile/runtime/detail/session/launcher.hpp>
#include <startile/runtime/detail/system/environment.hpp>
#include <startile/runtime/error.hpp>

namespace startile::detail {

namespace {

struct Variables {
  const char* count;
  const char* rank;
};

/// One launcher may run inside another, so those that usually stand nearest to the process come first.
constexpr std::array launchers{
    Variables{"OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"},  // Open MPI
    Variables{"MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_RANK"},    // MVAPICH
    Variables{"PMI_SIZE", "PMI_RANK"},                          // MPICH, Intel MPI, Flux, and srun --mpi=pmi2
    Variables{"MPI_LOCALNRANKS", "MPI_LOCALRANKID"},            // MPICH with -pmi-port, which counts on one host
    Variables{"PALS_LOCAL_SIZE", "PALS_LOCAL_RANKID"},          // HPE Cray's PALS, likewise
    Variables{"JSM_NAMESPACE_SIZE", "JSM_NAMESPACE_RANK"},      // IBM's jsrun
};

/// Null without a launcher.
const Variables* own_launcher() {
  const auto* found =
      std::ranges::find_if(launchers, [](const Variables& each) { return environment_number(each.count).has_value(); });
  return found != launchers.end() ? found : nullptr;
}

long slurm_step_tasks() {
  constexpr long first_special_step = 0xfffffff0;  // A batch script or an interactive shell.
  const bool in_step = environment_number("SLURM_STEP_ID").value_or(first_special_step) < first_special_step;
  return environment_number("SLURM_STEP_NUM_TASKS")
      .value_or(in_step ? environment_number("SLURM_NTASKS").value_or(1) : 1);
}

}  // namespace

bool several_processes_launched() {
  const Variables* launcher = own_launcher();
  return launcher != nullptr ? environment_number(launcher->count) > 1 : environment_number("PMIX_RANK").has_value();
}

long launched_rank() {
  const Variables* launcher = own_launcher();
  return environment_number(launcher != nullptr ? launcher->rank : "PMIX_RANK").value_or(0);
}

void refuse_launcher_without_mpi(const std::string& mpi_name) {
  const Variables* launcher = own_launcher();
  const long tasks = slurm_step_tasks();
  if (launcher != nullptr && several_processes_launched()) {
    throw InputError(fmt::format(
        "the launcher started {} processes ({}), but MPI sees 1 rank: use the mpirun of {}, which StarTile was built "
        "with, {}or --no-mpi for independent processes",
        environment(launcher->count), launcher->count, mpi_name, tasks > 1 ? "or srun --mpi=pmix, " : ""));
  }
  // Open MPI's mpirun made this one process, whatever the step around it holds.
  if (tasks <= 1 || environment_number("OMPI_COMM_WORLD_SIZE")) return;
  throw InputError(fmt::format(
      "this Slurm step has {} tasks, but MPI sees one rank: use srun --mpi=pmix, or --no-mpi for independent tasks",
      tasks));
}

}  // namespace startile::detail
