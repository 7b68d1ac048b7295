#pragma once

#include <startile/runtime/codelet.hpp>

namespace startile::lens::detail {

/// Returns one load for each variant of each codelet.
std::vector<Load> listed_loads();
std::vector<FpgaProgram> listed_fpga_programs();

}  // namespace startile::lens::detail
