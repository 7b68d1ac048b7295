#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <startile/runtime/detail/execution/failure.hpp>
#include <startile/runtime/detail/session/communicator.hpp>
#include <startile/runtime/detail/session/launcher.hpp>
#include <startile/runtime/detail/session/rank_tree.hpp>
#include <startile/runtime/detail/system/environment.hpp>
#include <startile/runtime/error.hpp>
#include <startile/runtime/ranks.hpp>
#include <thread>

namespace startile {

namespace {

/// Such as "Open MPI v4.1.4". MPI need not have been started.
std::string mpi_name() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> version{};
  int length = 0;
  MPI_Get_library_version(version.data(), &length);
  const std::string_view all = version.data();
  std::string name(all.substr(0, all.find_first_of(",\n")));
  std::ranges::replace(name, '\t', ' ');
  return name;
}

struct Failure {
  int code = 0;
  std::string message;
  template <class Visit>
  void fields(Visit&& visit) {
    visit(code, message);
  }
};

/// MPI counts in an `int`.
template <class Byte, class Move>
void in_pieces(Byte* data, std::size_t bytes, Move move) {
  constexpr std::size_t piece = 16 << 20;
  for (std::size_t done = 0; done < bytes; done += piece)
    move(data + done, static_cast<int>(std::min(piece, bytes - done)));
}

void send(const detail::Communicator& among, const void* data, std::size_t bytes, int to) {
  in_pieces(static_cast<const char*>(data), bytes,
            [&](const char* at, int count) { MPI_Send(at, count, MPI_BYTE, to, 0, among.handle); });
}

void receive(const detail::Communicator& among, void* data, std::size_t bytes, int from) {
  in_pieces(static_cast<char*>(data), bytes,
            [&](char* at, int count) { MPI_Recv(at, count, MPI_BYTE, from, 0, among.handle, MPI_STATUS_IGNORE); });
}

void broadcast(const detail::Communicator& among, void* data, std::size_t bytes) {
  in_pieces(static_cast<char*>(data), bytes,
            [&](char* at, int count) { MPI_Bcast(at, count, MPI_BYTE, 0, among.handle); });
}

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
  if (started != 0 || detail::several_processes_launched()) {
    auto world = std::make_shared<detail::Communicator>();
    world->ends_mpi = started == 0;
    int level = 0;
    // StarPU's MPI thread polls while any message is awaited, and would take half of a worker's core.
    detail::ScopedEnvironment variables;
    if (world->ends_mpi) variables.suggest("OMPI_MCA_mpi_yield_when_idle", "1");
    if (world->ends_mpi) MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &level);
    MPI_Query_thread(&level);
    MPI_Comm_dup(MPI_COMM_WORLD, &world->handle);
    ranks = Ranks(world);
    // StarPU calls MPI from a thread of its own.
    if (ranks.size() > 1 && level < MPI_THREAD_MULTIPLE) throw MachineError("MPI does not offer MPI_THREAD_MULTIPLE");
  }
  if (ranks.size() == 1) detail::refuse_launcher_without_mpi(mpi_name());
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

bool Ranks::is_launched_first() { return detail::launched_rank() == 0; }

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
  } catch (const std::exception& thrown) {
    const Error error = detail::as_error(thrown);
    failure = {error.exit_code(), error.unspelled()};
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
  const detail::Communicator& all = *communicator_;
  const auto take = [&](int from) {
    receive(all, others, values.size(), from);
    merge();
  };
  detail::merge_up(rank_, size_, take, [&](int to) { send(all, values.data(), values.size(), to); });
  broadcast(all, values.data(), values.size());
}

void Ranks::broadcast_bytes(std::string& bytes) const {
  if (const auto& script = communicator_->script) {
    bytes = is_root() ? script->emplace_back(bytes) : script->at(communicator_->lines_taken++);
    return;
  }
  std::uint64_t size = bytes.size();
  broadcast(*communicator_, &size, sizeof size);
  bytes.resize(size);
  broadcast(*communicator_, bytes.data(), size);
}

std::vector<std::string> Ranks::gather_bytes(const std::string& bytes) const {
  if (communicator_->script) return std::vector(is_root() ? size_ : 0, bytes);
  std::uint64_t size = bytes.size();
  if (!is_root()) {
    send(*communicator_, &size, sizeof size, 0);
    send(*communicator_, bytes.data(), size, 0);
    return {};
  }
  std::vector<std::string> all(size_);
  all[0] = bytes;
  for (int from = 1; from < size_; ++from) {
    receive(*communicator_, &size, sizeof size, from);
    all[from].resize(size);
    receive(*communicator_, all[from].data(), size, from);
  }
  return all;
}

}  // namespace startile
