#include <fmt/format.h>
#include <unistd.h>

#include <chrono>
#include <startile/runtime/detail/communicator.hpp>
#include <startile/runtime/detail/environment.hpp>
#include <startile/runtime/error.hpp>
#include <startile/runtime/ranks.hpp>
#include <thread>

namespace startile {

using detail::environment_number;

namespace {

bool several_processes_launched() {
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE"}) {
    if (const auto size = environment_number(name)) return *size > 1;
  }
  return environment_number("PMIX_RANK").has_value();
}

/// Without this check, each task of `srun --mpi=none` would write the same files.
void refuse_slurm_step_without_mpi() {
  if (environment_number("OMPI_COMM_WORLD_SIZE")) return;  // mpirun made this process, whatever the step holds.
  constexpr long first_special_step = 0xfffffff0;          // A batch script or an interactive shell.
  const bool in_step = environment_number("SLURM_STEP_ID").value_or(first_special_step) < first_special_step;
  const long tasks =
      environment_number("SLURM_STEP_NUM_TASKS").value_or(in_step ? environment_number("SLURM_NTASKS").value_or(1) : 1);
  if (tasks > 1) {
    throw InputError(fmt::format(
        "this Slurm step has {} tasks, but MPI sees one rank: use srun --mpi=pmix, or --no-mpi for independent tasks",
        tasks));
  }
}

struct Failure {
  int code = 0;
  std::string message;
  template <class Visit>
  void fields(Visit&& visit) {
    visit(code, message);
  }
};

}  // namespace

detail::Communicator::~Communicator() {
  if (script) return;
  int ended = 0;
  MPI_Finalized(&ended);
  if (ended != 0) return;
  if (handle != MPI_COMM_NULL) MPI_Comm_free(&handle);
  if (ends_mpi) MPI_Finalize();
}

Ranks::Ranks(std::shared_ptr<detail::Communicator> communicator) : communicator_(std::move(communicator)) {
  MPI_Comm_rank(communicator_->handle, &rank_);
  MPI_Comm_size(communicator_->handle, &size_);
}

Ranks Ranks::launched() {
  int started = 0;
  MPI_Initialized(&started);
  Ranks ranks;
  if (started != 0 || several_processes_launched()) {
    auto world = std::make_shared<detail::Communicator>();
    world->ends_mpi = started == 0;
    int level = 0;
    if (world->ends_mpi) MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &level);
    MPI_Query_thread(&level);
    MPI_Comm_dup(MPI_COMM_WORLD, &world->handle);
    ranks = Ranks(world);
    // StarPU calls MPI from a thread of its own.
    if (ranks.size() > 1 && level < MPI_THREAD_MULTIPLE) throw MachineError("MPI does not offer MPI_THREAD_MULTIPLE");
  }
  if (ranks.size() == 1) refuse_slurm_step_without_mpi();
  return ranks;
}

Ranks Ranks::of_communicator(int handle) {
  int started = 0;
  MPI_Initialized(&started);
  if (started == 0) throw InputError("a communicator is given, but MPI has not been started");
  const MPI_Comm given = MPI_Comm_f2c(handle);
  if (given == MPI_COMM_NULL || given == MPI_Comm{}) throw InputError("the communicator is null");
  auto copy = std::make_shared<detail::Communicator>();
  MPI_Comm_dup(given, &copy->handle);
  return Ranks(copy);
}

bool Ranks::is_launched_first() {
  for (const char* name : {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK"}) {
    if (const auto rank = environment_number(name)) return *rank == 0;
  }
  return true;
}

Ranks Ranks::duplicate() const {
  if (size_ == 1) return {};
  auto copy = std::make_shared<detail::Communicator>();
  copy->parent = communicator_;
  MPI_Comm_dup(communicator_->handle, &copy->handle);
  return Ranks(copy);
}

Ranks Ranks::on_host() const {
  if (size_ == 1) return {};
  auto host = std::make_shared<detail::Communicator>();
  host->parent = communicator_;
  MPI_Comm_split_type(communicator_->handle, MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, &host->handle);
  return Ranks(host);
}

void Ranks::together(const std::function<void()>& step) const {
  if (size_ == 1 || communicator_->script) return step();
  Failure failure;
  try {
    step();
  } catch (const Error& error) {
    failure = {error.exit_code(), error.what()};
  } catch (const std::exception& error) {
    failure = {MachineError::code, error.what()};
  }
  int first = failure.code != 0 ? rank_ : size_;
  MPI_Allreduce(MPI_IN_PLACE, &first, 1, MPI_INT, MPI_MIN, communicator_->handle);
  if (first == size_) return;

  const std::vector<Failure> failures = gather(failure);
  std::string bytes = is_root() ? detail::pack(failures[first]) : "";
  broadcast_bytes(bytes);
  failure = detail::unpack<Failure>(bytes);
  const std::string message = first == 0 ? failure.message : fmt::format("rank {}: {}", first, failure.message);
  const auto shared = [](auto error) {
    error.on_every_rank_ = true;
    return error;
  };
  if (failure.code == InputError::code) throw shared(InputError(message));
  throw shared(MachineError(message));
}

void Ranks::barrier() const {
  if (size_ == 1 || communicator_->script) return;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Ibarrier(communicator_->handle, &request);
  int done = 0;
  while (MPI_Test(&request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && done == 0) {
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
}

void Ranks::abort(int exit_code) const {
  if (size_ > 1) MPI_Abort(communicator_->handle, exit_code);
  _exit(exit_code);
}

void Ranks::reduce_bytes(std::span<std::byte> values, void* others, const std::function<void()>& merge) const {
  if (size_ == 1) return;
  const auto bytes = static_cast<int>(values.size());
  for (int step = 1; step < size_ && rank_ % step == 0; step *= 2) {
    if (rank_ % (2 * step) != 0) {
      MPI_Send(values.data(), bytes, MPI_BYTE, rank_ - step, 0, communicator_->handle);
    } else if (rank_ + step < size_) {
      MPI_Recv(others, bytes, MPI_BYTE, rank_ + step, 0, communicator_->handle, MPI_STATUS_IGNORE);
      merge();
    }
  }
  MPI_Bcast(values.data(), bytes, MPI_BYTE, 0, communicator_->handle);
}

void Ranks::broadcast_bytes(std::string& bytes) const {
  if (const auto& script = communicator_->script) {
    bytes = is_root() ? script->emplace_back(bytes) : script->at(communicator_->lines_taken++);
    return;
  }
  int size = static_cast<int>(bytes.size());
  MPI_Bcast(&size, 1, MPI_INT, 0, communicator_->handle);
  bytes.resize(size);
  MPI_Bcast(bytes.data(), size, MPI_BYTE, 0, communicator_->handle);
}

std::vector<std::string> Ranks::gather_bytes(const std::string& bytes) const {
  if (communicator_->script) return std::vector(is_root() ? size_ : 0, bytes);
  // One message each, since the sum of the sizes need not fit the int of MPI_Gatherv.
  if (!is_root()) {
    MPI_Send(bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE, 0, 0, communicator_->handle);
    return {};
  }
  std::vector<std::string> all(size_);
  all[0] = bytes;
  for (int from = 1; from < size_; ++from) {
    MPI_Status status;
    MPI_Probe(from, 0, communicator_->handle, &status);
    int size = 0;
    MPI_Get_count(&status, MPI_BYTE, &size);
    all[from].resize(size);
    MPI_Recv(all[from].data(), size, MPI_BYTE, from, 0, communicator_->handle, MPI_STATUS_IGNORE);
  }
  return all;
}

}  // namespace startile
