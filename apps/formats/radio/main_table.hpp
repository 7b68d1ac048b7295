// A Measurement Set's main table: opening it, wording its errors, and adding a column safely.
#pragma once

#include <casacore/casa/Containers/Record.h>
#include <casacore/casa/OS/Path.h>
#include <casacore/tables/DataMan/TiledShapeStMan.h>
#include <casacore/tables/Tables/ArrColDesc.h>
#include <casacore/tables/Tables/ArrayColumn.h>
#include <casacore/tables/Tables/Table.h>
#include <casacore/tables/Tables/TableDesc.h>
#include <casacore/tables/Tables/TableRecord.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <optional>
#include <set>
#include <startile/apps/formats/radio/recording.hpp>
#include <startile/runtime/error.hpp>
#include <startile/runtime/view.hpp>

namespace startile::formats {

namespace fs = std::filesystem;
namespace casa = casacore;

/// A set's list of files and columns, to go back to if a new column cannot be made.
class SavedTable {
 public:
  /// `lock` is table.lock, which is kept open since closing it would give up the lock.
  SavedTable(fs::path folder, std::fstream& lock)
      : folder_(std::move(folder)),
        files_(fs::directory_iterator(folder_), fs::directory_iterator()),
        lock_(lock),
        description_(contents_of(std::fstream(folder_ / "table.dat"))),
        counters_(contents_of(lock)) {}

  void restore() const {
    std::error_code ignored;
    for (const fs::path& file :
         std::set<fs::path>(fs::directory_iterator(folder_, ignored), fs::directory_iterator())) {
      if (files_.count(file) == 0) fs::remove(file, ignored);
    }
    std::fstream description(folder_ / "table.dat");
    put_back("table.dat", description, description_);
    put_back("table.lock", lock_, counters_);
  }

 private:
  static std::string contents_of(const std::fstream& file) {
    file.rdbuf()->pubseekpos(0);
    return {std::istreambuf_iterator<char>(file.rdbuf()), {}};
  }

  /// In place, so it needs no new room.
  void put_back(const char* name, std::fstream& file, const std::string& contents) const {
    if (contents_of(file) == contents) return;
    file.seekp(0) << contents << std::flush;
    std::error_code ignored;
    fs::resize_file(folder_ / name, contents.size(), ignored);
  }

  fs::path folder_;
  std::set<fs::path> files_;
  std::fstream& lock_;
  std::string description_;
  std::string counters_;
};

/// The main table, which its windows share.
class MainTable {
 public:
  MainTable(const fs::path& path, Guards guards) : name_(path.string()), path_(casa_name(path)), guards_(guards) {
    reading([&] { table = casa::Table(path_, casa::TableLock(casa::TableLock::NoLocking)); });
  }
  MainTable(const MainTable&) = delete;
  MainTable& operator=(const MainTable&) = delete;
  ~MainTable() {
    if (before_) abandon();
    guards_.as_one_step([&] { table = casa::Table(); });
  }

  [[noreturn]] void refuse(const std::string& message) const { throw InputError(name_ + ": " + message); }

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

  template <class Step>
  void writing(Step step) {
    try {
      if (is_abandoned_) throw MachineError("cannot write to " + name_);
      if (!table.isWritable()) begin_writing();
      step();
    } catch (const casa::AipsError& error) {
      abandon();
      // After a short write, casacore gives whatever cause is left from an earlier call.
      const bool is_short = first_line(error).find("write error") != std::string::npos;
      throw MachineError(
          fmt::format("cannot write to {}: {}", name_,
                      is_short ? "a write fell short, as on a full disk or past a quota or a limit on file size"
                               : first_line(error)));
    }
  }

