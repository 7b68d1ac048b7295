// The tables that a fit writes: bayes.dat, chires.dat, fit.json, and its summary.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <startile/apps/lens/formats/fit/model_text.hpp>

namespace startile::formats {

/// Returns the value of each parameter for which its column of bayes.dat holds 1.
std::vector<double> column_units(const lens::FitProblem& problem);

/// Returns the rows of bayes.dat without their first column: ln L, the parameters and chi2.
std::vector<double> bayes_rows(const FitFile& file, const lens::FitResult& result);
/// Passes the text of bayes.dat to `append`, piece by piece.
void write_bayes(const FitFile& file, const lens::FitResult& result,
                 const std::function<void(std::string_view)>& append);
std::string chires_dat(const FitFile& file, const lens::FitResult& result);

/// Returns a list of the pairs of images that have one predicted image, by their names.
nlohmann::ordered_json shared_pairs(const lens::Observations& observed, const lens::Score& score);
nlohmann::ordered_json fit_json(const FitFile& file, const lens::FitRequest& request, const lens::FitResult& result);

/// Returns the parameters, the five worst images and the shared ones, for a person to read.
std::string fit_summary(const FitFile& file, const lens::FitResult& result);
/// Returns why a fit has not converged, with the names of its slowest parameters.
std::string why_unconverged(const FitFile& file, const lens::FitRequest& request, const lens::FitResult& result);

}  // namespace startile::formats
