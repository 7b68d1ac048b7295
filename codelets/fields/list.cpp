#include <startile/codelets/fields/list.hpp>
#include <startile/codelets/fields/reduce.hpp>

namespace startile::fields::detail {

std::vector<Load> listed_loads() { return {}; }  // TO PORT

std::vector<FpgaProgram> listed_fpga_programs() { return {fpga_program()}; }

}  // namespace startile::fields::detail
