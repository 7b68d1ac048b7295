// What is settled before the samples are read: the kernel, the grid, who takes part, and how memory is divided.
#pragma once

#include <startile/runtime/detail/scheduling/sites.hpp>
#include <startile/runtime/detail/system/units.hpp>
#include <startile/tasks/radio.hpp>

namespace startile::radio::detail {

using startile::detail::speed_of_light;

inline constexpr Index most_tile_bytes = Index{2000} << 20;

enum class Direction { image, predict };

/// A job's size, from headers and some of the coordinates. If it is wrong, the job may be slow or short of memory,
/// but is still accurate.
struct Survey {
  Direction direction = Direction::image;
  int images = 1;          ///< Made before any major cycle, or predicted.
  bool is_double = false;  ///< The caller's data.
  Index samples = 0;       ///< Over all ranks.
  Index longest_row = 1;
  double u_most = 0;  ///< In wavelengths.
  double v_most = 0;
  double w_most = 0;
  double own_bytes = 0;       ///< For each sample: what its source holds while it is in memory,
  double raw_bytes = 0;       ///< and while it is being read or written.
  Index held_bytes = 0;       ///< What the source holds throughout.
  Index major_cycles = 0;     ///< Expected, if the images are to be cleaned.
  Index other_bytes = 0;      ///< In tiles that each rank holds for other channels, and for CLEAN.
  Index root_bytes = 0;       ///< In tiles that rank 0 holds beyond those.
  bool is_in_tables = false;  ///< The source's library takes one thread at a time.
  bool is_reweighted = false;
  int polarisations = 1;
  bool has_earlier_models = false;
  int repeated_psfs = 0;  ///< A PSF is made again for each further polarisation that is cleaned on its own.
  Index bands = 1;
  /// If this is not 0, the channel is read with others, which have this many samples in all, and must take one pass.
  Index batch_samples = 0;

  [[nodiscard]] bool is_batched() const { return batch_samples > 0; }
  [[nodiscard]] bool subtracts_models() const { return major_cycles > 0 || has_earlier_models; }
  /// Returns how often the job goes through all planes: once for each image or model, and both ways in a major cycle.
  [[nodiscard]] double traversals() const {
    return static_cast<double>(images + repeated_psfs +
                               polarisations * (2 * major_cycles + (has_earlier_models ? 1 : 0)));
  }
  /// Returns how many images are on the sites at once. Several passes must add to all of them.
  [[nodiscard]] int canvases() const {
    if (direction == Direction::predict) return 1;
    return is_batched() ? 1 + (subtracts_models() ? 1 : 0) : images + (has_earlier_models ? 1 : 0);
  }
  [[nodiscard]] double real_bytes() const { return is_double ? 8 : 4; }
  /// Returns false if the caller has given each rank its rows, or if rank 0 holds them all.
  [[nodiscard]] bool may_share_rows() const { return raw_bytes > 0 && direction == Direction::image; }

  void include(const double* uvw, double per_metre) {
    u_most = std::max(u_most, std::abs(uvw[0]) * per_metre);
    v_most = std::max(v_most, std::abs(uvw[1]) * per_metre);
    w_most = std::max(w_most, std::abs(uvw[2]) * per_metre);
  }
};

/// A site's speeds, and its shares of the image and of memory. Its main kernel is the gridding.
struct Site : startile::detail::Site {
  double per_sample = 0;   ///< Predicted seconds for the whole group: for a sample,
  double per_sorting = 0;  ///< for sorting and converting it,
  double per_row = 0;      ///< a row of a plane,
  double per_plane = 0;    ///< and the rest of a plane.
  double per_reading = 0;  ///< For its rank's cores to read a sample from files.
  int first_line = 0;      ///< The rows of the image that it holds.
  int lines = 0;
  int band_lines = 0;
  int most_tile_rows = 0;  ///< The most rows of grid tiles that the site may take.
  Index fft_lines = 0;     ///< In a device's workspace.
  Index task_samples = 0;  ///< At most, in one gridding task.
  Index window_bytes = 0;  ///< For patches and half-transformed planes.
};

struct RankPlan {
  Index reserved_bytes = 0;  ///< Held outside tiles.
  Index chunk_samples = 0;
  Index block_samples = 0;  ///< Read or written by one call to a window.
  Index chunks_ahead = 1;   ///< Being read at once.
  Index pass_bytes = 0;     ///< For the samples of one pass.
  Index tasks_in_flight = 0;
  double row_share = 0;      ///< The share of the samples that the rank should hold.
  Index expected_bytes = 0;  ///< On the host, at the peak.
  Index spare_bytes = 0;     ///< What the rank has beyond the least that the job needs.
};

struct Plan {
  Geometry geometry = {};
  Correction correction = {};
  std::vector<double> taps;
  double table_bytes = 0;  ///< W-projection's, if the survey is right.
  double oversampling = 0;
  bool is_double = false;
  bool shares_evenly = false;
  bool worth_tuning = false;
  Split split = Split::planes;
  double sample_bytes = 0;  ///< While a sample is in memory.
  std::vector<Site> sites;  ///< The fastest first.
  std::vector<RankPlan> ranks;
  std::vector<Load> loads;

