// Fields that lie in files as plain numbers, in equal blocks.
#pragma once

#include <atomic>
#include <list>
#include <mutex>
#include <startile/apps/fields/formats/snapshots.hpp>
#include <startile/apps/formats/binary.hpp>

namespace startile::formats {

/// The things that were opened last, since a time series has more files than a process may hold.
template <class T>
class Recent {
 public:
  explicit Recent(std::size_t capacity) : capacity_(capacity) {}

  template <class Open>
  std::shared_ptr<T> get(const std::string& name, Open open) {
    const std::scoped_lock lock(mutex_);
    const auto at = std::ranges::find(held_, name, &Entry::first);
    if (at != held_.end()) held_.splice(held_.begin(), held_, at);
    if (at == held_.end()) held_.emplace_front(name, open());
    if (held_.size() > capacity_) held_.pop_back();
    return held_.front().second;
  }

 private:
  using Entry = std::pair<std::string, std::shared_ptr<T>>;
  std::size_t capacity_;
  std::mutex mutex_;
  std::list<Entry> held_;
};

class Hdf5Array;

/// What all the fields of a job share.
class Storage {
 public:
  static constexpr std::size_t most_arrays = 12;
  Recent<BinaryFile> files{64};
  Recent<Hdf5Array> arrays{most_arrays};
  bool may_map = true;
  std::atomic<Index> bytes_read = 0;
  std::atomic<const std::string*> lost = nullptr;  ///< The path of a record whose mapped cells turned to zeros.
};

/// A run of bytes that may lie in several pieces of a file, as a Fortran record does.
struct Record {
  struct Piece {
    Index start = 0;   ///< In the record.
    Index offset = 0;  ///< In the file.
  };
  std::string path;
  std::vector<Piece> pieces = {{}};
  Index bytes = 0;

  void read(const BinaryFile& file, Index start, Index count, void* to) const;
  /// Where these bytes are in the file, if they lie in one piece.
  [[nodiscard]] std::optional<Index> offset_of(Index start, Index count) const;
};

struct BlockLayout {
  fields::Precision precision = fields::Precision::float64;
  std::endian order = std::endian::little;
  Triple block = {};    ///< Without ghosts.
  Triple strides = {};  ///< In elements.
  Index first = 0;      ///< The element of each record that is the first interior cell.
  Triple counts = {1, 1, 1};
};

using Records = std::shared_ptr<const std::vector<Record>>;

/// A record for each block, with x fastest.
std::shared_ptr<const fields::Field> stored_field(std::shared_ptr<Storage> storage, Records records,
                                                  const BlockLayout& layout);
/// One block, from this byte of a file on.
Records whole_file(const std::filesystem::path& path, Index offset);

/// Consecutive numbers of a record, widened.
std::vector<double> numbers_in(const BinaryFile& file, const Record& record, Index count, fields::Precision precision,
                               std::endian order);

}  // namespace startile::formats
