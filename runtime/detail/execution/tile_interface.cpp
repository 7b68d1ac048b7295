#include <starpu_mpi.h>

#include <bit>
#include <cstring>
#include <startile/runtime/detail/execution/gpu.hpp>
#include <startile/runtime/detail/execution/gpu_names.hpp>
#include <startile/runtime/detail/execution/starvation.hpp>
#include <startile/runtime/detail/execution/tile_interface.hpp>
#include <utility>

namespace startile::detail {

namespace {

TileCopy& copy_of(void* interface) { return *static_cast<TileCopy*>(interface); }

TileCopy& copy_on(starpu_data_handle_t handle, unsigned node = STARPU_MAIN_RAM) {
  return copy_of(starpu_data_get_interface_on_node(handle, node));
}

void register_copies(starpu_data_handle_t handle, int home, void* interface) {
  const auto nodes = static_cast<int>(starpu_memory_nodes_get_count());
  for (int node = 0; node < nodes; ++node) {
    TileCopy& copy = copy_on(handle, node) = copy_of(interface);
    if (node != home) copy.view = dense(nullptr, copy.view.shape);
  }
}

Index bytes_on(const TileCopy& copy, unsigned node) {
  return copy.skips_host && starpu_node_get_kind(node) == STARPU_CPU_RAM ? size_class(1) : copy.allocated_bytes;
}

/// Returns the CUDA or HIP device through which that memory is allocated, or -1. StarPU pins the host's memory through
/// whichever device is current, so any of the session's devices serves for that.
int gpu_for(unsigned node) {
  const starpu_node_kind kind = starpu_node_get_kind(node);
  if (kind == STARPU_CUDA_RAM || kind == STARPU_HIP_RAM) return starpu_memory_node_get_devid(node);
  if (kind != STARPU_CPU_RAM) return -1;
  const int worker = starpu_worker_get_by_type(gpu::kind() == Kind::hip ? STARPU_HIP_WORKER : STARPU_CUDA_WORKER, 0);
  return worker < 0 ? -1 : starpu_worker_get_devid(worker);
}

/// Runs a step that allocates or frees that memory. StarPU also does so in a caller's thread, while it waits for a tile
/// and when it shuts down. That thread's current device may be another user's, and must be neither started nor changed.
template <class Step>
void with_device_of(unsigned node, const Step& step) {
  const int device = starpu_worker_get_id() < 0 ? gpu_for(node) : -1;
  if (device < 0) return step();
  try {
    gpu::on_device(device, step);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // The driver has ended or the device is lost, and no exception may pass through StarPU. The step is left undone.
  }
}

starpu_ssize_t allocate(void* interface, unsigned node) {
  TileCopy& copy = copy_of(interface);
  copy.view.memory = nullptr;
  with_device_of(node, [&] {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): StarPU returns a pointer or a cl_mem as an integer.
    copy.view.memory = reinterpret_cast<void*>(starpu_malloc_on_node(node, bytes_on(copy, node)));
#ifdef ST_GPU
    // After a failure StarPU will try again, and the next kernel must not be blamed.
    const starpu_node_kind kind = starpu_node_get_kind(node);
    if (copy.view.memory == nullptr && (kind == STARPU_CUDA_RAM || kind == STARPU_HIP_RAM))
      static_cast<void>(ST_GPU(GetLastError)());
#endif
  });
  if (copy.view.memory != nullptr) return copy.allocated_bytes;
  starvation::note_failed_allocation();
  return -ENOMEM;
}

void release(void* interface, unsigned node) {
  TileCopy& copy = copy_of(interface);
  const auto memory = reinterpret_cast<uintptr_t>(std::exchange(copy.view.memory, nullptr));
  with_device_of(node, [&] { starpu_free_on_node(node, memory, bytes_on(copy, node)); });
}

/// Calls `run(source offset, target offset, bytes, rows, source pitch, target pitch)` as few times as the strides
/// allow.
template <class Run>
void for_each_run(const RawView& from, const RawView& to, Index element, Run run) {
  Shape shape = from.shape;
  if (shape.ny == 1 || (from.row_stride == shape.nx && to.row_stride == shape.nx)) {
    shape = {shape.nx * shape.ny, 1, shape.nz};
    if (from.plane_stride == shape.nx && to.plane_stride == shape.nx) shape = {shape.size()};
  }
  for (Index z = 0; z < shape.nz; ++z) {
    run(z * from.plane_stride * element, z * to.plane_stride * element, shape.nx * element, shape.ny,
        from.row_stride * element, to.row_stride * element);
  }
}

int copy_between(void* source, unsigned source_node, void* target, unsigned target_node, void* async) {
  const TileCopy& from = copy_of(source);
  const TileCopy& to = copy_of(target);
  if (starpu_node_get_kind(target_node) != STARPU_CPU_RAM) from.traffic->to_device += from.bytes();
  if (starpu_node_get_kind(source_node) != STARPU_CPU_RAM) from.traffic->from_device += from.bytes();
  const auto from_base = reinterpret_cast<uintptr_t>(from.view.memory);
  const auto to_base = reinterpret_cast<uintptr_t>(to.view.memory);
  int status = 0;
  for_each_run(from.view, to.view, from.element_bytes,
               [&](Index from_at, Index to_at, Index bytes, Index rows, Index from_pitch, Index to_pitch) {
                 const int result =
                     rows == 1 ? starpu_interface_copy(from_base, from_at, source_node, to_base, to_at, target_node,
                                                       bytes, async)
                               : starpu_interface_copy2d(from_base, from_at, source_node, to_base, to_at, target_node,
                                                         bytes, rows, from_pitch, to_pitch, async);
                 if (result != 0) status = -EAGAIN;
               });
  return status;
}

/// StarPU's own would leak the event of every row but the last. Its queues are in order, so that one is enough.
template <bool is_up>
int copy_with_opencl(void* source, unsigned source_node, void* target, unsigned target_node, cl_event* event) {
  const TileCopy& from = copy_of(source);
  const TileCopy& to = copy_of(target);
  (is_up ? from.traffic->to_device : from.traffic->from_device) += from.bytes();
  int status = 0;
  for_each_run(from.view, to.view, from.element_bytes,
               [&](Index from_at, Index to_at, Index bytes, Index rows, Index from_pitch, Index to_pitch) {
                 for (Index y = 0; y < rows; ++y) {
                   if (status != 0) clReleaseEvent(*event);
                   status = starpu_opencl_copy_async_sync(
                       reinterpret_cast<uintptr_t>(from.view.memory), from_at + y * from_pitch, source_node,
                       reinterpret_cast<uintptr_t>(to.view.memory), to_at + y * to_pitch, target_node, bytes, event);
                 }
               });
  return status;
}

#ifdef STARTILE_CUDA
/// A link is slower in a job, which also loads the host's memory and copies both ways, than when it is measured alone.
template <bool is_up>
int copy_timed(void* source, unsigned source_node, void* target, unsigned target_node, cudaStream_t stream) {
  constexpr Index least_timed_bytes = Index{4} << 20;
  constexpr std::size_t most_timed = 512;
  const TileCopy& from = copy_of(source);
  const TileCopy& to = copy_of(target);
  Traffic& traffic = *from.traffic;
  (is_up ? traffic.to_device : traffic.from_device) += from.bytes();
  TimedCopy copy{is_up ? target_node : source_node, is_up, from.bytes()};
  const bool is_timed = copy.bytes >= least_timed_bytes && gpu::is_pinned((is_up ? from : to).view.memory);
  if (is_timed) copy.stopwatch.start(stream);
  int status = 0;
  for_each_run(from.view, to.view, from.element_bytes,
               [&](Index from_at, Index to_at, Index bytes, Index rows, Index from_pitch, Index to_pitch) {
                 char* first = static_cast<char*>(from.view.memory) + from_at;
                 char* into = static_cast<char*>(to.view.memory) + to_at;
                 constexpr cudaMemcpyKind way = is_up ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost;
                 const int result =
                     rows == 1 ? starpu_cuda_copy_async_sync(first, source_node, into, target_node, bytes, stream, way)
                               : starpu_cuda_copy2d_async_sync(first, source_node, into, target_node, bytes, rows,
                                                               from_pitch, to_pitch, stream, way);
                 if (result != 0) status = -EAGAIN;
               });
  if (!is_timed) return status;
  copy.stopwatch.stop(stream);
  const std::lock_guard lock(traffic.mutex);
  if (traffic.timed.size() < most_timed) traffic.timed.push_back(std::move(copy));
  return status;
}
#endif

void copy_on_host(const RawView& from, const RawView& to, Index element) {
  for_each_run(from, to, element,
               [&](Index from_at, Index to_at, Index bytes, Index rows, Index from_pitch, Index to_pitch) {
                 for (Index y = 0; y < rows; ++y) {
                   std::memcpy(static_cast<char*>(to.memory) + to_at + y * to_pitch,
                               static_cast<const char*>(from.memory) + from_at + y * from_pitch, bytes);
                 }
               });
}

int pack(starpu_data_handle_t handle, unsigned node, void** packed, starpu_ssize_t* bytes) {
  const TileCopy& copy = copy_on(handle, node);
  *bytes = copy.bytes();
  if (packed == nullptr) return 0;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  *packed = reinterpret_cast<void*>(starpu_malloc_on_node_flags(node, *bytes, 0));
  copy_on_host(copy.view, dense(*packed, copy.view.shape), copy.element_bytes);
  return 0;
}

int peek(starpu_data_handle_t handle, unsigned node, void* packed, size_t) {
  const TileCopy& copy = copy_on(handle, node);
  copy_on_host(dense(packed, copy.view.shape), copy.view, copy.element_bytes);
  return 0;
}

starpu_data_interface_ops make_operations() {
  static starpu_data_copy_methods methods{};
  methods.any_to_any = copy_between;
  methods.ram_to_opencl_async = copy_with_opencl<true>;
  methods.opencl_to_ram_async = copy_with_opencl<false>;
#ifdef STARTILE_CUDA
  methods.ram_to_cuda_async = copy_timed<true>;
  methods.cuda_to_ram_async = copy_timed<false>;
#endif
  static std::string name = "startile_tile";

  starpu_data_interface_ops ops{};
  ops.name = name.data();
  ops.interfaceid = static_cast<starpu_data_interface_id>(starpu_data_interface_get_next_id());
  ops.interface_size = sizeof(TileCopy);
  ops.copy_methods = &methods;
  ops.register_data_handle = register_copies;
  ops.allocate_data_on_node = allocate;
  ops.free_data_on_node = release;
  ops.cache_data_on_node = [](void* cached, void* source, unsigned) {
    copy_of(cached) = copy_of(source);
    copy_of(source).view.memory = nullptr;
  };
  ops.reuse_data_on_node = [](void* target, const void* cached, unsigned) {
    copy_of(target).view.memory = static_cast<const TileCopy*>(cached)->view.memory;
  };
  ops.to_pointer = [](void* interface, unsigned) { return copy_of(interface).view.memory; };
  ops.get_size = [](starpu_data_handle_t handle) -> size_t { return copy_on(handle).bytes(); };
  ops.get_alloc_size = [](starpu_data_handle_t handle) -> size_t { return copy_on(handle).allocated_bytes; };
  ops.footprint = ops.alloc_footprint = [](starpu_data_handle_t handle) {
    return starpu_hash_crc32c_be(static_cast<uint32_t>(copy_on(handle).allocated_bytes), 0);
  };
  ops.compare = [](void* a, void* b) -> int { return copy_of(a).view.shape == copy_of(b).view.shape ? 1 : 0; };
  ops.alloc_compare = [](void* a, void* b) -> int {
    return copy_of(a).allocated_bytes == copy_of(b).allocated_bytes && copy_of(a).skips_host == copy_of(b).skips_host
               ? 1
               : 0;
  };
  ops.pack_data = pack;
  ops.peek_data = peek;
  ops.unpack_data = [](starpu_data_handle_t handle, unsigned node, void* packed, size_t bytes) {
    peek(handle, node, packed, bytes);
    starpu_free_on_node_flags(node, reinterpret_cast<uintptr_t>(packed), bytes, 0);
    return 0;
  };
  return ops;
}

starpu_data_interface_ops& operations() {
  static starpu_data_interface_ops ops = make_operations();
  return ops;
}

int describe_to_mpi(starpu_data_handle_t handle, unsigned node, MPI_Datatype* type) {
  const TileCopy& copy = copy_on(handle, node);
  const RawView& view = copy.view;
  MPI_Datatype plane = MPI_DATATYPE_NULL;
  MPI_Type_create_hvector(static_cast<int>(view.shape.ny), static_cast<int>(view.shape.nx * copy.element_bytes),
                          view.row_stride * copy.element_bytes, MPI_BYTE, &plane);
  MPI_Type_create_hvector(static_cast<int>(view.shape.nz), 1, view.plane_stride * copy.element_bytes, plane, type);
  MPI_Type_free(&plane);
  return MPI_Type_commit(type);
}

}  // namespace

