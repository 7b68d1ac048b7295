// The attributes with which netCDF and the CF conventions mark missing values and pack the others.
#pragma once

#include <startile/apps/formats/coding.hpp>
#include <startile/apps/formats/hdf5/library.hpp>

namespace startile::formats {

/// Whether a dataset has `scale_factor` or `add_offset`, so that its integers stand for real numbers.
bool is_packed(hid_t dataset);
/// Returns the one string of a dataset, or of its attribute `key` if that is not empty. Returns "" if there is none.
std::string text_of(hid_t dataset, const std::string& key, const std::string& name);
/// Reads `_FillValue`, `missing_value`, `valid_min`, `valid_max`, `valid_range`, `scale_factor` and `add_offset`.
/// `name` is the dataset's, for messages.
Coding coding_of(hid_t dataset, const std::string& name);

}  // namespace startile::formats
