// exact.math.h on the host.
#pragma once

#include <cfenv>
#include <startile/codelets/fields/recipe.hpp>
#include <startile/codelets/prelude/plain.hpp>

namespace startile::fields::detail {

#include <startile/codelets/fields/exact.math.h>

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

inline Index words_in(const PartialsLayout& sheet) { return sheet.quantities * words_of_quantity(sheet); }
inline int rows_in(const PartialsLayout& sheet) { return sheet.quantities * (sheet.planes + 1); }

/// `other`'s planes must be among the result's.
void merge_sheet(const PartialsLayout& sheet, Index* result, const PartialsLayout& from, const Index* other);
/// After a core has added to them, so that any number of results can be merged.
void carry_sheet(const PartialsLayout& sheet, Index* result);

}  // namespace startile::fields::detail
