/// @file
/// The processes of a job, and the exchange of small values between them. Tiles travel through a Graph instead.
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

/// A group of processes, each of which is called a rank, as in MPI. Copies refer to the same group.
///
/// Every call that exchanges values is collective: all ranks must make it, in the same order.
class Ranks {
 public:
  /// Makes a group of this process alone, without MPI.
  Ranks() = default;
  /// Returns all the ranks that `mpirun` or `srun` started, or this process alone if there is no launcher. If the
  /// caller has started MPI, it must have asked for MPI_THREAD_MULTIPLE. Otherwise MPI starts here, and ends when the
  /// last copy of the result is destroyed.
  static Ranks launched();
  /// Returns the ranks of the caller's communicator, which is duplicated. `handle` is its Fortran handle. ranks_of()
  /// takes a C handle.
  static Ranks of_communicator(int handle);
  /// Returns whether this process would be rank 0 of launched(), without starting MPI.
  static bool is_launched_first();

  /// Returns this process's number, from 0 to `size() - 1`.
  [[nodiscard]] int rank() const { return rank_; }
  /// Returns the number of ranks.
  [[nodiscard]] int size() const { return size_; }
  /// Returns whether this process is rank 0.
  [[nodiscard]] bool is_root() const { return rank_ == 0; }

  /// Returns a group of the same ranks, whose messages are kept apart from this group's.
  [[nodiscard]] Ranks duplicate() const;
  /// Returns the group of the ranks that run on this process's host.
  [[nodiscard]] Ranks on_host() const;

  /// Calls `step` on every rank. If it throws on any rank, all ranks throw the error of the lowest such rank.
  void together(const std::function<void()>& step) const;

  /// Calls `make()` on rank 0, and returns its result on every rank. If it throws, all ranks throw that error.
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

  /// Returns every rank's `value` on rank 0, in the order of the ranks, and an empty vector elsewhere.
  template <class T>
  [[nodiscard]] std::vector<T> gather(const T& value) const {
    if (size_ == 1) return {value};
    std::vector<T> values;
    for (const std::string& bytes : gather_bytes(detail::pack(value))) values.push_back(detail::unpack<T>(bytes));
    return values;
  }

  /// Returns every rank's `value` on every rank, in the order of the ranks.
  template <class T>
  [[nodiscard]] std::vector<T> all_gather(const T& value) const {
    std::vector<T> values = gather(value);
    return from_root([&] { return std::move(values); });
  }

  /// Merges all ranks' `values`, which must have the same length, and leaves the result in each. Allocates nothing.
  /// `others` is workspace of that length too, which receives another rank's values. `merge()` must fold `others` into
  /// `values`.
  template <class T, class Merge>
  void all_reduce(std::span<T> values, std::span<T> others, Merge merge) const {
    reduce_bytes(std::as_writable_bytes(values), others.data(), std::ref(merge));
  }

  /// Waits until all ranks have called it, without keeping a core busy.
  void barrier() const;

  /// Ends every rank at once, with this exit code. Only a program's `main` should call it.
  [[noreturn]] void abort(int exit_code) const;

  /// Returns the MPI communicator, for the runtime's own use. The group must have one.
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
