#include <fmt/format.h>
#include <wordexp.h>

#include <algorithm>
#include <startile/apps/cli/formats/job_list.hpp>

namespace startile::formats {

namespace {

constexpr std::size_t max_jobs = 100000;
constexpr std::size_t max_line_bytes = 1 << 17;

/// The quote that is open after this one.
char quote_after(char open, char next) { return open == 0 ? next : open == next ? '\0' : open; }

bool names_argument(std::string_view text) {
  char quote = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '\'' || text[at] == '"') quote = quote_after(quote, text[at]);
    if (quote == '\'') continue;
    const std::size_t name = text[at] == '$' ? text.find_first_not_of('{', at + 1) : std::string_view::npos;
    if (name != std::string_view::npos && text.substr(name, 1).find_first_of("0123456789@*#") == 0) return true;
    if (text[at] == '\\') ++at;
  }
  return false;
}

/// Cuts off a comment, and the backslash of a line that goes on. Returns whether there was such a backslash.
bool cut_ending(std::string& line) {
  char quote = 0;
  bool is_between_words = true;
  for (std::size_t at = 0; at < line.size(); ++at) {
    const char c = line[at];
    if (c == '#' && is_between_words) {
      line.resize(at);
    } else if (c == '\\' && quote != '\'') {
      if (line.find_first_not_of(" \t", ++at) != std::string::npos) {
        is_between_words = false;
        continue;
      }
      line.resize(at - 1);
      return true;
    } else if (c == '\'' || c == '"') {
      quote = quote_after(quote, c);
    }
    is_between_words = quote == 0 && (c == ' ' || c == '\t');
  }
  return false;
}

}  // namespace

std::vector<std::string> shell_words(const std::string& text, const Place& place) {
  if (text.size() > max_line_bytes) place.refuse(fmt::format("it is longer than {} bytes", max_line_bytes));
  if (text.find('\0') != std::string::npos) place.refuse("it is not text");
  // The library would work these out, to any depth.
  if (text.find("$((") != std::string::npos || text.find("$[") != std::string::npos)
    place.refuse("it has shell arithmetic, and no shell runs here");
  // These would be the program's own arguments.
  if (names_argument(text)) place.refuse("it names an argument such as $1, and a job has none");
  if (std::ranges::count(text, '{') > 100) place.refuse("it has more than 100 braces");
  wordexp_t found{};
  const int status = wordexp(text.c_str(), &found, WRDE_NOCMD | WRDE_UNDEF);
  if (status == WRDE_BADCHAR) place.refuse("one of | & ; < > ( ) { } is outside quotes, and no shell runs here");
  if (status == WRDE_CMDSUB) place.refuse("it has a command substitution, and no shell runs here");
  if (status == WRDE_BADVAL) place.refuse("it names a variable that is not set");
  if (status != 0) place.refuse("a quote or a brace is not closed");
  std::vector<std::string> words(found.we_wordv, found.we_wordv + found.we_wordc);
  wordfree(&found);
  return words;
}

std::vector<JobLine> read_job_list(const std::filesystem::path& path) {
  TextFile file(path, 64 << 20);
  std::vector<JobLine> jobs;
  while (file.next()) {
    const Place place = file.place();
    std::string text(file.line());
    while (text.size() <= max_line_bytes && cut_ending(text) && file.next()) text += file.line();
    std::vector<std::string> words = shell_words(text, place);
    if (words.empty()) continue;
    if (std::filesystem::path(words[0]).filename() == "startile") words.erase(words.begin());
    jobs.push_back({place.line, std::move(words)});
    if (jobs.size() > max_jobs) place.refuse(fmt::format("a batch has at most {} jobs", max_jobs));
  }
  if (jobs.empty()) throw InputError(path.string() + " has no job: give a command on each line");
  return jobs;
}

}  // namespace startile::formats
