// Jobs of any size and of many shapes, on noise, which between them run every codelet.
#pragma once

#include <random>
#include <startile/runtime/graph.hpp>

namespace startile::calibration {

using Random = std::mt19937;

enum class Domain { lens, image, resample, reduce };

/// Arrays of `bytes` each, made once.
struct NoiseArrays {
  NoiseArrays(const Session& session, Index bytes);

  Index bytes;
  std::shared_ptr<float[]> floats;  ///< These two are noise from -1 to 1.
  std::shared_ptr<double[]> doubles;
  std::shared_ptr<float[]> constant;
  std::shared_ptr<double[]> results;
};

struct Exercise {
  Domain domain;
  double least;  ///< Sizes, in a unit that its time is about proportional to.
  double most;
  std::function<void(Graph&, double size, Random&)> run;
};

/// They refer to the stock.
std::vector<Exercise> exercises(const NoiseArrays& stock);

/// Baselines of an array with a dense core, as u, v and w in shares of the longest. They turn as the rows go on.
std::vector<double> baselines(Index rows, Random& random);

/// $TMPDIR, or /tmp.
std::filesystem::path folder_for_files();

/// A command line on files, which also teaches the models of reading, writing and the whole job.
struct FileJob {
  Domain domain;
  /// `share` is of its largest size.
  std::function<std::vector<std::string>(double share)> words;
};

/// Writes the inputs of this domain's jobs into the folder.
std::vector<FileJob> file_jobs(Domain domain, const NoiseArrays& stock, const std::filesystem::path& folder);

}  // namespace startile::calibration
