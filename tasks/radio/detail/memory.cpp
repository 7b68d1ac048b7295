// Divides each rank's memory. The least that a job needs is its part of the images, one half-transformed plane, one
// strip of patches and a small chunk of samples. The rest goes to larger passes and deeper windows.
#include <bit>
#include <startile/codelets/radio/projection.hpp>
#include <startile/runtime/detail/scheduling/capacity.hpp>
#include <startile/tasks/radio/detail/margins.hpp>
#include <startile/tasks/radio/detail/plan.hpp>

namespace startile::radio::detail {

namespace {

using namespace margin;

/// By strips, each site holds a part of the image in proportion to its weight.
void share_image(const Machine& machine, Plan& plan, const Survey& survey, const std::vector<double>& weights) {
  const Geometry& g = plan.geometry;
  double total = 0;
  for (const double weight : weights) total += weight;
  double before = 0;
  for (std::size_t s = 0; s < plan.sites.size(); ++s) {
    Site& site = plan.sites[s];
    const bool is_whole = plan.split != Split::strips;
    const auto line_at = [&](double weight) { return static_cast<int>(std::lround(g.ny * weight / total)); };
    site.first_line = is_whole ? 0 : line_at(before);
    before += weights[s];
    site.lines = (is_whole ? g.ny : line_at(before)) - site.first_line;
    const int tile_rows = g.tiles / g.tiles_across;
    site.most_tile_rows =
        is_whole ? tile_rows
                 : std::min(tile_rows, static_cast<int>(std::ceil(strip_imbalance * tile_rows * weights[s] / total)));

    const Index longest_line = (g.rows + halo_of(g)) * plan.complex_bytes();
    // CLEAN's images stay on a device, so they need no bands there.
    const Index bands = site.is_device ? (survey.major_cycles > 0 ? 1 : device_bands)
                                       : std::max(least_core_bands, bands_per_core * site.workers);
    const Index device_bytes = machine.ranks[site.rank].groups[site.group].memory_bytes;
    const Index band_bytes =
        site.is_device ? std::min(most_device_band_bytes, device_bytes / bands_in_device_memory) : most_core_band_bytes;
    const Index least_lines = survey.batch_samples > survey.samples ? least_shared_band / g.nx : 0;
    site.band_lines = static_cast<int>(
        std::min(round_up(std::max({least_band_lines, least_lines, ceil_div(site.lines, bands)}), line_step),
                 round_up(band_bytes / longest_line + 1, line_step)));
  }
  if (plan.split != Split::rows) return;
  // The ranks' images are added band by band.
  const int band_lines = std::ranges::min(plan.sites, {}, &Site::band_lines).band_lines;
  for (Site& site : plan.sites) site.band_lines = band_lines;
}

struct Needs {
  const Plan& plan;
  const Survey& survey;
  const Geometry& g = plan.geometry;
  double cell = static_cast<double>(plan.complex_bytes());
  double line = std::max(g.rows, g.columns) * cell;
  double widest_band = std::ranges::max(plan.sites, {}, &Site::band_lines).band_lines;
  double tile_side = (1 << g.tile_bits) + halo_of(g);

