// Libraries that are slow to load, and that most commands do not need.
#pragma once

#include <string>
#include <vector>

namespace startile::detail {

/// It stays loaded until the process ends.
class SharedLibrary {
 public:
  /// Takes the first of these names or paths that loads. `$ORIGIN` stands for libstartile.so's folder. `binds_now`
  /// finds a missing symbol here, and not at its first use.
  explicit SharedLibrary(const std::vector<std::string>& candidates, bool binds_now = false);

  template <class Function>
  [[nodiscard]] Function* find(const char* symbol) const {
    return reinterpret_cast<Function*>(address_of(symbol));
  }

 private:
  [[nodiscard]] void* address_of(const char* symbol) const;
  void* handle_ = nullptr;
};

}  // namespace startile::detail
