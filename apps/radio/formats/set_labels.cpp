// What a Measurement Set's subtables say of a field and its windows.
#include <casacore/casa/Quanta/Quantum.h>
#include <casacore/tables/Tables/ScalarColumn.h>

#include <startile/apps/radio/formats/set_labels.hpp>

namespace startile::formats {

namespace {

/// The frame of one cell of a column of measures: its name, or its code in digits where the table names no codes.
/// Empty if the column states none.
std::string frame_of(const casa::Table& table, const char* name, casa::rownr_t row) {
  const casa::TableRecord& keys = table.tableDesc()[name].keywordSet();
  if (!keys.isDefined("MEASINFO")) return "";
  const casa::TableRecord& measure = keys.subRecord("MEASINFO");
  if (!measure.isDefined("VarRefCol")) return measure.isDefined("Ref") ? measure.asString("Ref").c_str() : "";
  const casa::TableColumn column(table, measure.asString("VarRefCol"));
  if (column.columnDesc().dataType() == casa::TpString) return column.asString(row).c_str();
  const int code = column.asInt(row);
  if (!measure.isDefined("TabRefTypes")) return std::to_string(code);
  const std::vector<casa::uInt> codes = measure.toArrayuInt("TabRefCodes").tovector();
  const std::vector<casa::String> names = measure.asArrayString("TabRefTypes").tovector();
  const auto at = static_cast<std::size_t>(std::find(codes.begin(), codes.end(), code) - codes.begin());
  return at < names.size() ? names[at].c_str() : "that has no name";
}

int integer_in(const casa::Table& table, const char* name, int row, int absent) {
  return table.tableDesc().isColumn(name) ? casa::TableColumn(table, name).asInt(row) : absent;
}

std::string text_in(const casa::Table& table, const char* name, int row) {
  const bool is_there = table.tableDesc().isColumn(name) && row < static_cast<Index>(table.nrow());
  return is_there ? std::string(casa::ScalarColumn<casa::String>(table, name)(row).c_str()) : "";
}

/// As FITS's SPECSYS names it, or empty if the set leaves it undefined.
std::string spectral_frame_of(const casa::Table& windows, int window) {
  // casacore's name and FITS's, in the order of casacore's codes.
  constexpr std::array<std::array<const char*, 2>, 9> names{{{"REST", "SOURCE"},
                                                             {"LSRK", "LSRK"},
                                                             {"LSRD", "LSRD"},
                                                             {"BARY", "BARYCENT"},
                                                             {"GEO", "GEOCENTR"},
                                                             {"TOPO", "TOPOCENT"},
                                                             {"GALACTO", "GALACTOC"},
                                                             {"LGROUP", "LOCALGRP"},
                                                             {"CMB", "CMBDIPOL"}}};
  constexpr int topocentric = 5;
  std::string frame = frame_of(windows, "CHAN_FREQ", window);
  if (frame.empty()) frame = std::to_string(integer_in(windows, "MEAS_FREQ_REF", window, topocentric));
  for (std::size_t code = 0; code < names.size(); ++code) {
    if (frame == names[code][0] || frame == std::to_string(code)) return names[code][1];
  }
  return "";
}

Direction numbers_of(const MainTable& main, const casa::Table& fields, int field) {
  const casa::ArrayColumn<double> column(fields, "PHASE_DIR");
  const std::vector<double> angles = column(field).tovector();
  if (angles.size() < 2) main.refuse(fmt::format("field {} has no PHASE_DIR", field));
  std::vector<casa::String> units;
  if (column.keywordSet().isDefined("QuantumUnits"))
    units = column.keywordSet().asArrayString("QuantumUnits").tovector();
  const auto degrees = [&](std::size_t k) {
    const casa::String unit = units.empty() ? "rad" : units[std::min(k, units.size() - 1)];
    return unit == "rad" || unit.empty() ? angles[k] * 180 / M_PI
                                         : casa::Quantity(angles[k], unit).getValue("deg", true);
  };
  return {degrees(0), degrees(1)};
}

PhaseCentre centre_of(const MainTable& main, const casa::Table& fields, int field, casa::rownr_t first_row,
                      Services services) {
  const StoredCentre stored{
      field,
      first_row,
      numbers_of(main, fields, field),
      frame_of(fields, "PHASE_DIR", field),
      frame_of(main.table, "UVW", first_row),
      integer_in(fields, "EPHEMERIS_ID", field, -1) >= 0 || integer_in(fields, "NUM_POLY", field, 0) > 0};
  const std::string frame = stored.frame.empty() || stored.frame == "0" ? "J2000" : stored.frame;
  const bool has_times = main.table.tableDesc().isColumn("TIME");
  PhaseCentre centre{stored.numbers, frame.rfind("B1950", 0) == 0 || frame == "4",
                     has_times ? casa::ScalarColumn<double>(main.table, "TIME")(first_row) / 86400 : 0};
  if (frame == "ICRS") centre.frame = Frame::icrs;
  if (!stored.moves && (frame == "J2000" || frame == "ICRS")) return centre;
  try {
    static_cast<Direction&>(centre) = services.measures().field_centre(main.table, fields, stored);
  } catch (const casa::AipsError& error) {
    main.refuse(fmt::format("the phase centre of field {}, {}, cannot be converted to J2000: {}", field,
                            stored.moves ? "which follows an ephemeris or a polynomial" : "in the frame " + frame,
                            first_line(error)));
  }
  return centre;
}

/// `chgcentre -shiftback` shifts the phases away from PHASE_DIR, and records that only in two keywords.
void check_unshifted(const MainTable& main, const casa::Table& fields) {
  for (const char* key : {"WSCLEAN_DL", "WSCLEAN_DM"}) {
    if (!fields.keywordSet().isDefined(key) || fields.keywordSet().asDouble(key) == 0) continue;
    main.refuse(
        fmt::format("its FIELD table's {} says that its phases are shifted from its phase centre: run chgcentre again "
                    "without `-shiftback`",
                    key));
  }
}

}  // namespace

void read_labels(const MainTable& main, const FirstRows& chosen, double tolerance, Services services,
                 Recording& recording) {
  const int field = chosen.begin()->first;
  const casa::Table fields = main.subtable("FIELD", {"PHASE_DIR"}, field);
  check_unshifted(main, fields);
  for (const auto& [other, first_row] : chosen) {
    const PhaseCentre centre = centre_of(main, main.subtable("FIELD", {}, other), other, first_row, services);
    if (!recording.centre) recording.centre = centre;
    if (other != field && !share_axes(centre, *recording.centre, tolerance)) main.refuse(unlike_fields(field, other));
  }
  std::set<int> numbers;
  for (const auto& window : recording.windows) numbers.insert(window->number);
  for (const int number : numbers)
    recording.spectral_frames.insert(
        spectral_frame_of(main.subtable("SPECTRAL_WINDOW", {"CHAN_FREQ"}, number), number));
  recording.object = text_in(fields, "NAME", field);
  if (!main.has_subtable("OBSERVATION")) return;
  try {
    const casa::Table observation = main.table.keywordSet().asTable("OBSERVATION");
    recording.telescope = text_in(observation, "TELESCOPE_NAME", 0);
    recording.observer = text_in(observation, "OBSERVER", 0);
  } catch (const casa::AipsError&) {  // NOLINT(bugprone-empty-catch)
    // The names read above only label the images, so a set whose tables lack them is still imaged.
  }
}

}  // namespace startile::formats
