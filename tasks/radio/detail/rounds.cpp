#include <numeric>
#include <startile/codelets/radio/gridding.hpp>
#include <startile/runtime/detail/scheduling/boxes.hpp>
#include <startile/tasks/radio/detail/rounds.hpp>

namespace startile::radio::detail {

namespace {

using startile::detail::balanced_runs;
using startile::detail::bounds_of;
using startile::detail::Range;

Extent joined(const Extent& a, const Extent& b) {
  if (a.planes == 0) return b;
  const Box box = bounds_of(Box{a.column, a.row, a.columns, a.rows}, Box{b.column, b.row, b.columns, b.rows});
  const int plane = std::min(a.plane, b.plane);
  return {static_cast<int>(box.x),  static_cast<int>(box.y),  plane,
          static_cast<int>(box.nx), static_cast<int>(box.ny), std::max(a.plane + a.planes, b.plane + b.planes) - plane};
}

class Planner {
 public:
  Planner(const Plan& plan, Direction direction, const std::vector<Slice>& buckets)
      : plan_(plan), g_(plan.geometry), direction_(direction), buckets_(buckets) {
    planes_ = {buckets[0].plane, 0};
    for (const Slice& bucket : buckets) {
      planes_ = {std::min(planes_.begin, bucket.plane), std::max(planes_.end, bucket.plane + g_.support)};
    }
  }

  [[nodiscard]] std::vector<Round> rounds() const {
    std::vector<Round> rounds;
    const auto add = [&](Range planes, const std::vector<Range>& tile_rows, const std::vector<int>& sites) {
      std::size_t round = 0;
      for (int next = planes.begin; next < planes.end;) {
        Window window = deepest_window({next, planes.end}, tile_rows, sites);
        next += window.planes;
        if (window.strips.empty()) continue;
        if (round == rounds.size()) rounds.emplace_back();
        rounds[round++].push_back(std::move(window));
      }
    };
    std::vector<int> sites(plan_.sites.size());
    std::iota(sites.begin(), sites.end(), 0);
    if (plan_.split == Split::strips) {
      add(planes_, rows_by_site(), sites);
    } else {
      const std::vector<Range> planes = planes_by_site();
      for (const int site : sites) add(planes[site], {{0, g_.tiles / g_.tiles_across}}, {site});
    }
    return rounds;
  }

 private:
  [[nodiscard]] int tile_row(const Slice& slice) const { return slice.tile / g_.tiles_across; }

  /// What a bucket touches of some planes.
  [[nodiscard]] Extent reach(const Slice& slice, Range planes) const {
    const int side = 1 << g_.tile_bits;
    const int column = slice.tile % g_.tiles_across * side;
    const int row = tile_row(slice) * side;
    const int plane = std::max(slice.plane, planes.begin);
    return {column - g_.reach,
            row - g_.reach,
            plane,
            std::min(side, g_.columns - column) + halo_of(g_),
            std::min(side, g_.rows - row) + halo_of(g_),
            std::min(slice.plane + g_.support, planes.end) - plane};
  }

  /// Running sums over planes or rows of tiles: of samples, and of the grid's rows that must be transformed.
  struct Sums {
    std::vector<double> samples;
    std::vector<double> rows;
    std::vector<double> used;
  };
  template <class Place>
  [[nodiscard]] Sums sums_by(int count, Place place) const {
    Sums sums{std::vector<double>(count + 1), std::vector<double>(count + 1), std::vector<double>(count + 1)};
    std::vector<int> last_row(planes_.end, -1);
    for (const Slice& bucket : buckets_) {
      sums.samples[place(tile_row(bucket), bucket.plane) + 1] += static_cast<double>(bucket.count);
      for (int plane = bucket.plane; plane < bucket.plane + g_.support; ++plane) {
        if (std::exchange(last_row[plane], tile_row(bucket)) == tile_row(bucket)) continue;
        sums.rows[place(tile_row(bucket), plane) + 1] += 1 << g_.tile_bits;
        sums.used[place(tile_row(bucket), plane) + 1] = 1;
      }
    }
    for (auto* each : {&sums.samples, &sums.rows, &sums.used})
      std::partial_sum(each->begin(), each->end(), each->begin());
    return sums;
  }

