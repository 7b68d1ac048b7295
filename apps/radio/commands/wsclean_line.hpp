// WSClean's command line: its syntax, its defaults, its help, and its way of passing over options that cannot act.
#pragma once

#include <startile/apps/cli/command.hpp>
#include <startile/apps/radio/commands/settings.hpp>

namespace startile::cli {

struct WscleanLine {
  enum class Wish { job, help, version };

  Wish wish = Wish::job;
  RadioSettings settings;          ///< Not yet complete.
  std::vector<std::string> flags;  ///< The words that are StarTile's common flags, with two dashes.
  /// The last use of each of WSClean's options, under its first name, except for those that limit one rank.
  std::map<std::string, std::vector<std::string>> values;
};

/// Reads the words after the program's name. `common` lists the flags that StarTile adds.
WscleanLine read_wsclean_line(const std::vector<std::string>& words, const std::vector<Option>& common);

/// Drops the settings that cannot act, and calls `complete`.
void complete_as_wsclean(RadioSettings& settings);

std::string wsclean_help(const std::vector<Option>& common);

/// Spells a job's parameter as the option that sets it, such as `-fits-mask`. Pass it to `Error::spelled`.
std::string as_wsclean_option(std::string_view name, std::string_view value);

}  // namespace startile::cli
