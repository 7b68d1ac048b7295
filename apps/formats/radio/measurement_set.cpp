// A Measurement Set, as plain casacore tables: it needs only the columns that it uses. One thread at a time may call
// it.
#include <casacore/casa/Containers/Record.h>
#include <casacore/casa/Logging/LogSink.h>
#include <casacore/casa/Logging/NullLogSink.h>
#include <casacore/tables/DataMan/TiledShapeStMan.h>
#include <casacore/tables/Tables/ArrColDesc.h>
#include <casacore/tables/Tables/ArrayColumn.h>
#include <casacore/tables/Tables/RefRows.h>
#include <casacore/tables/Tables/ScalarColumn.h>
#include <casacore/tables/Tables/Table.h>
#include <casacore/tables/Tables/TableDesc.h>
#include <casacore/tables/Tables/TableRecord.h>
#include <fmt/core.h>
#include <unistd.h>

#include <map>
#include <startile/apps/formats/radio/recording.hpp>
#include <startile/runtime/error.hpp>

namespace startile::formats {

namespace fs = std::filesystem;
namespace casa = casacore;

namespace {

using Rows = std::vector<casa::rownr_t>;

/// The main table, which its windows share.
class MainTable {
 public:
  explicit MainTable(const fs::path& path) : name_(path.string()), path_(casa_name(path)) {
    reading([&] { table = casa::Table(path_, casa::TableLock(casa::TableLock::NoLocking)); });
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
      if (!table.isWritable()) begin_writing();
      step();
    } catch (const casa::AipsError& error) {
      throw MachineError(fmt::format("cannot write to {}: {}", name_, first_line(error)));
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
    if (!is_writable) refuse("it is not writable, and `predict` writes in place");
    if (table.getPartNames(true).size() != 1 || !table.isRootTable())
      refuse("it only refers to other sets: give `predict` those");
  }

  casa::Table table;
  std::string column;
  std::vector<bool> is_chosen;  ///< For each row, when writing.

 private:
  /// casacore would expand `~` and `$` in a name.
  static std::string casa_name(const fs::path& path) { return fs::weakly_canonical(fs::absolute(path)).string(); }

  static std::string first_line(const casa::AipsError& error) {
    const std::string text = error.what();
    return text.substr(0, std::min<std::size_t>(text.find('\n'), 300));
  }

  /// The first change to the set. Afterwards the column has a cell in each chosen row, and if it is new, in every row.
  void begin_writing() {
    table = casa::Table();
    try {
      table = casa::Table(path_, casa::TableLock(casa::TableLock::PermanentLocking), casa::Table::Update);
    } catch (const casa::AipsError& error) {
      refuse("it cannot be opened for writing; another program may hold its lock: " + first_line(error));
    }
    const casa::TableColumn flags(table, "FLAG");
    const bool is_new = !has_column();
    if (is_new) add_column(flags);
    if (is_double()) return fill_cells<casa::DComplex>(flags, is_new);
    fill_cells<casa::Complex>(flags, is_new);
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
    table.addColumn(is_uniform ? Description(column, shape, casa::ColumnDesc::FixedShape) : Description(column, 2),
                    casa::TiledShapeStMan(manager, tile));
  }

  template <class Complex>
  void fill_cells(const casa::TableColumn& flags, bool is_new) {
    casa::ArrayColumn<Complex> cells(table, column);
    for (casa::rownr_t row = 0; row < table.nrow(); ++row) {
      if (is_chosen[row] ? cells.isDefined(row) : !is_new || !flags.isDefined(row)) continue;
      is_chosen[row] ? cells.setShape(row, flags.shape(row))
                     : cells.put(row, casa::Array<Complex>(flags.shape(row), Complex()));
    }
    table.flush();
  }

