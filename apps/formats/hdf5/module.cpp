// HDF5 serves one thread at a time. So it only fetches the gzip chunks of an image or a field, and each reader unpacks
// its own.
#include <fmt/format.h>
#include <libdeflate.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <numeric>
#include <optional>
#include <startile/apps/formats/digests.hpp>
#include <startile/apps/formats/hdf5/attributes.hpp>
#include <startile/apps/formats/hdf5/chunk_cache.hpp>
#include <startile/apps/formats/hdf5/file.hpp>
#include <startile/apps/formats/hdf5/sources.hpp>
#include <startile/runtime/cuboid.hpp>
#include <utility>

namespace startile::formats {

namespace {

using Sizes = std::vector<hsize_t>;
using Bytes = std::vector<std::byte>;

constexpr H5Z_filter_t lzf_filter = 32000;
/// HDF5 keeps some kilobytes for each chunk of one read.
constexpr hsize_t most_chunks_in_a_read = 128;

std::optional<Element> element_of(hid_t type, const std::string& name) {
  if (H5Tget_class(type) == H5T_FLOAT) return H5Tget_size(type) <= 4 ? Element::float32 : Element::float64;
  if (H5Tget_class(type) != H5T_COMPOUND || H5Tget_nmembers(type) != 2) return std::nullopt;
  std::size_t widest = 0;
  for (const char* part : {"r", "i"}) {
    const int member = H5Tget_member_index(type, part);
    if (member < 0 || H5Tget_member_class(type, member) != H5T_FLOAT) return std::nullopt;
    widest = std::max(widest, H5Tget_size(Handle(H5Tget_member_type(type, member), name)));
  }
  return widest == 2 ? Element::complex_float16 : Element::complex64;
}

hid_t type_in_memory(Element element, const std::string& name) {
  if (!is_complex(element)) return H5Tcopy(element == Element::float32 ? H5T_NATIVE_FLOAT : H5T_NATIVE_DOUBLE);
  const Handle part(H5Tcopy(H5T_NATIVE_FLOAT), name);
  if (element == Element::complex_float16) {
    H5Tset_fields(part, 15, 10, 5, 0, 10);
    H5Tset_size(part, 2);
    H5Tset_ebias(part, 15);
  }
  const hid_t pair = H5Tcreate(H5T_COMPOUND, bytes_in(element));
  H5Tinsert(pair, "r", 0, part);
  H5Tinsert(pair, "i", bytes_in(element) / 2, part);
  return pair;
}

template <Index width>
Bytes unshuffled(const Bytes& planes) {
  Bytes values(planes.size());
  const Index count = std::ssize(planes) / width;
  const std::byte* __restrict from = planes.data();
  std::byte* __restrict to = values.data();
  for (Index n = 0; n < count; ++n) {
    for (Index b = 0; b < width; ++b) to[n * width + b] = from[b * count + n];
  }
  return values;
}

class Array : public Hdf5Array {
 public:
  Array(hid_t file, const std::string& path, std::string name)
      : name_(std::move(name)), dataset_(H5Dopen2(file, path.c_str(), H5P_DEFAULT), name_), sources_(dataset_, name_) {
    const Handle stored(H5Dget_type(dataset_), name_);
    coding = sources_.coding();
    const bool is_packed_integer = H5Tget_class(stored) == H5T_INTEGER && (is_packed(dataset_) || coding.is_scaled());
    const std::optional<Element> known = is_packed_integer ? Element::float64 : element_of(stored, name_);
    if (!known) throw InputError(name_ + " does not hold floating-point numbers");
    const bool is_decoded = coding.is_scaled() || !coding.marks.empty();
    element = known == Element::complex_float16 && is_decoded ? Element::complex64 : *known;
    type_.emplace(type_in_memory(element, name_), name_);

    std::array<hsize_t, H5S_MAX_RANK> sides{};
    const int rank =
        std::max(0, H5Sget_simple_extent_dims(Handle(H5Dget_space(dataset_), name_), sides.data(), nullptr));
    shape.assign(sides.begin(), sides.begin() + rank);
    const Handle layout(H5Dget_create_plist(dataset_), name_);
    if (H5Pget_layout(layout) == H5D_CONTIGUOUS && H5Pget_external_count(layout) == 0) find_plain(file, stored);
    if (H5Pget_layout(layout) != H5D_CHUNKED || H5Pget_chunk(layout, rank, sides.data()) != rank) return;
    chunk.assign(sides.begin(), sides.begin() + rank);

    std::vector<H5Z_filter_t> filters(std::max(0, H5Pget_nfilters(layout)));
    for (std::size_t n = 0; n < filters.size(); ++n)
      filters[n] = H5Pget_filter2(layout, n, nullptr, nullptr, nullptr, 0, nullptr, nullptr);
    for (const H5Z_filter_t filter : filters) {
      if (H5Zfilter_avail(filter) <= 0)
        throw InputError(fmt::format("{} is compressed with HDF5 filter {}{}, whose plug-in is not on HDF5_PLUGIN_PATH",
                                     name_, filter, filter == lzf_filter ? " (LZF)" : ""));
    }
    is_shuffled_ = filters == std::vector{H5Z_FILTER_SHUFFLE, H5Z_FILTER_DEFLATE};
    is_plain_gzip_ = (is_shuffled_ || filters == std::vector{H5Z_FILTER_DEFLATE}) && H5Tequal(stored, *type_) > 0;
    // Such chunks are stored as they are, and their masks do not say so.
    if (unsigned options = 0;
        H5Pget_chunk_opts(layout, &options) < 0 || (options & H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS) != 0)
      is_plain_gzip_ = false;
    if ((rank == 2 || rank == 3) && !filters.empty()) cache_.emplace(1, 1);
  }

