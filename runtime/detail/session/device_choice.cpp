#include <fmt/format.h>
#include <fmt/ranges.h>

#include <charconv>
#include <cstdlib>
#include <future>
#include <set>
#include <sstream>
#include <startile/runtime/detail/execution/gpu.hpp>
#include <startile/runtime/detail/execution/opencl.hpp>
#include <startile/runtime/detail/models/models.hpp>
#include <startile/runtime/detail/scheduling/capacity.hpp>
#include <startile/runtime/detail/scheduling/time_estimate.hpp>
#include <startile/runtime/detail/session/device_choice.hpp>
#include <startile/runtime/detail/session/fair_part.hpp>
#include <startile/runtime/detail/system/environment.hpp>
#include <startile/runtime/error.hpp>

namespace startile::detail {

namespace {

/// The devices of each back end, whose driver is loaded only if somebody asks.
class Probe {
 public:
  const std::vector<Device>& list(Kind kind) {
    static const std::vector<Device> none;
    if (!uses_opencl(kind) && kind != gpu::kind()) return none;
    auto& devices = uses_opencl(kind) ? opencl_ : gpus_;
    if (!devices) {
      const double start = now();
      devices = uses_opencl(kind) ? opencl::list() : gpu::list();
      seconds += now() - start;
    }
    return *devices;
  }

  /// StarPU loads every driver that it can see, which takes longer than a small job.
  void hide_the_rest() const {
    if (!owns_process || opencl_) return;
    setenv("OCL_ICD_VENDORS", "/dev/null", 1);
    unsetenv("OCL_ICD_FILENAMES");
    // A GPU's OpenCL driver obeys this variable too, so it is set only when OpenCL is not wanted either.
    if (!gpus_ && gpu::kind()) setenv(gpu::visibility_variable(), "", 1);
  }

  double seconds = 0;

 private:
  std::optional<std::vector<Device>> gpus_;
  std::optional<std::vector<Device>> opencl_;
};

/// The devices that were wanted and cannot be used.
class LeftOut {
 public:
  explicit LeftOut(const DeviceRequest& request) : request_(request) {}

  void add(const std::string& device, const std::string& name, const std::string& reason) {
    devices_[fmt::format("({}): {}", name, reason)].push_back(device);
  }

  /// Takes the devices that have an obstacle out of the list. Throws for one that was named by its index.
  void take_from(std::vector<Device>& devices) {
    for (const Device& device : devices) {
      if (device.obstacle.empty()) continue;
      const WorkerGroup& group = device.group;
      const std::string label = fmt::format("{}:{}", kind_name(group.kind), group.index);
      if (std::ranges::count(request_.indices, group.index) > 0)
        throw InputError(fmt::format("--devices {} ({}) cannot be used: {}", label, group.name, device.obstacle));
      add(label, group.name, device.obstacle);
    }
    std::erase_if(devices, [](const Device& device) { return !device.obstacle.empty(); });
  }

  [[nodiscard]] std::string text() const {
    std::vector<std::string> parts;
    parts.reserve(devices_.size());
    for (const auto& [reason, labels] : devices_)
      parts.push_back(fmt::format("{} {}", fmt::join(labels, ", "), reason));
    return fmt::to_string(fmt::join(parts, "; "));
  }

