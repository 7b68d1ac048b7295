#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace startile {

/// Returns text for an error's message that stands for one of a job's parameters, with a value if one is given. Each
/// front end spells the parameter in its own way. `parameter("w_planes", "4")` reads as `w_planes=4` in `what()`,
/// and as `--w-planes 4` on the command line.
std::string parameter(std::string_view name, std::string_view value = {});

/// A failure that one line explains. The exit code is what the program returns for it.
class Error : public std::runtime_error {
 public:
  /// Spells a parameter's name, and its value unless that is empty.
  using Spelling = std::string (*)(std::string_view name, std::string_view value);

  Error(const std::string& message, int exit_code);
  [[nodiscard]] int exit_code() const { return exit_code_; }
  /// Returns the message with each `parameter` in another front end's spelling.
  [[nodiscard]] std::string spelled(Spelling spelling) const;
  /// Returns the message with its parameters not yet spelled, for use in another error's message.
  [[nodiscard]] const char* unspelled() const { return unspelled_.what(); }

  /// True if every rank threw this error at the same point, so that all can end in good order.
  [[nodiscard]] bool on_every_rank() const { return on_every_rank_; }

 private:
  friend class Ranks;
  std::runtime_error unspelled_;  // Unlike a string, it can be copied without throwing.
  int exit_code_;
  bool on_every_rank_ = false;
};

/// Bad input or usage.
class InputError : public Error {
 public:
  static constexpr int code = 2;
  explicit InputError(const std::string& message) : Error(message, code) {}
};

/// A failure of the machine: a full disk, a lost device, no memory.
class MachineError : public Error {
 public:
  static constexpr int code = 1;
  explicit MachineError(const std::string& message) : Error(message, code) {}
};

}  // namespace startile
