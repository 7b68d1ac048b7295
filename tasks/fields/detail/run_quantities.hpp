// The quantities that a Pencil Code run defines by its settings, and what those settings mean for an Alfvén speed.
#pragma once

#include <startile/tasks/fields/detail/steps.hpp>

namespace startile::fields::detail {

class RunQuantities {
 public:
  static constexpr std::array vector_names{"uu", "oo", "aa", "bb", "jj"};
  static constexpr std::array scalar_names{"rho", "TT"};

  RunQuantities(const Grid& grid, Steps& steps) : grid_(grid), steps_(steps) {}

  /// Whether the grid is a run's, and this is one of the names above.
  [[nodiscard]] bool has(const std::string& name) const;
  /// Refuses a quantity whose fields are absent, or whose meaning the run changes.
  Slots slots(const std::string& name);
  /// Returns the Alfvén speed of three components and a density, on any grid: the four slots of an ALFVEN measure if
  /// that measure's formula applies, and otherwise one slot that holds the speed.
  Slots alfven_speed(const Slots& of, const std::string& user);

 private:
  Slots make(const std::string& name);
  int temperature();
  void check_offered(const std::string& name, const std::string& user) const;
  [[nodiscard]] std::optional<int> field(const std::string& name) const;
  /// The first of these fields that the grid has.
  [[nodiscard]] int needed_field(const std::vector<std::string>& names) const;
  [[nodiscard]] bool is_linear_density(int slot) const;

  const Grid& grid_;
  Steps& steps_;
  std::map<std::string, Slots> made_;
  std::string asked_;  ///< The quantity that the user named, for refusals.
};

}  // namespace startile::fields::detail
