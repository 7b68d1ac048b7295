// From merged partials to statistics.
#pragma once

#include <startile/tasks/fields/detail/passes.hpp>

namespace startile::fields::detail {

/// Fills in the pass's quantities from its partials of the whole box. Only the first call for a result allocates.
void finish(const Pass& pass, const Index* words, bool skip_nan, bool keeps_partials, Result& result);
/// Returns a checksum of a cuboid. The checksums of any parts that tile the cuboid add up to it, modulo 2^64.
std::uint64_t checksum_of(const Cuboid& cells);
/// Refuses a result whose blocks have left cells out, or held some twice. `checksum` is the sum over their parts within
/// the box.
void check_covered(const Result& result, bool skip_nan, std::uint64_t checksum);

}  // namespace startile::fields::detail