  [[nodiscard]] const Sources& sources() const { return sources_; }

  Index limit_memory(Index bytes) override {
    if (!cache_) return 0;
    // A reader holds a chunk packed, inflated and unshuffled.
    const Index each = chunk_bytes() + 256;
    const Index readers = std::clamp<Index>(bytes / each / 6, 1, 32);
    const Index kept = std::clamp<Index>(bytes / each - 3 * readers, 1, volume(chunk_counts()));
    cache_.emplace(kept, readers);
    return (kept + 3 * readers) * each;
  }

  void read(const std::vector<Index>& start, const std::vector<Index>& count, void* to) const override {
    const Sizes room(count.begin(), count.end());
    if (!cache_) {
      mark_as_unwritten(to, std::reduce(count.begin(), count.end(), Index{1}, std::multiplies()));
      return read_slab({start.begin(), start.end()}, room, room, Sizes(room.size()), to);
    }
    const Index width = bytes_in(element);
    const Cuboid wanted{as_xyz(start, 0), as_xyz(count, 1)};
    const Triple step = as_xyz(chunk, 1);
    const Triple first = on_each_axis([&](int a) { return wanted.first[a] / step[a]; });
    const Triple counts = on_each_axis([&](int a) { return ceil_div(wanted.end(a), step[a]) - first[a]; });
    for (Index n = 0; n < volume(counts); ++n) {
      const Triple place = on_each_axis([&](int a) { return first[a] + n / dense_strides(counts)[a] % counts[a]; });
      const Cuboid whole{on_each_axis([&](int a) { return place[a] * step[a]; }), step};
      const Cuboid part = whole.within(wanted);
      const auto copy = [&](const Bytes& values) {
        for (Index row = 0; row < part.size[1] * part.size[2]; ++row) {
          const Cuboid cell{{part.first[0], part.first[1] + row % part.size[1], part.first[2] + row / part.size[1]}};
          const auto byte_in = [&](const Cuboid& all) {
            return offset_of(cell.from(all.first).first, dense_strides(all.size)) * width;
          };
          std::memcpy(static_cast<std::byte*>(to) + byte_in(wanted), &values[byte_in(whole)], part.size[0] * width);
        }
      };
      cache_->visit(
          offset_of(place, dense_strides(chunk_counts())), [&] { return unpack(whole); }, copy);
    }
  }

