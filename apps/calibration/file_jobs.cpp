#include <fmt/format.h>

#include <cmath>
#include <startile/apps/cli/workloads/exercise.hpp>
#include <startile/runtime/output.hpp>

namespace startile::calibration {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

namespace {

std::string write(const fs::path& path, std::string_view head, const void* data = nullptr, Index bytes = 0) {
  Outputs outputs;
  OutputFile& file = *outputs.create(path);
  file.append(head);
  file.append({static_cast<const char*>(data), static_cast<std::size_t>(bytes)});
  outputs.commit();
  return path;
}

std::string write_npy(const fs::path& path, const char* type, const std::string& shape, const void* data, Index bytes) {
  const std::string header = fmt::format("{{'descr': '={}', 'fortran_order': False, 'shape': ({}), }}", type, shape);
  return write(path, fmt::format("\x93NUMPY\x01{0}\x76{0}{1:<117}\n", '\0', header), data, bytes);
}

std::string part(Index all, double share, Index step = 1) {
  const Index steps = all / step;
  return std::to_string(step * std::max<Index>(1, std::llround(static_cast<double>(steps) * share)));
}

std::vector<FileJob> lens_jobs(const NoiseArrays& stock, const fs::path& folder) {
  std::string text = "field\n dmax 100\n end\n";
  for (Index n = 0; n < 100; ++n) {
    text += fmt::format(
        "potential {}\n profile 81\n z_lens 0.4\n x_centre {}\n y_centre {}\n ellipticity 0.3\n angle_pos {}\n"
        " core_radius 0.05\n cut_radius 8\n v_disp 150\n end\n",
        n, 90 * stock.doubles[2 * n], 90 * stock.doubles[2 * n + 1], n);
  }
  const std::string model = write(folder / "cluster.par", text + "finish\n");
  const auto side = static_cast<Index>(std::sqrt(static_cast<double>(stock.bytes) / 24));
  return {{Domain::lens, [=](double share) {
             return Words{
                 "lens", "maps", model, "-o", folder / "maps", "--zs", "2", "--size", part(side, std::sqrt(share), 2)};
           }}};
}

std::vector<FileJob> image_jobs(const NoiseArrays& stock, const fs::path& folder) {
  constexpr Index channels = 32;
  constexpr Index correlations = 2;
  constexpr Index pairs = 512;
  const Index times = stock.bytes / (12 * channels * correlations * pairs);
  const Index rows = times * pairs;
  const Index values = rows * channels * correlations;
  const fs::path set = folder / "set";
  fs::create_directory(set);
  Random random(1);
  const std::vector<double> uvw = baselines(rows, random);
  for (Index axis = 0; axis < 3; ++axis) {
    std::vector<double> scaled(rows);
    for (Index row = 0; row < rows; ++row) scaled[row] = (uvw[3 * row + axis] + 1) / 2;
    write(set / fmt::format("{}coord.bin", "uvw"[axis]), "", scaled.data(), 8 * rows);
  }
  std::vector<float> frequencies(channels);
  for (Index c = 0; c < channels; ++c) frequencies[c] = 8e8F + 6e6F * static_cast<float>(c);
  write(set / "freq_file.bin", "", frequencies.data(), 4 * channels);
  write(set / "visibilities_real.bin", "", stock.floats.get(), 4 * values);
  write(set / "visibilities_img.bin", "", stock.floats.get() + values, 4 * values);
  write(set / "weights.bin", "", stock.constant.get(), 4 * values);
  write(set / "meta.txt", fmt::format("{0} {1} {2} {3} {4} 1 1 {5} 0 3000 -3000 3000 {0} {2} {3}\n", rows, values,
                                      channels, correlations, times, pairs));
  return {{Domain::image, [=](double share) {
             const double samples = share * static_cast<double>(rows * channels);
             const int side = samples > 6e6 ? 2048 : samples > 1e6 ? 1024 : 512;
             return Words{
                 "image", set,        "-o",  folder / "sky", "--size", std::to_string(side), "--scale",
                 "8asec", "--centre", "0,0", "--weight",     "briggs", "--interval",         "0:" + part(times, share)};
           }}};
}

std::vector<FileJob> resample_jobs(const NoiseArrays& stock, const fs::path& folder) {
  constexpr Index samples = 8192;
  const Index lines = stock.bytes / 8 / samples;
  const std::string shape = fmt::format("{}, {}", lines, samples);
  const std::string slc = write_npy(folder / "slc.npy", "c8", shape, stock.floats.get(), 8 * lines * samples);
  const std::string offsets = write_npy(folder / "offsets.npy", "f4", shape, stock.constant.get(), 4 * lines * samples);
  return {{Domain::resample,
           [=](double share) {
             return Words{"resample",     slc,
                          "-o",           folder / "out.slc",
                          "--az-offsets", offsets,
                          "--rg-offsets", offsets,
                          "--window",     "0:" + part(lines, share) + ",:"};
           }},
          {Domain::resample, [=](double) {
             return Words{"interferogram",    slc,       slc,  "-o", folder / "out.int", "--coherence",
                          folder / "out.cor", "--looks", "2x8"};
           }}};
}

std::vector<FileJob> reduce_jobs(const NoiseArrays& stock, const fs::path& folder) {
  constexpr Index side = 256;
  const Index planes = stock.bytes / 8 / (side * side);
  const std::string box = write_npy(folder / "box.npy", "f8", fmt::format("{0}, {1}, {1}", planes, side),
                                    stock.doubles.get(), 8 * planes * side * side);
  Words names{box};
  for (int n = 1; n < 16; ++n) {
    const std::string name = fmt::format("{}{}", box, n);
    std::error_code error;
    fs::create_hard_link(box, name, error);
    if (!error) names.push_back(name);
  }
  std::vector<FileJob> jobs;
  for (const std::string more : {"", ",rms_exp", ",std", ",rms_exp,std"}) {
    jobs.push_back({Domain::reduce, [=](double share) {
                      Words words{"reduce", "--ops", "min,max,mean,rms" + more};
                      words.insert(words.end(), names.begin(),
                                   names.begin() + std::stoi(part(std::ssize(names), share)));
                      return words;
                    }});
  }
  return jobs;
}

}  // namespace

std::vector<FileJob> file_jobs(Domain domain, const NoiseArrays& stock, const fs::path& folder) {
  constexpr std::array makers{lens_jobs, image_jobs, resample_jobs, reduce_jobs};
  return makers.at(static_cast<std::size_t>(domain))(stock, folder);
}

}  // namespace startile::calibration
