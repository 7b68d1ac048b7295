// From merged sheets to statistics.
#pragma once

#include <startile/tasks/fields/detail/passes.hpp>

namespace startile::fields::detail {

/// Fills in the pass's quantities from its sheet of the whole box. It allocates only the first time.
void finish(const Pass& pass, const Index* words, bool skip_nan, bool keeps_partials, Result& result);
/// Refuses a result whose blocks have left cells out, or held some twice.
void check_covered(const Result& result, bool skip_nan);

}  // namespace startile::fields::detail
