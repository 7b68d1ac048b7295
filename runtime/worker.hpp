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
  void* stream;
};

/// OpenCL C text and its build options. It is built once for a device, and the binary is kept on disk.
struct ClProgram {
  std::string_view name;  ///< Stands for the source within one process.
  std::string_view source;
  std::string options;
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
    std::vector<detail::ClArgument> list;
    (append(list, arguments), ...);
    enqueue(program, kernel, range, list);
  }

  /// The worker's cl_command_queue, which also leads to its context and device, for a library that enqueues itself.
  [[nodiscard]] void* queue() const;

 private:
  template <class T>
  static void append(std::vector<detail::ClArgument>& list, const T& value) {
    static_assert(std::is_trivially_copyable_v<T>);
    list.push_back({&value, sizeof value});
  }
  template <class T>
  static void append(std::vector<detail::ClArgument>& list, const ClView<T>& view) {
    list.push_back({&view.buffer, sizeof view.buffer});
    append(list, view.offset);
  }
  void enqueue(const ClProgram& program, const char* kernel, const ClRange& range,
               const std::vector<detail::ClArgument>& arguments) const;

  int device_;
};

}  // namespace startile
