// Times work on a CUDA or HIP stream by the device's clock. The thread that polls the stream is often late.
#pragma once

#include <memory>
#include <optional>

namespace startile::detail::gpu {

class Stopwatch {
 public:
  /// Each of these three needs the stream's device to be current.
  void start(void* stream);
  void stop(void* stream);
  /// Returns nothing until the stream has passed both `start` and `stop`.
  [[nodiscard]] std::optional<double> seconds() const;

 private:
  std::shared_ptr<void> start_;
  std::shared_ptr<void> stop_;
};

}  // namespace startile::detail::gpu
