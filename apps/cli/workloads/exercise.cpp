#include <fmt/format.h>

#include <cmath>
#include <startile/apps/cli/workloads/exercise.hpp>
#include <startile/apps/cli/workloads/splitmix.hpp>
#include <startile/runtime/output.hpp>

namespace startile::calibration {

namespace fs = std::filesystem;

NoiseArrays::NoiseArrays(const Session& session, Index bytes)
    : bytes(bytes),
      floats(session.allocate<float>(bytes / 4)),
      doubles(session.allocate<double>(bytes / 8)),
      constant(session.allocate<float>(bytes / 4)),
      results(session.allocate<double>(bytes / 8)) {
  for (Index n = 0; n < bytes / 8; ++n) {
    const std::uint64_t bits = bench::splitmix(n * bench::splitmix_step);
    doubles[n] = static_cast<double>(bits >> 11) * 0x1p-52 - 1;
    floats[2 * n] = static_cast<float>(doubles[n]);
    floats[2 * n + 1] = static_cast<float>(bits & 0xffffff) * 0x1p-23F - 1;
  }
  std::fill_n(constant.get(), bytes / 4, 0.25F);
  std::fill_n(results.get(), bytes / 8, 0);
}

double between(Random& random, double least, double most) {
  return least * std::pow(most / least, std::uniform_real_distribution()(random));
}
bool one_in(Random& random, unsigned count) { return random() % count == 0; }
Index whole(double value, Index least) { return std::max<Index>(least, std::llround(value)); }

std::filesystem::path folder_for_files() {
  const char* named = std::getenv("TMPDIR");
  return named != nullptr && *named != '\0' ? named : "/tmp";
}

std::string write_file(const fs::path& path, std::string_view head, const void* data, Index bytes) {
  Outputs outputs;
  OutputFile& file = *outputs.create(path);
  file.append(head);
  file.append({static_cast<const char*>(data), static_cast<std::size_t>(bytes)});
  outputs.commit();
  return path;
}

std::string write_npy(const fs::path& path, const char* type, const std::string& shape, const void* data, Index bytes) {
  const std::string header = fmt::format("{{'descr': '={}', 'fortran_order': False, 'shape': ({}), }}", type, shape);
  return write_file(path, fmt::format("\x93NUMPY\x01{0}\x76{0}{1:<117}\n", '\0', header), data, bytes);
}

std::string part_of(Index all, double share, Index step) {
  const Index steps = all / step;
  return std::to_string(step * std::max<Index>(1, std::llround(static_cast<double>(steps) * share)));
}

}  // namespace startile::calibration
