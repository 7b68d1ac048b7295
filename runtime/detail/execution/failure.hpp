#pragma once

#include <new>
#include <startile/runtime/error.hpp>

namespace startile::detail {

/// The line and the exit code for any exception.
inline Error as_error(const std::exception& thrown) {
  if (const auto* own = dynamic_cast<const Error*>(&thrown)) return *own;
  return {dynamic_cast<const std::bad_alloc*>(&thrown) != nullptr ? "out of memory" : thrown.what(),
          MachineError::code};
}

}  // namespace startile::detail
