// The running framework: workers, ranks and performance models. A process has at most one at a time.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <startile/runtime/machine.hpp>
#include <startile/runtime/ranks.hpp>
#include <string>
#include <vector>

namespace startile {

namespace detail {
struct SessionState;
class Calibration;
}  // namespace detail

const char* version();
/// "cpu", "cuda" or "hip": the GPU back end that this build has.
const char* flavour();
std::string starpu_version();

/// For a program's `main`, before anything else. Signals then remove temporary files and exit, and drivers that are
/// not wanted are hidden through the environment, which shortens the start. A library must not call it.
void claim_process();

inline constexpr int max_threads = 256;

/// Whose models the scheduler goes by. Plans always go by ours.
enum class PredictorKind { own, starpu };

/// The members mean what the command's flags do. Empty and 0 give the defaults.
struct SessionOptions {
  std::string devices = "auto";
  int threads = 0;
  std::string simd = {};
  std::string sched = {};
  Index memory_bytes = 0;  ///< At most half the machine's, shared between the ranks of a host.
  std::filesystem::path models = {};
  std::optional<Ranks> ranks = {};  ///< By default, all that were launched.
  /// The work to come, if it is known. `auto` then leaves out a device whose start would cost more than it saves.
  std::vector<Load> expected = {};
  std::filesystem::path bitstream = {};  ///< For `fpga` workers, which then take only the kernels that it holds.
  PredictorKind predictor = PredictorKind::own;
};

/// The workers and models that a session would have. It starts none. Collective.
Machine describe_machine(const SessionOptions& options, std::vector<std::string>& warnings);

/// Starting and ending are collective. After an error that is not `on_every_rank`, end the job with `Ranks::abort`.
class Session {
 public:
  explicit Session(const SessionOptions& options = {});
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  /// Saves the models. Every graph must be gone.
  ~Session();

  [[nodiscard]] const Ranks& ranks() const;
  /// Every rank's workers, with the models as they are now.
  [[nodiscard]] Machine machine() const;
  [[nodiscard]] const std::string& scheduler() const;

  /// Uninitialised host memory that accelerators copy to and from at full speed.
  template <class T>
  [[nodiscard]] std::shared_ptr<T[]> allocate(Index count) const {
    const std::shared_ptr<void> bytes = allocate_bytes(count * static_cast<Index>(sizeof(T)));
    return {bytes, static_cast<T*>(bytes.get())};
  }

  /// Merges what has been learned into the store.
  void save_models();
  /// Takes those that have come up so far.
  std::vector<std::string> take_warnings();

 private:
  friend class Graph;
  friend class detail::Calibration;
  [[nodiscard]] std::shared_ptr<void> allocate_bytes(Index bytes) const;

  std::unique_ptr<detail::SessionState> state_;
};

}  // namespace startile
