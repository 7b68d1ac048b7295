// Models on disk: a folder of JSON files that many runs share.
#pragma once

#include <filesystem>
#include <startile/runtime/detail/models/models.hpp>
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
/// Puts the models of a file, or of a folder's files, in place of the store's. Returns their number.
Index import_models(const std::filesystem::path& source, const std::filesystem::path& store);
/// Removes all that was learned, and no file of another kind. Returns the number of files.
Index reset_models(const std::filesystem::path& store);
/// Copies all that a store holds.
void copy_store(const std::filesystem::path& from, const std::filesystem::path& to);

/// Where a store keeps the tasks of the last calibration.
std::filesystem::path samples_file(const std::filesystem::path& store);
/// Makes the store's folder for StarPU's own models. Failing that it adds a warning, and returns an empty path.
std::filesystem::path starpu_model_folder(const std::filesystem::path& store, std::vector<std::string>& warnings);
std::filesystem::path starpu_model_files(const std::filesystem::path& folder);

}  // namespace startile::detail
