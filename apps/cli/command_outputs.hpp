// A command's output files, with those that its flags name.
#pragma once

#include <startile/apps/cli/command.hpp>
#include <startile/apps/formats/earlier_outputs.hpp>

namespace startile::cli {

class CommandOutputs : public Outputs {
 public:
  /// `inputs` will not be overwritten. `earlier_text` accepts the files that a table, page or report may replace.
  CommandOutputs(const Ranks& ranks, std::vector<std::filesystem::path> inputs, const Arguments& arguments,
                 Replaces earlier_text)
      : Outputs(ranks, std::move(inputs)), arguments_(arguments), earlier_text_(std::move(earlier_text)) {}

  /// Creates the file that `flag` names, or `unnamed` if the flag was given with no value. Returns null if the flag is
  /// absent, and on every rank but rank 0. Collective.
  OutputFile* for_flag(const std::string& flag, const std::string& unnamed, const Replaces& replaces) {
    return arguments_.has(flag) ? create(arguments_.text(flag, unnamed), replaces) : nullptr;
  }
  /// Creates the table, page or report that `flag` names, in the same way.
  OutputFile* for_flag(const std::string& flag) { return for_flag(flag, "", earlier_text_); }

  /// From now on files are only checked and listed.
  void begin_dry_run() {
    pretend();
    is_dry_ = true;
  }
  /// Returns true if the job will not run. A command that creates its files only while it runs must then list them.
  [[nodiscard]] bool is_dry() const { return is_dry_; }

 private:
  const Arguments& arguments_;
  Replaces earlier_text_;
  bool is_dry_ = false;
};

}  // namespace startile::cli
