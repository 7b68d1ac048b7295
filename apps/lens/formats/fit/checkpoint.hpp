// A fit's checkpoint. docs/lens-fit.md describes the format, which every later version must read.
#pragma once

#include <startile/apps/lens/formats/fit/fit_file.hpp>
#include <startile/tasks/lens/fit.hpp>

namespace startile::formats {

/// What must be the same for a fit to go on from a checkpoint, by name.
using FitIdentity = std::map<std::string, std::string>;

/// Returns the CRC-32 of some bytes in hexadecimal. `earlier` is that of the bytes before them.
std::string checksum_of(std::string_view bytes, const std::string& earlier = "0");
std::string checksum_of_file(const std::filesystem::path& path);

FitIdentity identity_of(const FitFile& file, const lens::FitRequest& request);

std::string checkpoint_bytes(const FitIdentity& identity, const lens::FitState& state);

/// Whether a file begins as a checkpoint of any version does.
bool is_checkpoint(const std::filesystem::path& path);

/// Refuses a checkpoint that is damaged, of a later version, or of another fit.
lens::FitState read_checkpoint(const std::filesystem::path& path, const FitIdentity& identity);

}  // namespace startile::formats
