// Models on disk: a folder of JSON files that many runs share.
#pragma once

#include <filesystem>
#include <startile/runtime/detail/models.hpp>
#include <string>
#include <vector>

namespace startile::detail {

/// `chosen` if it is not empty, else $STARTILE_MODELS, else the user's cache. Empty if there is none of them.
std::filesystem::path store_folder(const std::filesystem::path& chosen);

/// The shipped models, overlaid with the folder's. A file that cannot be used adds a warning.
Models load_models(const std::filesystem::path& folder, std::vector<std::string>& warnings);

/// Merges what a run learned into the folder. `loaded` is what that run started from. Failure adds a warning.
void save_models(const std::filesystem::path& folder, const Models& loaded, const Models& learned,
                 std::vector<std::string>& warnings);

/// Writes the learned models as one file for each device, merged with any that is there, and returns the files.
std::vector<std::filesystem::path> export_models(const Models& models, const std::filesystem::path& folder);

}  // namespace startile::detail
