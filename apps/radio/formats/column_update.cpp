#include <startile/apps/radio/formats/column_update.hpp>

namespace startile::formats {

std::pair<StagedColumn*, casa::rownr_t> ColumnUpdate::Layout::place_of(casa::rownr_t row) const {
  if (own != nullptr) return {own, row};
  if (!selected.empty()) row = selected[row];
  auto part = parts.begin();
  for (; row >= part->count && part + 1 != parts.end(); ++part) row -= part->count;
  return part->place_of(row);
}

ColumnUpdate::Layout ColumnUpdate::layout_of(const MainTable& set, const casa::Table& table) {
  Layout layout{table.tableName(), table.nrow()};
  const casa::Block<casa::String> names = table.getPartNames(false);
  if (names.size() == 1 && names[0] == table.tableName()) {
    layout.own = &parts_.try_emplace(fs::weakly_canonical(layout.path), set, table, services_).first->second;
    return layout;
  }
  for (const casa::String& name : names) layout.parts.push_back(layout_of(set, open_unlocked(name)));
  if (table.isRootTable()) return layout;
  layout.selected = table.rowNumbers().tovector();
  layout.lacks_column = !table.tableDesc().isColumn(set.column);
  if (layout.lacks_column && (access(layout.path.c_str(), W_OK) != 0 || !casa::Table::isWritable(layout.path)))
    set.refuse("it is not writable, so it cannot list the new column " + set.column);
  return layout;
}

const ColumnUpdate::Layout& ColumnUpdate::layout_of(const MainTable& set) const {
  return std::find_if(sets_.begin(), sets_.end(), [&](const Set& each) { return each.main.get() == &set; })->layout;
}

void ColumnUpdate::add(const std::shared_ptr<MainTable>& set) { sets_.push_back({set, layout_of(*set, set->table)}); }

void ColumnUpdate::choose(const MainTable& set, const RowList& rows) {
  const Layout& layout = layout_of(set);
  for (Index k = 0; k < rows.size(); ++k) {
    const auto [part, row] = layout.place_of(rows[k]);
    part->choose(row);
  }
}

void ColumnUpdate::check_locks() {
  for (const Set& set : sets_) set.main->unlock();  // Or this process's own read locks would count.
  for (const auto& [path, part] : parts_) {
    if (ReadLock(path).is_shared())
      throw InputError(part.name() + ": another program holds its lock: run again once that program has closed it");
  }
  for (const Set& set : sets_) set.main->lock();
}

template <class Step>
void ColumnUpdate::writing(const std::string& name, Step step) {
  if (is_abandoned_) throw MachineError("cannot write to " + name);
  try {
    step();
  } catch (const casa::AipsError& error) {
    abandon();
    startile::detail::check_open_files(name, error.what());
    // After a short write, casacore gives whatever cause is left from an earlier call.
    const bool is_short = first_line(error).find("write error") != std::string::npos;
    throw MachineError(fmt::format("cannot write to {}: {}", name,
                                   is_short
                                       ? "a write fell short, as on a full disk or past a quota or a limit on file size"
                                       : first_line(error)));
  } catch (...) {
    abandon();
    throw;
  }
}

void ColumnUpdate::begin() {
  for (const Set& set : sets_) set.main->close();
  for (auto& entry : parts_) {
    StagedColumn& part = entry.second;
    if (!part.changes()) continue;
    changed_.push_back(&part);
    writing(part.name(), [&] { part.lock(); });
  }
  // A multi-MS opens only while all its parts have the same columns.
  for (const Set& set : sets_) writing(set.main->name(), [&] { set.main->reopen(); });
  for (StagedColumn* part : changed_) writing(part->name(), [&] { part->stage(writes_all_channels_); });
}

void ColumnUpdate::write(const MainTable& set, const std::vector<casa::rownr_t>& rows,
                         const std::optional<casa::Slicer>& channels, const casa::Array<casa::Complex>& values) {
  if (changed_.empty()) begin();
  const Layout& layout = layout_of(set);
  for (std::size_t first = 0; first < rows.size();) {
    StagedColumn* const part = layout.place_of(rows[first]).first;
    std::vector<casa::rownr_t> stored;
    for (std::size_t k = first; k < rows.size(); ++k) {
      const auto [holder, row] = layout.place_of(rows[k]);
      if (holder != part) break;
      stored.push_back(row);
    }
    const casa::IPosition start(3, 0, 0, static_cast<ssize_t>(first));
    const casa::IPosition shape(3, values.shape()[0], values.shape()[1], static_cast<ssize_t>(stored.size()));
    writing(set.name(), [&] {
      part->write({casa::Vector<casa::rownr_t>(stored), false, true}, channels, values(casa::Slicer(start, shape)));
    });
    first += stored.size();
  }
}

void ColumnUpdate::list_column(const Layout& layout, const std::string& column) const {
  for (const Layout& part : layout.parts) list_column(part, column);
  if (!layout.lacks_column) return;
  const TableAccess access(layout.path);
  {
    casa::Table view(layout.path, casa::TableLock(casa::TableLock::UserNoReadLocking), casa::Table::Update);
    if (view.tableDesc().isColumn(column)) return;
    view.addColumn(open_unlocked(layout.parts[0].path).tableDesc()[column], false);
    view.flush();
  }
  access.restore();
}

void ColumnUpdate::commit() {
  if (changed_.empty()) return;
  services_.as_one_step([&] {
    for (const Set& set : sets_) set.main->close();  // A reference table points to the old column.
    for (StagedColumn* part : changed_) writing(part->name(), [&] { part->publish(); });
    for (StagedColumn* part : changed_) part->keep();
    for (StagedColumn* part : changed_) writing(part->name(), [&] { part->remove_old_values(); });
    for (const Set& set : sets_) writing(set.main->name(), [&] { list_column(set.layout, set.main->column); });
    for (StagedColumn* part : changed_) writing(part->name(), [&] { part->close_table(); });
  });
}

void ColumnUpdate::abandon() {
  is_abandoned_ = true;
  for (StagedColumn* part : changed_) part->abandon();
}

}  // namespace startile::formats
