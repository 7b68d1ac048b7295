// A Measurement Set, as plain casacore tables: it needs only the columns that it uses. One thread at a time may call
// it.
#include <casacore/casa/Logging/LogSink.h>
#include <casacore/casa/Logging/NullLogSink.h>
#include <casacore/tables/Tables/RefRows.h>
#include <casacore/tables/Tables/ScalarColumn.h>
#include <fmt/ranges.h>

#include <startile/apps/radio/formats/column_update.hpp>
#include <startile/apps/radio/formats/correlations.hpp>
#include <startile/apps/radio/formats/row_list.hpp>
#include <startile/apps/radio/formats/set_labels.hpp>

namespace startile::formats {

namespace {

/// The rows of one data description.
class SetWindow final : public SpectralWindow {
 public:
  /// `update` is null unless the rows are to be written.
  SetWindow(std::shared_ptr<MainTable> main, std::shared_ptr<ColumnUpdate> update, RowList chosen, int window,
            int polarization)
      : main_(std::move(main)), update_(std::move(update)), chosen_(std::move(chosen)) {
    number = window;
    rows = chosen_.size();
    is_thread_safe = false;
    is_double = main_->is_double();
    const casa::Table windows = main_->subtable("SPECTRAL_WINDOW", {"CHAN_FREQ", "CHAN_WIDTH"}, window);
    frequencies_hz = casa::ArrayColumn<double>(windows, "CHAN_FREQ")(window).tovector();
    widths_hz = casa::ArrayColumn<double>(windows, "CHAN_WIDTH")(window).tovector();
    widths_hz.resize(frequencies_hz.size());
    correlations =
        casa::ArrayColumn<int>(main_->subtable("POLARIZATION", {"CORR_TYPE"}, polarization), "CORR_TYPE")(polarization)
            .tovector();
  }

  /// Every cell that is defined must have the window's shape. Returns how many are.
  [[nodiscard]] Index check_cells(const std::string& name) const {
    const casa::TableColumn column(main_->table, name);
    const casa::IPosition expected = shape_of(channel_count());
    const bool is_fixed = (column.columnDesc().options() & casa::ColumnDesc::FixedShape) != 0;
    Index defined = 0;
    for (Index place = 0; place < rows; ++place) {
      const Index row = chosen_[place];
      if (!column.isDefined(row)) continue;
      const casa::IPosition shape = column.shape(row);
      if (shape.product() == 0) continue;
      if (!shape.isEqual(expected)) {
        main_->refuse(fmt::format("{} in row {} has the shape {}, and its window has {} channels of {} correlations",
                                  name, row, shape.toString().c_str(), expected[1], expected[0]));
      }
      if (is_fixed) return rows;
      ++defined;
    }
    return defined;
  }

  void require_cells(const std::string& name) const {
    if (check_cells(name) < rows)
      main_->refuse(fmt::format("its column {} is empty in some rows of window {}", name, number));
  }

  void find_weights() {
    spectra_ = main_->table.tableDesc().isColumn("WEIGHT_SPECTRUM") ? check_cells("WEIGHT_SPECTRUM") : 0;
    if (spectra_ < rows) main_->require(main_->table, {"WEIGHT"});
    weighs_each_channel = spectra_ > 0;
  }

  void read_uvw(Index first_row, Index count, double* uvw) override {
    main_->reading([&] { read_rows("UVW", {0, first_row, 0, count}, 3, uvw); });
  }

  void read(const Box& box, const RawRows& raw) override {
    read_uvw(box.y, box.ny, raw.uvw);
    main_->reading([&] {
      const casa::RefRows own = rows_in(box);
      const auto first = casa::ScalarColumn<int>(main_->table, "ANTENNA1").getColumnCells(own);
      const auto second = casa::ScalarColumn<int>(main_->table, "ANTENNA2").getColumnCells(own);
      const auto flagged = casa::ScalarColumn<bool>(main_->table, "FLAG_ROW").getColumnCells(own);
      for (Index row = 0; row < box.ny; ++row) raw.unused[row] = flagged[row] || first[row] == second[row];
      read_channels("FLAG", box, raw.flags);
      if (!is_double) {
        read_channels(main_->column, box, static_cast<casa::Complex*>(raw.data));
        return read_weights(box, static_cast<float*>(raw.weights));
      }
      read_channels(main_->column, box, static_cast<casa::DComplex*>(raw.data));
      std::vector<float> weights((weighs_each_channel ? box.size() : box.ny) * correlations.size());
      read_weights(box, weights.data());
      std::copy(weights.begin(), weights.end(), static_cast<double*>(raw.weights));
    });
  }

  void write(const Box& box, const radio::StokesRows& values) override {
    casa::Array<casa::Complex> array(shape_of(box));
    form_correlations(values, box.size(), correlations, array.data());
    std::vector<casa::rownr_t> own(box.ny);
    for (Index k = 0; k < box.ny; ++k) own[k] = chosen_[box.y + k];
    update_->write(*main_, own, has_all_channels(box) ? std::nullopt : std::optional(channels_in(box)), array);
  }

