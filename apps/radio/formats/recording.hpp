// Visibilities on disk, whatever their format. This header keeps to C++17, because casacore needs that.
#pragma once

#include <algorithm>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <startile/apps/radio/formats/measures.hpp>
#include <startile/tasks/radio/spectral_window.hpp>

namespace startile::formats {

using radio::RawRows;
using radio::SpectralWindow;

/// Half-open.
struct Range {
  Index begin = 0;
  Index end = std::numeric_limits<Index>::max();
};

/// What the library of readers needs of the program that loads it.
struct Services {
  /// No signal ends the program within a step.
  void (*as_one_step)(const std::function<void()>& step);
  /// While the result lives, a program that ends removes this file and its family.
  std::shared_ptr<void> (*provisional)(const std::filesystem::path& file);
  /// Loads the library of measures.
  const Measures& (*measures)();
};

struct RowSelection {
  std::optional<int> field = {};  ///< By default, the lowest that has rows.
  std::vector<int> windows = {};  ///< Empty for all.
  std::optional<Range> time_steps = {};
  std::string column = {};
  int stokes = 1;
  bool is_for_writing = false;
  bool writes_all_channels = true;  ///< Otherwise the chosen rows keep their old values in the other channels.

  [[nodiscard]] bool takes_window(int window) const {
    return windows.empty() || std::find(windows.begin(), windows.end(), window) != windows.end();
  }
  /// The first and last time that are chosen, among the times of all rows.
  [[nodiscard]] std::pair<double, double> times_among(const std::set<double>& times) const {
    const auto count = static_cast<Index>(times.size());
    if (time_steps->begin >= count) return {HUGE_VAL, -HUGE_VAL};
    return {*std::next(times.begin(), time_steps->begin),
            *std::next(times.begin(), std::min(time_steps->end, count) - 1)};
  }
};

struct Recording {
  std::vector<std::shared_ptr<SpectralWindow>> windows;  ///< The windows that have chosen rows.
  std::optional<PhaseCentre> centre;
  /// The windows' frames of frequency, as FITS's SPECSYS names them. "" stands for an unknown one.
  std::set<std::string> spectral_frames;
  std::optional<double> start_mjd;
  std::string telescope;
  std::string object;
  std::string chosen;  ///< The field and the column, in words.
  std::vector<std::string>
      parts;  ///< The tables that a Measurement Set refers to for its rows, or a RICK directory's files.
};

struct MeasurementSets {
  std::vector<Recording> sets;
  /// After the last write: replaces the column of every set at once. Until then no set shows what was written.
  std::function<void()> commit;
};

class SkyImage;

/// Tells the format from the contents. No other program can write to a Measurement Set while its windows live.
Recording open_recording(const std::filesystem::path& path, const RowSelection& selection);
/// Changes nothing until the first write to a window.
MeasurementSets open_for_writing(const std::vector<std::filesystem::path>& paths, RowSelection selection);
/// Reads the header of a FITS image. `noun` is what messages call it.
std::shared_ptr<SkyImage> open_sky_image(const std::filesystem::path& path, const std::string& noun);
/// `name` is the file that gives the direction, and `mjd` the time of the observation, or 0.
Direction to_j2000(const std::string& name, const Direction& direction, double mjd);

// The readers behind those. casacore and CFITSIO take long to load, so what needs them is a library of its own.

Recording open_rick_folder(const std::filesystem::path& path, const RowSelection& selection);
MeasurementSets open_measurement_sets(const std::vector<std::filesystem::path>& paths, const RowSelection& selection,
                                      Services services);
/// Leaves the centre in the file's own frame.
Recording open_uvfits(const std::filesystem::path& path, const RowSelection& selection);
std::shared_ptr<SkyImage> open_fits_image(const std::filesystem::path& path, const std::string& noun);

struct RadioFiles {
  decltype(&open_measurement_sets) measurement_sets;
  decltype(&open_uvfits) uvfits;
  decltype(&open_fits_image) image;
};

}  // namespace startile::formats

extern "C" const startile::formats::RadioFiles* startile_radio_files();
