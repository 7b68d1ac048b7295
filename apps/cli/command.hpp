// A command declares its arguments, which arrive as text, and a function that runs it.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <startile/apps/formats/flag_values.hpp>
#include <string>
#include <vector>

namespace startile::cli {

class Driver;

/// Two defaults of `--memory`.
inline constexpr Index default_memory_mib = 2048;
inline constexpr Index half_of_the_host = 0;

struct Option {
  std::string name;   ///< `--size`, `-o,--output`, or with no dash a positional: `MODEL`, or a list as `NAME...`.
  std::string value;  ///< What the help calls its value; empty for a switch. In brackets, it is an optional file name.
  std::string help;
  bool required = false;
  bool repeats = false;  ///< Otherwise only its last value counts.
};

/// What a command with another program's syntax finds in its words.
struct Translation {
  std::string text;                ///< If not empty, it is the whole answer: the help or the version.
  std::vector<std::string> flags;  ///< The words that belong to the command's `options`, which are parsed as usual.
  std::map<std::string, std::vector<std::string>> values;  ///< Its own options, on which all ranks must agree.
  /// The common flags for which some of its own options stand. They yield to a flag that is given or that cannot act.
  std::map<std::string, std::string> implied;
};

struct Command {
  std::vector<std::string> path;
  std::string help;
  std::vector<Option> options;
  void (*run)(Driver&) = nullptr;  ///< Null for a word that only groups other commands, such as `lens`.
  Index memory_mib = default_memory_mib;
  bool is_job = false;  ///< A job may be a line of a batch.
  /// If given, it reads the words after the command's name first, such as those of another program's syntax.
  Translation (*translate)(const Command&, const std::vector<std::string>& words) = nullptr;
  Error::Spelling spelling = formats::as_flag;  ///< How messages name a job's parameters.

  /// Returns true if the command takes another command line after `--`.
  [[nodiscard]] bool wraps_another() const;
};

/// What was given, under each option's last name.
class Arguments {
 public:
  std::map<std::string, std::vector<std::string>> values;
  std::vector<std::pair<std::string, std::string>> in_order;  ///< Every flag and its value, as they came.
  std::set<std::string> implied;                              ///< See `Translation::implied`.

  void drop_implied();

  [[nodiscard]] bool has(const std::string& name) const { return values.contains(name); }
  [[nodiscard]] std::string text(const std::string& name, const std::string& absent = "") const;
  [[nodiscard]] Index count(const std::string& name, Index absent, Index least, Index most) const;
  [[nodiscard]] double number(const std::string& name, double absent, double least, double most) const;
  /// The place of its value among `choices`, in any case. The first is the default.
  [[nodiscard]] int choice(const std::string& name, const std::vector<std::string>& choices) const;
  /// Refuses `flag` without `other`.
  void needs(const std::string& flag, const std::string& other) const;
};

struct Parsed {
  const Command* command = nullptr;  ///< Null if `text` is the whole answer: the help or the version.
  Arguments arguments;
  std::string text;
};

/// The positional that takes all words after `--` as they are.
inline constexpr auto inner_command = "COMMAND...";

Parsed parse(const std::vector<Command>& commands, std::vector<std::string> words);

using formats::parse_count;

std::vector<Option> operator+(std::vector<Option> first, const std::vector<Option>& second);
Option json_option();
Option no_mpi_option();
/// Returns the flags that choose the workers.
std::vector<Option> worker_options();
/// Returns the flags that every computing command has.
std::vector<Option> computing_options();

// The commands that belong to no domain.
Command devices_command();
std::vector<Command> fpga_commands();
std::vector<Command> models_commands();
Command calibrate_command();
Command bench_command();
Command batch_command();
Command sweep_command();

}  // namespace startile::cli
