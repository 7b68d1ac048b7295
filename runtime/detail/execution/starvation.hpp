// StarPU retries for ever when a device has no room for a task's tiles, as when another program has taken its memory.
#pragma once

namespace startile::detail::starvation {

void note_failed_allocation();
/// 1 as a task starts on a device, and -1 as it ends.
void note_tasks(int change);
/// True when devices have long been idle, and still fail to allocate.
bool is_lasting();

}  // namespace startile::detail::starvation