void copy_on_gpu(const RawView& from, const RawView& to, Index element_bytes, void* stream) {
  for_each_run(from, to, element_bytes,
               [&](Index from_at, Index to_at, Index bytes, Index rows, Index from_pitch, Index to_pitch) {
                 gpu::copy_rows(stream, static_cast<char*>(to.memory) + to_at, to_pitch,
                                static_cast<const char*>(from.memory) + from_at, from_pitch, bytes, rows);
               });
}

Index size_class(Index bytes) {
  const auto step = std::max<Index>(64, static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(bytes))) / 4);
  return ceil_div(bytes, step) * step;
}

starpu_data_handle_t Handles::make(const RawView& view, Index element_bytes, bool skips_host, int home) {
  TileCopy copy{view, element_bytes, size_class(view.shape.size() * element_bytes), &traffic, skips_host};
  starpu_data_handle_t handle = nullptr;
  if (view.memory == nullptr || home != STARPU_MAIN_RAM || spare_.empty()) {
    starpu_data_register(&handle, view.memory != nullptr ? home : -1, &copy, &operations());
    return handle;
  }
  handle = spare_.back();
  spare_.pop_back();
  register_copies(handle, STARPU_MAIN_RAM, &copy);
  return handle;
}

bool Handles::keep(starpu_data_handle_t handle) {
  if (spare_.size() >= most_spare_) return false;
  for (unsigned node = 1; node < starpu_memory_nodes_get_count(); ++node) {
    // The first test also sees a copy that is on its way.
    if (starpu_data_is_on_node(handle, node) != 0 || copy_on(handle, node).view.memory != nullptr) return false;
  }
  spare_.push_back(handle);
  return true;
}

void Handles::close() {
  most_spare_ = 0;
  traffic.timed.clear();
  for (starpu_data_handle_t handle : std::exchange(spare_, {})) starpu_data_unregister_no_coherency(handle);
}

void teach_starpu_about_tiles() { starpu_data_register_ops(&operations()); }

void teach_mpi_about_tiles() {
  starpu_mpi_interface_datatype_node_register(operations().interfaceid, describe_to_mpi,
                                              [](MPI_Datatype* type) { MPI_Type_free(type); });
}

}  // namespace startile::detail
