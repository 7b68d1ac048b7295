// Advice for a line of `image` or `predict` that is written as WSClean's would be.
#pragma once

#include <startile/apps/cli/command.hpp>

namespace startile::cli {

/// A `Command::translate` that passes the words on as they are. It refuses WSClean's spelling of a flag, and a flag's
/// second value, with the right spelling.
Translation refuse_wsclean_syntax(const Command& command, const std::vector<std::string>& words);

}  // namespace startile::cli
