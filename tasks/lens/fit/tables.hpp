// A fit's problem as the one tile of tables that its kernels read.
#pragma once

#include <startile/codelets/lens/fit/host.hpp>
#include <startile/tasks/lens/likelihood.hpp>

namespace startile::lens::detail {

struct FitTables {
  /// Throws InputError if the problem cannot be evaluated.
  explicit FitTables(const FitProblem& problem);

  FitShape shape{};
  std::vector<char> bytes;
  std::vector<FitParameter> parameters;
  std::vector<Bounds> bounds;  ///< Of the parameters' values.
  FitMethod method;            ///< The problem's own likelihood, without derivatives.
};

/// Returns how the kernels compute the likelihood of one of Lenstool's `forme`s, without derivatives.
FitMethod method_for(int forme, bool is_distinct = false);

/// Throws InputError if the observations cannot judge a model.
void check_observations(const Observations& observed);

}  // namespace startile::lens::detail