  [[nodiscard]] std::vector<Range> planes_by_site() const {
    if (plan_.sites.size() == 1) return {planes_};
    const Sums sums = sums_by(planes_.end, [](int, int plane) { return plane; });
    return balanced_runs(plan_.sites.size(), planes_, [&](int s, int begin, int end) {
      const Site& site = plan_.sites[s];
      const double planes = sums.used[end] - sums.used[begin];
      if (plan_.shares_evenly) return planes;
      // Any other site's image must be added to the first's, which costs about as much as a plane.
      return site.per_sample * (sums.samples[end] - sums.samples[std::max(0, begin - g_.support + 1)]) +
             site.per_row * (sums.rows[end] - sums.rows[begin]) + site.per_plane * (planes + (s > 0 ? 1 : 0));
    });
  }

  [[nodiscard]] std::vector<Range> rows_by_site() const {
    const int tile_rows = g_.tiles / g_.tiles_across;
    const Sums sums = sums_by(tile_rows, [](int row, int) { return row; });
    return balanced_runs(plan_.sites.size(), {0, tile_rows}, [&](int s, int begin, int end) {
      const Site& site = plan_.sites[s];
      if (end - begin > site.most_tile_rows) return HUGE_VAL;
      if (plan_.shares_evenly) return sums.used[end] - sums.used[begin];
      return site.per_sample * (sums.samples[end] - sums.samples[begin]) +
             site.per_row * (sums.rows[end] - sums.rows[begin]);
    });
  }

  /// Adds a bucket's samples to a patch, in tasks of at most `most`.
  void add_bucket(Patch& patch, Slice rest, Range planes, Index most) const {
    const Extent extent = reach(rest, planes);
    patch.extent = joined(patch.extent, extent);
    while (rest.count > 0) {
      if (patch.tasks.empty() || patch.tasks.back().samples >= most) patch.tasks.emplace_back();
      GriddingTask& task = patch.tasks.back();
      const Index count = std::min(rest.count, most - task.samples);
      task.slices.push_back({rest.tile, rest.plane, rest.first, count});
      task.extent = joined(task.extent, extent);
      task.samples += count;
      rest.first += count;
      rest.count -= count;
    }
  }

  [[nodiscard]] std::vector<Strip> strips_of(int site_index, Range planes, Range tile_rows, bool streams) const {
    const Site& site = plan_.sites[site_index];
    std::vector<Slice> own;
    Index samples = 0;
    for (const Slice& bucket : buckets_) {
      if (tile_row(bucket) < tile_rows.begin || tile_row(bucket) >= tile_rows.end || reach(bucket, planes).planes <= 0)
        continue;
      own.push_back(bucket);
      samples += bucket.count;
    }
    // Smaller tasks would spend their time on clearing and merging their partial sums.
    const Index least = std::max<Index>(Index{1} << 2 * g_.tile_bits, 4096);
    const Index most = site.is_device
                           ? site.task_samples
                           : std::min(site.task_samples, std::max(least, samples / (Index{8} * site.workers)));

    std::vector<Strip> strips;
    for (std::size_t begin = 0, end = 0; begin < own.size(); begin = end) {
      Extent row = {};
      for (; end < own.size() && tile_row(own[end]) == tile_row(own[begin]); ++end)
        row = joined(row, reach(own[end], planes));
      const auto fits_tiles = [&](const Extent& e) {
        return std::max(cells_in(e), Index{e.rows + 8} * g_.ny) * plan_.complex_bytes() <= most_tile_bytes;
      };
      const bool continues = site.is_device && !streams && !strips.empty() && strips.back().patches.size() == 1 &&
                             fits_tiles(joined(strips.back().patches[0].extent, row));
      if (!continues) strips.push_back({site_index, {}, std::vector<Box>(planes.end - planes.begin)});
      Strip& strip = strips.back();
      for (std::size_t b = begin; b < end; ++b) {
        const Extent extent = reach(own[b], planes);
        const bool is_new_tile = b == begin || own[b].tile != own[b - 1].tile;
        if (strip.patches.empty() ||
            (is_new_tile && (!site.is_device || !fits_tiles(joined(strip.patches.back().extent, extent))))) {
          strip.patches.emplace_back();
        }
        add_bucket(strip.patches.back(), own[b], planes, most);
        for (int plane = extent.plane; plane < extent.plane + extent.planes; ++plane) {
          Box& box = strip.occupied[plane - planes.begin];
          box = bounds_of(box, {extent.column, extent.row, extent.columns, extent.rows});
        }
      }
    }
    return strips;
  }