  /// The sites of one traversal.
  [[nodiscard]] double sharers() const {
    return static_cast<double>(plan.sites.size()) /
           static_cast<double>(plan.split == Split::rows ? plan.ranks.size() : 1);
  }
  /// What the kernels and FFTW hold, and the tables of buckets.
  [[nodiscard]] double outside_tiles(const Site& site) const {
    const double sub_tile =
        std::pow(stacking_square + halo_of(g), 2) * g.support * (cell + sizeof(std::complex<double>));
    const double projecting =
        is_projected(g) ? std::pow(projecting_square + halo_of(g), 2) * cell + projecting_core_bytes : 0;
    const double per_core = core_bytes + projecting + sub_tile + core_fft_lines * line + core_phase_bytes * g.nx;
    return site.is_device ? 0 : site.workers * per_core;
  }
  [[nodiscard]] double images(const Site& site) const {
    return rounding * sizeof(double) * g.nx * (1.0 * survey.canvases() * site.lines + widest_band);
  }
  [[nodiscard]] double window(const Site& site) const {
    const double all_rows = (tile_side + line_step) * g.tiles / g.tiles_across;
    const double for_bands = all_rows * (site.lines + line_step) + (plan.split == Split::strips ? tile_side * g.ny : 0);
    const double for_strips =
        site.most_tile_rows * tile_side * (g.ny + line_step * sharers()) + 1.0 * g.rows * site.band_lines;
    const double strip = tile_side * tile_side * (g.tiles_across + 1);
    const double halves = survey.subtracts_models()              ? std::max(for_bands, for_strips)
                          : survey.direction == Direction::image ? for_bands
                                                                 : for_strips;
    return rounding * cell * (halves + strip);
  }
  /// What one task may take, with room for the next one's data.
  [[nodiscard]] double on_device(const Site& site) const {
    return prefetching * (window(site) + kernels() + least_fft_lines * line);
  }
  [[nodiscard]] double all_planes() const { return cell * plan.loads[gridding].work[2] / survey.images / sharers(); }
  /// The counters of the buckets: for each tile, one for each step of w and for the ends of that range, and the padding
  /// of their scan.
  [[nodiscard]] double table() const {
    return rounding * sizeof(int) * (g.tiles * (plane_steps(g, survey.w_most) + 3) + 2 * SCAN_BLOCK);
  }
  /// W-projection's table and the parts that wait to join it, which may overshoot their share by one kernel.
  [[nodiscard]] double kernels() const { return rounding * (table_with_parts * plan.table_bytes + widest_kernel()); }
  [[nodiscard]] double making_kernels(int workers) const {
    return kernel_workspace * std::min(workers * widest_kernel(), plan.table_bytes);
  }
  [[nodiscard]] double widest_kernel() const {
    return is_projected(g) ? cell * table_elements(g.oversample, g.reach) : 0;
  }
  /// For each sample, in the host's lists of buckets and tasks. In a fine table, each may have a bucket to itself.
  [[nodiscard]] double in_lists() const {
    const double buckets = table() / sizeof(int);
    double share = std::min(1.0, buckets / sparse_buckets);
    if (survey.is_batched() && survey.direction == Direction::image) {
      // The chunks of a batched channel are known, and each lists a bucket at most once.
      const double samples = std::max(1.0, batched_samples());
      double chunks = 0;
      for (const Site& site : plan.sites)
        chunks = std::max(chunks, samples / array_chunk(site, samples, static_cast<double>(plan.sites.size())));
      const auto more = static_cast<double>(survey.bands + std::ssize(plan.ranks));
      share = std::min(share, buckets * (2 * chunks + more) / samples);
    }
    return bucket_bytes * share;
  }
  /// Returns how many of a batched channel's samples a rank holds.
  [[nodiscard]] double batched_samples() const {
    return static_cast<double>(survey.samples) / static_cast<double>(survey.may_share_rows() ? plan.ranks.size() : 1);
  }
  /// Returns the size of a chunk of samples that are in memory. Cores want a few chunks each, and a device wants one.
  [[nodiscard]] static double array_chunk(const Site& site, double samples, double sites) {
    if (site.is_device) return samples / sites * device_chunk_headroom;
    return std::clamp(samples / static_cast<double>(chunks_per_core * site.workers), efficient_chunk,
                      largest_core_chunk);
  }
  /// A gridding task's own copy of a sample, the message that brought it, and its place in the task's order.
  [[nodiscard]] double in_task(const Site& site) const {
    const double copies = plan.ranks.size() > 1 && plan.split != Split::rows ? 2 : 1;
    const double order_bytes = site.is_device ? device_order_bytes : core_order_bytes;
    return rounding * (copies * (static_cast<double>(plan.position_bytes()) + cell) + order_bytes);
  }
};

/// Returns the least memory for this rank, and if it has that, divides the rest.
double divide_rank(const Rank& rank, const std::vector<Site*>& sites, const Needs& needs, Plan& plan) {
  const Survey& survey = needs.survey;
  const int index = sites[0]->rank;
  const auto count = static_cast<double>(sites.size());
  const auto smallest = static_cast<double>(std::max(least_chunk, survey.longest_row));
  const double raw_bytes = rounding * survey.raw_bytes;
  double reserved = static_cast<double>(survey.held_bytes) + rank_bytes;
  reserved += needs.making_kernels(rank.groups[0].count);
  double least = needs.kernels() + needs.table() + smallest * (plan.sample_bytes + raw_bytes);
  for (const Site* site : sites) {
    reserved += needs.outside_tiles(*site);
    least += needs.images(*site) + needs.window(*site) + smallest * needs.in_task(*site) +
             (site->is_device ? least_fft_lines * needs.line : 0);
  }
  const auto others = static_cast<double>(survey.other_bytes + (index == 0 ? survey.root_bytes : 0));
  const double batched = survey.is_batched() ? needs.batched_samples() * plan.sample_bytes : 0;
  double pass_limit = HUGE_VAL;
  for (const Site* site : sites) {
    if (site->kernel_group != 0)
      pass_limit = std::min(pass_limit,
                            pass_share_of_device * static_cast<double>(rank.groups[site->kernel_group].memory_bytes));
  }
  least += reserved + others + batched;
  auto memory = static_cast<double>(rank.memory_bytes);
  if (memory < least || batched > pass_limit) return least;

  const double spare = memory - least;
  const auto samples = static_cast<double>(survey.samples);
  RankPlan& own = plan.ranks[index];
  own.spare_bytes = static_cast<Index>(spare);
  const double for_samples =
      survey.is_batched() ? 0 : std::min({pass_share * spare, pass_headroom * samples * plan.sample_bytes, pass_limit});
  own.pass_bytes = static_cast<Index>(batched + for_samples + smallest * plan.sample_bytes);
  const double pass_samples = static_cast<double>(own.pass_bytes) / plan.sample_bytes;
  reserved += pass_samples * needs.in_lists();
  const double per_rank = survey.is_batched() ? needs.batched_samples() : samples * own.row_share;

  const Index cores = rank.groups[0].count;
  const double largest = std::min(pass_samples, 1.0 * most_tile_bytes / static_cast<double>(plan.position_bytes()));
  double chunk = std::min(Needs::array_chunk(*sites[0], per_rank, count), largest);
  if (raw_bytes > 0) {
    const double read = survey.is_batched() ? static_cast<double>(survey.batch_samples) * own.row_share : per_rank;
    double block = std::min(std::clamp(read / file_chunks, efficient_chunk, largest_file_chunk),
                            smallest + raw_chunk_share * spare / raw_bytes);
    if (!survey.is_batched()) chunk = block = std::min({block, largest, pass_samples / least_file_chunks_in_pass});
    own.block_samples = static_cast<Index>(std::max(block, smallest));
  }
  own.chunk_samples = static_cast<Index>(std::max(chunk, smallest));
  constexpr Index all_chunks = 1 << 20;  // The caller's arrays cost nothing to open.
  own.chunks_ahead = raw_bytes > 0 ? cores + 1 : all_chunks;
  own.tasks_in_flight = sites[0]->is_device && sites.size() == 1
                            ? tasks_for_lone_device + tasks_per_feeding_core * cores
                            : tasks_per_site * std::ssize(sites) + tasks_per_core * cores;

  const double own_samples = std::min(per_rank, pass_samples);
  const double held_bytes = sites[0]->is_device ? survey.own_bytes : plan.sample_bytes / rounding;
  double expected = static_cast<double>(survey.held_bytes) + plan.table_bytes +
                    (sites[0]->is_device ? static_cast<double>(survey.other_bytes) : others) / rounding +
                    own_samples * held_bytes +
                    std::min(per_rank, static_cast<double>(own.block_samples * own.chunks_ahead)) * survey.raw_bytes;

  for (Site* site : sites) {
    double left = (assigned_share * spare - for_samples) / count;
    if (site->is_device) {
      const auto whole = static_cast<double>(rank.groups[site->group].memory_bytes);
      left = std::min(left, site_share_of_device * std::max(0.0, whole - needs.on_device(*site) - others));
    }
    const double per_task =
        site->is_device ? most_tile_bytes / device_order_bytes * device_order_slack : largest_core_task;
    const double more_samples =
        std::min({gridding_share * left / needs.in_task(*site) / site->workers, per_task, samples});
    site->task_samples = static_cast<Index>(smallest + more_samples);
    left -= more_samples * needs.in_task(*site);
    if (site->is_device) {
      const double most = rank.groups[site->group].kind == Kind::cuda ? most_cufft_bytes : most_vkfft_bytes;
      const double bytes = std::min({fft_share * left, most, most_fft_images * needs.g.ny * needs.line});
      const Index lines = std::min(least_fft_lines + static_cast<Index>(bytes / needs.line), most_fft_lines);
      site->fft_lines = static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(lines)));
      left -= static_cast<double>(site->fft_lines - least_fft_lines) * needs.line;
    } else {
      const double ordering = core_order_bytes * site->workers * std::min(more_samples, most_ordered);
      reserved += ordering;
      left -= ordering;
      left = std::min(left, std::max(most_extra_windows * needs.window(*site), window_bytes_per_sample * samples));
    }
    site->window_bytes = static_cast<Index>((needs.window(*site) + left) / rounding);
    if (site->is_device) continue;
    const double in_tasks =
        std::min(copied_share * own_samples, copies_per_core * site->workers * static_cast<double>(site->task_samples));
    expected += in_tasks * needs.in_task(*site);
    expected +=
        needs.images(*site) / rounding + needs.outside_tiles(*site) +
        std::min(static_cast<double>(site->window_bytes), needs.all_planes() + planes_in_transit * needs.window(*site));
  }
  own.expected_bytes = static_cast<Index>(std::min(expected, memory));
  own.reserved_bytes = static_cast<Index>(reserved);
  return 0;
}

