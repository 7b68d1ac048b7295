// A codelet is one struct:
//
//   struct Scale {
//     static constexpr auto name = "scale_f32";
//     static constexpr int version = 1;                    // Raise it when the speed changes.
//     struct Args { Index count; float factor; };          // Values only: they outlive the call that submits them.
//     using Signature = void(Args, In<float>, Out<float>);
//     static Work work(const Args& a) { return {double(a.count)}; }
//
//     static void run(Cpu, const Args&, In<float>, Out<float>);
//     static void run(Gpu, const Args&, In<float>, Out<float>);               // CUDA and HIP
//     static void run(OpenCl, const Args&, ClView<float>, ClView<float>);
//   };
//
// A back end is offered if it has a `run`. Optional: `variant(Args)`, a string for whatever else picks a model;
// `operations(Args)`, see ModelId; and `needs_double`, which keeps it off OpenCL devices without that. A codelet with
// a `run(Fpga, …)`, which takes ClViews too, has `fpga_kernel(Args)`: that kernel's name, or "" if it cannot take
// those.
#pragma once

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

/// Walks a task's views, parameter by parameter.
struct Cursor {
  const RawView* view;
  const std::size_t* list_size;
};

/// Joins a kernel's parameter to the tile that is submitted for it.
template <class V, class T, Access access>
struct TileBinder {
  using Argument = Tile<T>;
  using OnOpenCl = ClView<std::remove_const_t<T>>;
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
  using OnOpenCl = Many<typename Binder<V>::OnOpenCl>;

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
  template <class W, class... Views>
  static constexpr bool offers = requires(W worker, const Args& args, Views... views) {
    C::run(worker, args, views...);
  };
  static constexpr bool on_cpu = offers<Cpu, Parameters...>;
  static constexpr bool on_gpu = offers<Gpu, Parameters...>;  // In any flavour: a plan may be for another machine.
  static constexpr bool on_opencl = offers<OpenCl, typename Binder<Parameters>::OnOpenCl...>;
  static constexpr bool on_fpga = offers<Fpga, typename Binder<Parameters>::OnOpenCl...>;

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
  // Braces, because they evaluate from left to right.
  template <class W>
  void run_on_pointers(W worker, [[maybe_unused]] const RawView* views) {
    [[maybe_unused]] Cursor next{views, list_sizes.data()};
    call(worker, std::tuple<Parameters...>{Binder<Parameters>::view(next)...});
  }
  template <class W>
  void run_on_buffers(W worker, [[maybe_unused]] const RawView* views) {
    [[maybe_unused]] Cursor next{views, list_sizes.data()};
    call(worker, std::tuple<typename Binder<Parameters>::OnOpenCl...>{Binder<Parameters>::cl_view(next)...});
  }
  template <class W, class Views>
  void call(W worker, const Views& views) {
    std::apply([&](const auto&... each) { C::run(worker, args_, each...); }, views);
  }

  Args args_;
};

/// Reading or writing: a function on the host, which may hold pointers.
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

/// What a codelet states about a task with these arguments.
template <class C>
Load load_of(const typename C::Args& args) {
  Load load{.model = {C::name, C::version}, .work = C::work(args), .kinds = detail::CodeletTask<C>::kinds};
  if constexpr (requires { C::variant(args); }) load.model.variant = C::variant(args);
  if constexpr (requires { C::operations(args); }) load.model.operations = C::operations(args);
  if constexpr (requires { C::needs_double; }) load.needs_double = C::needs_double;
  if constexpr (requires { C::fpga_kernel(args); }) load.fpga_kernel = C::fpga_kernel(args);
  return load;
}

}  // namespace startile