  /// Sets how many planes go together, and says whether every site has room for one.
  bool fits(Window& window) const {
    window.together = std::min(window.planes, 8);
    for (const int s : window.sites) {
      const Site& site = plan_.sites[s];
      Index patches = 0;
      std::vector<Index> rows(window.planes);
      Box own_rows;
      for (const Strip& strip : window.strips) {
        for (int p = 0; p < window.planes; ++p) {
          rows[p] += round_up(strip.occupied[p].ny, 8);
          if (strip.site == s && strip.occupied[p].size() > 0) own_rows = bounds_of(own_rows, strip.occupied[p]);
        }
        for (const Patch& patch : strip.patches) {
          if (cells_in(patch.extent) * plan_.complex_bytes() > most_tile_bytes) return false;
          if (strip.site != s) continue;
          if (direction_ == Direction::predict) patches += cells_in(patch.extent);
          for (const GriddingTask& task : patch.tasks)
            patches += direction_ == Direction::image ? cells_in(task.extent) : 0;
        }
      }
      const Index half = direction_ == Direction::image ? *std::max_element(rows.begin(), rows.end()) * site.lines
                                                        : own_rows.ny * (g_.ny + 8 * std::ssize(window.sites));
      const Index in_transit =
          window.sites.size() > 1 ? std::max(own_rows.ny * g_.ny, Index{g_.rows} * site.band_lines) : 0;
      const Index room = (site.window_bytes / plan_.complex_bytes() - patches) / std::max<Index>(1, half + in_transit);
      // Two groups in flight keep the cores busy; more than a few planes only cost them fresh pages.
      window.together =
          static_cast<int>(std::min<Index>({window.together, room > 1 ? room / 2 : room, site.is_device ? 8 : 4}));
    }
    return window.together > 0;
  }

  [[nodiscard]] Window window_of(Range planes, const std::vector<Range>& tile_rows, const std::vector<int>& sites,
                                 bool streams) const {
    Window window{planes.begin, planes.end - planes.begin, 1, streams, {}, sites};
    // The sites take turns, so that none waits for another to submit all of its own.
    std::vector<std::vector<Strip>> by_site;
    std::size_t longest = 0;
    for (std::size_t s = 0; s < sites.size(); ++s) {
      by_site.push_back(strips_of(sites[s], planes, tile_rows[s], streams));
      longest = std::max(longest, by_site.back().size());
    }
    for (std::size_t turn = 0; turn < longest; ++turn) {
      for (std::vector<Strip>& strips : by_site) {
        if (turn < strips.size()) window.strips.push_back(std::move(strips[turn]));
      }
    }
    return window;
  }

  [[nodiscard]] Window deepest_window(Range planes, const std::vector<Range>& tile_rows,
                                      const std::vector<int>& sites) const {
    std::optional<Window> best;
    int fitting = 0;
    int failing = planes.end - planes.begin + 1;
    for (int depth = std::min(failing - 1, 4096); depth > fitting; depth = (fitting + failing) / 2) {
      Window window = window_of({planes.begin, planes.begin + depth}, tile_rows, sites, false);
      if (fits(window)) {
        best = std::move(window);
        fitting = depth;
        failing = std::min(failing, 4097);
      } else {
        failing = depth;
      }
    }
    return best ? std::move(*best) : window_of({planes.begin, planes.begin + 1}, tile_rows, sites, true);
  }

  const Plan& plan_;
  const Geometry& g_;
  Direction direction_;
  const std::vector<Slice>& buckets_;
  Range planes_;
};

}  // namespace

std::vector<Round> plan_rounds(const Plan& plan, Direction direction, const std::vector<Slice>& buckets) {
  return buckets.empty() ? std::vector<Round>() : Planner(plan, direction, buckets).rounds();
}

}  // namespace startile::radio::detail