 private:
  const DeviceRequest& request_;
  std::map<std::string, std::vector<std::string>> devices_;  ///< By the model name and the reason.
};

std::vector<Device> gpus_among(std::vector<Device> devices) {
  std::erase_if(devices, [](const Device& device) { return device.group.on_host || device.is_board; });
  return devices;
}

std::vector<Device> named_devices(const DeviceRequest& request, Probe& probe) {
  const Kind kind = *request.accelerator;
  if (!uses_opencl(kind) && kind != gpu::kind()) {
    throw InputError(
        fmt::format("--devices {0}: this is the {1} flavour; build with FLAVOUR={0}", kind_name(kind), flavour()));
  }
  const std::vector<Device>& all = probe.list(kind);
  if (const std::string why = all.empty() && kind == gpu::kind() ? gpu::driver_obstacle() : ""; !why.empty())
    throw InputError(fmt::format("--devices {}: {}", kind_name(kind), why));
  if (all.empty()) {
    throw InputError(fmt::format("--devices {0}: no {0} device is here; see `startile devices`", kind_name(kind)));
  }
  std::set<int> indices(request.indices.begin(), request.indices.end());
  if (request.every_device) {
    const std::vector<Device> gpus = gpus_among(all);
    for (const Device& device : kind == Kind::fpga || gpus.empty() ? all : gpus) {
      if (device.is_board == (kind == Kind::fpga)) indices.insert(device.group.index);
    }
    if (indices.empty()) {
      throw InputError(fmt::format(
          "--devices {0}: no {0} device is here; {0}:N takes OpenCL device N of any type, such as {0}:0, {1}",
          kind_name(kind), all[0].group.name));
    }
  }
  std::vector<Device> devices;
  for (const int index : indices) {
    const auto at = std::find_if(all.begin(), all.end(), [&](const Device& d) { return d.group.index == index; });
    if (at == all.end()) {
      throw InputError(fmt::format("--devices {}:{}: there is no such device; the last is {}", kind_name(kind), index,
                                   all.back().group.index));
    }
    devices.push_back(*at);
    devices.back().group.kind = kind;
    if (kind == Kind::fpga) devices.back().obstacle.clear();  // Its kernels are single work items.
  }
  return devices;
}

/// Returns the GPUs that this build can use, if they save more time than they take to start.
std::vector<Device> worthwhile_devices(const SessionOptions& options, const WorkerGroup& cpus, int ranks,
                                       Machine machine, Probe& probe, LeftOut& left_out) {
  machine.ranks = {{{cpus}}};
  const auto seconds = [&] { return ideal_seconds(machine, options.expected) / ranks; };
  const double start = machine.models->find(start_up(), cpus).latency;
  const double alone = seconds();
  if (!options.expected.empty() && alone < start) return {};

  std::vector<Device> devices;
  if (gpu::kind()) {
    devices = probe.list(*gpu::kind());
    if (const std::string why = gpu::driver_obstacle(); !why.empty()) left_out.add(flavour(), "every device", why);
    left_out.take_from(devices);
  }
  if (devices.empty()) {
    devices = gpus_among(probe.list(Kind::opencl));
    for (Device& device : devices) {
      if (!device.has_compiler) device.obstacle = "its driver has no compiler";
    }
    left_out.take_from(devices);
  }
  for (const Device& device : devices) machine.ranks[0].groups.push_back(device.group);
  if (!options.expected.empty() && alone - seconds() < start - probe.seconds) return {};
  return devices;
}

void check_settings(const std::vector<Device>& devices, const SessionOptions& options) {
  for (const Device& device : devices) {
    // StarPU would abort.
    const char* limit = memory_variable(device.group.kind);
    if (!environment(limit).empty() && environment_number(limit).value_or(0) < 1)
      throw InputError(fmt::format("{} must be a whole number of MiB, from 1", limit));
    if (device.has_compiler || (device.group.kind == Kind::fpga && !options.bitstream.empty())) continue;
    throw InputError(device.group.name + " cannot compile online: it needs `--devices fpga` and a `--bitstream`");
  }
}

std::vector<std::string> identities_of(const std::vector<Device>& devices) {
  std::vector<std::string> identities;
  identities.reserve(devices.size());
  for (const Device& device : devices) identities.push_back(device.identity);
  return identities;
}

/// Starts the devices side by side, since each takes some tenths of a second, and notes the obstacles that they meet.
/// StarPU ends the process when a device does not start.
void try_each(std::vector<Device>& devices) {
  std::vector<std::future<void>> trials;
  for (Device& device : devices) {
    if (!device.obstacle.empty() || device.group.on_host) continue;
    trials.push_back(std::async(std::launch::async, [&device] {
      device.obstacle = (uses_opencl(device.group.kind) ? opencl::try_device : gpu::try_device)(device.group.index);
    }));
  }
  for (std::future<void>& trial : trials) trial.get();
}

/// Returns the devices' groups, each with the number of ranks that use it and this rank's part of its memory.
std::vector<WorkerGroup> groups_of(const std::vector<Device>& devices, const Ranks& local) {
  const auto taken = local.all_gather(identities_of(devices));
  std::vector<WorkerGroup> groups;
  for (const Device& device : devices) {
    WorkerGroup& group = groups.emplace_back(device.group);
    const auto has_it = [&](const auto& identities) { return std::ranges::count(identities, device.identity) > 0; };
    group.busy = static_cast<int>(std::ranges::count_if(taken, has_it));
    group.memory_bytes /= group.busy;
    if (const long mib = environment_number(memory_variable(group.kind)).value_or(0); mib > 0)
      group.memory_bytes = std::min(group.memory_bytes >> 20, mib) << 20;
  }
  return groups;
}

}  // namespace

const char* memory_variable(Kind kind) {
  return kind == Kind::cuda  ? "STARPU_LIMIT_CUDA_MEM"
         : kind == Kind::hip ? "STARPU_LIMIT_HIP_MEM"
                             : "STARPU_LIMIT_OPENCL_MEM";
}

DeviceRequest parse_devices(const std::string& list) {
  DeviceRequest request;
  request.automatic = list == "auto";
  request.cpu = request.automatic;
  std::istringstream items(request.automatic ? "" : list + ',');
  for (std::string item; std::getline(items, item, ',');) {
    std::erase(item, ' ');
    const std::string name = item.substr(0, item.find(':'));
    int index = -1;
    if (name != item) {
      const char* end = item.data() + item.size();
      const auto parsed = std::from_chars(item.data() + name.size() + 1, end, index);
      if (parsed.ptr != end || index < 0)
        throw InputError(fmt::format("--devices {}: the index must be 0 or more", item));
    }
    if (name == "cpu") {
      if (index > 0) throw InputError(fmt::format("--devices {}: the CPUs are one device; use --threads", item));
      request.cpu = true;
      continue;
    }
    std::optional<Kind> kind;
    for (const Kind candidate : {Kind::cuda, Kind::hip, Kind::opencl, Kind::fpga}) {
      if (name == kind_name(candidate)) kind = candidate;
    }
    if (!kind) {
      throw InputError(fmt::format("--devices '{}': give auto, or a list of cpu, cuda, hip, opencl and fpga", item));
    }
    if (request.accelerator && request.accelerator != kind) {
      throw InputError(
          fmt::format("--devices {2}: a rank has one accelerator back end; give each its own: "
                      "mpirun -n 1 startile ... --devices {0} : -n 1 startile ... --devices {1}",
                      kind_name(*request.accelerator), name, list));
    }
    request.accelerator = kind;
    if (index < 0) request.every_device = true;
    if (index >= 0) request.indices.push_back(index);
  }
  return request;
}

std::vector<Device> named_devices(const DeviceRequest& request) {
  Probe probe;
  return named_devices(request, probe);
}

DeviceChoice choose_devices(const SessionOptions& options, const DeviceRequest& request, const WorkerGroup& cpus,
                            const Ranks& ranks, const Ranks& local, const Machine& models, bool will_start) {
  Probe probe;
  LeftOut left_out(request);
  std::vector<Device> devices;
  ranks.together([&] {
    if (request.automatic) devices = worthwhile_devices(options, cpus, ranks.size(), models, probe, left_out);
    if (request.accelerator) devices = named_devices(request, probe);
    check_settings(devices, options);
    left_out.take_from(devices);
  });

  // The ranks divide the devices before any is started. A rank whose part is busy does not take another rank's.
  const auto reach = local.all_gather(identities_of(devices));
  if (request.indices.empty()) {
    const std::vector<std::string> own = fair_part(reach, local.rank());
    std::erase_if(devices, [&](const Device& device) { return std::ranges::count(own, device.identity) == 0; });
  }
  const double start = now();
  ranks.together([&] {
    for (std::size_t surplus = max_accelerators; surplus < devices.size(); ++surplus)
      devices[surplus].obstacle =
          fmt::format("a rank drives at most {} devices, so start more ranks", max_accelerators);
    if (will_start) try_each(devices);
    left_out.take_from(devices);
    if (request.accelerator && devices.empty())
      throw InputError(fmt::format("--devices {0}: no {0} device can be used: {1}", kind_name(*request.accelerator),
                                   left_out.text()));
  });
  const double seconds = probe.seconds + now() - start;
  if (will_start) probe.hide_the_rest();
  return {groups_of(devices, local), left_out.text(), seconds};
}

}  // namespace startile::detail
