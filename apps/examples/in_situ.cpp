// A simulation that has its own MPI, and its own GPU if there is one, and that reduces its field at every step. It
// dumps the field now and then, and `startile reduce` gives the same bits for those files.
#include "in_situ.hpp"

#include <fmt/format.h>

#include <random>
#include <startile/runtime/mpi.hpp>
#include <startile/tasks/fields/reducer.hpp>

namespace {

using namespace startile;

#if defined(STARTILE_CUDA) || defined(STARTILE_HIP)
constexpr bool has_gpu_code = true;
#else
constexpr bool has_gpu_code = false;
#endif

constexpr Index side = 64;
constexpr int steps = 60;
constexpr int steps_between_dumps = 10;

void dump(const std::string& path, const std::vector<double>& cells, Index first_cell) {
  MPI_File file = MPI_FILE_NULL;
  if (MPI_File_open(MPI_COMM_WORLD, path.c_str(), MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file) !=
          MPI_SUCCESS ||
      MPI_File_write_at_all(file, first_cell * 8, cells.data(), narrow(std::ssize(cells)), MPI_DOUBLE,
                            MPI_STATUS_IGNORE) != MPI_SUCCESS) {
    throw std::runtime_error("cannot write " + path);
  }
  MPI_File_close(&file);
}

/// `Gpu` is example::OnGpu, or nullptr_t for the host.
template <class Gpu>
void simulate(const std::string& folder) {
  constexpr bool on_gpu = !std::is_null_pointer_v<Gpu>;
  const Ranks ranks = ranks_of(MPI_COMM_WORLD);
  const Index first_plane = side * ranks.rank() / ranks.size();
  const example::Slab slab{side, side * (ranks.rank() + 1) / ranks.size() - first_plane};
  std::vector<double> cells(slab.cells());
  std::vector<double> next(slab.cells());
  std::mt19937 random(ranks.rank());
  for (double& cell : cells) cell = std::uniform_real_distribution(-0.5, 0.5)(random);
  std::optional<Gpu> gpu;
  if constexpr (on_gpu) gpu.emplace(slab, cells.data());

  using fields::Op;
  const fields::Memory memory = on_gpu ? fields::Memory::gpu : fields::Memory::host;
  fields::Reducer reducer({.ops = {Op::min, Op::max, Op::mean, Op::rms}}, {{"phase"}, {side, side, side}}, memory,
                          ranks);
  fields::Partial over_time;
  if (ranks.is_root()) fmt::print("step,min,max,mean,rms\n");
  for (int step = 0; step <= steps; ++step) {
    const bool dumps = step % steps_between_dumps == 0;
    if constexpr (on_gpu) {
      if (dumps) gpu->copy_to(cells.data());
    }
    if (dumps) dump(fmt::format("{}/phase-{:02}.raw", folder, step), cells, first_plane * side * side);

    fields::View view{
        .first = cells.data(), .memory = memory, .size = {side, side, slab.planes}, .origin = {0, 0, first_plane}};
    void* stream = nullptr;
    if constexpr (on_gpu) view.first = gpu->cells, stream = gpu->stream;
    fields::Reducer::Pending pending = reducer.submit({view}, stream);

    // The next step is queued before the result is asked for, so the GPU never waits.
    if constexpr (on_gpu) {
      gpu->step();
    } else {
      for (Index n = 0; n < slab.cells(); ++n) slab.step(cells.data(), next.data(), n);
      cells.swap(next);
    }

    const fields::Quantity& phase = pending.get()["phase"];
    over_time.merge(phase.partials[0]);
    const fields::Statistics& now = phase.total;
    if (dumps && ranks.is_root()) fmt::print("{},{},{},{},{}\n", step, now.min, now.max, now.mean, now.rms);
  }
  const fields::Statistics all = over_time.statistics();
  if (ranks.is_root())
    fmt::print("all on the {},{},{},{},{}\n", on_gpu ? "GPU" : "host", all.min, all.max, all.mean, all.rms);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2 || argv[1][0] == '-') {
    std::fputs("usage: startile_in_situ FOLDER\n", stderr);
    return 2;
  }
  MPI_Init(&argc, &argv);
  try {
    bool has_run = false;
    if constexpr (has_gpu_code) {
      has_run = example::OnGpu::is_here();
      if (has_run) simulate<example::OnGpu>(argv[1]);
    }
    if (!has_run) simulate<std::nullptr_t>(argv[1]);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  MPI_Finalize();
  return 0;
}