  /// Returns the fastest site of a rank.
  [[nodiscard]] const Site& home_of(int rank) const {
    return *std::find_if(sites.begin(), sites.end(), [&](const Site& site) { return site.rank == rank; });
  }
  /// Returns the ranks that follow this plan. A plan for one rank may run beside those of the graph's other ranks, and
  /// then calls its own rank 0.
  [[nodiscard]] Ranks team(const Graph& graph) const { return ranks.size() == 1 ? Ranks() : graph.ranks(); }
  /// Returns this rank's number in the team.
  [[nodiscard]] int own_rank(const Graph& graph) const { return ranks.size() == 1 ? 0 : graph.ranks().rank(); }
  /// Returns the two shares of the rows between which a rank reads.
  [[nodiscard]] std::array<double, 2> rows_of(int rank) const {
    double before = 0;
    for (int r = 0; r < rank; ++r) before += ranks[r].row_share;
    return {before, rank + 1 == std::ssize(ranks) ? 1 : before + ranks[rank].row_share};
  }
  /// For a step between sites. Ranks that image on their own take unequal numbers of steps, and need no tags.
  [[nodiscard]] Channel links(Graph& graph, Index count) const {
    return split == Split::rows || ranks.size() == 1 ? Channel() : graph.channel(count);
  }
  [[nodiscard]] Index complex_bytes() const { return is_double ? 16 : 8; }
  [[nodiscard]] Index position_bytes() const { return is_double ? sizeof(Located<double>) : sizeof(Located<float>); }

  template <class Visit>
  void fields(Visit&& visit) {
    visit(geometry, correction, taps, table_bytes, oversampling, is_double, shares_evenly, worth_tuning, split,
          sample_bytes, sites, ranks, loads);
  }
};

/// The kernels and grids that keep the request's promise, with their loads. It needs no machine.
std::vector<Plan> accurate_plans(const Request& request, const Survey& survey);
/// Returns a geometry in which only the field and the grid are set.
Geometry geometry_of(const Field& field, int rows, int columns);
/// The steps between planes that this range of w takes.
inline double plane_steps(const Geometry& g, double w) { return is_projected(g) ? 0 : w / g.dw; }
/// Default tiles leave the cores some dozens of strips. Any tile must leave the table of buckets small.
void set_tiles(Geometry& g, const Request& request, const Survey& survey);
double planes_of(const Geometry& g, const Survey& survey);
/// Returns how many of the grid's rows or columns hold samples.
double occupied(const Geometry& g, double most, double pixel, int cells);
/// The planes that samples of up to this |w| start on. It refuses more than can be sorted.
int first_planes(const Geometry& geometry, double w_most);
enum LoadIndex { sorting, converting, gridding, rows, stacking, correcting };
/// The job's work, counted as CPUs or as devices do it.
std::vector<Load> job_loads(const Geometry& g, bool is_double, const Survey& survey, bool on_device);
inline std::vector<Load> job_loads(const Plan& plan, const Survey& survey, bool on_device) {
  return job_loads(plan.geometry, plan.is_double, survey, on_device);
}

/// Fills in the ranks and the sites' shares. Returns the memory that a rank would need if one has too little, else 0.
Index divide_memory(const Machine& machine, const Survey& survey, Plan& plan);
/// Gives the ranks their shares of the rows, and then calls `divide_memory`.
Index fit_to_memory(const Machine& machine, const Survey& survey, Plan& plan);
/// Returns what a channel of a batch holds for each sample between major cycles.
double kept_sample_bytes(const Plan& plan, const Survey& survey);
struct Shortfall {
  Index needed_bytes = std::numeric_limits<Index>::max();
  const WorkerGroup* device = nullptr;  ///< Null if each has room for a plane.
};
/// Returns the first device that has no room for a plane. Call `divide_memory` first.
Shortfall shortfall_on_devices(const Machine& machine, const Survey& survey, const Plan& plan);
[[noreturn]] void refuse_memory(const Machine& machine, const Plan& plan, Index needed);

/// The fastest of the accurate plans that fit the memory.
Plan plan_job(const Machine& machine, const Request& request, const Survey& survey);

/// Reading and writing, if the samples are in files.
std::vector<Load> file_loads(const Field& field, const Survey& survey, int ranks);
/// Returns the file loads that grow with the samples that a rank reads.
std::vector<Load> reading_loads(const Survey& survey, int ranks);
// The models of reading and writing.
inline constexpr auto stokes_name = "radio_stokes";
inline constexpr auto weighing_name = "radio_weigh";
inline constexpr auto gathering_name = "radio_gather";
inline constexpr auto writing_name = "radio_write";
inline constexpr auto uvw_reading_name = "radio_read_uvw";
inline constexpr auto fits_reading_name = "fits_read";
inline constexpr auto fits_writing_name = "fits_write";
inline constexpr auto copying_name = "radio_copy";
const char* reading_name(bool is_in_tables);
/// What part of the samples each rank should read, or is taken to hold.
std::vector<double> row_shares(const Plan& plan, const Survey& survey, std::size_t ranks);
/// Returns the predicted time in which one site takes all samples through all planes, once.
double traversal_seconds(const Site& site, const Geometry& g, const Survey& survey);
/// The predicted time of a plan with its split, which may keep some sites idle and others waiting for the network.
double split_seconds(const Machine& machine, const Plan& plan, const Survey& survey);
Forecast forecast_of(const Plan& plan, const Request& request, const Survey& survey);
/// A forecast for each of an `Operator`'s calls.
struct StepForecasts {
  Forecast sorting;
  Forecast image;
  Forecast predict;
};
StepForecasts forecast_of_steps(const Plan& plan, const Request& request, const Survey& survey);

}  // namespace startile::radio::detail
