// `--png` and `--svg`, for every command that can draw its result.
#pragma once

#include <startile/apps/cli/invocation.hpp>
#include <startile/apps/formats/drawing/figure.hpp>

namespace startile::cli {

/// Returns both flags. `subject` completes "Also draws …", and `stem` is what the help calls the default file name.
std::vector<Option> picture_options(const std::string& subject, const std::string& stem);

bool wants_picture(const Arguments& arguments);

class PictureFiles {
 public:
  PictureFiles() = default;
  /// Opens the files that the flags ask for, by default STEM.png and STEM.svg, and refuses a machine that cannot draw.
  /// Collective. Call it after `Invocation::open_outputs`.
  PictureFiles(Invocation& invocation, const std::string& stem);

  /// Draws a figure into each file. `make_figure` is called only on rank 0, and only if there is a file.
  void write(const std::function<formats::drawing::Figure()>& make_figure) const;

 private:
  OutputFile* png_ = nullptr;
  OutputFile* svg_ = nullptr;
};

}  // namespace startile::cli
