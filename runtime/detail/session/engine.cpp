#include <fmt/format.h>
#include <starpu_mpi.h>
#include <unistd.h>

#include <cstring>
#include <fstream>
#include <startile/runtime/detail/execution/cl_program.hpp>
#include <startile/runtime/detail/execution/starvation.hpp>
#include <startile/runtime/detail/execution/tile_interface.hpp>
#include <startile/runtime/detail/models/model_store.hpp>
#include <startile/runtime/detail/session/bus_files.hpp>
#include <startile/runtime/detail/session/communicator.hpp>
#include <startile/runtime/detail/session/engine.hpp>
#include <startile/runtime/detail/system/environment.hpp>
#include <startile/runtime/error.hpp>
#include <thread>

namespace startile::detail {

namespace fs = std::filesystem;

namespace {

/// StarPU's idle workers spin. That would starve the thread that submits, and other ranks on the same cores.
unsigned rest_when_idle(void* engine) {
  constexpr double spin_seconds = 3e-4;
  double& since = static_cast<Engine*>(engine)->workers[starpu_worker_get_id()].idle_since;
  const double time = now();
  if (since == 0) since = time;
  if (time - since < spin_seconds) {
    std::this_thread::yield();
  } else {
    std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
  return 1;
}

/// An accelerator's thread polls all the time, so where cores are short it must give way.
unsigned give_way(void* engine) {
  const int worker = starpu_worker_get_id();
  if (worker >= 0 && static_cast<Engine*>(engine)->workers[worker].group > 0) std::this_thread::yield();
  return 1;
}

/// In StarPU's order, which puts the accelerators first.
std::vector<scheduling::Worker> policy_workers(const std::vector<WorkerGroup>& groups) {
  std::vector<scheduling::Worker> workers;
  for (int g = 1; g < std::ssize(groups); ++g) workers.push_back({groups[g].kind, g});
  workers.resize(workers.size() + groups[0].count);
  return workers;
}

/// Returns StarPU's number for an accelerator. `opencl_ids` is StarPU's list of OpenCL devices.
unsigned starpu_number(const WorkerGroup& group, const std::vector<cl_device_id>& opencl_ids) {
  if (!uses_opencl(group.kind)) return group.index;
  const auto found = std::ranges::find(opencl_ids, opencl::device_ids().at(group.index));
  if (found == opencl_ids.end())
    throw MachineError(fmt::format("StarPU does not list the OpenCL device {}", group.name));
  return static_cast<unsigned>(found - opencl_ids.begin());
}

std::atomic<bool> has_engine = false;
int idle_hook = -1;
int progress_hook = -1;

/// Returns the most memory that StarPU may take on each of a rank's devices. It does not see the other ranks there, and
/// it keeps freed buffers for later tiles until it reaches this limit.
Index device_limit(const Rank& rank) {
  const WorkerGroup& device = rank.groups[1];
  // The caller's arrays do not count towards the rank's bound, so a small bound says little about a job's needs.
  constexpr Index least_followed = Index{16} << 30;
  const Index bound = std::max(rank.memory_bytes, least_followed) / 10 * 9;  // The driver and FFT plans take the rest.
  const Index share = device.memory_bytes / 10 * (device.busy > 1 ? 8 : 9);  // By itself, StarPU takes nine tenths.
  return bound < share || device.busy > 1 ? std::min(bound, share) : device.memory_bytes;
}

}  // namespace

Engine::Engine(const Allotment& allotment, const Host& host, const Models& models, const Scheduler& chosen,
               const std::optional<fs::path>& starpu_models)
    : scheduler(chosen.name),
      groups(allotment.rank.groups),
      uses_starpu_models(starpu_models.has_value()),
      starpu_models_(starpu_models.value_or("")) {
  if (has_engine || starpu_is_initialized() != 0) throw InputError("a session is already running in this process");
  use_simd(groups[0].simd);
  std::unique_ptr<scheduling::Policy> policy;
  if (chosen.make) policy = chosen.make(policy_workers(groups));
  const bool is_hosted = policy != nullptr;
  host_policy(scheduler, std::move(policy));
  const std::vector<unsigned> devices = start(allotment.rank, host, models, is_hosted);

  std::vector<int> found(groups.size());
  workers.resize(starpu_worker_get_count());
  for (int id = 0; id < static_cast<int>(workers.size()); ++id) {
    WorkerSlot& worker = workers[id];
    worker.device = starpu_worker_get_devid(id);
    if (starpu_worker_get_type(id) != STARPU_CPU_WORKER) {
      worker.group = 1 + static_cast<int>(std::find(devices.begin(), devices.end(), worker.device) - devices.begin());
    }
    if (worker.group < static_cast<int>(found.size())) ++found[worker.group];
  }
  for (std::size_t g = 0; g < groups.size(); ++g) {
    if (found[g] == groups[g].count) continue;
    starpu_shutdown();
    throw MachineError(fmt::format("StarPU started {} workers for {} ({}), not {}: check the STARPU_ variables",
                                   found[g], kind_name(groups[g].kind), groups[g].name, groups[g].count));
  }
  has_engine = true;
  teach_starpu_about_tiles();

  idle_hook = starpu_idle_hook_register(rest_when_idle, this);
  if (allotment.crowded && groups.size() > 1) progress_hook = starpu_progression_hook_register(give_way, this);
  // Left with device 0 as its current one, a thread would start that device with its first call to the driver.
  const bool uses_gpus = groups.back().kind == gpu::kind();
  if (uses_gpus && owns_process) gpu::make_current(groups[1].index);
  on_each_worker([&](int id) {
    // StarPU numbers the accelerators' workers first.
    if (!allotment.cores.empty()) host.pin_thread(allotment.cores[id]);
    WorkerSlot& worker = workers[id];
    if (groups[worker.group].kind == gpu::kind()) {
      worker.stream = gpu::own_stream();
      worker.free_bytes = gpu::free_bytes();
    } else if (worker.group > 0) {
      worker.largest_tile_bytes = static_cast<Index>(opencl::device_value<cl_ulong>(
          opencl::Target::of_worker(worker.device).device, CL_DEVICE_MAX_MEM_ALLOC_SIZE));
    } else if (uses_gpus) {
      gpu::make_current(groups[1].index);
    }
  });
  count_users(-1);
}

std::vector<unsigned> Engine::start(const Rank& rank, const Host& host, const Models& models, bool hosts_policy) {
  const std::vector<cl_device_id> opencl_ids = opencl::starpu_device_ids();
  std::vector<unsigned> devices;
  for (std::size_t g = 1; g < groups.size(); ++g) devices.push_back(starpu_number(groups[g], opencl_ids));

  ScopedEnvironment variables;
  variables.suggest("STARPU_SILENT", "1");
  variables.set("STARPU_PERF_MODEL_DIR", write_bus_files(host, rank, devices, narrow(std::ssize(opencl_ids)), models));
  variables.set("STARPU_HOSTNAME", bus_host_name);
  // The first two would make StarPU reject the bus files, and the others would have it start devices not chosen.
  for (const char* name : {"STARPU_MPI_HOSTNAMES", "STARPU_HWLOC_INPUT", "STARPU_WORKERS_CUDAID",
                           "STARPU_WORKERS_HIPID", "STARPU_WORKERS_OPENCLID"})
    variables.unset(name);
  variables.set("STARPU_WORKERS_NOBIND", "1");  // We pin the workers ourselves.
  variables.set("STARPU_DISABLE_KERNELS", "0");
  if (!starpu_models_.empty()) variables.set("STARPU_PERF_MODEL_PATH", starpu_models_);
  // Scanning the PCI bus would be most of a small job.
  if (groups.size() == 1) variables.suggest("HWLOC_COMPONENTS", "-linuxio,-pci");

  starpu_conf conf{};
  starpu_conf_init(&conf);
  conf.precedence_over_environment_variables = 1;
  conf.catch_signals = 0;
  conf.bus_calibrate = 0;
  conf.calibrate = uses_starpu_models ? 1 : 0;
  conf.sched_policy = hosts_policy ? policy_bridge() : nullptr;
  conf.sched_policy_name = hosts_policy ? nullptr : scheduler.c_str();
  conf.ncpus = groups[0].count;
  conf.reserve_ncpus = conf.ncuda = conf.nhip = conf.nopencl = conf.nmax_fpga = conf.nmpi_ms = conf.ntcpip_ms = 0;
  const auto take_devices = [&](int& count, unsigned& is_explicit, unsigned* ids) {
    count = static_cast<int>(devices.size());
    is_explicit = 1;
    for (int i = 0; i < STARPU_NMAXWORKERS; ++i) ids[i] = devices[i % count];
    // It packs small tiles into blocks of 32 MiB, and one tile in use keeps a whole block from being evicted.
    if (groups[1].memory_bytes < Index{2} << 30) variables.suggest("STARPU_SUBALLOCATOR", "0");
    if (const Index bytes = device_limit(rank); bytes < groups[1].memory_bytes)
      variables.suggest(memory_variable(groups[1].kind), std::to_string(bytes >> 20));
  };
  switch (groups.back().kind) {
    case Kind::cuda:
      take_devices(conf.ncuda, conf.use_explicit_workers_cuda_gpuid, conf.workers_cuda_gpuid);
      break;
    case Kind::hip:
      take_devices(conf.nhip, conf.use_explicit_workers_hip_gpuid, conf.workers_hip_gpuid);
      break;
    case Kind::opencl:
    case Kind::fpga:
      take_devices(conf.nopencl, conf.use_explicit_workers_opencl_gpuid, conf.workers_opencl_gpuid);
      break;
    case Kind::cpu:
      break;
  }
  starpu_malloc_set_align(64);
  if (const int status = starpu_init(&conf); status != 0) {
    throw MachineError(fmt::format("StarPU does not start: {}", std::strerror(-status)));
  }
  return devices;
}

void Engine::connect(const Ranks& ranks) {
  if (ranks.size() == 1) return;
  // StarPU calls MPI from a thread of its own.
  if (int level = 0; MPI_Query_thread(&level) != MPI_SUCCESS || level < MPI_THREAD_MULTIPLE)
    throw InputError("a session of several ranks needs MPI_Init_thread with MPI_THREAD_MULTIPLE");
  const Awake awake(*this);
  tile_ranks = ranks.duplicate();
  ScopedEnvironment variables;
  variables.set("STARPU_MPI_NOBIND", "1");
  variables.set("STARPU_MPI_GPUDIRECT", "0");
  if (starpu_mpi_init_comm(nullptr, nullptr, 0, tile_ranks.communicator().handle) != 0) {
    throw MachineError("StarPU-MPI does not start");
  }
  teach_mpi_about_tiles();
}

Engine::~Engine() {
  count_users(1);
  on_each_worker([&](int id) { workers[id].cache.objects.clear(); });
  if (tile_ranks.size() > 1) starpu_mpi_shutdown_comm(tile_ranks.communicator().handle);
  starpu_idle_hook_deregister(idle_hook);
  if (progress_hook >= 0) starpu_progression_hook_deregister(std::exchange(progress_hook, -1));
  starpu_shutdown();
  host_policy("", nullptr);
  has_engine = false;
}

void Engine::keep_starpu_model(const std::string& symbol) const {
  // StarPU saves a model where it found one, even an empty one.
  if (!starpu_models_.empty()) const std::ofstream file(starpu_model_files(starpu_models_) / symbol, std::ios::app);
}

void Engine::count_users(int change) {
  const std::lock_guard lock(mutex_);
  if (users_ == 0) starpu_resume();
  users_ += change;
  if (users_ == 0) starpu_pause();
}

Codelet& Engine::codelet(const std::string& key, const std::function<void(Codelet&)>& fill) {
  const std::lock_guard lock(mutex_);
  const auto [at, is_new] = codelets_.try_emplace(key);
  if (is_new) {
    at->second.warm.resize(workers.size());
    fill(at->second);
  }
  return at->second;
}

void Engine::check_devices() {
  if (starvation::is_lasting()) {
    lost_device = true;
    throw MachineError(fmt::format("{} is out of memory: another program may have taken it", groups.back().name));
  }
  for (const WorkerSlot& worker : workers) {
    std::string fault;
    if (worker.stream != nullptr) gpu::on_device(worker.device, [&] { fault = gpu::fault(worker.stream); });
    if (fault.empty()) continue;
    lost_device = true;
    throw MachineError(fmt::format("{} failed: {}", groups[worker.group].name, fault));
  }
}

int Engine::node_of(int group) const {
  if (group == 0) return STARPU_MAIN_RAM;
  const auto worker = std::ranges::find(workers, group, &WorkerSlot::group);
  if (worker == workers.end()) throw std::logic_error("there is no such group of workers");
  return static_cast<int>(starpu_worker_get_memory_node(static_cast<int>(worker - workers.begin())));
}

void Engine::on_each_worker(const std::function<void(int)>& step) {
  const Awake awake(*this);
  using Step = std::function<void(int)>;
  starpu_execute_on_each_worker([](void* own) { (*static_cast<const Step*>(own))(starpu_worker_get_id()); },
                                const_cast<Step*>(&step), STARPU_CPU | STARPU_CUDA | STARPU_HIP | STARPU_OPENCL);
}

}  // namespace startile::detail
