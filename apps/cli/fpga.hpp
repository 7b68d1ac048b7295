#pragma once

#include <startile/runtime/worker.hpp>

namespace startile::cli {

/// Those of every domain.
std::vector<FpgaProgram> fpga_programs();

}  // namespace startile::cli
