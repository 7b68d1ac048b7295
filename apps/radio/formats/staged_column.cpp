#include <casacore/casa/Arrays/ArrayMath.h>
#include <casacore/casa/Containers/Record.h>
#include <casacore/tables/DataMan/TiledShapeStMan.h>
#include <casacore/tables/Tables/ArrColDesc.h>

#include <cstdio>
#include <cstring>
#include <startile/apps/radio/formats/staged_column.hpp>
#include <utility>

namespace startile::formats {

namespace {

bool has_cell(const casa::TableColumn& column, casa::rownr_t row) {
  return column.isDefined(row) && column.shape(row).product() > 0;
}

template <class Complex>
void put_cells(casa::ArrayColumn<Complex> column, const casa::RefRows& rows,
               const std::optional<casa::Slicer>& channels, const casa::Array<Complex>& values) {
  channels ? column.putColumnCells(rows, *channels, values) : column.putColumnCells(rows, values);
}

template <class Complex>
casa::ColumnDesc described(const std::string& name, const std::string& comment, const casa::IPosition& fixed_shape) {
  using Description = casa::ArrayColumnDesc<Complex>;
  return fixed_shape.empty() ? Description(name, comment, 2)
                             : Description(name, comment, fixed_shape, casa::ColumnDesc::FixedShape);
}

}  // namespace

StagedColumn::StagedColumn(const MainTable& set, const casa::Table& part, Services services)
    : name_(set.name()),
      path_(part.tableName()),
      column_(set.column),
      services_(services),
      is_new_(!part.tableDesc().isColumn(column_)),
      is_chosen_(part.nrow()),
      access_(path_) {
  bool is_writable = access(path_.c_str(), W_OK) == 0 && casa::Table::isWritable(path_);
  for (const fs::path& file : files_in(path_)) {
    if (std::error_code ignored; fs::is_regular_file(file, ignored) && access(file.c_str(), W_OK) != 0)
      is_writable = false;
  }
  const std::string subject = path_ == set.table.tableName().c_str() ? "it" : "its part " + path_;
  if (!is_writable) set.refuse(subject + " is not writable, and visibilities are written in place");
  set.require(part, {"FLAG"});
  if (is_new_ && set.has_column())
    set.refuse(fmt::format("its column {} has another name in {}: write to that table", column_, path_));
  if (is_new_) return;
  set.require_visibilities(part);
  is_double_ = part.tableDesc()[column_].dataType() == casa::TpDComplex;
  if (part.tableDesc()[column_].dataManagerType().find("Dysco") != casa::String::npos)
    set.refuse(fmt::format("its column {} is compressed with Dysco, which is not written: name a new one with {}",
                           column_, parameter("model_column")));
}

bool StagedColumn::changes() const {
  return is_new_ || std::find(is_chosen_.begin(), is_chosen_.end(), true) != is_chosen_.end();
}

void StagedColumn::fail(const std::string& cause) const {
  throw MachineError(fmt::format("cannot write to {}: {}", name_, cause));
}

void StagedColumn::lock() {
  if (const ReadLock no_writer(path_); no_writer.take()) remove_leftovers(open_unlocked(path_));
  check_room(open_unlocked(path_));
  try_description();
  const bool had_lock_file = fs::exists(fs::path(path_) / "table.lock");
  try {
    table_ = casa::Table(path_, casa::TableLock(casa::TableLock::PermanentLocking), casa::Table::Update);
  } catch (const casa::AipsError& error) {
    startile::detail::check_open_files(name_, error.what());
    throw InputError(name_ +
                     ": it cannot be opened for writing; another program may hold its lock: " + first_line(error));
  }
  lock_file_.open(fs::path(path_) / "table.lock");
  if (!had_lock_file) access_.give_to(fs::path(path_) / "table.lock");
  before_.emplace(path_, lock_file_);
  if (table_.nrow() != is_chosen_.size() || is_new_ == table_.tableDesc().isColumn(column_))
    throw InputError(name_ + ": another program changed it while it was read: run again");
}

void StagedColumn::stage(bool writes_all_channels) {
  add_column();
  is_double_ ? fill_cells<casa::DComplex>(writes_all_channels) : fill_cells<casa::Complex>(writes_all_channels);
}

/// A killed run leaves the tiles of its new column, as table.fN_TSMk with a number N that the table does not list.
void StagedColumn::remove_leftovers(const casa::Table& table) const {
  std::set<unsigned> listed;
  for (const casa::String& column : table.tableDesc().columnNames().tovector())
    listed.insert(table.findDataManager(column, true)->sequenceNr());
  for (const fs::path& file : files_in(path_)) {
    unsigned number = 0;
    unsigned cube = 0;
    char more = 0;
    // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): casacore's numbers cannot overflow.
    const bool holds_tiles = std::sscanf(file.filename().c_str(), "table.f%u_TSM%u%c", &number, &cube, &more) == 2;
    if (!holds_tiles || listed.count(number) > 0) continue;
    unlink(file.c_str());
    unlink(fmt::format("{}/table.f{}", path_, number).c_str());
  }
}

void StagedColumn::check_room(const casa::Table& table) const {
  std::uintmax_t bytes = 0;
  const casa::TableColumn flags(table, "FLAG");
  for (casa::rownr_t row = 0; row < table.nrow(); ++row) {
    if (flags.isDefined(row)) bytes += flags.shape(row).product() * (is_double_ ? 16 : 8);
  }
  std::error_code unknown;
  const std::uintmax_t free = fs::space(path_, unknown).available;
  if (unknown || bytes + (1 << 20) <= free) return;
  fail(fmt::format("the new values of {} need {} MiB, and the disk has {}", column_, (bytes >> 20) + 2, free >> 20));
}

/// casacore rewrites table.dat as it closes a writable table, and aborts if it cannot. Only a trial shows a quota.
void StagedColumn::try_description() const {
  std::error_code unknown;
  const auto bytes = static_cast<off_t>(fs::file_size(fs::path(path_) / "table.dat", unknown));
  if (unknown) return;
  int failure = 0;
  services_.as_one_step([&] {
    std::string name = fs::path(path_) / "trial-XXXXXX";
    const int descriptor = mkostemp(name.data(), O_CLOEXEC);
    failure = descriptor < 0 ? errno : posix_fallocate(descriptor, 0, bytes);
    if (descriptor < 0) return;
    close(descriptor);
    unlink(name.c_str());
  });
  if (failure == ENOSPC || failure == EDQUOT || failure == EFBIG) fail(std::strerror(failure));
}

std::string StagedColumn::unused_column(std::string name) const {
  while (name == column_ || table_.tableDesc().isColumn(name)) name += "_";
  return name;
}

/// The new column has the old one's type, comment and keywords, and a storage manager of its own.
void StagedColumn::add_column() {
  const casa::TableColumn model(table_, is_new_ ? "FLAG" : column_);
  const casa::TableColumn flags(table_, "FLAG");
  casa::IPosition shape(2, 1, 1);  // Of a typical cell.
  const auto first_chosen =
      static_cast<casa::rownr_t>(std::find(is_chosen_.begin(), is_chosen_.end(), true) - is_chosen_.begin());
  if (const casa::rownr_t row = first_chosen < table_.nrow() ? first_chosen : 0;
      row < table_.nrow() && has_cell(flags, row))
    shape = flags.shape(row);
  bool is_uniform = is_new_ ? table_.nrow() > 0 : model.columnDesc().isFixedShape();
  for (casa::rownr_t row = 0; row < table_.nrow() && is_uniform; ++row)
    is_uniform = model.isDefined(row) && model.shape(row).isEqual(shape);

  std::set<std::string> managers;
  const casa::Record info = table_.dataManagerInfo();
  for (casa::uInt k = 0; k < info.nfields(); ++k) managers.insert(info.subRecord(static_cast<int>(k)).asString("NAME"));
  std::string manager = "Tiled" + column_;
  while (managers.count(manager) > 0 || table_.tableDesc().isHypercolumn(manager)) manager += "_";

  staged_ = unused_column(column_ + "_NEW");
  casa::ColumnDesc description =
      (is_double_ ? described<casa::DComplex>
                  : described<casa::Complex>)(staged_, is_new_ ? "" : model.columnDesc().comment().c_str(),
                                              is_uniform ? shape : casa::IPosition());
  if (!is_new_) description.rwKeywordSet() = model.keywordSet();
  const casa::IPosition tile(3, shape[0], shape[1], std::max<ssize_t>(1, (1 << 15) / shape.product()));
  services_.as_one_step([&] {
    table_.addColumn(description, casa::TiledShapeStMan(manager, tile));
    new_files_ = services_.provisional(table_.findDataManager(staged_, true)->fileName().c_str());
  });
}

/// Gives each chosen row a cell. Every other row keeps its old values, or gets zeros in a new column.
template <class Complex>
void StagedColumn::fill_cells(bool writes_all_channels) {
  const casa::TableColumn flags(table_, "FLAG");
  const auto old = is_new_ ? casa::ArrayColumn<Complex>() : casa::ArrayColumn<Complex>(table_, column_);
  casa::ArrayColumn<Complex> cells(table_, staged_);
  for (casa::rownr_t row = 0; row < table_.nrow(); ++row) {
    const bool is_replaced = is_chosen_[row] && writes_all_channels;
    if (is_replaced) {
      if (!cells.isDefined(row)) cells.setShape(row, flags.shape(row));
    } else if (!is_new_ && has_cell(old, row)) {
      cells.put(row, old(row));
    } else if ((is_new_ || is_chosen_[row]) && has_cell(flags, row)) {
      cells.put(row, casa::Array<Complex>(flags.shape(row), Complex()));
    }
  }
}

void StagedColumn::write(const casa::RefRows& rows, const std::optional<casa::Slicer>& channels,
                         const casa::Array<casa::Complex>& values) {
  if (!is_double_) return put_cells<casa::Complex>({table_, staged_}, rows, channels, values);
  casa::Array<casa::DComplex> wide(values.shape());
  casa::convertArray(wide, values);
  put_cells<casa::DComplex>({table_, staged_}, rows, channels, wide);
}

/// Empty if the column shares its storage manager, or has no files to itself.
std::vector<fs::path> StagedColumn::own_files_of(const std::string& column) const {
  const casa::DataManager* manager = table_.findDataManager(column, true);
  std::vector<fs::path> files;
  if (manager->ncolumn() > 1 || !manager->isStorageManager()) return files;
  const std::string stem = fs::path(manager->fileName().c_str()).filename();
  for (const fs::path& file : files_in(path_)) {
    const std::string own = file.filename();
    if (own == stem || own == stem + "i" || own.rfind(stem + "_", 0) == 0) files.push_back(file);
  }
  return files;
}

/// casacore deletes a column's files at once, while table.dat still lists them, and such a table does not open. So the
/// files step aside for that moment. Returns them, for deleting once the table is saved.
std::vector<fs::path> StagedColumn::remove_but_keep_files(const std::string& column) {
  struct Aside {
    std::vector<fs::path> files;
    static fs::path name_for(const fs::path& file) { return fs::path(file) += ".aside"; }
    ~Aside() {
      for (const fs::path& file : files) std::rename(name_for(file).c_str(), file.c_str());
    }
  } aside;
  for (const fs::path& file : own_files_of(column)) {
    if (std::rename(file.c_str(), Aside::name_for(file).c_str()) != 0) fail(std::strerror(errno));
    aside.files.push_back(file);
  }
  table_.removeColumn(column);
  return aside.files;
}

void StagedColumn::save() {
  table_.flush();
  access_.restore();
  // NFS reports a full disk as a file is closed, which casacore ignores.
  for (const fs::path& file : files_in(path_)) {
    if (file.filename() == "table.lock") continue;  // Closing it would give up the lock.
    const int descriptor = open(file.c_str(), O_WRONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor >= 0 && close(descriptor) != 0) fail(std::strerror(errno));
  }
}

void StagedColumn::publish() {
  if (!is_new_ && own_files_of(column_).empty()) {
    retired_ = unused_column(column_ + "_OLD");
    table_.renameColumn(retired_, column_);
  } else if (!is_new_) {
    old_files_ = remove_but_keep_files(column_);
  }
  table_.renameColumn(column_, staged_);
  save();
  for (const fs::path& file : own_files_of(column_)) access_.give_to(file);
}

void StagedColumn::keep() {
  before_.reset();
  new_files_.reset();
}

/// A column that shares its tiles with others cannot be removed. It takes the new values while it is out of use, and
/// then takes its name back.
void StagedColumn::move_into_retired_column() {
  {
    const casa::TableColumn from(table_, column_);
    casa::TableColumn to(table_, retired_);
    for (casa::rownr_t row = 0; row < table_.nrow(); ++row) {
      if (is_chosen_[row]) to.put(row, from, row);
    }
  }
  save();
  old_files_ = remove_but_keep_files(column_);
  table_.renameColumn(column_, retired_);
}

void StagedColumn::remove_old_values() {
  if (!retired_.empty()) {
    table_.canRemoveColumn(retired_) ? table_.removeColumn(retired_) : move_into_retired_column();
    save();
  }
  for (const fs::path& file : old_files_) unlink(file.c_str());
}

void StagedColumn::close_table() {
  table_ = casa::Table();
  lock_file_.close();
  access_.restore();
}

void StagedColumn::abandon() {
  if (table_.isNull()) return;
  static auto* const never_closed = new std::vector<casa::Table>;
  never_closed->push_back(std::exchange(table_, casa::Table()));
  services_.as_one_step([&] {
    if (before_) before_->restore();
    keep();
    access_.restore();
  });
}

}  // namespace startile::formats
