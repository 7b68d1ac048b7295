// The attributes with which netCDF and the CF conventions mark missing values and pack the others.
#pragma once

#include <startile/apps/formats/coding.hpp>
#include <startile/apps/formats/hdf5/library.hpp>

namespace startile::formats {

/// Whether a dataset has `scale_factor` or `add_offset`, so that its integers stand for real numbers.
bool is_packed(hid_t dataset);
/// Reads `_FillValue`, `missing_value`, `valid_min`, `valid_max`, `valid_range`, `scale_factor` and `add_offset`.
/// `name` is the dataset's, for messages.
Coding coding_of(hid_t dataset, const std::string& name);

}  // namespace startile::formats