 private:
  /// An image is one plane.
  static Triple as_xyz(const std::vector<Index>& indices, Index absent) {
    return on_each_axis([&](int a) { return a < std::ssize(indices) ? indices.rbegin()[a] : absent; });
  }
  [[nodiscard]] Sizes as_indices(const Triple& xyz) const { return {xyz.rend() - std::ssize(shape), xyz.rend()}; }

  [[nodiscard]] Index chunk_bytes() const { return volume(as_xyz(chunk, 1)) * bytes_in(element); }
  [[nodiscard]] Triple chunk_counts() const {
    return on_each_axis([&](int a) { return std::max<Index>(1, ceil_div(as_xyz(shape, 1)[a], as_xyz(chunk, 1)[a])); });
  }

  void find_plain(hid_t file, hid_t stored) {
    // A link may lead to another file, and a dataset that was never written has no storage.
    if (file_of(dataset_) != file_of(file) || H5Dget_storage_size(dataset_) == 0) return;
    const haddr_t offset = H5Dget_offset(dataset_);
    for (const hid_t type : {H5T_IEEE_F32LE, H5T_IEEE_F32BE, H5T_IEEE_F64LE, H5T_IEEE_F64BE}) {
      if (offset == HADDR_UNDEF || H5Tequal(stored, type) <= 0) continue;
      plain = {static_cast<Index>(offset), H5Tget_order(type) == H5T_ORDER_BE ? std::endian::big : std::endian::little};
    }
  }

  /// Sets the values that a read will leave if it finds nothing written there.
  void mark_as_unwritten(void* values, Index count) const {
    if (!sources_.may_skip_values()) return;
    if (is_complex(element)) std::memset(values, 0, count * bytes_in(element));
    if (element == Element::float32) std::fill_n(static_cast<float*>(values), count, NAN);
    if (element == Element::float64) std::fill_n(static_cast<double*>(values), count, double{NAN});
  }

  /// To `corner` in an array whose sides are `room`.
  void read_slab(Sizes start, Sizes count, const Sizes& room, Sizes corner, void* to) const {
    hsize_t chunks = 1;
    for (std::size_t a = chunk.size(); a-- > 0;) {
      chunks *= std::max<hsize_t>(1, count[a] / chunk[a]);
      if (chunks <= most_chunks_in_a_read) continue;
      const hsize_t half = count[a] / chunk[a] / 2 * chunk[a];
      const hsize_t rest = std::exchange(count[a], half) - half;
      read_slab(start, count, room, corner, to);
      start[a] += half;
      corner[a] += half;
      count[a] = rest;
      return read_slab(start, count, room, corner, to);
    }
    const auto lock = library_lock();
    const Handle from(H5Dget_space(dataset_), name_);
    const Handle memory(H5Screate_simple(static_cast<int>(room.size()), room.data(), nullptr), name_);
    if (H5Sselect_hyperslab(from, H5S_SELECT_SET, start.data(), nullptr, count.data(), nullptr) < 0 ||
        H5Sselect_hyperslab(memory, H5S_SELECT_SET, corner.data(), nullptr, count.data(), nullptr) < 0 ||
        H5Dread(dataset_, *type_, memory, from, H5P_DEFAULT, to) < 0) {
      refuse(name_);
    }
    sources_.check_still_open();
  }

