// `--png` and `--svg`, for every command that can draw its result.
#pragma once

#include <startile/apps/cli/command_outputs.hpp>
#include <startile/apps/cli/inputs.hpp>
#include <startile/apps/formats/drawing/figure.hpp>

namespace startile::cli {

/// Returns both flags. `subject` completes "Also draws …", and `stem` is what the help calls the default file name.
std::vector<Option> picture_options(const std::string& subject, const std::string& stem);

class PictureFiles {
 public:
  /// Refuses a machine that cannot draw, if a flag asks for a picture.
  explicit PictureFiles(const Inputs& inputs);

  /// Returns the same answer on every rank.
  [[nodiscard]] bool is_wanted() const { return is_wanted_; }
  /// Opens the files that the flags ask for, by default STEM.png and STEM.svg. Collective.
  void open(CommandOutputs& outputs, const std::string& stem);
  /// Draws a figure into each file. `make_figure` is called only on rank 0, and only if there is a file.
  void write(const std::function<formats::drawing::Figure()>& make_figure) const;

 private:
  bool is_wanted_;
  OutputFile* png_ = nullptr;
  OutputFile* svg_ = nullptr;
};

}  // namespace startile::cli
