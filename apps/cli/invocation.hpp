// One command line, and the ranks that run it.
#pragma once

#include <startile/apps/cli/command.hpp>
#include <startile/runtime/ranks.hpp>

namespace startile::cli {

struct Invocation {
  double started = 0;              ///< In seconds, on the clock of `detail::now`.
  std::vector<std::string> words;  ///< As typed after `startile`.
  const Command* command = nullptr;
  Arguments arguments = {};
  Ranks ranks = {};
  bool is_inner = false;  ///< True for a line of a batch, or a job of a calibration, which runs on one rank.

  /// Returns `--tile`, or 0 to size the tiles from the models.
  [[nodiscard]] Index tile() const { return arguments.count("--tile", 0, 1, Index{1} << 53); }
};

}  // namespace startile::cli
