// The first parameter of a codelet's `run`: it picks the back end, and gives what that back end needs.
#pragma once

#include <array>
#include <chrono>
#include <map>
#include <memory>
#include <startile/runtime/view.hpp>
#include <string>
#include <string_view>
#include <typeindex>
#include <utility>
#include <vector>

namespace startile {

namespace detail {

/// What one worker keeps from task to task. Only its own thread touches it.
struct WorkerCache {
  std::map<std::pair<std::type_index, std::string>, std::shared_ptr<void>> objects;
  double setup_seconds = 0;  ///< Spent making objects, which the models must not count as a kernel's time.
};

struct ClArgument {
  const void* value;
  std::size_t bytes;
};

template <class T>
void append(std::vector<ClArgument>& list, const T& value) {
  static_assert(std::is_trivially_copyable_v<T>);
  list.push_back({&value, sizeof value});
}
template <class T>
void append(std::vector<ClArgument>& list, const ClView<T>& view) {
  list.push_back({&view.buffer, sizeof view.buffer});
  append(list, view.offset);
}
/// It points to the values, which must outlive it.
template <class... Values>
std::vector<ClArgument> cl_arguments(const Values&... values) {
  std::vector<ClArgument> list;
  (append(list, values), ...);
  return list;
}

}  // namespace detail

class Worker {
 public:
  explicit Worker(detail::WorkerCache& cache) : cache_(&cache) {}

  /// The worker's own object for this key, such as an FFT plan. `make` runs on first use and returns a
  /// `shared_ptr` or `unique_ptr`. The object is destroyed on the same worker when the session ends.
  template <class T, class Make>
  T& cached(const std::string& key, Make make) const {
    auto& object = cache_->objects[{typeid(T*), key}];
    if (!object) {
      const double before = cache_->setup_seconds;
      const auto start = std::chrono::steady_clock::now();
      object = std::shared_ptr<T>(make());
      cache_->setup_seconds = before + std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    }
    return *static_cast<T*>(object.get());
  }

 private:
  detail::WorkerCache* cache_;
};

struct Cpu : Worker {
  using Worker::Worker;
};

/// A CUDA or HIP worker. Launch on `stream` and return without waiting.
struct Gpu : Worker {
  Gpu(detail::WorkerCache& cache, void* own_stream) : Worker(cache), stream(own_stream) {}
  /// The device's multiprocessors.
  [[nodiscard]] int units() const;
  void* stream;
};

/// OpenCL C text and its build options. It is built once for a device, and the binary is kept on disk.
struct ClProgram {
  std::string_view name;  ///< Stands for the source within one process.
  std::string_view source;
  std::string options;
  int most_registers = 0;  ///< For each work item, if the compiler takes such a limit. 0 leaves it free.
};

/// Work items on two axes, rounded up to whole groups. Kernels check their own bounds.
struct ClRange {
  std::array<Index, 2> items;
  std::array<Index, 2> group;
};

class OpenCl : public Worker {
 public:
  OpenCl(detail::WorkerCache& cache, int device) : Worker(cache), device_(device) {}

  /// Enqueues a kernel and returns. Values are passed as they are, and a ClView as two arguments.
  template <class... Arguments>
  void launch(const ClProgram& program, const char* kernel, const ClRange& range, const Arguments&... arguments) const {
    enqueue(program, kernel, range, detail::cl_arguments(arguments...));
  }

  /// The worker's cl_command_queue, which also leads to its context and device, for a library that enqueues itself.
  /// Ask for it each time, since that tells the runtime of kernels that it cannot time.
  [[nodiscard]] void* queue() const;
  /// The device's compute units.
  [[nodiscard]] int units() const;
  /// How many work items run in lockstep: 64 on AMD's Instinct and GCN cards, and taken as 32 on all other devices.
  [[nodiscard]] int wavefront() const;

 private:
  void enqueue(const ClProgram& program, const char* kernel, const ClRange& range,
               const std::vector<detail::ClArgument>& arguments) const;

  int device_;
};

/// Single-work-item kernels in OpenCL C that needs no options. A kernel's name ends in `_v` and its version, which must
/// be raised when its arguments or results change: that is how an outdated bitstream is known.
struct FpgaProgram {
  std::string name;
  std::string source;
  std::vector<std::string> kernels;
};

class Fpga : public Worker {
 public:
  Fpga(detail::WorkerCache& cache, int device) : Worker(cache), device_(device) {}

  /// As OpenCl's, for one work item. The kernel comes from the session's bitstream, if it has one.
  /// AMD's runtime crashes on a null buffer, so the kernel receives a small placeholder instead, which it must not
  /// touch. A kernel therefore learns that an operand is absent from another argument, never from a null pointer.
  template <class... Arguments>
  void launch(const FpgaProgram& program, const std::string& kernel, const Arguments&... arguments) const {
    enqueue(program, kernel, detail::cl_arguments(never_null(arguments)...));
  }

 private:
  template <class T>
  [[nodiscard]] auto never_null(const T& argument) const {
    if constexpr (std::is_convertible_v<T, void*>) {
      return buffer_or_placeholder(argument);
    } else {
      return argument;
    }
  }
  template <class T>
  [[nodiscard]] ClView<T> never_null(ClView<T> view) const {
    view.buffer = buffer_or_placeholder(view.buffer);
    return view;
  }
  [[nodiscard]] void* buffer_or_placeholder(void* buffer) const;
  void enqueue(const FpgaProgram& program, const std::string& kernel,
               const std::vector<detail::ClArgument>& arguments) const;

  int device_;
};

}  // namespace startile
