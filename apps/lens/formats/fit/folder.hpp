// The folder that a fit writes, and resumes from.
#pragma once

#include <chrono>
#include <startile/apps/lens/formats/fit/checkpoint.hpp>
#include <startile/runtime/output.hpp>

namespace startile::formats {

/// Returns a request with what the model's `inverse` asks for. Refuses a model without parameters.
lens::FitRequest request_for(const FitFile& file, lens::FitRequest request);

class FitFolder {
 public:
  /// `file` must outlive this object. Nothing is read or written yet.
  FitFolder(std::filesystem::path path, const FitFile& file, const lens::FitRequest& request,
            double checkpoint_seconds);

  /// Returns the state in the folder's checkpoint, or nothing if there is none or the fit `restarts`. Refuses a
  /// checkpoint of another fit, and any other file of that name.
  [[nodiscard]] std::optional<lens::FitState> saved_state(bool restarts) const;

  /// Makes the folder unless this is a dry run, and opens its files. Refuses to replace a file that no fit of ours
  /// wrote, such as Lenstool's, or one that has been edited. Collective.
  void open(Outputs& outputs, const Ranks& ranks, bool is_dry = false);
  /// Replaces the checkpoint if it is the first or the last, or if it is due. For rank 0.
  void keep(const lens::FitState& state, const lens::FitProgress& progress);
  /// Writes the files, and withdraws those of an earlier fit that this one lacks. Returns warnings. For rank 0.
  [[nodiscard]] std::vector<std::string> write(const lens::FitRequest& request, const lens::FitResult& result) const;

 private:
  std::filesystem::path path_;
  const FitFile& file_;
  FitIdentity identity_;
  bool has_chain_;
  std::chrono::duration<double> interval_;
  std::optional<std::chrono::steady_clock::time_point> kept_at_;
  std::map<std::string, OutputFile*> files_;
};

}  // namespace startile::formats
