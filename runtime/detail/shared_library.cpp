#include <dlfcn.h>

#include <startile/runtime/detail/shared_library.hpp>
#include <startile/runtime/error.hpp>

namespace startile::detail {

SharedLibrary::SharedLibrary(const std::vector<std::string>& candidates, bool binds_now) {
  std::string first_failure;
  for (const std::string& name : candidates) {
    handle_ = dlopen(name.c_str(), (binds_now ? RTLD_NOW : RTLD_LAZY) | RTLD_LOCAL);
    if (handle_ != nullptr) return;
    if (first_failure.empty()) first_failure = dlerror();
  }
  throw MachineError("a library does not load: " + first_failure);
}

void* SharedLibrary::address_of(const char* symbol) const {
  void* address = dlsym(handle_, symbol);
  if (address == nullptr) throw MachineError(std::string("a library is of another version: ") + dlerror());
  return address;
}

}  // namespace startile::detail