Index divide_all(const Machine& machine, const Survey& survey, Plan& plan, const std::vector<double>& weights) {
  share_image(machine, plan, survey, weights);
  double needed = 0;
  const Needs needs{plan, survey};
  std::vector<std::vector<Site*>> by_rank(machine.ranks.size());
  for (Site& site : plan.sites) by_rank[site.rank].push_back(&site);
  for (std::size_t r = 0; r < by_rank.size(); ++r) {
    if (!by_rank[r].empty()) needed = std::max(needed, divide_rank(machine.ranks[r], by_rank[r], needs, plan));
  }
  return static_cast<Index>(std::ceil(needed));
}

}  // namespace

Shortfall shortfall_on_devices(const Machine& machine, const Survey& survey, const Plan& plan) {
  const Needs needs{plan, survey};
  for (const Site& site : plan.sites) {
    const WorkerGroup& group = machine.ranks[site.rank].groups[site.group];
    const auto bytes = static_cast<Index>(needs.on_device(site));
    if (site.is_device && bytes > group.memory_bytes) return {bytes, &group};
  }
  return {};
}

double kept_sample_bytes(const Plan& plan, const Survey& survey) {
  const Index bytes = plan.position_bytes() + (survey.images + survey.polarisations) * plan.complex_bytes();
  return rounding * static_cast<double>(bytes) + Needs{plan, survey}.in_lists();
}

