#include <dlfcn.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <starpu.h>
#include <unistd.h>

#include <cmath>
#include <numeric>
#include <startile/runtime/detail/session/bus_files.hpp>
#include <startile/runtime/detail/system/environment.hpp>
#include <startile/runtime/error.hpp>
#include <startile/runtime/output.hpp>

namespace startile::detail {

namespace fs = std::filesystem;

namespace {

/// What StarPU counts as it starts, and compares with its files. It numbers the memories in this order, and puts those
/// of HIP devices, which it does not count, last.
struct Counts {
  int cores;
  int numa_nodes;
  int cuda;
  int opencl;
};

int cuda_count() {
#ifdef STARPU_USE_CUDA
#ifdef STARTILE_OWN_STARPU
  // As edited by build-starpu.sh, StarPU does not load the driver to count GPUs that are all hidden.
  if (const char* visible = std::getenv("CUDA_VISIBLE_DEVICES"); visible != nullptr && *visible == 0) return 0;
#endif
  // The cpu flavour does not link to CUDA, though a StarPU from pkg-config may.
  const auto get_count = reinterpret_cast<decltype(&cudaGetDeviceCount)>(dlsym(RTLD_DEFAULT, "cudaGetDeviceCount"));
  if (get_count == nullptr) throw MachineError("StarPU must be linked to CUDA's shared runtime library");
  if (int count = 0; get_count(&count) == cudaSuccess) return std::min(count, STARPU_MAXCUDADEVS);
#endif
  return 0;
}

Counts counts_of([[maybe_unused]] const Host& host, int opencl_count) {
#ifdef STARPU_HAVE_HWLOC
  return {host.core_count(), std::clamp(host.numa_node_count(), 1, STARPU_MAXNUMANODES), cuda_count(), opencl_count};
#else
  return {static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN)), 1, cuda_count(), opencl_count};
#endif
}

/// Returns the lines of the file that lists, for each device, the NUMA nodes from the nearest to the farthest. StarPU
/// uses that order only to bind workers, which it is told not to do.
std::string affinity_text(const Counts& counts) {
  std::vector<int> nodes(counts.numa_nodes);
  std::iota(nodes.begin(), nodes.end(), 0);
  std::string text = fmt::format("# GPU\tNUMA{}\t\n", fmt::join(nodes, "\tNUMA"));
  for (const int devices : {counts.cuda, counts.opencl}) {
    for (int device = 0; device < devices; ++device) text += fmt::format("{}\t{}\t\n", device, fmt::join(nodes, "\t"));
  }
  return text;
}

/// The links between one memory and the host's.
struct Links {
  Model up;
  Model down;
};

/// Returns a table with a row for each source and a column for each target. `value` takes the source's link to the
/// host and the host's link to the target. StarPU parses by the caller's locale, so the numbers are whole. They are
/// rounded to steps of a fifth, so that the file seldom needs writing again as the models learn.
template <class Value>
std::string table_text(const std::vector<Links>& memories, Value value) {
  std::string text;
  for (const Links& source : memories) {
    std::vector<long> row;
    row.reserve(memories.size());
    for (const Links& target : memories) {
      const double exact = std::clamp(value(source.down, target.up), 1.0, 1e6);
      row.push_back(std::lround(std::exp2(std::round(4 * std::log2(exact)) / 4)));
    }
    text += fmt::format("{}\n", fmt::join(row, "\t"));
  }
  return text;
}

/// Returns whether the folder now holds these files. Processes may do this side by side.
bool fill(const fs::path& folder, const std::map<std::string, std::string>& files) {
  // StarPU cuts a path at 255 bytes, and would then miss the file.
  constexpr std::size_t longest_folder = 220;
  if (folder.native().size() > longest_folder) return false;
  std::error_code ignored;
  fs::create_directories(folder, ignored);
  try {
    for (const auto& [ending, text] : files) {
      const fs::path path = folder / fmt::format("{}.{}", bus_host_name, ending);
      if (file_contents(path) != text) replace_file(path, text);
    }
  } catch (const Error&) {
    return false;
  }
  return true;
}

}  // namespace

fs::path write_bus_files(const Host& host, const Rank& rank, const std::vector<unsigned>& starpu_numbers,
                         int opencl_count, const Models& models) {
  const Counts counts = counts_of(host, opencl_count);
  // The file ends with a count for each other kind of memory, of which StarPU counts none.
  const std::string config = fmt::format("{}\n{}\n{}\n{}\n{}\n", counts.cores, counts.numa_nodes, counts.cuda,
                                         counts.opencl, fmt::join(std::vector<int>(STARPU_NRAM), "\n"));
  std::string description = config + std::to_string(STARPU_MAXNODES);

  // StarPU drops the last row and column of a table. The StarPU that we build gives the row before them to all
  // devices whose numbers lie beyond it.
  std::vector<Links> memories(STARPU_MAXNODES);
  for (std::size_t g = 1; g < rank.groups.size(); ++g) {
    const WorkerGroup& group = rank.groups[g];
    const int first = counts.numa_nodes + (group.kind == Kind::cuda ? 0 : counts.cuda) +
                      (group.kind == Kind::hip ? counts.opencl : 0);
    const int row = std::min(first + static_cast<int>(starpu_numbers[g - 1]), STARPU_MAXNODES - 2);
    memories[row] = {models.find(link_up(), group), models.find(link_down(), group)};
    description += fmt::format(" {} {}", row, group.name);
  }
  const auto microseconds = [](const Model& first, const Model& second) {
    return 1e6 * (first.latency + second.latency);
  };
  const auto megabytes_per_second = [](const Model& first, const Model& second) {
    return 1e-6 / std::max(first.price[0] + second.price[0], 1e-12);
  };
  const std::map<std::string, std::string> files{{"config", config},
                                                 {"affinity", affinity_text(counts)},
                                                 {"latency", table_text(memories, microseconds)},
                                                 {"bandwidth", table_text(memories, megabytes_per_second)},
                                                 // Only simulations read these two, but they must exist.
                                                 {"platform.xml", "\n"},
                                                 {"platform.v4.xml", "\n"}};

  const std::string name = fingerprint(description);
  const fs::path parent = cache_folder("bus", [&](const fs::path& base) { return fill(base / name / "bus", files); });
  if (parent.empty())
    throw MachineError(
        "no cache or temporary folder is writable, with room and a short path: set XDG_CACHE_HOME or TMPDIR");
  return parent / name;
}

}  // namespace startile::detail
