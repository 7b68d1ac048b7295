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
#include <map>
#include <startile/apps/radio/formats/recording.hpp>
#include <startile/runtime/detail/system/open_files.hpp>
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
  explicit ReadLock(const fs::path& table) : descriptor_(open((table / "table.lock").c_str(), O_RDONLY | O_CLOEXEC)) {
    if (descriptor_ < 0) startile::detail::check_open_files(table);
  }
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

/// The name by which casacore finds a table. casacore would expand a leading `~`, and `$NAME` anywhere if that variable
/// is set. So the name is absolute, and reaches a folder above the table that has a `$` through a descriptor that stays
/// open.
inline std::string casa_name(const fs::path& path) {
  const fs::path whole = fs::weakly_canonical(fs::absolute(path));
  if (casa::Path(whole.string()).expandedName() == casa::String(whole.string())) return whole;
  // casacore follows the last link in a table's name, and would expand what that link leads to.
  if (const casa::String own = '/' + whole.filename().string(); casa::Path(own).expandedName() != own)
    throw InputError(path.string() +
                     ": casacore takes the `$` in this name for a variable that is set: rename the set");
  fs::path folder = whole.parent_path();
  while (folder.filename().string().find('$') == std::string::npos) folder = folder.parent_path();
  static std::map<fs::path, int> descriptors;
  if (descriptors.count(folder) == 0) {
    const int descriptor = open(folder.c_str(), O_PATH | O_CLOEXEC);
    if (descriptor < 0) startile::detail::check_open_files(path);
    descriptors[folder] = descriptor;
  }
  return fmt::format("/proc/self/fd/{}{}", descriptors[folder], whole.string().substr(folder.string().size()));
}

/// The main table, which its windows share. One thread at a time may use all the tables of a process.
class MainTable {
 public:
  /// A table that is only read may be closed between its uses. It keeps its lock.
  MainTable(const fs::path& path, bool is_only_read)
      : name_(path.string()), path_(casa_name(path)), is_only_read_(is_only_read) {
    lock(path_);
    explaining_errors([&] { reopen(); });
    lock();
  }
  MainTable(const MainTable&) = delete;
  MainTable& operator=(const MainTable&) = delete;
  ~MainTable() { recently_read().remove(this); }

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

  /// Runs a step that uses `table`.
  template <class Step>
  void reading(Step step) {
    explaining_errors([&] {
      if (is_only_read_) make_recent();
      step();
    });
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
  template <class Step>
  void explaining_errors(Step step) const {
    try {
      step();
    } catch (const casa::AipsError& error) {
      startile::detail::check_open_files(name_, error.what());
      const std::string cause = first_line(error);
      if (std::string(error.what()).find("ysco") != std::string::npos) {
        refuse("it is compressed with Dysco, and casacore cannot load that plug-in: install Dysco");
      }
      refuse("it cannot be read, and may be damaged or truncated: " + cause);
    }
  }

  /// The open tables that are only read, with the latest first.
  static std::list<MainTable*>& recently_read() {
    static std::list<MainTable*> tables;
    return tables;
  }

  /// An open table holds some 30 files and megabytes of caches, so only the few latest stay open.
  void make_recent() {
    constexpr std::size_t most_open = 4;
    std::list<MainTable*>& tables = recently_read();
    tables.remove(this);
    tables.push_front(this);
    if (tables.size() > most_open) {
      tables.back()->table = casa::Table();
      tables.pop_back();
    }
    if (table.isNull()) reopen();
  }

  void lock(const std::string& folder) {
    if (!locks_.emplace_back(folder).take())
      refuse("another program is writing it, and holds its lock: run again once that program has closed it");
  }

  std::string name_;
  std::string path_;
  bool is_only_read_;
  std::list<ReadLock> locks_;
};

}  // namespace startile::formats
