#pragma once

#include <stdexcept>
#include <string>

namespace startile {

/// A failure that one line explains. The exit code is what the program returns for it.
class Error : public std::runtime_error {
 public:
  Error(const std::string& message, int exit_code) : std::runtime_error(message), exit_code_(exit_code) {}
  [[nodiscard]] int exit_code() const { return exit_code_; }

  /// True if every rank threw this error at the same point, so that all can end in good order.
  [[nodiscard]] bool on_every_rank() const { return on_every_rank_; }

 private:
  friend class Ranks;
  int exit_code_;
  bool on_every_rank_ = false;
};

/// Bad input or usage.
class InputError : public Error {
 public:
  static constexpr int code = 2;
  explicit InputError(const std::string& message) : Error(message, code) {}
};

/// The machine let us down: a full disk, a lost device, no memory.
class MachineError : public Error {
 public:
  static constexpr int code = 1;
  explicit MachineError(const std::string& message) : Error(message, code) {}
};

}  // namespace startile
