// Inputs that are read while a job runs. Some libraries give zeros for what a file has lost, and none notices a file
// that is written anew.
#pragma once

#include <filesystem>
#include <optional>
#include <startile/runtime/view.hpp>
#include <vector>

namespace startile::formats {

class InputWatch {
 public:
  /// A file must stay as it is, and so must the arrays of RICK's directory. A Measurement Set's files must only not
  /// shrink, since `predict` writes its own.
  void add(const std::filesystem::path& path);
  /// Refuses an input that has changed. One that is gone was read whole, or has failed its reader.
  void check() const;

 private:
  struct State {
    std::uintmax_t bytes;
    std::filesystem::file_time_type written;
  };
  struct Watched {
    std::filesystem::path path;
    State state;
    bool may_be_written;
  };
  static std::optional<State> state_of(const std::filesystem::path& path);

  std::vector<Watched> files_;
};

}  // namespace startile::formats
