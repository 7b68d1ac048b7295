// Command lines as a shell would read them, with nothing run.
#pragma once

#include <startile/apps/formats/text.hpp>

namespace startile::formats {

/// Quotes, `~`, variables and wildcards work. Pipes, redirection and command substitution are refused.
std::vector<std::string> shell_words(const std::string& text, const Place& place);

struct JobLine {
  Index line = 0;
  std::vector<std::string> words;

  template <class Visit>
  void fields(Visit&& visit) {
    visit(line, words);
  }
};

std::vector<JobLine> read_job_list(const std::filesystem::path& path);

}  // namespace startile::formats
