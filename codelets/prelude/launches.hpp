// Compiles the `launch` of every listed codelet for one back end. A domain's gpu.cu and opencl.cpp each include this
// file, say what `launch` receives as its `device`, and instantiate the list:
//
//   Teams<DeviceCode> device_for(const auto& codelet, const Gpu& worker) { return {worker}; }  // Beside the codelets.
//   template struct startile::detail::Launches<Gpu, Codelets>;
#pragma once

#include <startile/runtime/worker.hpp>

namespace startile::detail {

template <class C, class W, class Args, class... Parameters>
void Launcher<C, W, void(Args, Parameters...)>::launch(const W& worker, const Args& args,
                                                       const ViewOn<W, Parameters>&... views) {
  C::launch(device_for(C{}, worker), args, views...);
}

using AnyFunction = void (*)();

template <class C, class W>
AnyFunction address_of_launch() {
  if constexpr (uses_launch<C>) {
    return reinterpret_cast<AnyFunction>(&Launcher<C, W>::launch);
  } else {
    return nullptr;
  }
}

template <class W, class List>
struct Launches;

/// C++ has no explicit instantiation over a list of types. Taking each function's address has the same effect: the
/// compiler must emit the function, and other files can link to it.
template <class W, class... Codelets>
struct Launches<W, CodeletList<Codelets...>> {
  static std::array<AnyFunction, sizeof...(Codelets)> addresses() { return {address_of_launch<Codelets, W>()...}; }
};

}  // namespace startile::detail