Index divide_memory(const Machine& machine, const Survey& survey, Plan& plan) {
  // A sample has its place, its position and a value for each image. A predicted value also has its parts until they
  // are added, and one that is subtracted needs the polarisation's weight.
  const Index values = survey.direction == Direction::predict
                           ? 3
                           : survey.images + (survey.subtracts_models() ? survey.polarisations + 2 : 0);
  plan.sample_bytes = rounding * (survey.own_bytes + static_cast<double>(Index{sizeof(int)} + plan.position_bytes() +
                                                                         values * plan.complex_bytes())) +
                      Needs{plan, survey}.in_lists();

  std::vector<double> speeds;
  speeds.reserve(plan.sites.size());
  for (const Site& site : plan.sites) speeds.push_back(plan.shares_evenly ? 1 : 1 / site.per_plane);
  Index needed = divide_all(machine, survey, plan, speeds);
  if (needed > 0 && plan.split == Split::strips)
    needed = divide_all(machine, survey, plan, std::vector(speeds.size(), 1.0));
  if (needed > 0 || machine.ranks.size() == 1 || plan.split == Split::rows) return needed;

  // A rank packs its part of other ranks' tasks, so none may be larger than the smallest rank allows.
  const Index smallest = startile::detail::least_rank_bytes(machine);
  Index most = std::numeric_limits<Index>::max();
  for (const Site& site : plan.sites) {
    if (machine.ranks[site.rank].memory_bytes == smallest) most = std::min(most, site.task_samples * site.workers);
  }
  for (Site& site : plan.sites) site.task_samples = std::min(site.task_samples, most);
  return 0;
}

}  // namespace startile::radio::detail
