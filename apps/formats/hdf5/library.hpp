// What all of the module's calls into HDF5 need.
#pragma once

#include <fmt/format.h>
#include <hdf5.h>

#include <mutex>
#include <startile/runtime/detail/system/open_files.hpp>
#include <startile/runtime/error.hpp>

namespace startile::formats {

/// Held around every call into HDF5, which would otherwise print its errors.
inline std::unique_lock<std::recursive_mutex> library_lock() {
  static std::recursive_mutex mutex;
  std::unique_lock lock(mutex);
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  return lock;
}

/// Call it straight after the failure.
[[noreturn]] inline void refuse(const std::string& name) {
  std::string cause = "it is damaged";
  const auto take_innermost = [](unsigned depth, const H5E_error2_t* error, void* text) -> herr_t {
    if (depth == 0 && error->desc != nullptr) *static_cast<std::string*>(text) = error->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, take_innermost, &cause);
  detail::check_open_files(name, cause);
  throw InputError(fmt::format("cannot read {}: {}", name, cause));
}

class Handle {
 public:
  Handle(hid_t id, const std::string& name) : id_(id) {
    if (id < 0) refuse(name);
  }
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() {
    const auto lock = library_lock();
    H5Idec_ref(id_);
  }
  operator hid_t() const { return id_; }

 private:
  hid_t id_;
};

}  // namespace startile::formats
