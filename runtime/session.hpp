/// @file
/// The running framework: workers, ranks and performance models.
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

/// Returns StarTile's version number.
const char* version();
/// Returns the GPU back end that this build has: "cuda", "hip", or "cpu" for neither.
const char* flavour();
/// Returns the version of StarPU that this build was compiled with, as "MAJOR.MINOR.RELEASE".
std::string starpu_version();

/// Lets StarTile manage the whole process. Signals then remove temporary files before the process ends, and unwanted
/// drivers are hidden through the environment, which shortens the start. Call it first in a program's `main`. A library
/// must not call it.
void claim_process();

/// The most CPU workers that one rank can have.
inline constexpr int max_threads = 256;

/// Whose performance models the scheduler uses: StarTile's own, or StarPU's. Plans always use StarTile's.
enum class PredictorKind { own, starpu };

/// The settings of a Session. Most match a flag of docs/running.md. An empty value or 0 gives the default.
struct SessionOptions {
  std::string devices = "auto";  ///< A list such as "cpu,cuda:0", or "auto", as for `--devices`.
  int threads = 0;               ///< The CPU workers on this rank, up to #max_threads. By default, its free cores.
  std::string simd = {};         ///< The widest instruction set to use, such as "avx2". By default, the CPU's widest.
  std::string sched = {};        ///< The scheduling policy's name, or the path of a plug-in, as for `--sched`.
  /// The bound on this rank's data buffers. The default, and the most, is half of the host's memory, divided between
  /// the host's ranks.
  Index memory_bytes = 0;
  std::filesystem::path models = {};  ///< The folder of the model store. docs/models.md gives the default.
  std::optional<Ranks> ranks = {};    ///< The ranks that share the session. By default, Ranks::launched().
  /// The work to come, if it is known. With `devices = "auto"`, the session then leaves out a device whose start would
  /// cost more time than the device saves.
  std::vector<Load> expected = {};
  /// A file of compiled kernels for `fpga` workers, which then run only the kernels in that file.
  std::filesystem::path bitstream = {};
  PredictorKind predictor = PredictorKind::own;  ///< Whose performance models the scheduler uses.
};

/// Returns the workers and models that a session with these options would have, without starting any worker. Appends
/// any warnings to `warnings`. Collective.
Machine describe_machine(const SessionOptions& options, std::vector<std::string>& warnings);

/// The running workers of a process, on which graphs run. A process has at most one session at a time.
///
/// Constructing and destroying a session are collective. After an error that was not thrown on every rank (see
/// Error::on_every_rank), end the job with Ranks::abort().
class Session {
 public:
  /// Starts the workers, and loads the performance models. Throws InputError if an option is not valid.
  explicit Session(const SessionOptions& options = {});
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  /// Saves the models, and stops the workers. Every graph must have been destroyed.
  ~Session();

  /// Returns the ranks that share this session.
  [[nodiscard]] const Ranks& ranks() const;
  /// Returns every rank's workers, with the performance models as they are now.
  [[nodiscard]] Machine machine() const;
  /// Returns the name of this rank's scheduling policy.
  [[nodiscard]] const std::string& scheduler() const;

  /// Returns `count` uninitialised elements of host memory, which accelerators copy to and from at full speed.
  template <class T>
  [[nodiscard]] std::shared_ptr<T[]> allocate(Index count) const {
    const std::shared_ptr<void> bytes = allocate_bytes(count * static_cast<Index>(sizeof(T)));
    return {bytes, static_cast<T*>(bytes.get())};
  }

  /// Merges what this session has measured into the model store.
  void save_models();
  /// Returns the warnings that have come up since the last call.
  std::vector<std::string> take_warnings();

 private:
  friend class Graph;
  friend class detail::Calibration;
  [[nodiscard]] std::shared_ptr<void> allocate_bytes(Index bytes) const;

  std::unique_ptr<detail::SessionState> state_;
};

}  // namespace startile
