#include <startile/runtime/detail/execution/gpu.hpp>
#include <startile/runtime/detail/execution/gpu_names.hpp>
#include <startile/runtime/detail/execution/stopwatch.hpp>

namespace startile::detail::gpu {

#ifdef ST_GPU

namespace {

using Event = ST_GPU(Event_t);

std::shared_ptr<void> recorded(void* stream) {
  Event event = nullptr;
  if (ST_GPU(EventCreate)(&event) != ST_GPU(Success)) return nullptr;
  std::shared_ptr<void> own =
      owned(event, [](void* each) { static_cast<void>(ST_GPU(EventDestroy)(static_cast<Event>(each))); });
  return ST_GPU(EventRecord)(event, static_cast<ST_GPU(Stream_t)>(stream)) == ST_GPU(Success) ? own : nullptr;
}

}  // namespace

void Stopwatch::start(void* stream) { start_ = recorded(stream); }
void Stopwatch::stop(void* stream) { stop_ = recorded(stream); }

std::optional<double> Stopwatch::seconds() const {
  float milliseconds = 0;
  if (!start_ || !stop_ ||
      ST_GPU(EventElapsedTime)(&milliseconds, static_cast<Event>(start_.get()), static_cast<Event>(stop_.get())) !=
          ST_GPU(Success)) {
    return {};
  }
  return 1e-3 * milliseconds;
}

#else

void Stopwatch::start(void*) {}
void Stopwatch::stop(void*) {}
std::optional<double> Stopwatch::seconds() const { return {}; }

#endif

}  // namespace startile::detail::gpu
