// New values for one column of some Measurement Sets, which appear all at once or not at all. A reference table or a
// multi-MS is written through the plain tables that hold its rows.
#pragma once

#include <map>
#include <startile/apps/radio/formats/row_list.hpp>
#include <startile/apps/radio/formats/staged_column.hpp>

namespace startile::formats {

class ColumnUpdate {
 public:
  ColumnUpdate(bool writes_all_channels, Services services)
      : writes_all_channels_(writes_all_channels), services_(services) {}
  ColumnUpdate(const ColumnUpdate&) = delete;
  ColumnUpdate& operator=(const ColumnUpdate&) = delete;
  /// Without a `commit`, the sets stay as they were.
  ~ColumnUpdate() { abandon(); }

  /// Refuses a set that cannot take its column. Sets may share their parts.
  void add(const std::shared_ptr<MainTable>& set);
  /// Notes rows that will be written.
  void choose(const MainTable& set, const RowList& rows);
  /// After the last `add`: refuses a set that another program has locked, even for reading.
  void check_locks();

  /// `values` is [row][channel][correlation], of all channels or of those given. The first write locks every set.
  void write(const MainTable& set, const std::vector<casa::rownr_t>& rows, const std::optional<casa::Slicer>& channels,
             const casa::Array<casa::Complex>& values);
  void commit();

 private:
  /// Where a table's rows are stored: in the table itself, or in its parts, which follow one another.
  struct Layout {
    std::string path;
    casa::rownr_t count = 0;
    StagedColumn* own = nullptr;
    std::vector<Layout> parts = {};
    std::vector<casa::rownr_t> selected = {};  ///< A reference table's rows among those of its parts.
    bool lacks_column = false;                 ///< A reference table lists its columns itself.

    [[nodiscard]] std::pair<StagedColumn*, casa::rownr_t> place_of(casa::rownr_t row) const;
  };
  struct Set {
    std::shared_ptr<MainTable> main;
    Layout layout;
  };

  Layout layout_of(const MainTable& set, const casa::Table& table);
  [[nodiscard]] const Layout& layout_of(const MainTable& set) const;
  template <class Step>
  void writing(const std::string& name, Step step);
  void begin();
  void list_column(const Layout& layout, const std::string& column) const;
  void abandon();

  bool writes_all_channels_;
  Services services_;
  std::vector<Set> sets_;
  std::map<fs::path, StagedColumn> parts_;
  std::vector<StagedColumn*> changed_;  // From the first write on.
  bool is_abandoned_ = false;
};

}  // namespace startile::formats
