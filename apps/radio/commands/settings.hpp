// What a radio command is asked to do. `image`, `predict` and `wsclean` all fill this from their words.
#pragma once

#include <startile/apps/formats/flag_values.hpp>
#include <startile/apps/radio/formats/row_selection.hpp>
#include <startile/tasks/radio/beam.hpp>
#include <startile/tasks/radio/clean.hpp>
#include <startile/tasks/radio/weighting.hpp>

namespace startile::cli {

/// The most output channels, and the most intervals. Their numbers have four digits in the files' names.
inline constexpr Index most_parts = 10000;
/// The most output channels, times the polarisations, times the intervals.
inline constexpr Index most_images = 100000;

struct RadioSettings {
  bool is_wsclean = false;
  bool predicts = false;
  std::vector<std::string> paths;  ///< The visibilities.
  std::string name;                ///< The start of the images' names. For `predict`, it may be a model's whole name.

  /// The data to read. `selection.column` is the column that is imaged, and `selection.stokes` is in ascending order.
  formats::RowSelection selection;
  bool names_stokes = false;                      ///< False if the polarisations were left at their default.
  std::optional<formats::Range> window_channels;  ///< Counted in each window, as stored.
  std::optional<formats::Range> sorted_channels;  ///< Counted in the sorted frequencies of all inputs.
  Index channels_out = 1;
  Index intervals_out = 1;
  std::optional<formats::Direction> centre;  ///< For an input that has none.

  radio::Request request;
  bool scale_lacks_unit = false;
  radio::Weighting weighting;
  radio::Cleaning cleaning;  ///< Its mask is not set, since each output channel may have its own.
  std::string mask;
  bool is_circular = false;
  std::optional<radio::Beam> beam;  ///< Its widths are in radians.

  bool makes_psf = false;  ///< Even without CLEAN.
  bool makes_only_psf = false;
  bool keeps_dirty = true;
  bool continues = false;
  bool saves_sources = false;
  bool updates_model = false;
  std::string model_column = "MODEL_DATA";
  std::optional<double> model_jansky;  ///< The stated unit of the model files, in Jy per pixel.

  /// What options say apart from one another, in any order. `complete` puts these where they act.
  struct Parts {
    bool uses_multiscale = false;
    radio::Multiscale multiscale;
    bool uses_local_rms = false;
    radio::LocalRms local_rms;
    std::optional<bool> mf_weighting;
  } parts;

  /// The options of WSClean that stand for common flags. 0 is no limit.
  struct Running {
    Index threads = 0;
    double memory_percent = 0;
    double memory_gib = 0;
    bool is_quiet = false;
    bool is_verbose = false;
  } running;

  [[nodiscard]] bool cleans() const { return cleaning.niter > 0; }
  [[nodiscard]] Index polarizations() const { return std::ssize(selection.stokes); }
};

/// Puts the settings' parts together, and refuses settings that are out of range or that conflict.
void complete(RadioSettings& settings);

/// Returns the name of a Stokes parameter from 1 to 4.
inline char stokes_letter(int stokes) { return std::string_view("IQUV").at(stokes - 1); }

}  // namespace startile::cli
