// `models --plot`, and the file in which a calibration leaves its tasks for it.
#pragma once

#include <filesystem>
#include <startile/runtime/detail/models/calibration.hpp>

namespace startile::formats {

/// They replace those of the same models, and the rest stay.
void save_samples(const std::filesystem::path& file, const std::vector<detail::Calibrated>& fits);
/// `samples` may be missing.
std::string model_page(const detail::Models& models, const std::filesystem::path& samples);

}  // namespace startile::formats