 private:
  [[nodiscard]] casa::IPosition shape_of(Index channels) const {
    return casa::IPosition(2, correlation_count(), channels);
  }
  [[nodiscard]] casa::IPosition shape_of(const Box& box) const {
    return casa::IPosition(3, correlation_count(), box.nx, box.ny);
  }
  [[nodiscard]] bool has_all_channels(const Box& box) const { return box.nx == channel_count(); }
  [[nodiscard]] casa::Slicer channels_in(const Box& box) const {
    return {casa::IPosition(2, 0, box.x), shape_of(box.nx)};
  }

  [[nodiscard]] casa::RefRows rows_in(const Box& box) const {
    const casa::rownr_t first = chosen_[box.y];
    const casa::rownr_t last = chosen_[box.y + box.ny - 1];
    if (static_cast<Index>(last - first) + 1 == box.ny) return {first, last};
    casa::Vector<casa::rownr_t> each(box.ny);
    for (Index k = 0; k < box.ny; ++k) each[k] = chosen_[box.y + k];
    return {each, false, true};
  }

  template <class T>
  void read_rows(const std::string& name, const Box& box, Index length, T* target) const {
    casa::Array<T> array(casa::IPosition(2, length, box.ny), target, casa::SHARE);
    casa::ArrayColumn<T>(main_->table, name).getColumnCells(rows_in(box), array);
  }

  template <class T>
  void read_channels(const std::string& name, const Box& box, T* target) const {
    casa::Array<T> array(shape_of(box), target, casa::SHARE);
    const casa::ArrayColumn<T> column(main_->table, name);
    has_all_channels(box) ? column.getColumnCells(rows_in(box), array)
                          : column.getColumnCells(rows_in(box), channels_in(box), array);
  }

  void read_weights(const Box& box, float* target) const {
    const Index count = correlation_count();
    if (spectra_ == 0) return read_rows("WEIGHT", box, count, target);
    if (spectra_ == rows) return read_channels("WEIGHT_SPECTRUM", box, target);
    const casa::TableColumn spectrum(main_->table, "WEIGHT_SPECTRUM");
    for (Index row = box.y; row < box.y + box.ny; ++row, target += box.nx * count) {
      const Box one{box.x, row, box.nx, 1};
      if (spectrum.isDefined(chosen_[row]) && spectrum.shape(chosen_[row]).product() > 0) {
        read_channels("WEIGHT_SPECTRUM", one, target);
        continue;
      }
      read_rows("WEIGHT", one, count, target);
      for (Index c = 1; c < box.nx; ++c) std::copy_n(target, count, target + c * count);
    }
  }

