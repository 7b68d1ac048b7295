#include <dlfcn.h>

#include <array>
#include <filesystem>
#include <startile/runtime/detail/system/open_files.hpp>
#include <startile/runtime/detail/system/shared_library.hpp>
#include <startile/runtime/error.hpp>

namespace startile::detail {

namespace {

void* open_library(const std::string& name, int flags) {
  static constexpr std::string_view origin = "$ORIGIN/";
  void* handle = dlopen(name.c_str(), flags);
  Dl_info own{};
  if (handle != nullptr || !name.starts_with(origin) || dladdr(&origin, &own) == 0) return handle;
  // A tool that wraps `dlopen`, as the sanitizers do, makes its own folder the origin.
  return dlopen(std::filesystem::path(own.dli_fname).replace_filename(name.substr(origin.size())).c_str(), flags);
}

/// The loader's complaint starts with the name of the library that it misses.
std::string explained(const std::string& complaint) {
  static constexpr std::array<std::pair<std::string_view, const char*>, 7> packages{{
      {"libcairo", "Cairo (Debian's libcairo2-dev)"},
      {"libcasa_", "casacore (Debian's casacore-dev)"},
      {"libcfitsio", "CFITSIO (Debian's libcfitsio-dev)"},
      {"libcufft", "the CUDA toolkit's cuFFT"},
      {"libdeflate", "libdeflate (Debian's libdeflate-dev)"},
      {"libgdal", "GDAL (Debian's libgdal-dev)"},
      {"libhdf5", "HDF5 (Debian's libhdf5-dev)"},
  }};
  for (const auto& [stem, package] : packages) {
    if (complaint.starts_with(stem)) return std::string("this job needs ") + package + ": " + complaint;
  }
  return "a library does not load: " + complaint;
}

}  // namespace

SharedLibrary::SharedLibrary(const std::vector<std::string>& candidates, bool binds_now) {
  std::string complaint;
  bool was_found = false;
  for (const std::string& name : candidates) {
    handle_ = open_library(name, (binds_now ? RTLD_NOW : RTLD_LAZY) | RTLD_LOCAL);
    if (handle_ != nullptr) return;
    // What is wrong with a library that is there says more than that another candidate is absent.
    const std::string words = dlerror();
    check_open_files(std::filesystem::path(name).filename(), words);
    const std::string absence = std::filesystem::path(name).filename().string() + ": cannot open shared object file";
    const bool is_found = words.find(absence) == std::string::npos;
    if (complaint.empty() || (is_found && !was_found)) complaint = words;
    was_found = was_found || is_found;
  }
  throw MachineError(explained(complaint));
}

void* SharedLibrary::address_of(const char* symbol) const {
  void* address = dlsym(handle_, symbol);
  if (address == nullptr) throw MachineError(std::string("a library is of another version: ") + dlerror());
  return address;
}

}  // namespace startile::detail
