// What a command reads: its flags and its files. Every file that is added here is safe from the command's outputs.
#pragma once

#include <startile/apps/cli/console.hpp>
#include <startile/apps/formats/digests.hpp>
#include <startile/apps/formats/input_watch.hpp>

namespace startile::cli {

/// How a file is read, which decides how it is checked.
struct Use {
  enum class Comparison { none, sampled, whole };

  bool is_watched = false;                   ///< The file is read while the job runs, and must not change meanwhile.
  Comparison comparison = Comparison::none;  ///< How much of the file must be the same on every rank.
  bool is_replaced = false;                  ///< One of the command's outputs takes the file's place at the end.
};

/// A parameter file, a table or a header, which is read whole before the job starts.
inline constexpr Use as_settings{false, Use::Comparison::whole};
/// A model image, which is read while the job runs.
inline constexpr Use as_model{true, Use::Comparison::whole};
/// A model image from which a job continues, and which it then replaces.
inline constexpr Use as_earlier_model{true, Use::Comparison::whole, true};
/// Bulk data, which is read while the job runs. For a Measurement Set, name its folder.
inline constexpr Use as_data{true, Use::Comparison::sampled};
/// A file that only rank 0 reads or changes, and that other ranks need not have.
inline constexpr Use on_first_rank{true, Use::Comparison::none};

struct Input {
  std::string path;
  Use use;

  template <class Visit>
  void fields(Visit&& visit) {
    visit(path, use);
  }
};

class Inputs {
 public:
  Inputs(const Invocation& invocation, Console& console) : invocation_(invocation), console_(console) {}

  [[nodiscard]] const Arguments& arguments() const { return invocation_.arguments; }
  [[nodiscard]] const std::vector<std::string>& words() const { return invocation_.words; }
  [[nodiscard]] const Command& command() const { return *invocation_.command; }
  [[nodiscard]] const Ranks& ranks() const { return invocation_.ranks; }
  [[nodiscard]] Index tile() const { return invocation_.tile(); }
  [[nodiscard]] Console& console() const { return console_; }

  /// Records a file or folder that the command reads. All ranks must add their compared files in the same order. The
  /// files in a folder are compared only if the folder is a casacore table, so add any other folder's files too.
  void add(const std::filesystem::path& path, Use use);
  /// Records the settings that were read from files of bulk data, since a sample of such a file could miss them.
  void add(const formats::Digests& digests) { digests_.insert(digests_.end(), digests.begin(), digests.end()); }
  [[nodiscard]] const std::vector<Input>& files() const { return files_; }

  /// Refuses a file that was added since the last call, and of which the ranks see unlike copies. Collective.
  void compare_ranks();
  /// Refuses a watched file that has changed since it was added. Collective.
  void check_unchanged() const;

 private:
  const Invocation& invocation_;
  Console& console_;
  std::vector<Input> files_;
  std::vector<Input> uncompared_;
  formats::Digests digests_;
  formats::InputWatch watch_;
};

}  // namespace startile::cli
