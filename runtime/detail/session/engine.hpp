// StarPU, started on the cores and devices that this rank was allotted.
#pragma once

#include <starpu.h>

#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <startile/runtime/detail/scheduling/scheduler.hpp>
#include <startile/runtime/detail/session/allotment.hpp>
#include <startile/runtime/worker.hpp>

namespace startile::detail {

/// Written only by the worker's own thread.
struct alignas(64) WorkerSlot {
  int group = 0;
  int device = 0;  ///< StarPU's number for it.
  void* stream = nullptr;
  Index free_bytes = std::numeric_limits<Index>::max();  ///< Of its device, at the start.
  Index largest_tile_bytes = std::numeric_limits<Index>::max();
  WorkerCache cache;
  double last_end = 0;
  double idle_since = 0;
};

/// One variant of a codelet. StarPU keeps pointers into it until it shuts down.
struct Codelet {
  starpu_codelet starpu{};  // NOLINT(bugprone-invalid-enum-default-initialization): StarPU wants zeros.
  std::string name;
  starpu_perfmodel regression{};
  std::string symbol;
  std::vector<char> warm;  ///< By worker: it has run there before.
};

class Engine {
 public:
  /// Throws unless exactly the allotted workers start. `starpu_models` turns StarPU's own models on, and names their
  /// folder; if it is empty they stay beside the bus files. `models` give StarPU the speeds of the links.
  Engine(const Allotment& allotment, const Host& host, const Models& models, const Scheduler& chosen,
         const std::optional<std::filesystem::path>& starpu_models);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine();

  /// Collective.
  void connect(const Ranks& ranks);

  /// Workers sleep while nobody holds one of these.
  class Awake {
   public:
    explicit Awake(Engine& engine) : engine_(engine) { engine_.count_users(1); }
    Awake(const Awake&) = delete;
    Awake& operator=(const Awake&) = delete;
    ~Awake() { engine_.count_users(-1); }

   private:
    Engine& engine_;
  };

  /// `fill` sets it up on first use.
  Codelet& codelet(const std::string& key, const std::function<void(Codelet&)>& fill);
  void keep_starpu_model(const std::string& symbol) const;
  /// Throws if a kernel has faulted. StarPU would wait for its task for ever.
  void check_devices();
  /// StarPU's number for a group's memory.
  [[nodiscard]] int node_of(int group) const;
  /// Runs `step(worker)` on every worker's own thread.
  void on_each_worker(const std::function<void(int)>& step);

  std::string scheduler;
  std::vector<WorkerSlot> workers;
  std::vector<WorkerGroup> groups;
  bool uses_starpu_models;
  Ranks tile_ranks;  ///< StarPU-MPI's own.
  std::atomic<bool> lost_device = false;
  std::atomic<bool> cannot_shut_down = false;  ///< Some graph is stuck.

 private:
  /// Starts StarPU, and returns its number for each accelerator.
  std::vector<unsigned> start(const Rank& rank, const Host& host, const Models& models, bool hosts_policy);
  void count_users(int change);

  std::filesystem::path starpu_models_;
  std::mutex mutex_;
  int users_ = 1;
  std::map<std::string, Codelet> codelets_;
};

}  // namespace startile::detail
