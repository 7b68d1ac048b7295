// A codelet is one struct, which names a kind of task and holds its kernels:
//
//   struct Scale {
//     static constexpr auto name = "scale_f32";
//     static constexpr int version = 1;            // Raise the version when the kernels' speed changes.
//     struct Args { Index count; float factor; };  // Values only: a task outlives the call that submits it.
//     using Signature = void(Args, In<float>, Out<float>);
//     static Work work(const Args& a) { return {double(a.count)}; }
//
//     static void run(Cpu, const Args&, In<float>, Out<float>);
//     static void launch(const auto& device, const Args&, auto from, auto to);  // CUDA, HIP and OpenCL
//   };
//
// A codelet with `launch` must be in a CodeletList, which compiles `launch` for each back end: see
// codelets/prelude/launches.hpp. A codelet that starts its kernels itself needs no list. In place of `launch`, it
// declares either or both of these:
//
//     static void run(Gpu, const Args&, In<float>, Out<float>);  // CUDA and HIP
//     static void run(OpenCl, const Args&, ClView<float>, ClView<float>);
//
// These members are optional:
//
//   variant(Args)      Returns a string that selects one of several performance models.
//   examples()         Returns a std::vector with an Args for each variant that `startile models` should list.
//   operations(Args)   Returns the arithmetic operations in a unit of each kind of work: see ModelId.
//   needs_double       If true, keeps the codelet off OpenCL devices without double precision.
//   run(Fpga, ...)     Starts an FPGA kernel. The tiles are ClViews.
//   fpga_kernel(Args)  Returns that kernel's name, or "" if no FPGA kernel takes these arguments.
#pragma once

#include <algorithm>
#include <startile/runtime/detail/execution/task.hpp>
#include <startile/runtime/machine.hpp>
#include <startile/runtime/tile.hpp>
#include <tuple>

namespace startile {

namespace detail {

#if defined(STARTILE_CUDA) || defined(STARTILE_HIP)
inline constexpr bool has_gpu_kernels = true;
#else
inline constexpr bool has_gpu_kernels = false;
#endif

/// Points to the next of a task's views, and to the length of the next `Many` among its parameters.
struct Cursor {
  const RawView* view;
  const std::size_t* list_size;
};

/// Turns the tile that was submitted for a kernel's parameter into the view that the kernel receives.
template <class V, class T, Access access>
struct TileBinder {
  using Argument = Tile<T>;
  using OnOpenCl = ViewOn<OpenCl, V>;
  static constexpr Access mode = access;

  static V view(Cursor& next) {
    const RawView& raw = *next.view++;
    return V{View<T>{static_cast<T*>(raw.memory), raw.shape, raw.row_stride, raw.plane_stride}};
  }
  static OnOpenCl cl_view(Cursor& next) {
    const RawView& raw = *next.view++;
    return {raw.memory, 0, raw.shape, raw.row_stride, raw.plane_stride};
  }
};

template <class V>
struct BinderOf;
template <class T>
struct BinderOf<View<const T>> : TileBinder<In<T>, const T, Access::read> {};
template <class T>
struct BinderOf<Out<T>> : TileBinder<Out<T>, T, Access::write> {};
template <class T>
struct BinderOf<InOut<T>> : TileBinder<InOut<T>, T, Access::update> {};
template <class T>
struct BinderOf<Part<T>> : TileBinder<Part<T>, T, Access::part> {};
template <class T>
struct BinderOf<Scratch<T>> : TileBinder<Scratch<T>, T, Access::scratch> {};

template <class Parameter>
struct Binder : BinderOf<Parameter> {
  static void bind(Task& task, const typename BinderOf<Parameter>::Argument& tile) {
    task.operands.push_back({tile.state_, BinderOf<Parameter>::mode});
  }
};

template <class V>
struct Binder<Many<V>> {
  using OnOpenCl = ViewOn<OpenCl, Many<V>>;

  template <class Tiles>
  static void bind(Task& task, const Tiles& tiles) {
    for (const auto& tile : tiles) Binder<V>::bind(task, tile);
    task.list_sizes.push_back(tiles.size());
  }
  static Many<V> view(Cursor& next) {
    Many<V> views(*next.list_size++);
    for (V& one : views) one = Binder<V>::view(next);
    return views;
  }
  static OnOpenCl cl_view(Cursor& next) {
    OnOpenCl views(*next.list_size++);
    for (auto& one : views) one = Binder<V>::cl_view(next);
    return views;
  }
};

template <class C, class Signature = typename C::Signature>
class CodeletTask;

template <class C, class Args, class... Parameters>
class CodeletTask<C, void(Args, Parameters...)> final : public Task {
  static constexpr bool on_cpu = Launcher<C, Cpu>::has_run;
  // True in every flavour, because a plan may be for another machine.
  static constexpr bool on_gpu = Launcher<C, Gpu>::has_run || uses_launch<C>;
  static constexpr bool on_opencl = Launcher<C, OpenCl>::has_run || uses_launch<C>;
  static constexpr bool on_fpga = Launcher<C, Fpga>::has_run;

