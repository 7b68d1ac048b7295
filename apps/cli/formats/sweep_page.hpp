// A sweep's ranking, as a table and as a page that needs no script and no other file.
#pragma once

#include <startile/apps/cli/formats/sweep_folder.hpp>

namespace startile::formats {

std::string ranking_text(const SweepFolder& folder);
std::string sweep_page(const SweepFolder& folder);

}  // namespace startile::formats
