// What `calibrate` runs: jobs of any size and of many shapes, on noise, which between them run every codelet.
#pragma once

#include <filesystem>
#include <random>
#include <startile/runtime/graph.hpp>

namespace startile::calibration {

using Random = std::mt19937;
using Words = std::vector<std::string>;

/// The inputs and the output of all exercises: four arrays of `bytes` each, made once.
struct NoiseArrays {
  NoiseArrays(const Session& session, Index bytes);

  Index bytes;
  std::shared_ptr<float[]> floats;    ///< Noise from -1 to 1.
  std::shared_ptr<double[]> doubles;  ///< Noise from -1 to 1.
  std::shared_ptr<float[]> constant;  ///< All 0.25.
  std::shared_ptr<double[]> results;
};

/// A job on the noise arrays, which must outlive it.
struct Exercise {
  double least;  ///< The range of sizes, in a unit that the job's time is about proportional to.
  double most;
  std::function<void(Graph&, double size, Random&)> run;
  double weight = 1;  ///< The exercise's share of the calibration's time.
  /// True if the cores run other codelets when they have no accelerator beside them.
  bool differs_without_accelerator = false;
};

/// Returns a command line on files, which also teaches the models of reading, writing and the whole job. `share` is
/// the fraction of the job's largest size.
using FileJob = std::function<Words(double share)>;

template <class T>
const T* noise_of(const NoiseArrays& noise) {
  if constexpr (sizeof(T) == 4) {
    return noise.floats.get();
  } else {
    return noise.doubles.get();
  }
}

template <class T>
View<T> result_in(const NoiseArrays& noise, const Shape& shape) {
  return {reinterpret_cast<T*>(noise.results.get()), shape};
}

/// Returns a random number whose logarithm is uniform.
double between(Random& random, double least, double most);
bool one_in(Random& random, unsigned count);
/// Rounds to a whole number of at least `least`.
Index whole(double value, Index least = 1);
/// Returns about `share` of `all` as text, in whole steps, and at least one step.
std::string part_of(Index all, double share, Index step = 1);

/// Returns $TMPDIR, or /tmp.
std::filesystem::path folder_for_files();
/// `write_file` and `write_npy` each write an input for a job on files, and return its path.
std::string write_file(const std::filesystem::path& path, std::string_view head, const void* data = nullptr,
                       Index bytes = 0);
std::string write_npy(const std::filesystem::path& path, const char* type, const std::string& shape, const void* data,
                      Index bytes);

}  // namespace startile::calibration
