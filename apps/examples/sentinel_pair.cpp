// Writes two Sentinel-1 products of an invented volcano that swelled between the passes, and its DEM, for the demo. The
// second pass is made by the library's own coregistration, run backwards, and its annotation has errors of time and
// range.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fstream>
#include <iostream>
#include <numbers>
#include <random>
#include <startile/tasks/sar/coregister.hpp>

namespace {

using namespace startile;
using Image = std::vector<std::complex<float>>;

constexpr Shape burst_shape{3000, 500};
constexpr Index bursts = 2;
constexpr Index lines_between_bursts = 400;
constexpr sar::RadarGrid first_grid{30, 2.0555563e-3, {0.05546576, 845e3, 2.329562}};
constexpr double speed_m_s = 7500;
constexpr double steering_rad_s = 0.025;
constexpr double fm_rate_hz_s = -2100;
constexpr double light_m_s = 299792458;
/// The DEM has its first post at this longitude and latitude.
constexpr std::array corner_deg{3.9, 2.05};
constexpr Shape dem_posts{900, 600};
constexpr double post_deg = 5e-4;

/// A circle over the poles, that lies `baseline_m` to the east of the prime meridian.
std::vector<sar::StateVector> states(double baseline_m) {
  constexpr double radius = 7078e3;
  std::vector<sar::StateVector> all;
  for (const double time : {0, 10, 20, 30, 40, 50}) {
    const sar::Vector up{std::cos(time * speed_m_s / radius), 0, std::sin(time * speed_m_s / radius)};
    all.push_back({time, up * radius + sar::Vector{0, baseline_m, 0}, sar::Vector{-up.z, 0, up.x} * speed_m_s});
  }
  return all;
}

double carrier_rad(double line) {
  const double steering = 2 * speed_m_s * steering_rad_s / first_grid.range.wavelength_m;
  return std::numbers::pi * steering / (1 - steering / fm_rate_hz_s) * std::pow(line * first_grid.line_spacing_s, 2);
}

sar::RadarGrid grid_of(Index burst) {
  return {first_grid.time_of(static_cast<double>(burst * lines_between_bursts)), first_grid.line_spacing_s,
          first_grid.range};
}

/// Neighbours are correlated, as in a real SLC, whose band is narrower than its sampling.
Image swept_speckle(unsigned seed) {
  std::mt19937 random(seed);
  std::normal_distribution<float> normal(0, 30);
  Image image(burst_shape.size());
  for (std::complex<float>& pixel : image) pixel = {normal(random), normal(random)};
  for (const Index step : {Index{1}, Index{1}, burst_shape.nx, burst_shape.nx}) {
    for (Index at = 0; at + step < std::ssize(image); ++at) image[at] += image[at + step];
  }
  for (Index at = 0; at < std::ssize(image); ++at) {
    const Index from_middle = at / burst_shape.nx - burst_shape.ny / 2;
    image[at] *= std::complex<float>(std::polar(1.0, carrier_rad(static_cast<double>(from_middle))));
  }
  return image;
}

std::ofstream created(const std::filesystem::path& path) {
  std::filesystem::create_directories(path.parent_path());
  std::ofstream file(path, std::ios::binary);
  file.exceptions(std::ios::failbit | std::ios::badbit);
  return file;
}

template <class T>
void put(std::ofstream& file, const std::vector<T>& values) {
  file.write(reinterpret_cast<const char*>(values.data()), std::ssize(values) * Index{sizeof(T)}).flush();
}

void save_product(const std::string& safe, int day, double baseline_m, const sar::Shift& error, const Image& pixels) {
  const auto time = [&](double seconds) { return fmt::format("2026-01-{:02}T00:00:{:09.6f}", day, seconds); };
  const auto parts = [](const sar::Vector& v) { return fmt::format("<x>{}</x><y>{}</y><z>{}</z>", v.x, v.y, v.z); };
  std::string orbit;
  for (const auto& [at, position, velocity] : states(baseline_m))
    orbit += fmt::format("<orbit><time>{}</time><position>{}</position><velocity>{}</velocity></orbit>\n", time(at),
                         parts(position), parts(velocity));
  std::string listed;
  for (Index burst = 0; burst < bursts; ++burst) {
    listed += fmt::format(
        "<burst><azimuthTime>{}</azimuthTime><firstValidSample>{}</firstValidSample><lastValidSample>{}</"
        "lastValidSample></burst>\n",
        time(grid_of(burst).time_of(error.lines)), fmt::join(std::vector(burst_shape.ny, 0), " "),
        fmt::join(std::vector(burst_shape.ny, burst_shape.nx - 1), " "));
  }
  created(safe + "/annotation/s1a-iw1-slc-vv-001.xml")
      << fmt::format(
             R"(<product><adsHeader><missionId>S1A</missionId><missionDataTakeId>{0}</missionDataTakeId></adsHeader>
<generalAnnotation><productInformation><rangeSamplingRate>{1}</rangeSamplingRate><radarFrequency>{2}</radarFrequency>
<azimuthSteeringRate>{3}</azimuthSteeringRate></productInformation><orbitList>{4}</orbitList><azimuthFmRateList>
<azimuthFmRate><azimuthTime>{5}</azimuthTime><t0>0</t0><azimuthFmRatePolynomial>{6}</azimuthFmRatePolynomial>
</azimuthFmRate></azimuthFmRateList></generalAnnotation><imageAnnotation><imageInformation>
<slantRangeTime>{7}</slantRangeTime><azimuthTimeInterval>{8}</azimuthTimeInterval></imageInformation></imageAnnotation>
<dopplerCentroid><dcEstimateList><dcEstimate><azimuthTime>{5}</azimuthTime><t0>0</t0>
<dataDcPolynomial>0</dataDcPolynomial></dcEstimate></dcEstimateList></dopplerCentroid><swathTiming>
<linesPerBurst>{9}</linesPerBurst><samplesPerBurst>{10}</samplesPerBurst><burstList>{11}</burstList></swathTiming></product>
)",
             day, light_m_s / 2 / first_grid.range.range_spacing_m, light_m_s / first_grid.range.wavelength_m,
             steering_rad_s * 180 / std::numbers::pi, orbit, time(30), fm_rate_hz_s,
             2 * first_grid.range_of(error.samples) / light_m_s, first_grid.line_spacing_s, burst_shape.ny,
             burst_shape.nx, listed)
      << std::flush;

