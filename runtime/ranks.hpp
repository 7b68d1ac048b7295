// The processes of a job, and the exchange of small values between them. Tiles travel through a Graph.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <startile/runtime/detail/session/wire.hpp>
#include <string>
#include <vector>

namespace startile {

namespace detail {
struct Communicator;
class Rehearsal;
}  // namespace detail

/// Every call that exchanges values is collective. Copies refer to the same group.
class Ranks {
 public:
  /// This process alone, without MPI.
  Ranks() = default;
  /// All that `mpirun` or `srun` started, or this process alone. MPI starts here, unless the caller has started it
  /// (with MPI_THREAD_MULTIPLE), and then ends with the last copy.
  static Ranks launched();
  /// Those of the caller's communicator, which is duplicated, by its Fortran handle. mpi.hpp takes C's.
  static Ranks of_communicator(int handle);
  /// Whether this process would be rank 0. It does not start MPI.
  static bool is_launched_first();

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] bool is_root() const { return rank_ == 0; }

  /// The same ranks with messages of their own.
  [[nodiscard]] Ranks duplicate() const;
  /// Those on this host.
  [[nodiscard]] Ranks on_host() const;

  /// Runs `step` here. If it throws on any rank, all throw the lowest such rank's error.
  void together(const std::function<void()>& step) const;

  /// Runs `make` on rank 0, and gives all its result or its error.
  template <class Make>
  auto from_root(Make make) const -> decltype(make()) {
    if (size_ == 1) return make();
    std::string bytes;
    together([&] {
      if (is_root()) bytes = detail::pack(make());
    });
    broadcast_bytes(bytes);
    return detail::unpack<decltype(make())>(bytes);
  }

  /// Every rank's value on rank 0, and nothing elsewhere.
  template <class T>
  [[nodiscard]] std::vector<T> gather(const T& value) const {
    if (size_ == 1) return {value};
    std::vector<T> values;
    for (const std::string& bytes : gather_bytes(detail::pack(value))) values.push_back(detail::unpack<T>(bytes));
    return values;
  }

  template <class T>
  [[nodiscard]] std::vector<T> all_gather(const T& value) const {
    std::vector<T> values = gather(value);
    return from_root([&] { return std::move(values); });
  }

  /// Leaves all ranks' `values` merged in each, and allocates nothing. `merge()` folds `others`, which is as large,
  /// into `values`.
  template <class T, class Merge>
  void all_reduce(std::span<T> values, std::span<T> others, Merge merge) const {
    reduce_bytes(std::as_writable_bytes(values), others.data(), std::ref(merge));
  }

  /// Waits for all, without keeping a core busy.
  void barrier() const;

  /// Ends every rank now. For a program's `main` only.
  [[noreturn]] void abort(int exit_code) const;

  [[nodiscard]] const detail::Communicator& communicator() const { return *communicator_; }

 private:
  friend class detail::Rehearsal;
  explicit Ranks(std::shared_ptr<detail::Communicator> communicator);
  void reduce_bytes(std::span<std::byte> values, void* others, const std::function<void()>& merge) const;
  void broadcast_bytes(std::string& bytes) const;
  [[nodiscard]] std::vector<std::string> gather_bytes(const std::string& bytes) const;

  std::shared_ptr<detail::Communicator> communicator_;
  int rank_ = 0;
  int size_ = 1;
};

}  // namespace startile
