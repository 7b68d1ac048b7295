// All that the program knows of a domain, such as lensing. Only `main.cpp` names the domains.
#pragma once

#include <startile/apps/cli/command.hpp>
#include <startile/apps/cli/workloads/exercise.hpp>
#include <startile/apps/cli/workloads/workload.hpp>
#include <startile/apps/formats/earlier_outputs.hpp>

namespace startile::cli {

struct Domain {
  std::vector<Command> commands;
  /// Recognises the tables that those commands write, now or in a released version. Null if they write none.
  formats::FileTest is_own_table = nullptr;

  std::vector<bench::Workload> (*workloads)() = nullptr;
  bench::MixedMember in_mixed;

  std::string calibration_name;  ///< What `calibrate --only` calls the domain.
  std::vector<calibration::Exercise> (*exercises)(const calibration::NoiseArrays&) = nullptr;
  /// Writes the inputs of the jobs into the folder.
  std::vector<calibration::FileJob> (*file_jobs)(const calibration::NoiseArrays&,
                                                 const std::filesystem::path&) = nullptr;

  /// Returns a load for each variant of each codelet.
  std::vector<Load> (*codelet_loads)() = nullptr;
  std::vector<FpgaProgram> (*fpga_programs)() = nullptr;
};

struct Program {
  std::vector<Domain> domains;
  std::vector<Command> commands;  ///< The domains' commands, and then the program's own.

  /// Returns the lists that one member of `Domain` gives for each domain, joined.
  template <class T>
  [[nodiscard]] std::vector<T> all(std::vector<T> (*Domain::*list)()) const {
    std::vector<T> joined;
    for (const Domain& domain : domains) std::ranges::move((domain.*list)(), std::back_inserter(joined));
    return joined;
  }
};

/// Runs the command line `words` on all launched ranks. It returns only if the exit code is 0.
void run_program(std::vector<Domain> domains, std::vector<std::string> words);

}  // namespace startile::cli
