// Opens a radio command's visibilities, and cuts them into intervals and output channels.
#pragma once

#include <startile/apps/radio/commands/options.hpp>
#include <startile/apps/radio/formats/images.hpp>
#include <startile/apps/radio/formats/model.hpp>

namespace startile::cli {

/// Returns the time steps at which the second and later intervals start. Every input is cut at the same steps.
std::vector<Index> interval_starts(const RadioSettings& settings);

/// The chosen channels of some recordings, which share a phase centre.
class ChosenBands {
 public:
  explicit ChosenBands(const RadioSettings& settings) : settings_(&settings) {}

  void add(const std::string& path, const formats::Recording& recording);
  /// Call this after the last `add`. It refuses a window or a field that was asked for and that no recording has, and
  /// then narrows the bands to `sorted_channels`.
  void finish();

  [[nodiscard]] const radio::Observation& all() const { return all_; }
  /// Returns the bands of each interval.
  [[nodiscard]] std::vector<radio::Observation> by_interval() const;

 private:
  const RadioSettings* settings_;
  radio::Observation all_;
  std::map<const radio::SpectralWindow*, Index> interval_of_;
  std::set<int> windows_;
  std::set<int> fields_;
};

/// The output channels, which are the same in every interval.
class ChannelCut {
 public:
  ChannelCut() = default;
  ChannelCut(const radio::Observation& all, Index channels_out);

  /// Returns a group for each output channel, which may be empty. Frequencies that were not cut are left out.
  [[nodiscard]] std::vector<radio::ChannelGroup> groups_of(const radio::Observation& bands) const;
  /// Returns the middle and the width of each output channel.
  [[nodiscard]] const std::vector<formats::FrequencyBand>& bands() const { return bands_; }
  /// Returns the output channels with no data, for their edges.
  [[nodiscard]] const std::vector<radio::ChannelGroup>& edges() const { return edges_; }

 private:
  std::map<double, Index> channel_of_;
  std::vector<radio::ChannelGroup> edges_;
  std::vector<formats::FrequencyBand> bands_;
};

/// What the inputs' headers say of the images.
struct ImageLayout {
  formats::ImageLabels labels;  ///< Without the band, the date and the Stokes parameter.
  ChannelCut cut;
  std::map<Index, double> start_mjd;  ///< By interval.
  std::string column;                 ///< The first input's.
};

/// Opens the inputs and adds them to `inputs`. Fills `layout`, and returns the bands of each interval.
std::vector<radio::Observation> open_for_imaging(Inputs& inputs, const RadioSettings& settings, ImageLayout& layout);

/// Measurement Sets whose model column is to be written. Only rank 0 opens them, so on other ranks this is empty.
struct ModelColumns {
  ModelColumns() = default;
  /// Opens the column for the chosen rows of these sets. No set is changed yet.
  ModelColumns(const RadioSettings& settings, std::vector<std::string> sets);

  /// Returns their chosen channels, on which `finish` has not been called.
  [[nodiscard]] ChosenBands bands(const RadioSettings& settings) const;
  /// Notes that the sets and their parts will change, and has their columns replaced as the outputs get their names.
  void claim(Outputs& outputs) const;

  std::vector<std::string> paths;
  formats::MeasurementSets opened;
};

/// Adds a recording that has been opened to the inputs, with its parts, and logs what was chosen in it.
void add_recording(Inputs& inputs, const std::string& path, const formats::Recording& recording, Use use);

}  // namespace startile::cli