  /// After the last write. Only now does the set list a new column.
  void commit() {
    writing([&] { save(); });
    // NFS reports a full disk as a file is closed, which casacore ignores.
    std::error_code ignored;
    for (const auto& entry : fs::directory_iterator(path_, ignored)) {
      if (entry.path().filename() == "table.lock") continue;  // Closing it would give up the lock.
      const int descriptor = open(entry.path().c_str(), O_WRONLY | O_CLOEXEC | O_NONBLOCK);
      if (descriptor >= 0 && close(descriptor) != 0)
        throw MachineError(fmt::format("cannot write to {}: {}", name_, std::strerror(errno)));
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

  void check_writable() const {
    std::error_code ignored;
    bool is_writable = access(name_.c_str(), W_OK) == 0 && casa::Table::isWritable(path_);
    for (const auto& entry : fs::directory_iterator(name_, ignored)) {
      if (entry.is_regular_file(ignored)) is_writable = is_writable && access(entry.path().c_str(), W_OK) == 0;
    }
    if (!is_writable) refuse("it is not writable, and visibilities are written in place");
    if (table.getPartNames(true).size() != 1 || !table.isRootTable())
      refuse("it only refers to other sets: name those to write to them");
  }

  casa::Table table;
  std::string column;
  std::vector<bool> is_chosen;  ///< For each row, when writing.

 private:
  /// casacore would expand a leading `~`.
  [[nodiscard]] std::string casa_name(const fs::path& path) const {
    std::string whole = fs::weakly_canonical(fs::absolute(path));
    if (casa::Path(whole).expandedName() != casa::String(whole))
      refuse("casacore takes the `$` in its path for a variable: rename it");
    return whole;
  }

  static std::string first_line(const casa::AipsError& error) {
    const std::string text = error.what();
    return text.substr(0, std::min<std::size_t>(text.find('\n'), 300));
  }

  /// The first change to the set. Afterwards the column has a cell in each chosen row, and if it is new, in every row.
  void begin_writing() {
    check_room();
    try_description();
    table = casa::Table();
    try {
      table = casa::Table(path_, casa::TableLock(casa::TableLock::PermanentLocking), casa::Table::Update);
    } catch (const casa::AipsError& error) {
      refuse("it cannot be opened for writing; another program may hold its lock: " + first_line(error));
    }
    const casa::TableColumn flags(table, "FLAG");
    const bool is_new = !has_column();
    lock_file_.open(fs::path(path_) / "table.lock");
    if (is_new) {
      before_.emplace(path_, lock_file_);
      add_column(flags);
    }
    const auto fill = is_double() ? &MainTable::fill_cells<casa::DComplex> : &MainTable::fill_cells<casa::Complex>;
    for (casa::rownr_t row = 0; row < table.nrow();) {
      if (is_new) {
        (this->*fill)(flags, true, row);
        continue;
      }
      // An old column may share its files with others, and they must list the cells that it gains.
      guards_.as_one_step([&] {
        before_.emplace(path_, lock_file_);
        if ((this->*fill)(flags, false, row)) save();
        before_.reset();
      });
    }
  }

  void save() {
    guards_.as_one_step([&] {
      table.flush();
      before_.reset();
      new_files_.reset();
    });
  }

  /// casacore rewrites table.dat as it closes a writable table, and aborts if it cannot. Only a trial shows a quota.
  void try_description() const {
    std::error_code unknown;
    const auto bytes = static_cast<off_t>(fs::file_size(fs::path(path_) / "table.dat", unknown));
    if (unknown) return;
    int failure = 0;
    guards_.as_one_step([&] {
      std::string name = fs::path(path_) / "trial-XXXXXX";
      const int descriptor = mkostemp(name.data(), O_CLOEXEC);
      failure = descriptor < 0 ? errno : posix_fallocate(descriptor, 0, bytes);
      if (descriptor < 0) return;
      close(descriptor);
      unlink(name.c_str());
    });
    if (failure == ENOSPC || failure == EDQUOT || failure == EFBIG)
      throw MachineError(fmt::format("cannot write to {}: {}", name_, std::strerror(failure)));
  }

  void check_room() const {
    const bool is_new = !has_column();
    std::uintmax_t bytes = 0;
    const casa::TableColumn flags(table, "FLAG");
    const casa::TableColumn cells(table, is_new ? "FLAG" : column);
    for (casa::rownr_t row = 0; row < table.nrow(); ++row) {
      const bool is_added = is_new ? flags.isDefined(row) : is_chosen[row] && !cells.isDefined(row);
      if (is_added) bytes += flags.shape(row).product() * (is_double() ? 16 : 8);
    }
    std::error_code unknown;
    const std::uintmax_t free = fs::space(path_, unknown).available;
    if (bytes == 0 || unknown || bytes + (1 << 20) <= free) return;
    throw MachineError(fmt::format("cannot write to {}: {} needs {} MiB, and the disk has {}", name_, column,
                                   (bytes >> 20) + 2, free >> 20));
  }

  /// casacore would save a table in whatever state a failure left it, so this one is never closed.
  void abandon() {
    static auto* const never_closed = new std::vector<casa::Table>;
    never_closed->push_back(table);
    is_abandoned_ = true;
    guards_.as_one_step([&] {
      if (before_) before_->restore();
      before_.reset();
      new_files_.reset();
    });
  }

  void add_column(const casa::TableColumn& flags) {
    const casa::IPosition shape = flags.shape(std::find(is_chosen.begin(), is_chosen.end(), true) - is_chosen.begin());
    bool is_uniform = true;
    for (casa::rownr_t row = 0; row < table.nrow() && is_uniform; ++row) {
      is_uniform = flags.isDefined(row) && flags.shape(row).isEqual(shape);
    }
    std::string manager = "Tiled" + column;
    const casa::Record managers = table.dataManagerInfo();
    for (casa::uInt k = 0; k < managers.nfields(); ++k) {
      if (managers.subRecord(static_cast<int>(k)).asString("NAME") == casa::String(manager)) manager += "_";
    }
    const casa::IPosition tile(3, shape[0], shape[1], std::max<ssize_t>(1, (1 << 15) / shape.product()));
    using Description = casa::ArrayColumnDesc<casa::Complex>;
    guards_.as_one_step([&] {
      table.addColumn(is_uniform ? Description(column, shape, casa::ColumnDesc::FixedShape) : Description(column, 2),
                      casa::TiledShapeStMan(manager, tile));
      new_files_ = guards_.provisional(table.findDataManager(column, true)->fileName().c_str());
    });
  }

  /// Moves `row` on by a short while's work, and returns whether it made any cell.
  template <class Complex>
  bool fill_cells(const casa::TableColumn& flags, bool is_new, casa::rownr_t& row) {
    casa::ArrayColumn<Complex> cells(table, column);
    Index made = 0;
    for (const casa::rownr_t end = std::min(row + (1 << 18), table.nrow()); row < end && made < 1 << 23; ++row) {
      if (is_chosen[row] ? cells.isDefined(row) : !is_new || !flags.isDefined(row)) continue;
      const casa::IPosition shape = flags.shape(row);
      is_chosen[row] ? cells.setShape(row, shape) : cells.put(row, casa::Array<Complex>(shape, Complex()));
      made += shape.product();
    }
    return made > 0;
  }

  std::string name_;
  std::string path_;
  Guards guards_;
  bool is_abandoned_ = false;
  std::fstream lock_file_;
  std::optional<SavedTable> before_;  // These two last until a new column, or an old one's new cells, are saved.
  std::shared_ptr<void> new_files_;
};

}  // namespace startile::formats