  std::shared_ptr<MainTable> main_;
  std::shared_ptr<ColumnUpdate> update_;
  RowList chosen_;
  Index spectra_ = 0;  // Rows that have a WEIGHT_SPECTRUM.
};

void choose_column(MainTable& main, const RowSelection& selection) {
  const casa::TableDesc& description = main.table.tableDesc();
  main.require(main.table, {"UVW", "FIELD_ID", "DATA_DESC_ID", "FLAG"});
  main.column = !selection.column.empty()                ? selection.column
                : selection.is_for_writing               ? "MODEL_DATA"
                : description.isColumn("CORRECTED_DATA") ? "CORRECTED_DATA"
                                                         : "DATA";
  if (!selection.is_for_writing) main.require(main.table, {main.column, "ANTENNA1", "ANTENNA2", "FLAG_ROW", "TIME"});
  for (const casa::String& name : description.columnNames().tovector()) {
    if (main.has_column() || casa::fcompare(name, main.column) != 0) continue;
    main.refuse(fmt::format("it has no column {}, but it has {}", main.column, name.c_str()));
  }
  if (main.has_column()) main.require_visibilities(main.table);
}

/// The columns by which a row is chosen.
struct RowKeys {
  casa::rownr_t row;
  int field;
  int description;
  double time;        ///< 0 unless it was asked for.
  const double* uvw;  ///< Null unless it was asked for.
};

template <class Visit>
void for_each_row(const MainTable& main, bool with_times, bool with_uvw, Visit visit) {
  const casa::Table& table = main.table;
  if (with_times) main.require(table, {"TIME"});
  constexpr casa::rownr_t block = 1 << 16;
  for (casa::rownr_t first = 0; first < table.nrow(); first += block) {
    const casa::RefRows rows(first, std::min(first + block, table.nrow()) - 1);
    const auto fields = casa::ScalarColumn<int>(table, "FIELD_ID").getColumnCells(rows);
    const auto descriptions = casa::ScalarColumn<int>(table, "DATA_DESC_ID").getColumnCells(rows);
    const auto times =
        with_times ? casa::ScalarColumn<double>(table, "TIME").getColumnCells(rows) : casa::Vector<double>();
    const auto uvw = with_uvw ? casa::ArrayColumn<double>(table, "UVW").getColumnCells(rows) : casa::Array<double>();
    if (with_uvw && uvw.size() != 3 * fields.size()) main.refuse("its column UVW does not have 3 numbers in a row");
    for (std::size_t k = 0; k < fields.size(); ++k) {
      visit(RowKeys{first + k, fields[k], descriptions[k], with_times ? times[k] : 0,
                    with_uvw ? uvw.data() + 3 * k : nullptr});
    }
  }
}

/// Returns the first row of each chosen field, and fills `times` if the selection goes by time.
FirstRows choose_fields(const MainTable& main, const RowSelection& selection, Recording& recording,
                        std::set<double>& times) {
  FirstRows all;
  for_each_row(main, selection.goes_by_time(), false, [&](const RowKeys& keys) {
    all.try_emplace(keys.field, keys.row);
    if (!std::isnan(keys.time)) times.insert(times.end(), keys.time);
  });
  if (all.empty()) main.refuse("it has no rows, so no usable samples");
  std::set<int> present;
  for (const auto& entry : all) present.insert(entry.first);
  recording.fields = selection.fields_among(present);
  if (recording.fields.empty()) {
    main.refuse(fmt::format("it has no rows of field {}, so no usable samples; its fields run from {} to {}: see {}",
                            fmt::join(selection.fields, " or "), *present.begin(), *present.rbegin(),
                            parameter("field")));
  }
  const std::string count = recording.fields.size() > 1 ? std::to_string(recording.fields.size()) : "one";
  recording.chosen = fmt::format("field {}{}, column {}", fmt::join(recording.fields, ","),
                                 all.size() > 1 ? fmt::format(" ({} of {})", count, all.size()) : "", main.column);
  FirstRows chosen;
  for (const int field : recording.fields) chosen[field] = all[field];
  return chosen;
}

/// Returns the chosen rows by interval and data description.
std::map<std::pair<Index, int>, RowList> choose_rows(const MainTable& main, const RowSelection& selection,
                                                     const TimeSteps& steps, Recording& recording) {
  std::map<std::pair<Index, int>, RowList> rows;
  const bool by_time = selection.goes_by_time();
  for_each_row(main, !selection.is_for_writing || by_time, selection.goes_by_length(), [&](const RowKeys& keys) {
    if (recording.fields.count(keys.field) == 0) return;
    const std::optional<Index> interval = by_time ? selection.interval_of(steps.step_at(keys.time)) : 0;
    if (!interval || (keys.uvw != nullptr && !selection.takes_baseline(keys.uvw))) return;
    rows[{*interval, keys.description}].push_back(static_cast<Index>(keys.row));
    recording.note_date(*interval, keys.time / 86400);
  });
  return rows;
}

Recording open_set(const std::shared_ptr<MainTable>& main, const RowSelection& selection,
                   const std::shared_ptr<ColumnUpdate>& update, Services services) {
  Recording recording;
  choose_column(*main, selection);
  if (update) update->add(main);
  recording.column = main->column;
  std::set<double> times;
  const FirstRows first_rows = choose_fields(*main, selection, recording, times);
  const TimeSteps steps(times);
  recording.time_steps = steps.size();
  for (auto& [key, rows] : choose_rows(*main, selection, steps, recording)) {
    const auto [interval, id] = key;
    const casa::Table descriptions = main->subtable("DATA_DESCRIPTION", {"SPECTRAL_WINDOW_ID", "POLARIZATION_ID"}, id);
    const int number = casa::ScalarColumn<int>(descriptions, "SPECTRAL_WINDOW_ID")(id);
    if (!selection.takes_window(number)) continue;
    if (update) update->choose(*main, rows);
    const auto window = std::make_shared<SetWindow>(main, update, std::move(rows), number,
                                                    casa::ScalarColumn<int>(descriptions, "POLARIZATION_ID")(id));
    window->require_cells("FLAG");
    if (!update) {
      window->require_cells(main->column);
      window->find_weights();
    } else if (main->has_column()) {
      static_cast<void>(window->check_cells(main->column));
    }
    recording.add(window, interval);
  }
  read_labels(*main, first_rows, selection.centre_tolerance, services, recording);
  recording.parts = main->parts();
  return recording;
}

}  // namespace

MeasurementSets open_measurement_sets(const std::vector<fs::path>& paths, const RowSelection& selection,
                                      Services services) {
  casa::LogSinkInterface* silence = new casa::NullLogSink;  // casacore takes it over.
  casa::LogSink::globalSink(silence);

  const auto update =
      selection.is_for_writing ? std::make_shared<ColumnUpdate>(selection.writes_all_channels, services) : nullptr;
  MeasurementSets opened;
  for (const fs::path& path : paths) {
    const auto main = std::make_shared<MainTable>(path, !selection.is_for_writing);
    main->reading([&] { opened.sets.push_back(open_set(main, selection, update, services)); });
  }
  if (update) {
    update->check_locks();
    opened.commit = [update, services](const std::function<void()>& then) {
      services.as_one_step([&] {
        update->commit();
        then();
      });
    };
  }
  return opened;
}

}  // namespace startile::formats