  std::string name_;
  std::string path_;
};

/// The rows of one data description.
class SetWindow final : public SpectralWindow {
 public:
  SetWindow(std::shared_ptr<MainTable> main, Rows chosen, int window, int polarization)
      : main_(std::move(main)), chosen_(std::move(chosen)) {
    number = window;
    rows = static_cast<Index>(chosen_.size());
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
    for (const casa::rownr_t row : chosen_) {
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

  void write(const Box& box, In<std::complex<float>> values) override {
    main_->writing([&] { is_double ? write_as<casa::DComplex>(box, values) : write_as<casa::Complex>(box, values); });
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
    const auto first = chosen_.begin() + box.y;
    if (first[box.ny - 1] - first[0] + 1 == static_cast<casa::rownr_t>(box.ny)) return {first[0], first[box.ny - 1]};
    return {casa::Vector<casa::rownr_t>(Rows(first, first + box.ny)), false, true};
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

  template <class Complex>
  void write_as(const Box& box, In<std::complex<float>> values) const {
    casa::Array<Complex> array(shape_of(box), Complex());
    const Index count = correlation_count();
    for (Index k = 0; k < count; ++k) {
      const int type = correlations[k];
      if (type != 1 && type != 5 && type != 8 && type != 9 && type != 12) continue;  // I, RR, LL, XX and YY.
      Complex* target = array.data() + k;
      for (Index sample = 0; sample < box.size(); ++sample) target[sample * count] = values.data[sample];
    }
    casa::ArrayColumn<Complex> column(main_->table, main_->column);
    has_all_channels(box) ? column.putColumnCells(rows_in(box), array)
                          : column.putColumnCells(rows_in(box), channels_in(box), array);
  }

  std::shared_ptr<MainTable> main_;
  Rows chosen_;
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
  if (!main.has_column()) return;
  const casa::ColumnDesc& column = description[main.column];
  if (!column.isArray() || (column.dataType() != casa::TpComplex && column.dataType() != casa::TpDComplex)) {
    main.refuse(fmt::format("its column {} does not hold visibilities", main.column));
  }
  if (selection.is_for_writing && column.dataManagerType().find("Dysco") != casa::String::npos) {
    main.refuse(
        fmt::format("its column {} is compressed with Dysco, which cannot be rewritten in parts: name a new `--column`",
                    main.column));
  }
}

/// By data description. It sets the field, if that was left open.
std::map<int, Rows> choose_rows(const MainTable& main, RowSelection& selection, Recording& recording) {
  const auto fields = casa::ScalarColumn<int>(main.table, "FIELD_ID").getColumn();
  const auto descriptions = casa::ScalarColumn<int>(main.table, "DATA_DESC_ID").getColumn();
  if (fields.empty()) main.refuse("it has no rows, so no usable samples");
  const int field = *(selection.field = selection.field.value_or(*std::min_element(fields.begin(), fields.end())));
  if (std::find(fields.begin(), fields.end(), field) == fields.end()) {
    main.refuse(fmt::format("it has no rows of field {}, so no usable samples", field));
  }
  std::vector<double> times;
  if (!selection.is_for_writing) times = casa::ScalarColumn<double>(main.table, "TIME").getColumn().tovector();
  const auto [earliest, latest] = selection.times_among(selection.time_steps ? times : std::vector<double>());
  std::map<int, Rows> rows;
  for (casa::rownr_t row = 0; row < fields.size(); ++row) {
    if (fields[row] != field || (selection.time_steps && !(times[row] >= earliest && times[row] <= latest))) continue;
    rows[descriptions[row]].push_back(row);
    if (!times.empty()) recording.start_mjd = std::min(times[row] / 86400, recording.start_mjd.value_or(HUGE_VAL));
  }
  return rows;
}

void describe(const MainTable& main, int field, Recording& recording) {
  const auto text_in = [](const casa::Table& table, const char* name, int row) {
    const bool is_there = table.tableDesc().isColumn(name) && row < static_cast<Index>(table.nrow());
    return is_there ? std::string(casa::ScalarColumn<casa::String>(table, name)(row).c_str()) : "";
  };
  const casa::Table fields = main.subtable("FIELD", {"PHASE_DIR"}, field);
  const std::vector<double> radians = casa::ArrayColumn<double>(fields, "PHASE_DIR")(field).tovector();
  if (radians.size() < 2) main.refuse(fmt::format("field {} has no PHASE_DIR", field));
  recording.centre = {radians[0] * 180 / M_PI, radians[1] * 180 / M_PI};
  recording.object = text_in(fields, "NAME", field);
  if (!main.has_subtable("OBSERVATION")) return;
  try {
    recording.telescope = text_in(main.table.keywordSet().asTable("OBSERVATION"), "TELESCOPE_NAME", 0);
  } catch (const casa::AipsError&) {
    // It is only a label.
  }
}

}  // namespace

Recording open_measurement_set(const fs::path& path, const RowSelection& given) {
  casa::LogSinkInterface* silence = new casa::NullLogSink;  // casacore takes it over.
  casa::LogSink::globalSink(silence);

  const auto main = std::make_shared<MainTable>(path);
  RowSelection selection = given;
  Recording recording;
  main->reading([&] {
    if (selection.is_for_writing) main->check_writable();
    choose_column(*main, selection);
    main->is_chosen.resize(selection.is_for_writing ? main->table.nrow() : 0);
    for (auto& [id, rows] : choose_rows(*main, selection, recording)) {
      const casa::Table descriptions =
          main->subtable("DATA_DESCRIPTION", {"SPECTRAL_WINDOW_ID", "POLARIZATION_ID"}, id);
      const int number = casa::ScalarColumn<int>(descriptions, "SPECTRAL_WINDOW_ID")(id);
      if (!selection.takes_window(number)) continue;
      for (std::size_t k = 0; k < rows.size() && selection.is_for_writing; ++k) main->is_chosen[rows[k]] = true;
      const auto window = std::make_shared<SetWindow>(main, std::move(rows), number,
                                                      casa::ScalarColumn<int>(descriptions, "POLARIZATION_ID")(id));
      window->require_cells("FLAG");
      if (!selection.is_for_writing) {
        window->require_cells(main->column);
        window->find_weights();
      } else if (main->has_column()) {
        static_cast<void>(window->check_cells(main->column));
      }
      recording.windows.push_back(window);
    }
    describe(*main, *selection.field, recording);
  });
  recording.flush = [main] { main->writing([&] { main->table.flush(true); }); };
  return recording;
}

}  // namespace startile::formats
