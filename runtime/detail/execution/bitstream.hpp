// Compiled kernels for an FPGA: a vendor's own file, or one that `compile_bitstream` made.
#pragma once

#include <filesystem>
#include <startile/runtime/worker.hpp>

namespace startile::detail {

class Bitstream {
 public:
  /// Refuses a file that it can tell is damaged. The driver judges a vendor's.
  explicit Bitstream(const std::filesystem::path& path);

  /// Puts its kernels into a worker's cache, and returns their names. `device` is StarPU's number.
  std::vector<std::string> load(WorkerCache& cache, int device) const;

 private:
  std::string name_;
  std::vector<std::string> binaries_;
};

/// The contents of a bitstream with these programs, for the one device that a `--devices` list names.
std::string compile_bitstream(const std::string& devices, const std::vector<FpgaProgram>& programs);

/// Refuses a bitstream's kernels unless they are all of some of these programs, in these versions.
void check_kernels(const std::string& bitstream, const std::vector<std::string>& kernels,
                   const std::vector<FpgaProgram>& programs);

}  // namespace startile::detail
