// The few calls that the runtime makes to CUDA or HIP. In the cpu flavour there is no device.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <startile/runtime/machine.hpp>
#include <string>

namespace startile::detail::gpu {

std::optional<Kind> kind();
/// The variable that hides these devices from the process.
const char* visibility_variable();

/// Returns the device that is current in this thread.
int current_device();
/// Makes the device current in this thread, which must be one of StarTile's own.
void make_current(int device);
/// Runs `step` with the device current, and leaves this thread's current device as it is. Nearly every call to CUDA
/// makes a context on the current device, and so does going back to a device. So where another device is current,
/// which may be another user's, the step runs in a thread of its own.
void on_device(int device, const std::function<void()>& step);
/// Returns an owner of a resource of the current device, which calls `release` with that device current.
std::shared_ptr<void> owned(void* resource, std::function<void(void*)> release);

// The functions below use the current device.

/// Returns the stream of the worker that calls.
void* own_stream();
/// Throws if this thread's last launch failed.
void check_launch();
/// Returns the error that has stopped the stream, or nothing.
std::string fault(void* stream);

/// Page-locks host memory for all devices until the result is dropped. Returns null if the driver refuses.
std::shared_ptr<void> pin(const std::shared_ptr<void>& memory, Index bytes);
bool is_pinned(const void* data);
/// Returns the device whose memory this is.
std::optional<int> device_of(const void* data);
/// Copies within one device. Pitches are in bytes.
void copy_rows(void* stream, void* to, Index to_pitch, const void* from, Index from_pitch, Index bytes, Index rows);

/// Waits for all streams.
void wait_for_all();
Index free_bytes();
/// Throws MachineError for a CUDA or HIP status other than success.
void check(int status, const char* what);

}  // namespace startile::detail::gpu
