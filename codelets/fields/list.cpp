#include <startile/codelets/fields/list.hpp>
#include <startile/runtime/codelet.hpp>

namespace startile::fields::detail {

std::vector<Reduce::Args> Reduce::examples() {
  std::vector<Args> all;
  const auto add = [&](int sums, int weighted_sums) {
    const auto recipe = std::make_shared<Recipe>();
    recipe->sums = sums;
    recipe->weighted_sums = weighted_sums;
    all.push_back({recipe, {}, {}});
  };
  for (const int sums : {0, 1 << SUM_E, 1 << SUM_L, 1 << SUM_E | 1 << SUM_L}) add(sums, 0);
  add(0, 1 << SUM_V);
  return all;
}

std::vector<Load> listed_loads() {
  std::vector<Load> loads = loads_in_list(Codelets{});
  for (const Reduce::Args& args : Reduce::examples())
    loads.push_back(
        {.model = {StreamModel::name, StreamModel::version, Reduce::variant(args), StreamModel::operations_per_unit}});
  return loads;
}

std::vector<FpgaProgram> listed_fpga_programs() { return {fpga_program()}; }

}  // namespace startile::fields::detail
