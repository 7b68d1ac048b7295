#include <startile/runtime/error.hpp>
#include <startile/tasks/fields.hpp>

namespace startile::fields {

namespace {

template <class T>
class Array : public Field {
 public:
  Array(const T* first, const Triple& strides) : first_(first), strides_(strides) {
    if (first == nullptr) throw InputError("a field's array is null");
    precision = sizeof(T) == 4 ? Precision::float32 : Precision::float64;
    order = order_of({2, 2, 2}, strides);
    is_in_memory = std::ranges::min(strides) >= 0;
  }

  void read(const Cuboid& cells, const Triple& halo, void* to) const override {
    const Cuboid all = cells.grown(halo);
    const auto [i, j, k] = order;
    T* next = static_cast<T*>(to);
    for (Index z = 0; z < all.size[k]; ++z) {
      for (Index y = 0; y < all.size[j]; ++y) {
        const T* row = first_ + offset_of(all.first, strides_) + y * strides_[j] + z * strides_[k];
        for (Index x = 0; x < all.size[i]; ++x) *next++ = row[x * strides_[i]];
      }
    }
  }

  [[nodiscard]] std::optional<Loan> lend(const Cuboid& cells, const Triple& halo) const override {
    if (!is_in_memory) return {};
    return Loan{{std::shared_ptr<void>(), first_ + offset_of(cells.grown(halo).first, strides_)}, strides_};
  }

 private:
  const T* first_;
  Triple strides_;
};

}  // namespace

std::shared_ptr<Field> field_in_memory(const float* first, const Triple& strides) {
  return std::make_shared<Array<float>>(first, strides);
}

std::shared_ptr<Field> field_in_memory(const double* first, const Triple& strides) {
  return std::make_shared<Array<double>>(first, strides);
}

}  // namespace startile::fields
