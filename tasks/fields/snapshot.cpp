#include <startile/codelets/fields/bricks.hpp>
#include <startile/runtime/error.hpp>
#include <startile/tasks/fields/snapshot.hpp>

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

template <class T>
void read_box_as(const Field& field, const Cuboid& box, T* to) {
  constexpr Index most_cells = 1 << 20;
  const detail::Grain blocks{on_each_axis([&](int a) { return field.block[a] > 0 ? field.block[a] : box.end(a); })};
  const detail::Grain chunks{field.chunk, field.chunk_corner};
  std::vector<T> buffer;
  const auto copy = [&](const Cuboid& part) {
    buffer.resize(part.cells());
    field.read(part, {}, buffer.data());
    const Triple strides = dense_strides(part.size, field.order);
    T* corner = to + offset_of(part.from(box.first).first, dense_strides(box.size));
    for (Index z = 0; z < part.size[2]; ++z) {
      for (Index y = 0; y < part.size[1]; ++y) {
        const T* from = buffer.data() + offset_of({0, y, z}, strides);
        T* row = corner + offset_of({0, y, z}, dense_strides(box.size));
        for (Index x = 0; x < part.size[0]; ++x) row[x] = from[x * strides[0]];
      }
    }
  };
  detail::Bricks(box, blocks, field.order).for_each([&](const Cuboid& block) {
    detail::Bricks(block, std::max(most_cells, volume(field.chunk)), field.order, {}, chunks).for_each(copy);
  });
}

}  // namespace

void read_box(const Field& field, const Cuboid& box, void* to) {
  if (field.precision == Precision::float32) return read_box_as(field, box, static_cast<float*>(to));
  read_box_as(field, box, static_cast<double*>(to));
}

std::shared_ptr<Field> field_in_memory(const float* first, const Triple& strides) {
  return std::make_shared<Array<float>>(first, strides);
}

std::shared_ptr<Field> field_in_memory(const double* first, const Triple& strides) {
  return std::make_shared<Array<double>>(first, strides);
}

}  // namespace startile::fields
