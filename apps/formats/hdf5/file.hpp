// HDF5 files, for reading. The library is slow to load, so the code behind these is a module of its own.
#pragma once

#include <bit>
#include <filesystem>
#include <memory>
#include <optional>
#include <set>
#include <startile/apps/formats/coding.hpp>
#include <string>

namespace startile::formats {

/// A dataset of floats, of compounds {r, i} of them, or of integers that are packed with a scale or an offset.
class Hdf5Array {
 public:
  virtual ~Hdf5Array() = default;

  /// Gives `count` stored values along each axis, densely and in the machine's byte order. The caller applies `coding`.
  /// A value that was never written and has no fill value is NaN, or 0 if it is complex. Any thread may call it.
  virtual void read(const std::vector<Index>& start, const std::vector<Index>& count, void* to) const = 0;
  /// Before any read. Returns the bytes that unpacking will take, which are more than these if a chunk is too large.
  virtual Index limit_memory(Index bytes) = 0;

  std::vector<Index> shape;
  std::vector<Index> chunk;            ///< Empty unless it is stored in chunks.
  Element element = Element::float32;  ///< As it is read: complex128 becomes complex64, and integers float64.
  Coding coding;

  struct Plain {
    Index offset;
    std::endian order;
  };
  std::optional<Plain> plain;  ///< If it lies in this file as one run of IEEE floats or doubles.
};

/// What has been taken from an HDF5 file so far.
struct Hdf5Usage {
  std::set<std::filesystem::path> other_files;  ///< The files that links and virtual datasets have led to.
  std::size_t hash = 0;  ///< A hash of the numbers that were read, and of the arrays' shapes and codings.
};

class Hdf5File {
 public:
  virtual ~Hdf5File() = default;

  [[nodiscard]] virtual bool has(const std::string& path) const = 0;
  [[nodiscard]] virtual bool is_group(const std::string& path) const = 0;
  /// Whether it is a dataset with at least one value.
  [[nodiscard]] virtual bool has_values(const std::string& path) const = 0;
  [[nodiscard]] virtual bool has_attribute(const std::string& path, const std::string& name) const = 0;
  /// Whether it is a dataset of one number.
  [[nodiscard]] virtual bool is_number(const std::string& path) const = 0;
  /// The paths, without the first slash, of all datasets of floats or packed integers that have this many dimensions
  /// and are not empty. It refuses more than `most`.
  [[nodiscard]] virtual std::vector<std::string> real_arrays(int dimensions, Index most) const = 0;
  [[nodiscard]] virtual std::shared_ptr<Hdf5Array> array(const std::string& path) const = 0;
  /// All the values of a dataset of any numbers, which must have from 1 to `most`. Missing ones are NaN.
  [[nodiscard]] virtual std::vector<double> numbers(const std::string& path, Index most) const = 0;
  /// Returns the string that a dataset holds, or its `attribute` if one is named. Returns "" if there is no such
  /// string.
  [[nodiscard]] virtual std::string text(const std::string& path, const std::string& attribute) const = 0;
  /// Returns what the calls of `array` and `numbers` have taken.
  [[nodiscard]] virtual Hdf5Usage usage() const = 0;
};

bool is_hdf5(const std::filesystem::path& path);
std::shared_ptr<Hdf5File> open_hdf5(const std::filesystem::path& path);

}  // namespace startile::formats

/// The module's entry.
extern "C" void startile_open_hdf5(const char* path, std::shared_ptr<startile::formats::Hdf5File>* file);
