// A Measurement Set's main table: opening it under a read lock, and wording its errors.
#pragma once

#include <casacore/casa/OS/Path.h>
#include <casacore/tables/Tables/ArrayColumn.h>
#include <casacore/tables/Tables/ColumnDesc.h>
#include <casacore/tables/Tables/Table.h>
#include <casacore/tables/Tables/TableDesc.h>
#include <casacore/tables/Tables/TableRecord.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <list>
#include <startile/apps/formats/radio/recording.hpp>
#include <startile/runtime/error.hpp>

namespace startile::formats {

namespace fs = std::filesystem;
namespace casa = casacore;

inline std::string first_line(const casa::AipsError& error) {
  const std::string text = error.what();
  return text.substr(0, std::min<std::size_t>(text.find('\n'), 300));
}

/// Opens a table for reading, and leaves its lock to `ReadLock`.
inline casa::Table open_unlocked(const std::string& path) {
  return casa::Table(path, casa::TableLock(casa::TableLock::NoLocking));
}

/// Takes part in casacore's locking, which is an fcntl lock on the first byte of table.lock. casacore's own read lock
/// would create and write that file. A table without the file, or on a file system without locks, counts as free.
class ReadLock {
 public:
  explicit ReadLock(const fs::path& table) : descriptor_(open((table / "table.lock").c_str(), O_RDONLY | O_CLOEXEC)) {}
  ReadLock(const ReadLock&) = delete;
  ReadLock& operator=(const ReadLock&) = delete;
  ~ReadLock() {
    if (descriptor_ >= 0) close(descriptor_);
  }

  /// False if another program is writing the table.
  [[nodiscard]] bool take() const {
    struct flock lock = first_byte(F_RDLCK);
    return fcntl(descriptor_, F_OFD_SETLK, &lock) == 0 || (errno != EAGAIN && errno != EACCES);
  }
  /// Whether anyone else holds a lock on the table, for reading or writing.
  [[nodiscard]] bool is_shared() const {
    struct flock lock = first_byte(F_WRLCK);
    return fcntl(descriptor_, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
  }

 private:
  static struct flock first_byte(short type) {
    struct flock lock = {};
    lock.l_type = type;
    lock.l_whence = SEEK_SET;
    lock.l_len = 1;
    return lock;
  }

  int descriptor_;
};

/// The main table, which its windows share.
class MainTable {
 public:
  explicit MainTable(const fs::path& path) : name_(path.string()), path_(casa_name(path)) {
    lock(path_);
    reading([&] { reopen(); });
    lock();
  }

  [[nodiscard]] const std::string& name() const { return name_; }
  [[noreturn]] void refuse(const std::string& message) const { throw InputError(name_ + ": " + message); }

  /// Keeps writers away from the table and from its parts.
  void lock() {
    if (locks_.empty()) lock(path_);
    for (const std::string& part : parts()) lock(part);
  }
  void unlock() { locks_.clear(); }
  /// Gives up the table and its locks, as it must before this process can lock it for writing.
  void close() {
    table = casa::Table();
    unlock();
  }
  /// Takes no lock.
  void reopen() { table = open_unlocked(path_); }

  /// The tables that hold the rows of a reference table or a multi-MS. A plain table has none.
  [[nodiscard]] std::vector<std::string> parts() const {
    std::vector<std::string> names;
    for (const casa::String& part : table.getPartNames(true)) {
      if (part != table.tableName()) names.push_back(part);
    }
    return names;
  }

  template <class Step>
  void reading(Step step) const {
    try {
      step();
    } catch (const casa::AipsError& error) {
      const std::string cause = first_line(error);
      if (std::string(error.what()).find("ysco") != std::string::npos) {
        refuse("it is compressed with Dysco, and casacore cannot load that plug-in: install Dysco");
      }
      refuse("it cannot be read, and may be damaged or truncated: " + cause);
    }
  }

  void require(const casa::Table& in, std::initializer_list<std::string> names) const {
    for (const std::string& name : names) {
      if (in.tableDesc().isColumn(name)) continue;
      const bool is_main = in.tableName() == table.tableName();
      refuse(fmt::format("{} has no column {}",
                         is_main ? "it" : "its table " + fs::path(in.tableName().c_str()).filename().string(), name));
    }
  }

  /// Of `column`, in the main table or in one of its parts.
  void require_visibilities(const casa::Table& in) const {
    const casa::ColumnDesc& description = in.tableDesc()[column];
    const bool is_complex = description.dataType() == casa::TpComplex || description.dataType() == casa::TpDComplex;
    if (!description.isArray() || !is_complex) refuse(fmt::format("its column {} does not hold visibilities", column));
  }

  [[nodiscard]] bool has_subtable(const std::string& name) const { return table.keywordSet().isDefined(name); }
  [[nodiscard]] casa::Table subtable(const std::string& name, std::initializer_list<std::string> columns,
                                     Index row) const {
    if (!has_subtable(name)) refuse("it has no table " + name);
    casa::Table found = table.keywordSet().asTable(name, casa::TableLock(casa::TableLock::NoLocking));
    require(found, columns);
    if (row < 0 || row >= static_cast<Index>(found.nrow()))
      refuse(fmt::format("its table {} has no row {}", name, row));
    return found;
  }

  [[nodiscard]] bool has_column() const { return table.tableDesc().isColumn(column); }
  [[nodiscard]] bool is_double() const {
    return has_column() && table.tableDesc()[column].dataType() == casa::TpDComplex;
  }

  casa::Table table;
  std::string column;

 private:
  /// casacore would expand a leading `~`.
  [[nodiscard]] std::string casa_name(const fs::path& path) const {
    std::string whole = fs::weakly_canonical(fs::absolute(path));
    if (casa::Path(whole).expandedName() != casa::String(whole))
      refuse("casacore takes the `$` in its path for a variable: rename it");
    return whole;
  }

  void lock(const std::string& folder) {
    if (!locks_.emplace_back(folder).take())
      refuse("another program is writing it, and holds its lock: run again once that program has closed it");
  }

  std::string name_;
  std::string path_;
  std::list<ReadLock> locks_;
};

}  // namespace startile::formats
