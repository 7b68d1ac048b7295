// The replacement of one column of a plain table. The new values go into a column of their own, which the table's
// description on disk does not list. One rewrite of that description then gives it the old column's name.
#pragma once

#include <casacore/tables/Tables/RefRows.h>

#include <startile/apps/radio/formats/main_table.hpp>
#include <startile/apps/radio/formats/table_folder.hpp>

namespace startile::formats {

/// This class's steps throw casacore's errors, after which only `abandon` may be called.
class StagedColumn {
 public:
  /// Checks that `part`, which holds rows of `set`, can take the set's column. It changes nothing.
  StagedColumn(const MainTable& set, const casa::Table& part, Services services);

  /// The set that the user named.
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const std::string& path() const { return path_; }
  /// Notes a row that will be written.
  void choose(casa::rownr_t row) { is_chosen_[row] = true; }
  /// False if the table has the column already, and none of its rows is chosen.
  [[nodiscard]] bool changes() const;

  /// Opens the table for writing. Nothing else in this process may have it open.
  void lock();
  /// Makes the new column, with the old values that are kept.
  void stage(bool writes_all_channels);
  void write(const casa::RefRows& rows, const std::optional<casa::Slicer>& channels,
             const casa::Array<casa::Complex>& values);
  /// Makes the new column the table's own. `abandon` can still undo that.
  void publish();
  /// After `publish`: from now on `abandon` keeps the new column.
  void keep();
  void remove_old_values();
  /// Gives up the lock.
  void close_table();
  /// casacore would save a table in whatever state a failure left it, so an abandoned one is never closed.
  void abandon();

 private:
  [[noreturn]] void fail(const std::string& cause) const;
  void remove_leftovers(const casa::Table& table) const;
  void check_room(const casa::Table& table) const;
  void try_description() const;
  void add_column();
  template <class Complex>
  void fill_cells(bool writes_all_channels);
  [[nodiscard]] std::vector<fs::path> own_files_of(const std::string& column) const;
  [[nodiscard]] std::vector<fs::path> remove_but_keep_files(const std::string& column);
  [[nodiscard]] std::string unused_column(std::string name) const;
  void save();
  void move_into_retired_column();

  std::string name_;
  std::string path_;
  std::string column_;
  Services services_;
  bool is_new_;
  bool is_double_ = false;
  std::vector<bool> is_chosen_;
  TableAccess access_;

  casa::Table table_;
  std::fstream lock_file_;
  std::string staged_;                // The new column's name until it is published.
  std::string retired_;               // The old column's name after that, if it shares its files with other columns.
  std::vector<fs::path> old_files_;   // The old column's files, if they are its own.
  std::optional<SavedTable> before_;  // These two last from `lock` to `keep`.
  std::shared_ptr<void> new_files_;
};

}  // namespace startile::formats