  /// Empty for a chunk that was never written, or that skipped a filter.
  [[nodiscard]] Bytes packed_at(const Sizes& corner) const {
    const auto lock = library_lock();
    hsize_t size = 0;
    if (H5Dget_chunk_storage_size(dataset_, corner.data(), &size) < 0 || size == 0) return {};
    Bytes packed(size);
    std::uint32_t skipped = 0;
#if H5_VERSION_GE(2, 0, 0)
    std::size_t room = packed.size();
    if (H5Dread_chunk2(dataset_, H5P_DEFAULT, corner.data(), &skipped, packed.data(), &room) < 0) refuse(name_);
#else
    if (H5Dread_chunk(dataset_, H5P_DEFAULT, corner.data(), &skipped, packed.data()) < 0) refuse(name_);
#endif
    return skipped == 0 ? packed : Bytes();
  }

  [[nodiscard]] Bytes unpack(const Cuboid& whole) const {
    const Sizes corner = as_indices(whole.first);
    const Bytes packed = is_plain_gzip_ ? packed_at(corner) : Bytes();
    Bytes values(chunk_bytes());
    if (packed.empty()) {
      mark_as_unwritten(values.data(), whole.cells());
      read_slab(corner, as_indices(whole.within({{}, as_xyz(shape, 1)}).size), as_indices(whole.size),
                Sizes(corner.size()), values.data());
      return values;
    }
    const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> inflater(
        libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
    if (!inflater) throw std::bad_alloc();
    if (libdeflate_zlib_decompress(inflater.get(), packed.data(), packed.size(), values.data(), values.size(),
                                   nullptr) != LIBDEFLATE_SUCCESS) {
      std::string place;
      for (const hsize_t index : corner) place += (place.empty() ? "" : ", ") + std::to_string(index);
      throw InputError(fmt::format("cannot read {}: the chunk at [{}] is damaged", name_, place));
    }
    if (!is_shuffled_) return values;
    return bytes_in(element) == 8 ? unshuffled<8>(values) : unshuffled<4>(values);
  }

  std::string name_;
  Handle dataset_;
  Sources sources_;
  std::optional<Handle> type_;
  bool is_shuffled_ = false;
  bool is_plain_gzip_ = false;
  mutable std::optional<ChunkCache> cache_;
};

class File : public Hdf5File {
 public:
  explicit File(const char* path) : name_(path), file_(H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT), name_) {}

  [[nodiscard]] bool has(const std::string& path) const override {
    const auto lock = library_lock();
    return H5Lexists(file_, path.c_str(), H5P_DEFAULT) > 0;
  }

  [[nodiscard]] bool is_group(const std::string& path) const override {
    const auto lock = library_lock();
    return kind_of(path) == H5I_GROUP;
  }

  [[nodiscard]] bool has_values(const std::string& path) const override {
    const auto lock = library_lock();
    return form_of(path).values > 0;
  }

  [[nodiscard]] bool has_attribute(const std::string& path, const std::string& name) const override {
    const auto lock = library_lock();
    return H5Aexists_by_name(file_, path.c_str(), name.c_str(), H5P_DEFAULT) > 0;
  }

  [[nodiscard]] bool is_number(const std::string& path) const override {
    const auto lock = library_lock();
    const Form form = form_of(path);
    return (form.type == H5T_FLOAT || form.type == H5T_INTEGER) && form.values == 1;
  }

  [[nodiscard]] std::vector<std::string> real_arrays(int dimensions, Index most) const override {
    const auto lock = library_lock();
    std::vector<std::string> paths;
    const auto note = [](hid_t, const char* path, const H5L_info_t* link, void* list) -> herr_t {
      // A soft link only renames what is listed anyway.
      if (link->type != H5L_TYPE_SOFT) static_cast<std::vector<std::string>*>(list)->emplace_back(path);
      return 0;
    };
    if (H5Lvisit(file_, H5_INDEX_NAME, H5_ITER_INC, note, &paths) < 0) refuse(name_);
    std::erase_if(paths, [&](const std::string& path) {
      const Form form = form_of(path);
      const bool is_real = form.type == H5T_FLOAT || (form.type == H5T_INTEGER && form.is_packed);
      return !is_real || form.dimensions != dimensions || form.values == 0;
    });
    if (std::ssize(paths) > most)
      throw InputError(fmt::format("{} has more than {} such datasets: name one, as FILE:/PATH", name_, most));
    return paths;
  }

