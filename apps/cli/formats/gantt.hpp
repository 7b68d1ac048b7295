// A Gantt chart of a trace, as inline SVG.
#pragma once

#include <filesystem>
#include <map>
#include <string>

namespace startile::formats {

/// Gives each codelet a colour, which it keeps from chart to chart.
class Palette {
 public:
  std::string colour_of(const std::string& codelet);

 private:
  std::map<std::string, std::size_t> numbers_;
};

/// A row for each of the first workers, on an axis of `seconds`, with a line at the bound. Empty if the trace is gone.
std::string gantt_chart(const std::filesystem::path& trace, double seconds, double bound, Palette& palette);

}  // namespace startile::formats
