// Writes two radar images of ground that subsided between the passes, for the demo. The second is shifted by a fraction
// of a pixel with the library's own resampling.
#include <fstream>
#include <iostream>
#include <random>
#include <startile/tasks/sar.hpp>

namespace {

using namespace startile;
using Image = std::vector<std::complex<float>>;

constexpr Index lines = 1500;
constexpr Index samples = 2000;
constexpr double azimuth_offset = 3.37;
constexpr double range_offset = -5.62;

/// Neighbours are correlated, as in a real SLC, whose band is narrower than its sampling.
Image speckle(unsigned seed) {
  std::mt19937 random(seed);
  std::normal_distribution<float> normal;
  Image image(lines * samples);
  for (std::complex<float>& pixel : image) pixel = {normal(random), normal(random)};
  for (const Index step : {Index{1}, Index{1}, samples, samples}) {
    for (Index at = 0; at + step < std::ssize(image); ++at) image[at] += image[at + step];
  }
  return image;
}

void save(const std::string& path, const Image& image) {
  std::ofstream pixels(path, std::ios::binary);
  pixels.exceptions(std::ios::failbit | std::ios::badbit);
  pixels.write(reinterpret_cast<const char*>(image.data()), std::ssize(image) * Index{sizeof(image[0])}).flush();
  std::ofstream(path + ".hdr") << "ENVI\nsamples = " << samples << "\nlines = " << lines
                               << "\nbands = 1\ndata type = 6\n";
}

void observe(const std::string& folder) {
  Image first = speckle(1);
  Image later = speckle(2);
  for (Index i = 0, at = 0; i < lines; ++i) {
    for (Index j = 0; j < samples; ++j, ++at) {
      const float x = static_cast<float>(j) / samples;
      const float y = static_cast<float>(i) / samples;
      const bool is_lake = std::hypot(x - 0.8F, 2 * (y - 0.6F)) < 0.13F + 0.02F * std::sin(30 * x);
      const float bowl = 60 * std::pow(1 + 25 * ((x - 0.4F) * (x - 0.4F) + (y - 0.33F) * (y - 0.33F)), -1.5F);
      const float brightness = is_lake ? 0.2F : 1.3F + 0.3F * std::sin(40 * x + 5 * std::sin(17 * y));
      first[at] *= brightness;
      later[at] = is_lake ? brightness * later[at] : first[at] * std::polar(1.0F, bowl + 8 * x) + 0.4F * later[at];
    }
  }

  Image second(lines * samples);
  Session session({.devices = "cpu"});
  Graph graph(session);
  sar::resample(graph,
                {.secondary = {"the later pass", lines, samples, sar::PixelType::complex64, later.data()},
                 .lines = lines,
                 .samples = samples,
                 .parameters = {.azimuth_offset = {{{-azimuth_offset}}}, .range_offset = {{{-range_offset}}}}},
                {{second.data(), {samples, lines}}});
  graph.wait();

  std::filesystem::create_directories(folder);
  save(folder + "/first.slc", first);
  save(folder + "/second.slc", second);
  std::ofstream(folder + "/resample.json") << R"({"azimuth_offset": {"coeffs": [[)" << azimuth_offset
                                           << R"(]]}, "range_offset": {"coeffs": [[)" << range_offset << "]]}}\n";
}

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc != 2) throw std::invalid_argument("usage: startile_two_passes FOLDER");
    observe(argv[1]);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
  return 0;
}
