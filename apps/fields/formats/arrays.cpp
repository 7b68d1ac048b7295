// Raw files and NumPy's.
#include <startile/apps/fields/formats/readers.hpp>
#include <startile/apps/formats/npy.hpp>
#include <utility>

namespace startile::formats {

namespace fs = std::filesystem;

namespace {

/// The fields `names`, each `field_stride` elements after the one before.
StoredSnapshot array_snapshot(const Reading& reading, const fs::path& path, const RawLayout& array,
                              const Triple& strides, const std::vector<std::string>& names, Index field_stride) {
  const Triple ghosts = reading.options.ghosts.value_or(Triple{});
  StoredSnapshot stored{path, {}, {{names, interior_of(array.shape, ghosts, path, true), ghosts}, {}}};
  const Records records = whole_file(path, array.offset);
  for (Index n = 0; n < std::ssize(names); ++n) {
    stored.snapshot.fields.push_back(stored_field(reading.files.storage, records,
                                                  {array.precision, array.order, stored.snapshot.grid.size, strides,
                                                   n * field_stride + offset_of(ghosts, strides)}));
  }
  stored.paths.push_back(path);
  return stored;
}

std::string field_name(const Reading& reading, const fs::path& path) {
  return reading.options.name.empty() ? path.stem().string() : reading.options.name;
}

}  // namespace

StoredSnapshot open_raw(const Reading& reading, const fs::path& path, const RawLayout& raw) {
  const Index cells = volume(interior_of(raw.shape, {}, parameter("shape"), false));
  check_length(BinaryFile(path), raw.offset + cells * bytes_in(raw.precision),
               fmt::format("{}, {} and {}", parameter("shape"), parameter("dtype"), parameter("offset")));
  return array_snapshot(reading, path, raw, dense_strides(raw.shape), {field_name(reading, path)}, 0);
}

StoredSnapshot open_npy(const Reading& reading, const fs::path& path) {
  const BinaryFile file(path);
  const NpyHeader header = read_npy_header(file, false);
  const Place place{path};
  const std::vector<Index>& sides = header.shape;
  if (sides.size() != 3 && sides.size() != 4)
    place.refuse(fmt::format("it has {} dimensions, and must have 3, or 4 for several fields", sides.size()));
  const Index count = sides.size() == 4 ? sides[0] : 1;
  if (count < 1 || count > max_fields)
    place.refuse(fmt::format("its first index numbers {} fields, and there must be from 1 to {}", count, max_fields));
  const bool x_comes_first = reading.options.x_comes_first;
  const auto last_three = [](const std::vector<Index>& all) { return std::span(all).last(3); };
  interior_of(ArrayAxes(last_three(sides), last_three(sides), x_comes_first).shape, {}, path, false);
  check_npy_length(file, header);

  std::vector<Index> steps(sides.size());
  Index step = 1;
  for (std::size_t n = 0; n < sides.size(); ++n) {
    const std::size_t index = header.is_fortran_order ? n : sides.size() - 1 - n;
    steps[index] = std::exchange(step, step * sides[index]);
  }
  std::vector<std::string> names;
  for (Index n = 1; n <= count; ++n)
    names.push_back(sides.size() == 3 ? field_name(reading, path) : fmt::format("f{}", n));
  const ArrayAxes axes(last_three(sides), last_three(steps), x_comes_first);
  const auto precision = header.element == Element::float32 ? fields::Precision::float32 : fields::Precision::float64;
  return array_snapshot(reading, path, {axes.shape, precision, header.order, header.offset}, axes.strides, names,
                        steps[0]);
}

}  // namespace startile::formats
