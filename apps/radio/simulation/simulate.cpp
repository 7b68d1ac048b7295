// Writes one of the benchmarks' observations as a new Measurement Set, and prints its size and its sky as JSON.
//   startile_simulate NAME SET.ms [SCALE]
#include <casacore/casa/Arrays/Matrix.h>
#include <casacore/ms/MeasurementSets/MeasurementSet.h>
#include <casacore/tables/DataMan/TiledColumnStMan.h>
#include <casacore/tables/Tables/ArrayColumn.h>
#include <casacore/tables/Tables/ScalarColumn.h>
#include <casacore/tables/Tables/SetupNewTab.h>
#include <fmt/format.h>

#include <filesystem>
#include <future>
#include <iostream>
#include <map>
#include <queue>
#include <startile/apps/radio/simulation/spiral.hpp>
#include <thread>

namespace {

namespace casa = casacore;
using startile::Index;
using startile::bench::SpiralObservation;

constexpr Index pairs = SpiralObservation::pairs;
constexpr int correlations = 4;
constexpr double start_seconds = 5e9;  // As a modified Julian date.

/// Returns a set with all the standard columns and subtables. The large columns are tiled, as an observatory's are.
casa::MeasurementSet create(const std::string& path, const SpiralObservation& observation) {
  const Index channels = observation.spiral().channels;
  const casa::IPosition cell(2, correlations, channels);
  casa::TableDesc description = casa::MeasurementSet::requiredTableDesc();
  const casa::IPosition by_correlation(1, correlations);
  const std::map<casa::MS::PredefinedColumns, casa::IPosition> tiled{{casa::MS::FLAG, cell},
                                                                     {casa::MS::DATA, cell},
                                                                     {casa::MS::WEIGHT_SPECTRUM, cell},
                                                                     {casa::MS::WEIGHT, by_correlation},
                                                                     {casa::MS::SIGMA, by_correlation}};
  for (const auto& [column, shape] : tiled) {
    if (description.isColumn(casa::MS::columnName(column))) description.removeColumn(casa::MS::columnName(column));
    casa::MS::addColumnToDesc(description, column, shape, casa::ColumnDesc::FixedShape);
  }
  casa::SetupNewTable setup(path, description, casa::Table::NewNoReplace);
  for (const auto& [column, shape] : tiled) {
    const casa::String& name = casa::MS::columnName(column);
    setup.bindColumn(name, casa::TiledColumnStMan("Tiled" + name, shape.concatenate(casa::IPosition(1, 256))));
  }
  casa::MeasurementSet set(setup, observation.rows(), true);
  set.createDefaultSubtables(casa::Table::New);
  return set;
}

template <class T>
void fill(casa::Table& table, const char* column, const T& value) {
  casa::ScalarColumn<T>(table, column).fillColumn(value);
}

template <class T>
void fill(casa::Table& table, const char* column, const std::vector<T>& values) {
  casa::ArrayColumn<T>(table, column).fillColumn(casa::Vector<T>(values));
}

void write_subtables(casa::MeasurementSet& set, const SpiralObservation& observation) {
  set.antenna().addRow(SpiralObservation::antennas, true);
  fill(set.antenna(), "POSITION", std::vector{5109000.0, 2006000.0, -3238000.0});
  set.dataDescription().addRow(1, true);
  set.field().addRow(1, true);
  casa::Matrix<double> centre(2, 1, 2.0);
  centre(1, 0) = -M_PI / 4;
  for (const char* name : {"PHASE_DIR", "DELAY_DIR", "REFERENCE_DIR"})
    casa::ArrayColumn<double>(set.field(), name).put(0, centre);
  set.observation().addRow(1, true);
  fill(set.observation(), "TIME_RANGE", std::vector{start_seconds, start_seconds + SpiralObservation::seconds});
  set.polarization().addRow(1, true);
  fill(set.polarization(), "NUM_CORR", correlations);
  fill(set.polarization(), "CORR_TYPE", std::vector{9, 10, 11, 12});
  const std::vector<double>& hz = observation.frequencies_hz();
  set.spectralWindow().addRow(1, true);
  fill(set.spectralWindow(), "NUM_CHAN", static_cast<int>(hz.size()));
  fill(set.spectralWindow(), "MEAS_FREQ_REF", 5);  // Topocentric.
  fill(set.spectralWindow(), "CHAN_FREQ", hz);
  fill(set.spectralWindow(), "CHAN_WIDTH", std::vector(hz.size(), hz[1] - hz[0]));
}

/// Returns the DATA of one time step, with Stokes I in XX and YY.
std::vector<casa::Complex> data_of(const SpiralObservation& observation, Index step) {
  std::vector<casa::Complex> data;
  data.reserve(pairs * observation.spiral().channels * correlations);
  for (Index row = step * pairs; row < (step + 1) * pairs; ++row) {
    for (const std::complex<double> value : observation.visibilities(row))
      data.insert(data.end(), {casa::Complex(value), {}, {}, casa::Complex(value)});
  }
  return data;
}

/// The calling thread writes, while the other cores compute the next time steps.
void write_rows(casa::MeasurementSet& set, const SpiralObservation& observation) {
  const Index times = observation.spiral().times;
  const casa::IPosition shape(3, correlations, observation.spiral().channels, pairs);
  const casa::Array<bool> flags(shape, false);
  const casa::Array<float> spectra(shape, 1.0F);
  const casa::Matrix<float> weights(correlations, pairs, 1.0F);
  const Index ahead = 1 + std::thread::hardware_concurrency();
  std::queue<std::future<std::vector<casa::Complex>>> pending;
  for (Index step = 0, next = 0; step < times; ++step, pending.pop()) {
    for (; next < std::min(times, step + ahead); ++next)
      pending.push(std::async(std::launch::async, data_of, std::cref(observation), next));
    casa::Matrix<double> uvw(3, pairs);
    std::array<casa::Vector<int>, 2> ends{casa::Vector<int>(pairs), casa::Vector<int>(pairs)};
    for (Index k = 0; k < pairs; ++k) {
      std::copy_n(observation.uvw_metres(step * pairs + k).begin(), 3, &uvw(0, k));
      for (const int end : {0, 1}) ends[end][k] = observation.antennas_of(k)[end];
    }
    const casa::Slicer rows(casa::IPosition(1, step * pairs), casa::IPosition(1, pairs));
    const double time = start_seconds + SpiralObservation::seconds * (step + 0.5) / times;
    casa::ScalarColumn<double>(set, "TIME").putColumnRange(rows, casa::Vector<double>(pairs, time));
    casa::ScalarColumn<int>(set, "ANTENNA1").putColumnRange(rows, ends[0]);
    casa::ScalarColumn<int>(set, "ANTENNA2").putColumnRange(rows, ends[1]);
    casa::ArrayColumn<double>(set, "UVW").putColumnRange(rows, uvw);
    casa::ArrayColumn<bool>(set, "FLAG").putColumnRange(rows, flags);
    casa::ArrayColumn<float>(set, "WEIGHT_SPECTRUM").putColumnRange(rows, spectra);
    for (const char* name : {"WEIGHT", "SIGMA"}) casa::ArrayColumn<float>(set, name).putColumnRange(rows, weights);
    std::vector<casa::Complex> data = pending.front().get();
    casa::ArrayColumn<casa::Complex>(set, "DATA").putColumnRange(rows, {shape, data.data(), casa::SHARE});
  }
}

void describe(const SpiralObservation& observation) {
  const startile::bench::Spiral& spiral = observation.spiral();
  const std::vector<double>& hz = observation.frequencies_hz();
  double flux = 0;
  for (const startile::bench::Source& source : observation.sources()) {
    for (const double each : hz) flux += source.flux * observation.spectrum(each) / static_cast<double>(hz.size());
  }
  fmt::print("{{\"samples\": {}, \"side\": {}, \"pixel_arcsec\": {}, \"flux\": {}}}\n",
             observation.rows() * spiral.channels, spiral.side, spiral.pixel_arcsec, flux);
}

void simulate(const std::vector<std::string>& words) {
  constexpr auto usage = "usage: startile_simulate NAME SET.ms [SCALE]";
  if (!words.empty() && (words[0] == "--help" || words[0] == "-h")) {
    return fmt::print(
        "{}\nWrites a benchmark's observation as a Measurement Set, with SCALE times its samples (default 1).\n"
        "NAME is one of {}.\n",
        usage, startile::bench::spiral_names());
  }
  if (words.size() < 2 || words.size() > 3) throw std::invalid_argument(usage);
  char* end = nullptr;
  const double scale = words.size() == 3 ? std::strtod(words[2].c_str(), &end) : 1;
  if (!(scale > 0 && scale <= 1000) || (end != nullptr && *end != 0))
    throw std::invalid_argument("SCALE must be above 0 and at most 1000");
  const SpiralObservation observation(startile::bench::spiral_named(words[0]).scaled(scale, 128));
  if (std::filesystem::exists(words[1])) throw std::invalid_argument(words[1] + " already exists");
  casa::MeasurementSet set = create(words[1], observation);
  write_subtables(set, observation);
  write_rows(set, observation);
  set.flush();
  describe(observation);
}

}  // namespace

int main(int argc, char** argv) {
  try {
    simulate({argv + 1, argv + argc});
  } catch (const std::invalid_argument& error) {
    std::cerr << error.what() << '\n';
    return 2;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
  return 0;
}
