// exact.math.h on the host.
#pragma once

#include <cfenv>
#include <startile/codelets/fields/recipe.hpp>
#include <startile/codelets/prelude/plain.hpp>

namespace startile::fields::detail {

#include <startile/codelets/fields/exact.math.h>

/// The operands of one step or quantity, as the CPU kernels take them.
using Sources = std::array<const void*, 6>;

/// Rounds to nearest and keeps subnormals while it lives. A caller that was built with fast maths does not.
class DefaultArithmetic {
 public:
  DefaultArithmetic() {
    std::fegetenv(&callers_);
    std::fesetenv(FE_DFL_ENV);
  }
  DefaultArithmetic(const DefaultArithmetic&) = delete;
  DefaultArithmetic& operator=(const DefaultArithmetic&) = delete;
  ~DefaultArithmetic() { std::fesetenv(&callers_); }

 private:
  std::fenv_t callers_{};
};

inline Index words_in(const PartialsLayout& partials) { return partials.quantities * words_of_quantity(partials); }
inline int rows_in(const PartialsLayout& partials) { return partials.quantities * (partials.planes + 1); }

/// Merges `other` into `result`, whose planes must include those of `other`.
void merge_partials(const PartialsLayout& partials, Index* result, const PartialsLayout& from, const Index* other);
/// Carries between the limbs of a result. Call it after a core has added to the result, and before any merge.
void carry_partials(const PartialsLayout& partials, Index* result);

}  // namespace startile::fields::detail
