#include <fmt/format.h>

#include <cstdlib>
#include <startile/runtime/detail/execution/gpu.hpp>
#include <startile/runtime/detail/execution/gpu_names.hpp>
#include <startile/runtime/detail/execution/guest_gpu.hpp>
#include <startile/runtime/error.hpp>

namespace startile::detail {

#ifdef ST_GPU

using gpu::check;
using Stream = ST_GPU(Stream_t);
using Event = ST_GPU(Event_t);

GuestGpu::GuestGpu(int index) {
  int count = 0;
  if (ST_GPU(GetDeviceCount)(&count) != ST_GPU(Success) || count <= std::max(index, 0))
    throw InputError(fmt::format("no {} device is here", kind_name(*gpu::kind())));
  if (index >= 0) gpu::make_current(index);
  Event event = nullptr;
  check(ST_GPU(EventCreateWithFlags)(&event, ST_GPU(EventDisableTiming)), "make an event");
  event_ = gpu::owned(event, [](void* own) { static_cast<void>(ST_GPU(EventDestroy)(static_cast<Event>(own))); });
}

std::shared_ptr<void> GuestGpu::allocate(Index bytes) const {
  void* memory = nullptr;
  check(ST_GPU(Malloc)(&memory, std::max<Index>(bytes, 1)), "allocate memory");
  return gpu::owned(memory, [](void* own) { static_cast<void>(ST_GPU(Free)(own)); });
}

std::shared_ptr<void> GuestGpu::allocate_pinned(Index bytes) const {
  constexpr Index page = 4096;
  const std::shared_ptr<void> memory(std::aligned_alloc(page, round_up(bytes + 1, page)), std::free);
  if (!memory) throw std::bad_alloc();
  if (std::shared_ptr<void> pinned = gpu::pin(memory, round_up(bytes + 1, page))) return pinned;
  throw MachineError(fmt::format("{} cannot pin {} bytes of memory", kind_name(*gpu::kind()), bytes));
}

std::shared_ptr<void> GuestGpu::new_stream() const {
  Stream stream = nullptr;
  check(ST_GPU(StreamCreateWithFlags)(&stream, ST_GPU(StreamNonBlocking)), "make a stream");
  return gpu::owned(stream, [](void* own) { static_cast<void>(ST_GPU(StreamDestroy)(static_cast<Stream>(own))); });
}

Gpu GuestGpu::worker(void* stream) {
  check(ST_GPU(StreamWaitEvent)(static_cast<Stream>(stream), static_cast<Event>(event_.get()), 0), "use the stream");
  return {cache_, stream};
}

void GuestGpu::copy(void* stream, void* to, const void* from, Index bytes) const {
  check(ST_GPU(MemcpyAsync)(to, from, bytes, ST_GPU(MemcpyDefault), static_cast<Stream>(stream)), "copy");
}

void GuestGpu::mark(void* stream) {
  gpu::check_launch();
  check(ST_GPU(EventRecord)(static_cast<Event>(event_.get()), static_cast<Stream>(stream)), "use the stream");
}

void GuestGpu::wait() const { check(ST_GPU(EventSynchronize)(static_cast<Event>(event_.get())), "end its kernels"); }

#else

GuestGpu::GuestGpu(int) { gpu::current_device(); }  // Throws.
std::shared_ptr<void> GuestGpu::allocate(Index) const { return nullptr; }
std::shared_ptr<void> GuestGpu::allocate_pinned(Index) const { return nullptr; }
std::shared_ptr<void> GuestGpu::new_stream() const { return nullptr; }
Gpu GuestGpu::worker(void* stream) { return {cache_, stream}; }
void GuestGpu::copy(void*, void*, const void*, Index) const {}
void GuestGpu::mark(void*) {}
void GuestGpu::wait() const {}

#endif

}  // namespace startile::detail
