#include <startile/apps/fields/formats/storage.hpp>

namespace startile::formats {

namespace {

class StoredField : public fields::Field {
 public:
  StoredField(std::shared_ptr<Storage> storage, Records records, const BlockLayout& layout)
      : storage_(std::move(storage)),
        records_(std::move(records)),
        layout_(layout),
        width_(bytes_in(layout.precision)) {
    precision = layout.precision;
    order = order_of({2, 2, 2}, layout.strides);
    block = layout.block;
  }

  void read(const Cuboid& cells, const Triple& halo, void* to) const override {
    const Part part = part_of(cells, halo);
    const auto fetch = [&](Index first, Index count, std::byte* into) {
      part.record.read(*part.file, first * width_, count * width_, into);
      storage_->bytes_read += count * width_;
    };
    const auto copy = width_ == 4 ? copy_numbers<4> : copy_numbers<8>;
    const bool swaps = layout_.order != std::endian::native;
    auto* next = static_cast<std::byte*>(to);
    if (part.span == volume(part.size)) {
      fetch(part.first, part.span, next);
      return copy(next, part.span, swaps, next, 1);
    }

    // Rows come through a window, which reads across gaps that cost less than another call.
    const auto [i, j, k] = order;
    const Triple& strides = layout_.strides;
    const Index row_span = (part.size[i] - 1) * strides[i] + 1;
    const Index plane_span = (part.size[j] - 1) * strides[j] + row_span;
    const Index small_gap = 4096 / width_;
    const bool joins_rows = part.size[j] == 1 || strides[j] - row_span <= small_gap;
    const bool joins_planes = joins_rows && strides[k] - plane_span <= small_gap;
    std::array<std::byte, 1 << 16> window;
    const Index room = std::ssize(window) / width_;
    const Index longest = (room - 1) / strides[i] + 1;
    Index held_first = 0;
    Index held_end = 0;
    for (Index z = 0; z < part.size[k]; ++z) {
      for (Index y = 0; y < part.size[j]; ++y) {
        const Index plane = part.first + z * strides[k];
        const Index row = plane + y * strides[j];
        const Index end = joins_planes ? part.first + part.span : joins_rows ? plane + plane_span : row + row_span;
        for (Index x = 0; x < part.size[i]; x += longest) {
          const Index count = std::min(longest, part.size[i] - x);
          const Index first = row + x * strides[i];
          if (first + (count - 1) * strides[i] >= held_end) {
            held_first = first;
            held_end = std::min(end, first + room);
            fetch(first, held_end - first, window.data());
          }
          copy(window.data() + (first - held_first) * width_, count, swaps, next, strides[i]);
          next += count * width_;
        }
      }
    }
  }

  [[nodiscard]] std::optional<fields::Loan> lend(const Cuboid& cells, const Triple& halo) const override {
    constexpr Index worth_mapping = 1 << 18;
    if (!storage_->may_map) return {};
    const Part part = part_of(cells, halo);
    const Index bytes = part.span * width_;
    if (layout_.order != std::endian::native || part.span > 2 * volume(part.size) || bytes < worth_mapping) return {};
    const std::optional<Index> offset = part.record.offset_of(part.first * width_, bytes);
    const auto on_loss = [storage = storage_, path = &part.record.path] { storage->lost = path; };
    std::shared_ptr<const void> mapped = offset ? part.file->map(*offset, bytes, on_loss) : nullptr;
    if (!mapped) return {};
    storage_->bytes_read += bytes;
    return fields::Loan{std::move(mapped), layout_.strides};
  }

 private:
  struct Part {
    const Record& record;
    std::shared_ptr<BinaryFile> file;
    Triple size;
    Index first;  ///< These two are in elements.
    Index span;
  };

  [[nodiscard]] Part part_of(const Cuboid& cells, const Triple& halo) const {
    const Triple place = on_each_axis([&](int a) { return cells.first[a] / block[a]; });
    const Cuboid all = cells.from(on_each_axis([&](int a) { return place[a] * block[a]; })).grown(halo);
    const Record& record = (*records_)[offset_of(place, dense_strides(layout_.counts))];
    return {record, storage_->files.get(record.path, [&] { return std::make_shared<BinaryFile>(record.path); }),
            all.size, layout_.first + offset_of(all.first, layout_.strides), span_of(all.size, layout_.strides)};
  }

  std::shared_ptr<Storage> storage_;
  Records records_;
  BlockLayout layout_;
  Index width_;
};

}  // namespace

void Record::read(const BinaryFile& file, Index start, Index count, void* to) const {
  auto piece = std::ranges::upper_bound(pieces, start, {}, &Piece::start) - 1;
  for (Index done = 0; done < count; ++piece) {
    const Index end = piece + 1 == pieces.end() ? count : std::min(count, (piece + 1)->start - start);
    file.read(piece->offset + start + done - piece->start, end - done, static_cast<std::byte*>(to) + done);
    done = end;
  }
}

std::optional<Index> Record::offset_of(Index start, Index count) const {
  const auto next = std::ranges::upper_bound(pieces, start, {}, &Piece::start);
  if (next != pieces.end() && next->start < start + count) return {};
  return (next - 1)->offset + start - (next - 1)->start;
}

std::shared_ptr<const fields::Field> stored_field(std::shared_ptr<Storage> storage, Records records,
                                                  const BlockLayout& layout) {
  return std::make_shared<StoredField>(std::move(storage), std::move(records), layout);
}

Records whole_file(const std::filesystem::path& path, Index offset) {
  return std::make_shared<std::vector<Record>>(1, Record{path, {{0, offset}}});
}

std::vector<double> numbers_in(const BinaryFile& file, const Record& record, Index count, fields::Precision precision,
                               std::endian order) {
  const Index width = bytes_in(precision);
  std::vector<std::byte> bytes(count * width);
  record.read(file, 0, count * width, bytes.data());
  std::vector<double> numbers;
  for (const std::byte* at = bytes.data(); at < bytes.data() + bytes.size(); at += width) {
    numbers.push_back(width == 4 ? from_bytes<float>(at, order) : from_bytes<double>(at, order));
  }
  return numbers;
}

Index SnapshotFiles::bytes_read() const { return storage->bytes_read; }

void SnapshotFiles::check_reads() const {
  if (const std::string* path = storage->lost)
    throw MachineError(fmt::format("cannot read {}: a part of it was lost in the middle of the job", *path));
}

}  // namespace startile::formats