  [[nodiscard]] std::shared_ptr<Hdf5Array> array(const std::string& path) const override {
    const auto lock = library_lock();
    const auto opened = std::make_shared<Array>(file_, path, name_of(path));
    const Coding& coding = opened->coding;
    std::vector<double> settings(opened->shape.begin(), opened->shape.end());
    settings.insert(settings.end(), {coding.scale, coding.offset, coding.least, coding.most});
    settings.insert(settings.end(), coding.marks.begin(), coding.marks.end());
    record(opened->sources(), settings);
    return opened;
  }

  [[nodiscard]] std::vector<double> numbers(const std::string& path, Index most) const override {
    const auto lock = library_lock();
    const std::string name = name_of(path);
    const Handle dataset(H5Dopen2(file_, path.c_str(), H5P_DEFAULT), name);
    const Index count = H5Sget_simple_extent_npoints(Handle(H5Dget_space(dataset), name));
    if (count < 1 || count > most)
      throw InputError(fmt::format("{} has {} values, and must have from 1 to {}", name, count, most));
    const Sources sources(dataset, name);
    std::vector<double> values(count, NAN);
    if (H5Dread(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data()) < 0) refuse(name);
    sources.check_still_open();
    for (double& value : values) value = sources.coding().value_of(value);
    record(sources, values);
    return values;
  }

  [[nodiscard]] std::string text(const std::string& path, const std::string& attribute) const override {
    const auto lock = library_lock();
    const std::string name = name_of(path);
    std::string found = text_of(Handle(H5Dopen2(file_, path.c_str(), H5P_DEFAULT), name), attribute, name);
    usage_.hash = 31 * usage_.hash + std::hash<std::string>()(found);
    return found;
  }

  [[nodiscard]] Hdf5Usage usage() const override {
    const auto lock = library_lock();
    return usage_;
  }

 private:
  void record(const Sources& sources, const std::vector<double>& values) const {
    usage_.other_files.insert(sources.files().begin(), sources.files().end());
    usage_.other_files.erase(name_);
    usage_.hash = hash_of(values, usage_.hash);
  }

  struct Form {
    H5T_class_t type = H5T_NO_CLASS;  ///< For anything but a dataset.
    int dimensions = 0;
    Index values = 0;
    bool is_packed = false;
  };

  [[nodiscard]] H5I_type_t kind_of(const std::string& path) const {
    const hid_t object = has(path) ? H5Oopen(file_, path.c_str(), H5P_DEFAULT) : -1;
    return object < 0 ? H5I_BADID : H5Iget_type(Handle(object, name_));
  }

  [[nodiscard]] Form form_of(const std::string& path) const {
    if (kind_of(path) != H5I_DATASET) return {};
    const Handle dataset(H5Dopen2(file_, path.c_str(), H5P_DEFAULT), name_);
    const Handle space(H5Dget_space(dataset), name_);
    return {H5Tget_class(Handle(H5Dget_type(dataset), name_)), H5Sget_simple_extent_ndims(space),
            H5Sget_simple_extent_npoints(space), is_packed(dataset)};
  }

  /// Refuses one that is absent.
  [[nodiscard]] std::string name_of(const std::string& path) const {
    if (!has(path)) throw InputError(fmt::format("{} has no {}", name_, path));
    return name_ + ':' + path;
  }

  std::string name_;
  Handle file_;
  mutable Hdf5Usage usage_;
};

}  // namespace
}  // namespace startile::formats

[[gnu::visibility("default")]] void startile_open_hdf5(const char* path,
                                                       std::shared_ptr<startile::formats::Hdf5File>* file) {
  const auto lock = startile::formats::library_lock();
  *file = std::make_shared<startile::formats::File>(path);
}
