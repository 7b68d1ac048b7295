#include <casacore/casa/Logging/LogSink.h>
#include <casacore/casa/Logging/NullLogSink.h>
#include <casacore/measures/Measures/MCDirection.h>
#include <casacore/measures/Measures/MEpoch.h>
#include <casacore/measures/Measures/MPosition.h>
#include <casacore/measures/Measures/MeasConvert.h>
#include <casacore/measures/Measures/MeasFrame.h>
#include <casacore/measures/TableMeasures/ScalarMeasColumn.h>
#include <casacore/measures/TableMeasures/TableMeasDescBase.h>
#include <casacore/ms/MeasurementSets/MSField.h>
#include <casacore/ms/MeasurementSets/MSFieldColumns.h>
#include <casacore/tables/Tables/TableRecord.h>

#include <startile/apps/radio/formats/measures.hpp>

namespace startile::formats {

namespace {

namespace casa = casacore;
using casa::MDirection;

Direction numbers_of(const casa::MVDirection& direction) {
  return {std::fmod(direction.getLong() * 180 / M_PI + 360, 360), direction.getLat() * 180 / M_PI};
}

/// A point just above the direction is converted with it, and gives the new position angle.
Direction converted(const Direction& numbers, MDirection::Types type, const casa::MeasFrame& frame) {
  MDirection::Convert convert(MDirection::Ref(type, frame), MDirection::Ref(MDirection::J2000, frame));
  const std::array<UnitVector, 3> axes = axes_at(numbers);
  const auto point_at = [&](double radians_up) {
    const auto part = [&](std::size_t k) { return axes[2][k] + radians_up * axes[1][k]; };
    return casa::MVDirection(convert(casa::MVDirection(part(0), part(1), part(2))).getValue());
  };
  Direction result = numbers_of(point_at(0));
  const casa::MVDirection above = point_at(1e-4);
  const UnitVector tip{above(0), above(1), above(2)};
  const std::array<UnitVector, 3> upright = axes_at(result);
  result.up_deg = std::atan2(dot(tip, upright[0]), dot(tip, upright[1])) * 180 / M_PI;
  return result;
}

casa::MeasFrame frame_at(double mjd) {
  return mjd == 0 ? casa::MeasFrame() : casa::MeasFrame(casa::MEpoch(casa::MVEpoch(mjd), casa::MEpoch::UTC));
}

Direction to_j2000(const Direction& direction, double mjd) {
  const double years = direction.equinox;
  switch (direction.frame) {
    case Frame::j2000:
      return direction;
    case Frame::icrs:
      return converted(direction, MDirection::ICRS, {});
    case Frame::galactic:
      return converted(direction, MDirection::GALACTIC, {});
    case Frame::fk5:
      return converted(direction, MDirection::JMEAN, frame_at(51544.5 + (years - 2000) * 365.25));
    case Frame::fk4:
      break;
  }
  return years == 1950 ? converted(direction, MDirection::B1950, frame_at(mjd))
                       : converted(direction, MDirection::BMEAN, frame_at(33281.9235 + (years - 1950) * 365.2422));
}

bool has_measures(const casa::Table& table, const char* column) {
  return casa::TableMeasDescBase::hasMeasures(casa::TableColumn(table, column));
}

/// A set without antennas gives a frame without a position, and casacore refuses the conversions that need one.
casa::MeasFrame frame_of(const casa::Table& set, casa::rownr_t row) {
  casa::MeasFrame frame = has_measures(set, "TIME")
                              ? casa::MeasFrame(casa::ScalarMeasColumn<casa::MEpoch>(set, "TIME")(row))
                              : frame_at(casa::ScalarColumn<double>(set, "TIME")(row) / 86400);
  if (!set.keywordSet().isDefined("ANTENNA")) return frame;
  const casa::Table antennas = set.keywordSet().asTable("ANTENNA", casa::TableLock(casa::TableLock::NoLocking));
  if (antennas.nrow() == 0) return frame;
  const casa::MPosition position =
      has_measures(antennas, "POSITION")
          ? casa::ScalarMeasColumn<casa::MPosition>(antennas, "POSITION")(0)
          : casa::MPosition(casa::MVPosition(casa::Vector<double>(casa::ArrayColumn<double>(antennas, "POSITION")(0))),
                            casa::MPosition::ITRF);
  if (position.getValue().getLength().getValue() > 0) frame.set(position);
  return frame;
}

MDirection::Types type_named(const std::string& name) {
  const bool is_code = name.size() < 4 && name.find_first_not_of("0123456789") == std::string::npos;
  MDirection::Types type = MDirection::J2000;
  if (is_code) return MDirection::castType(std::stoi(name));
  if (!MDirection::getType(type, name)) throw casa::AipsError("casacore does not know that frame");
  return type;
}

/// Many sets label their UVW as ITRF, which is casacore's default, when they are really in J2000.
bool turns_with_the_earth(MDirection::Types type) {
  return type == MDirection::ITRF || (type >= MDirection::HADEC && type <= MDirection::AZELSWGEO);
}

Direction field_centre(const casa::Table& set, const casa::Table& fields, const StoredCentre& stored) {
  Direction numbers = stored.numbers;
  MDirection::Types type = stored.frame.empty() ? MDirection::J2000 : type_named(stored.frame);
  if (stored.moves) {
    const casa::MSField table(fields);
    const MDirection now = casa::MSFieldColumns(table).phaseDirMeas(
        stored.field, casa::ScalarColumn<double>(set, "TIME")(stored.first_row));
    numbers = numbers_of(now.getValue());
    type = MDirection::castType(now.getRef().getType());
  }
  numbers.frame = type == MDirection::ICRS ? Frame::icrs : Frame::j2000;
  if (type == MDirection::J2000 || type == MDirection::ICRS) return numbers;
  Direction centre = converted(numbers, type, frame_of(set, stored.first_row));
  const bool has_own_north =
      casa::String(stored.uvw_frame) == MDirection::showType(type) && !turns_with_the_earth(type);
  if (!has_own_north) centre.up_deg = 0;
  return centre;
}

}  // namespace

}  // namespace startile::formats

[[gnu::visibility("default")]] const startile::formats::Measures* startile_radio_measures() {
  casacore::LogSinkInterface* silence = new casacore::NullLogSink;  // casacore takes it over.
  casacore::LogSink::globalSink(silence);
  static const startile::formats::Measures measures{startile::formats::to_j2000, startile::formats::field_centre};
  return &measures;
}