  // A TIFF of one strip of complex int16. Each tag is its number and type, its count and its value.
  const std::vector<std::array<Index, 2>> tags{{256, burst_shape.nx},
                                               {257, bursts * burst_shape.ny},
                                               {258, 32},
                                               {262, 1},
                                               {273, 98},
                                               {279, 4 * std::ssize(pixels)},
                                               {339, 5}};
  std::ofstream tiff = created(safe + "/measurement/s1a-iw1-slc-vv-001.tiff");
  put<std::int16_t>(tiff, {0x4949, 42, 8, 0, 7});
  for (const auto& [tag, value] : tags) put<int>(tiff, {narrow(tag) | 4 << 16, 1, narrow(value)});
  std::vector<std::int16_t> parts_of_pixels{0, 0};
  for (const std::complex<float>& pixel : pixels) {
    for (const float part : {pixel.real(), pixel.imag()})
      parts_of_pixels.push_back(static_cast<std::int16_t>(std::lround(part)));
  }
  put(tiff, parts_of_pixels);
}

std::vector<float> volcano() {
  const sar::Geodetic summit =
      sar::geodetic(sar::rdr2geo({"", states(0)}, first_grid, {450, 1300}, 1500).value_or(sar::Vector{}));
  std::vector<float> heights;
  for (Index y = 0; y < dem_posts.ny; ++y) {
    for (Index x = 0; x < dem_posts.nx; ++x) {
      const double km = 111 * std::hypot(corner_deg[0] + post_deg * static_cast<double>(x) - summit.lon_deg,
                                         corner_deg[1] - post_deg * static_cast<double>(y) - summit.lat_deg);
      heights.push_back(static_cast<float>(200 + 1300 / (1 + km * km / 6)));
    }
  }
  return heights;
}

void observe(const std::string& folder) {
  constexpr double baseline_m = 60;
  const std::vector<float> heights = volcano();
  const sar::Dem dem{"the volcano", dem_posts,
                     [](std::span<double> x, std::span<double> y) {
                       for (double& lon : x) lon = (lon - corner_deg[0]) / post_deg;
                       for (double& lat : y) lat = (corner_deg[1] - lat) / post_deg;
                     },
                     [&](const Box& box, float* to) {
                       for (Index y = 0; y < box.ny; ++y)
                         std::copy_n(&heights[(box.y + y) * dem_posts.nx + box.x], box.nx, to + y * box.nx);
                     }};
  Session session({.devices = "cpu"});
  Graph graph(session);
  Image first;
  Image second(bursts * burst_shape.size());
  for (Index burst = 0; burst < bursts; ++burst) {
    Image later = swept_speckle(burst);
    first.insert(first.end(), later.begin(), later.end());
    const Image change = swept_speckle(bursts + burst);
    for (Index at = 0; at < burst_shape.size(); ++at) {
      const Index line = burst * lines_between_bursts + at / burst_shape.nx;
      const float distance =
          std::hypot(static_cast<float>(at % burst_shape.nx - 1300) / 900, static_cast<float>(line - 450) / 250);
      const float coherence = 0.95F - 0.7F * std::exp(-12 * distance * distance);  // Ash has fallen on the summit.
      later[at] = coherence * later[at] * std::polar(1.0F, 25 / (1 + distance * distance)) +
                  std::sqrt(1 - coherence * coherence) * change[at];
    }
    const sar::Burst seen{{"a burst", burst_shape.ny, burst_shape.nx, sar::PixelType::complex64, later.data()},
                          grid_of(burst),
                          {0, 0, burst_shape.nx, burst_shape.ny},
                          1,
                          {.azimuth_carrier = {{{0}, {0}, {carrier_rad(1)}}, burst_shape.ny / 2.0 + 1}}};
    const auto pass = [&](double baseline) {
      return sar::Acquisition{"a pass", 0, {"an orbit", states(baseline)}, {seen}};
    };
    sar::CoregisterJob({pass(baseline_m), {pass(0)}, dem, false},
                       {{{{{&second[burst * burst_shape.size()], burst_shape}}}}})
        .run(graph);
  }
  save_product(folder + "/first.SAFE", 5, 0, {}, first);
  save_product(folder + "/second.SAFE", 17, baseline_m, {0.02, -0.4}, second);
  std::ofstream posts = created(folder + "/volcano.dem");
  put(posts, heights);
  created(folder + "/volcano.dem.hdr") << fmt::format(
                                              "ENVI\nsamples = {}\nlines = {}\nbands = 1\ndata type = 4\nmap info = "
                                              "{{Geographic Lat/Lon, 1.5, 1.5, {}, {}, {}, WGS-84}}\n",
                                              dem_posts.nx, dem_posts.ny, fmt::join(corner_deg, ", "), post_deg,
                                              post_deg)
                                       << std::flush;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc != 2 || argv[1][0] == '-') throw std::invalid_argument("usage: startile_sentinel_pair FOLDER");
    observe(argv[1]);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
  return 0;
}
