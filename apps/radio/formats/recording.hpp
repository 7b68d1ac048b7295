// Visibilities on disk, whatever their format. This header keeps to C++17, because casacore needs that.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <startile/apps/radio/formats/measures.hpp>
#include <startile/apps/radio/formats/row_selection.hpp>
#include <startile/tasks/radio/spectral_window.hpp>

namespace startile::formats {

using radio::RawRows;
using radio::SpectralWindow;

/// What the library of readers needs of the program that loads it.
struct Services {
  /// No signal ends the program within a step.
  void (*as_one_step)(const std::function<void()>& step);
  /// While the result lives, a program that ends removes this file and its family.
  std::shared_ptr<void> (*provisional)(const std::filesystem::path& file);
  /// Loads the library of measures.
  const Measures& (*measures)();
};

struct Recording {
  std::vector<std::shared_ptr<SpectralWindow>> windows;  ///< The windows that have chosen rows.
  std::vector<Index> intervals;                          ///< The interval of each of `windows`.
  std::map<Index, double> start_mjd;                     ///< By interval, if the file has dates.
  Index time_steps = 0;                                  ///< All the file's, if the selection goes by time.
  std::set<int> fields;                                  ///< The chosen fields that have rows.
  std::optional<PhaseCentre> centre;
  /// The windows' frames of frequency, as FITS's SPECSYS names them. "" stands for an unknown one.
  std::set<std::string> spectral_frames;
  std::string telescope;
  std::string observer;
  std::string object;
  std::string column;  ///< Empty unless the file is a Measurement Set.
  std::string chosen;  ///< The fields and the column, in words.
  /// The tables that a Measurement Set refers to for its rows, or a RICK directory's files.
  std::vector<std::string> parts;

  void add(std::shared_ptr<SpectralWindow> window, Index interval) {
    windows.push_back(std::move(window));
    intervals.push_back(interval);
  }
  void note_date(Index interval, double mjd) {
    double& start = start_mjd.try_emplace(interval, HUGE_VAL).first->second;
    start = std::min(start, mjd);
  }
};

struct MeasurementSets {
  std::vector<Recording> sets;
  /// After the last write: replaces the column of every set at once, and calls `then` before any signal can end the
  /// program. Until then no set shows what was written.
  std::function<void(const std::function<void()>& then)> commit;
};

class SkyImage;

bool is_measurement_set(const std::filesystem::path& path);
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
