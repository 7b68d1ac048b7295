// A request for statistics in words, as the command's flags and the C interface give it.
#pragma once

#include <startile/tasks/fields/request.hpp>

namespace startile::formats {

/// `flag` has its dashes, and a switch's `value` is ignored. `size` is the grid's, for the refusal of a box. Returns
/// false for a flag that is no part of a request.
bool set_request(fields::Request& request, const std::string& flag, const std::string& value, const Triple& size);

/// The value of `--coords`.
fields::System parse_system(const std::string& text);

/// `N` for all three, where `one_will_do`, or `X,Y,Z`.
Triple parse_triple(const std::string& flag, const std::string& text, Index least, bool one_will_do);

}  // namespace startile::formats
