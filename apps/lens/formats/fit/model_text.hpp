// The model files that a fit writes: best.par, which lists every halo, and bestopt.par, which is the fit's input with
// the best values filled in.
#pragma once

#include <startile/apps/lens/formats/fit/fit_file.hpp>
#include <startile/tasks/lens/fit.hpp>

namespace startile::formats {

/// `folder` is where the file will lie, since the paths of its catalogues are relative.
std::string best_par(const FitFile& file, const lens::FitResult& result, const std::filesystem::path& folder);
std::string bestopt_par(const FitFile& file, const lens::FitResult& result, const std::filesystem::path& folder);
/// Refuses a catalogue whose path from `folder` a model file cannot hold.
void check_catalogue_paths(const FitFile& file, const std::filesystem::path& folder);

/// Returns each system's redshift for these values of the parameters.
std::vector<double> redshifts_at(const lens::FitProblem& problem, std::span<const double> values);
/// Returns the first image and the redshift of each system that has a `z_m_limit`, for these values of the parameters.
std::vector<std::pair<const Arc*, double>> limited_redshifts(const FitFile& file, std::span<const double> values);
std::vector<double> best_values(const lens::FitResult& result);

}  // namespace startile::formats