 public:
  static constexpr unsigned kinds = (on_cpu ? kind_bit(Kind::cpu) : 0) |
                                    (on_gpu ? kind_bit(Kind::cuda) | kind_bit(Kind::hip) : 0) |
                                    (on_opencl ? kind_bit(Kind::opencl) : 0) | (on_fpga ? kind_bit(Kind::fpga) : 0);

  template <class... Tiles>
  explicit CodeletTask(const Args& args, const Tiles&... tiles) : args_(args) {
    operands.reserve(sizeof...(tiles));
    (Binder<Parameters>::bind(*this, tiles), ...);
  }

  void run([[maybe_unused]] Cpu cpu, [[maybe_unused]] const RawView* views) override {
    if constexpr (on_cpu) run_on_pointers(cpu, views);
  }
  void run([[maybe_unused]] Gpu gpu, [[maybe_unused]] const RawView* views) override {
    if constexpr (has_gpu_kernels && on_gpu) run_on_pointers(gpu, views);
  }
  void run([[maybe_unused]] OpenCl cl, [[maybe_unused]] const RawView* views) override {
    if constexpr (on_opencl) run_on_buffers(cl, views);
  }
  void run([[maybe_unused]] Fpga fpga, [[maybe_unused]] const RawView* views) override {
    if constexpr (on_fpga) run_on_buffers(fpga, views);
  }

 private:
  // The tuples are built with braces, which evaluate their elements from left to right.
  template <class W>
  void run_on_pointers(W worker, [[maybe_unused]] const RawView* views) {
    [[maybe_unused]] Cursor next{views, list_sizes.data()};
    call(worker, std::tuple<Parameters...>{Binder<Parameters>::view(next)...});
  }
  template <class W>
  void run_on_buffers(W worker, [[maybe_unused]] const RawView* views) {
    [[maybe_unused]] Cursor next{views, list_sizes.data()};
    call(worker, std::tuple<ViewOn<W, Parameters>...>{Binder<Parameters>::cl_view(next)...});
  }
  template <class W, class Views>
  void call(W worker, const Views& views) {
    if constexpr (Launcher<C, W>::has_run) {
      std::apply([&](const auto&... each) { C::run(worker, args_, each...); }, views);
    } else {
      std::apply([&](const auto&... each) { Launcher<C, W>::launch(worker, args_, each...); }, views);
    }
  }

  Args args_;
};

/// A task that reads or writes files. Its body runs on a CPU worker, and may hold pointers to host memory.
template <class Body, class... Views>
class IoTask final : public Task {
 public:
  template <class... Tiles>
  explicit IoTask(Body body, const Tiles&... tiles) : body_(std::move(body)) {
    (Binder<Views>::bind(*this, tiles), ...);
  }
  using Task::run;
  void run(Cpu, const RawView* views) override {
    [[maybe_unused]] Cursor next{views, list_sizes.data()};
    std::apply(body_, std::tuple<Views...>{Binder<Views>::view(next)...});
  }

 private:
  Body body_;
};

}  // namespace detail

/// Returns the performance model, the work and the back ends of one task of codelet C with these arguments.
template <class C>
Load load_of(const typename C::Args& args) {
  Load load{.model = {C::name, C::version}, .work = C::work(args), .kinds = detail::CodeletTask<C>::kinds};
  if constexpr (requires { C::variant(args); }) load.model.variant = C::variant(args);
  if constexpr (requires { C::operations(args); }) load.model.operations = C::operations(args);
  if constexpr (requires { C::needs_double; }) load.needs_double = C::needs_double;
  if constexpr (requires { C::fpga_kernel(args); }) load.fpga_kernel = C::fpga_kernel(args);
  return load;
}

/// Returns one load for each performance model of the listed codelets. The loads come from each codelet's
/// `examples()`, or from a default `Args` if the codelet has no such function.
template <class... Codelets>
std::vector<Load> loads_in_list(CodeletList<Codelets...>) {
  std::vector<Load> loads;
  const auto add = [&](const Load& load) {
    if (std::ranges::none_of(loads, [&](const Load& known) { return known.is_like(load); })) loads.push_back(load);
  };
  const auto add_codelet = [&]<class C>(std::type_identity<C>) {
    if constexpr (requires { C::examples(); }) {
      for (const auto& args : C::examples()) add(load_of<C>(args));
    } else {
      add(load_of<C>({}));
    }
  };
  (add_codelet(std::type_identity<Codelets>()), ...);
  return loads;
}

}  // namespace startile
