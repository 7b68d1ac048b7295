// The one rounding of an exact sum. Each takes long accumulators of LIMBS words, whose carries have been made.
#pragma once

#include <startile/runtime/view.hpp>

namespace startile::fields::detail {

/// Returns the sum rounded to the nearest double, with ties to even.
double rounded(const Index* sum);
/// sqrt(W (Σp + Σl) - (Σv)^2) / W, for the weight or count W, with the bracket formed in integers. A negative one
/// counts as 0.
double deviation(const Index* weight, const Index* v, const Index* p, const Index* l);

}  // namespace startile::fields::detail
