// Observes a made-up radio galaxy with radio::predict, and saves its noisy visibilities as a RICK directory.
//   startile_observe FOLDER
#include <cmath>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <numbers>
#include <random>
#include <startile/tasks/radio.hpp>

namespace {

using namespace startile;
constexpr double pi = std::numbers::pi;
constexpr Index side = 512;
constexpr int antennas = 40;
constexpr int time_steps = 150;
constexpr double longest_metres = 5000;
constexpr float noise_jy = 0.5F;  // Of each sample's real and imaginary part.

/// A core, two bent jets that end in lobes, and a few background sources, at this frequency. The core's
/// spectrum is flat, and the jets' spectra steepen outwards.
std::vector<float> sky(double hz) {
  std::vector<float> pixels(side * side);
  const auto add = [&](std::complex<double> centre, double width, double peak_at_1400_mhz, double spectral_index) {
    const double peak = peak_at_1400_mhz * std::pow(hz / 1.4e9, spectral_index);
    const auto reach = static_cast<Index>(4 * width);
    for (Index k = 0; k < (2 * reach + 1) * (2 * reach + 1); ++k) {
      const Index x = std::lround(centre.real()) + k % (2 * reach + 1) - reach;
      const Index y = std::lround(centre.imag()) + k / (2 * reach + 1) - reach;
      const double squared = std::norm(std::complex<double>(x, y) - centre) / (width * width);
      pixels.at((y + side / 2) * side + x + side / 2) += static_cast<float>(peak * std::exp(-squared));
    }
  };
  add(0, 1, 0.05, 0);
  for (int step = -40; step <= 40; ++step) {
    const double out = std::abs(step) / 40.0;
    add(std::polar(3.5 * std::abs(step), (step < 0 ? pi : 0) + 0.9 * out * out), 1.5 + 12 * out * out * out, 0.002,
        -0.5 - 0.7 * out);
  }
  for (int k = 1; k <= 12; ++k) add(std::polar(100.0 + 11 * k, 2.4 * k), 0.7, 0.06 / std::sqrt(k), -0.7);
  return pixels;
}

/// A spiral of antennas turns under the source for twelve hours.
std::vector<double> coordinates() {
  const auto antenna = [](int k) {
    return std::polar(longest_metres / 2 * std::pow((k + 1.0) / antennas, 1.5), 2.4 * k);
  };
  std::vector<double> uvw;
  for (int step = 0; step < time_steps; ++step) {
    for (int p = 0; p < antennas; ++p) {
      for (int q = p + 1; q < antennas; ++q) {
        const std::complex<double> turned = (antenna(q) - antenna(p)) * std::polar(1.0, pi * step / time_steps);
        uvw.insert(uvw.end(), {turned.real(), 0.8 * turned.imag(), 0.6 * turned.imag()});
      }
    }
  }
  return uvw;
}

template <class T, class Value>
void save(const std::filesystem::path& path, Index count, Value value) {
  std::vector<T> values(count);
  for (Index k = 0; k < count; ++k) values[k] = static_cast<T>(value(k));
  std::ofstream file(path, std::ios::binary);
  file.exceptions(std::ios::failbit | std::ios::badbit);
  file.write(reinterpret_cast<const char*>(values.data()), count * Index{sizeof(T)}).flush();
}

void observe(const std::filesystem::path& folder) {
  const std::vector<double> uvw = coordinates();
  const std::vector<double> hz{1.2e9, 1.25e9, 1.3e9, 1.35e9, 1.4e9, 1.45e9, 1.5e9, 1.55e9};
  const Index rows = std::ssize(uvw) / 3;
  const Index channels = std::ssize(hz);
  std::vector<std::complex<float>> values(rows * channels);

  Session session({.devices = "cpu"});
  Graph graph(session);
  constexpr double pixel = 4 * pi / 648000;
  const View<std::complex<float>> all{values.data(), {channels, rows}};
  for (Index c = 0; c < channels; ++c) {
    const std::vector<float> model = sky(hz[c]);
    radio::predict<float>(graph, {.field = {side, side, -pixel, pixel}}, {{uvw.data(), {3, rows}}, {&hz[c], {1}}},
                          {model.data(), {side, side}}, all.part({c, 0, 1, rows}));
    graph.wait();
  }
  std::mt19937 random(1);
  std::normal_distribution<float> noise(0, noise_jy);
  for (std::complex<float>& value : values) value += std::complex<float>{noise(random), noise(random)};

  std::filesystem::create_directories(folder);
  for (const Index axis : {0, 1, 2}) {
    save<double>(folder / ("uvw"[axis] + std::string("coord.bin")), rows,
                 [&](Index k) { return (uvw[3 * k + axis] / longest_metres + 1) / 2; });
  }
  save<float>(folder / "freq_file.bin", channels, [&](Index k) { return hz[k]; });
  save<float>(folder / "visibilities_real.bin", rows * channels, [&](Index k) { return values[k].real(); });
  save<float>(folder / "visibilities_img.bin", rows * channels, [&](Index k) { return values[k].imag(); });
  save<float>(folder / "weights.bin", rows * channels, [](Index) { return 1; });
  std::ofstream meta(folder / "meta.txt");
  constexpr auto most = static_cast<Index>(longest_metres);
  for (const Index number :
       std::initializer_list<Index>{rows, rows * channels, channels, 1, time_steps, 12 * 3600 / time_steps, 12,
                                    rows / time_steps, -most, most, -most, most, rows, channels, 1}) {
    meta << number << '\n';
  }
}

}  // namespace

int main(int argc, char** argv) {
  const std::string usage = "usage: startile_observe FOLDER";
  const std::string word = argc == 2 ? argv[1] : "";
  if (word == "--help" || word == "-h") {
    std::cout << usage
              << "\nSimulates an observation of a radio galaxy, and writes it to FOLDER as a RICK directory.\n";
    return 0;
  }
  try {
    if (word.empty() || word.starts_with('-')) throw std::invalid_argument(usage);
    observe(word);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
  return 0;
}
