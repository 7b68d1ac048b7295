// The workers that run a codelet's kernels. A worker is the first parameter of `run`: its type selects the back end,
// and its members give access to the device.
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

/// The objects that one worker keeps from task to task. Only that worker's thread may use the cache.
struct WorkerCache {
  std::map<std::pair<std::type_index, std::string>, std::shared_ptr<void>> objects;
  double setup_seconds = 0;  ///< Time spent making objects, which the models leave out of a kernel's time.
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
/// Returns a kernel's argument list. The list points to `values`, which must outlive it.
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

  /// Returns this worker's object of type T for `key`, such as an FFT plan. The first call for a key runs `make`, which
  /// must return a `shared_ptr` or `unique_ptr`. The object is destroyed on the same worker when the session ends.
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

/// A worker on one CPU core.
struct Cpu : Worker {
  using Worker::Worker;
};

/// A CUDA or HIP worker. A codelet starts its kernels on `stream`, and returns without waiting for them.
struct Gpu : Worker {
  Gpu(detail::WorkerCache& cache, void* own_stream) : Worker(cache), stream(own_stream) {}
  /// Returns the number of the device's multiprocessors.
  [[nodiscard]] int units() const;
  void* stream;  ///< A cudaStream_t or a hipStream_t.
};

/// OpenCL C source and its build options. A program is built once for each device, and the binary is kept on disk.
struct ClProgram {
  std::string_view name;  ///< Identifies the source: within a process, one name must mean one source.
  std::string_view source;
  std::string options;
  int most_registers = 0;  ///< The limit for one work item, where the compiler takes one. 0 means no limit.
};

/// The number of work items and the size of a work group, on two axes. The items are rounded up to whole groups, so a
/// kernel must check its own bounds.
struct ClRange {
  std::array<Index, 2> items;
  std::array<Index, 2> group;
};

/// A worker on an OpenCL device.
class OpenCl : public Worker {
 public:
  OpenCl(detail::WorkerCache& cache, int device) : Worker(cache), device_(device) {}

  /// Enqueues the kernel of this name, and returns without waiting. A ClView becomes two kernel arguments: the buffer,
  /// and an offset in elements. Every other argument is passed by value.
  template <class... Arguments>
  void launch(const ClProgram& program, const char* kernel, const ClRange& range, const Arguments&... arguments) const {
    enqueue(program, kernel, range, detail::cl_arguments(arguments...));
  }

  /// Returns the worker's cl_command_queue, for a library that enqueues its own kernels. Call this function in every
  /// task that uses the queue: the call tells the runtime that the task has kernels whose events it cannot time.
  [[nodiscard]] void* queue() const;
  /// Returns the number of the device's compute units.
  [[nodiscard]] int units() const;
  /// Returns how many work items run in lockstep: 64 on AMD's Instinct and GCN cards, and 32 for all other devices.
  [[nodiscard]] int wavefront() const;

 private:
  void enqueue(const ClProgram& program, const char* kernel, const ClRange& range,
               const std::vector<detail::ClArgument>& arguments) const;

  int device_;
};

/// The OpenCL C source of some single-work-item kernels, which must build without options. Each kernel's name ends in
/// `_v` and a version. Raise the version when the kernel's arguments or results change, so that the runtime can
/// recognise an outdated bitstream.
struct FpgaProgram {
  std::string name;
  std::string source;
  std::vector<std::string> kernels;
};

/// A worker on an FPGA, or on an OpenCL device that stands in for one.
class Fpga : public Worker {
 public:
  Fpga(detail::WorkerCache& cache, int device) : Worker(cache), device_(device) {}

  /// Enqueues one work item of a kernel, with arguments as in OpenCl::launch. The kernel comes from the session's
  /// bitstream if there is one, and is otherwise built from the program's source.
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

/// Names the codelets of a domain. A class template is listed once for each set of template arguments in use.
template <class... Codelets>
struct CodeletList {};

namespace detail {

template <class Parameter>
struct ClViewOf {
  using Type = ClView<std::remove_const_t<std::remove_pointer_t<decltype(Parameter::data)>>>;
};
template <class Parameter>
struct ClViewOf<Many<Parameter>> {
  using Type = Many<typename ClViewOf<Parameter>::Type>;
};

/// The type in which a worker of type W receives a parameter of a codelet's Signature.
template <class W, class Parameter>
using ViewOn = std::conditional_t<std::is_same_v<W, OpenCl> || std::is_same_v<W, Fpga>,
                                  typename ClViewOf<Parameter>::Type, Parameter>;

/// Stands for any device when the runtime asks whether a codelet has a `launch`.
struct AnyDevice {};

template <class C, class W, class Signature = typename C::Signature>
struct Launcher;

/// Connects codelet C to workers of type W.
template <class C, class W, class Args, class... Parameters>
struct Launcher<C, W, void(Args, Parameters...)> {
  static constexpr bool has_run = requires(W worker, const Args& args, ViewOn<W, Parameters>... views) {
    C::run(worker, args, views...);
  };
  static constexpr bool has_launch = requires(AnyDevice device, const Args& args, ViewOn<W, Parameters>... views) {
    C::launch(device, args, views...);
  };

  /// Calls `C::launch`. The definition is in codelets/prelude/launches.hpp, which only the files with device code
  /// include. The linker reports this function as undefined if C is in no CodeletList.
  static void launch(const W& worker, const Args& args, const ViewOn<W, Parameters>&... views);
};

/// True if codelet C reaches GPUs and OpenCL devices through `launch`. Its own `run` overloads take precedence.
template <class C>
inline constexpr bool uses_launch =
    Launcher<C, Gpu>::has_launch && !Launcher<C, Gpu>::has_run && !Launcher<C, OpenCl>::has_run;

}  // namespace detail

}  // namespace startile
