// The flags and files that the SAR commands share.
#pragma once

#include <numeric>
#include <startile/apps/cli/job_command.hpp>
#include <startile/apps/cli/pictures.hpp>
#include <startile/apps/sar/formats/images.hpp>
#include <startile/apps/sar/formats/input_files.hpp>

namespace startile::cli {

/// Returns --coherence, --looks, --frequency, --pol, --png and --svg.
std::vector<Option> sar_options();
sar::Looks looks_from(const Arguments& arguments);
formats::RasterChoice choice_from(const Arguments& arguments);
Option window_option();
/// Returns the part of a grid that --window names, if it is given.
std::optional<Box> window_from(const Arguments& arguments, const Shape& grid);

/// Hands every file that a command has opened to `inputs`.
void add_files(const formats::SarInputFiles& files, Inputs& inputs);

/// A SAR job whose inputs are files. Its `run` keeps their caches within the graph's memory until the job has ended.
template <class Job>
struct OnFiles {
  Job job;
  const formats::SarInputFiles* files;

  [[nodiscard]] std::vector<Load> loads() const { return job.loads(); }
  [[nodiscard]] Forecast forecast(const Machine& machine) const { return job.forecast(machine); }
  /// Returns the filled pixels of all ranks for a resampling, and else 0.
  Index run(Graph& graph) const {
    const std::shared_ptr<void> caches = files->reserve_caches(graph);
    Index filled = 0;
    graph.run([&] {
      if constexpr (std::is_same_v<Job, sar::ResampleJob>) {
        filled = job.run(graph);
      } else {
        job.run(graph);
      }
    });
    const std::vector<Index> counts = graph.ranks().all_gather(filled);
    return std::reduce(counts.begin(), counts.end());
  }
};

/// A command's output images, and their figure.
class SarOutputFiles {
 public:
  /// Refuses an output whose name promises another format than bare pixels.
  explicit SarOutputFiles(const Inputs& inputs);

  /// Creates the fringes, the coherence and the pictures that the flags ask for. `fringes_flag` names the fringes'
  /// file, and `looked` is their shape. Collective.
  void open(CommandOutputs& outputs, const std::string& fringes_flag, const Shape& looked);
  /// Draws the written images, in map coordinates if they lie on a `map`.
  void draw(const sar::Looks& looks, const std::optional<formats::MapGrid>& map) const;

  formats::SarImages images;

 private:
  const Arguments& arguments_;
  PictureFiles pictures_;
};

}  // namespace startile::cli
