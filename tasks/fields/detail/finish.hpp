// From merged sheets to statistics.
#pragma once

#include <startile/tasks/fields/detail/passes.hpp>

namespace startile::fields::detail {

/// Fills in the pass's quantities from its sheet of the whole box. It allocates only the first time.
void finish(const Pass& pass, const Index* words, bool skip_nan, bool keeps_partials, Result& result);
/// A number that adds up, with wrapping, over cuboids that tile another.
std::uint64_t checksum_of(const Cuboid& cells);
/// Refuses a result whose blocks have left cells out, or held some twice. `checksum` is the sum over their parts within
/// the box.
void check_covered(const Result& result, bool skip_nan, std::uint64_t checksum);

}  // namespace startile::fields::detail
