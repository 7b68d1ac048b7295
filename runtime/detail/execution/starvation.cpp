#include <atomic>
#include <startile/runtime/detail/execution/starvation.hpp>
#include <startile/runtime/detail/system/environment.hpp>

namespace startile::detail::starvation {

namespace {

constexpr double patience_seconds = 10;
/// StarPU retries much more often than this.
constexpr double lull_seconds = 2;

std::atomic<double> first_failure = 0;
std::atomic<double> last_failure = 0;
std::atomic<int> tasks = 0;

}  // namespace

void note_failed_allocation() {
  const double time = now();
  if (time - last_failure.exchange(time) > lull_seconds) first_failure = time;
}

void note_tasks(int change) {
  tasks += change;
  first_failure = now();
}

bool is_lasting() {
  const double last = last_failure;
  return tasks == 0 && now() - last < lull_seconds && last - first_failure > patience_seconds;
}

}  // namespace startile::detail::starvation
