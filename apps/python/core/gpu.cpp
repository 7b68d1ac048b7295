// Arrays in a GPU's memory. Python holds their addresses and layouts, in _gpu.py. Each call here ends with the device
// idle.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <startile/apps/python/core/conversion.hpp>
#include <startile/apps/python/core/core.hpp>
#include <startile/runtime/detail/execution/gpu.hpp>
#include <startile/runtime/detail/execution/guest_gpu.hpp>
#include <startile/runtime/error.hpp>

namespace startile::python {

namespace {

namespace gpu = startile::detail::gpu;
using startile::detail::GuestGpu;

/// Keeps an array's memory: another library's, or our own.
struct Holder {
  nb::ndarray<nb::ro> theirs = {};
  std::shared_ptr<void> own = {};
};

/// An address, NumPy's kind and size of an element, and strides in bytes.
using Layout = std::tuple<std::uintptr_t, char, int, std::vector<Index>>;

// NOLINTNEXTLINE(performance-no-int-to-ptr)
char* pointer_to(std::uintptr_t address) { return reinterpret_cast<char*>(address); }

/// DLPack's number for this flavour's devices, or 0.
int device_type() {
  return !gpu::kind() ? 0 : gpu::kind() == Kind::cuda ? nb::device::cuda::value : nb::device::rocm::value;
}

void on_device(int device, const std::function<void()>& step) {
  const WithoutGil released;
  gpu::on_device(device, [&] {
    step();
    gpu::wait_for_all();
  });
}

/// Takes over a library's array, and waits for whatever is still writing it, on any stream.
nb::tuple take(const nb::object& value, int device) {
  nb::object capsule;
  on_device(device, [&] {
    // PyTorch exports a tensor only while its device is the current one.
    const nb::gil_scoped_acquire acquire;
    capsule = value.attr("__dlpack__")();
  });
  const auto array = nb::cast<nb::ndarray<nb::ro>>(capsule);
  const std::vector<Index> shape(array.shape_ptr(), array.shape_ptr() + array.ndim());
  const std::vector<Index> strides(array.stride_ptr(), array.stride_ptr() + array.ndim());
  return nb::make_tuple(Holder{array}, reinterpret_cast<std::uintptr_t>(array.data()), array.dtype().code,
                        array.dtype().bits, shape, strides);
}

nb::tuple allocate(int device, Index bytes) {
  Holder holder;
  on_device(device, [&] { holder.own = GuestGpu().allocate(bytes); });
  return nb::make_tuple(holder, reinterpret_cast<std::uintptr_t>(holder.own.get()));
}

/// As a DLPack capsule. The strides count elements.
nb::ndarray<> offer(const nb::object& owner, std::uintptr_t address, std::uint8_t code, std::uint8_t bits,
                    const std::vector<std::size_t>& shape, const std::vector<Index>& strides, int device) {
  return {pointer_to(address), shape.size(),    shape.data(),  owner,
          strides.data(),      {code, bits, 1}, device_type(), device};
}

void transfer(int device, std::uintptr_t to, std::uintptr_t from, Index bytes) {
  on_device(device, [&] { GuestGpu().copy(nullptr, pointer_to(to), pointer_to(from), bytes); });
}

Strided strided(const Layout& layout) {
  const auto& [address, kind, bytes, steps] = layout;
  Strided own{pointer_to(address), kind, bytes};
  std::ranges::copy(steps, own.steps);
  return own;
}

/// Returns whether all values were within the limit.
bool convert(int device, const std::vector<Index>& shape, const Layout& from, const Layout& to,
             const std::optional<Layout>& mask, bool keeps_finite_only, std::optional<double> limit) {
  if (shape.size() > most_axes) throw InputError("an array on a GPU may have up to 8 dimensions");
  Conversion c{narrow(std::ssize(shape)), {}, 1, strided(from), strided(to), mask ? strided(*mask) : Strided(),
               keeps_finite_only};
  for (int axis = 0; axis < c.axes; ++axis) c.count *= c.shape[axis] = shape[axis];
  if (c.count == 0) return true;
  int is_beyond = 0;
  on_device(device, [&] {
    const GuestGpu guest;
    const std::shared_ptr<void> flag = limit ? guest.allocate(sizeof is_beyond) : nullptr;
    if (flag) guest.copy(nullptr, flag.get(), &is_beyond, sizeof is_beyond);
    c.limit = limit.value_or(0);
    c.is_beyond = static_cast<int*>(flag.get());
    if constexpr (startile::detail::has_gpu_kernels) launch(c);
    gpu::check_launch();
    if (flag) guest.copy(nullptr, &is_beyond, flag.get(), sizeof is_beyond);
  });
  return is_beyond == 0;
}

}  // namespace

void bind_gpu(nb::module_& module) {
  const nb::class_<Holder> holder(module, "Holder");
  module.def("gpu_type", device_type);
  module.def("gpu_take", take);
  module.def("gpu_allocate", allocate);
  module.def("gpu_offer", offer, nb::rv_policy::reference);
  module.def("gpu_transfer", transfer);
  module.def("gpu_convert", convert, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(),
             nb::arg().none());
}

}  // namespace startile::python
