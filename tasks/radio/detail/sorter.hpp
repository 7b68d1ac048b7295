// A job's samples, read and sorted in as many passes as the memory needs. All ranks make the same calls in the same
// order.
#pragma once

#include <deque>
#include <startile/runtime/error.hpp>
#include <startile/tasks/radio/detail/feed.hpp>
#include <startile/tasks/radio/detail/stacker.hpp>

namespace startile::radio::detail {

/// T is the precision of the grid.
template <class T, class V>
class Sorter {
 public:
  using Complex = std::complex<T>;
  enum class Values { visibilities, ones, weights };

  struct Pass {
    Index first_chunk;
    std::shared_ptr<std::vector<std::vector<Slice>>> buckets;
    Tile<char> listed;
    std::vector<Chunk<V>> inputs = {};
    std::vector<Tile<int>> places = {};
    SortedChunks<T> chunks = {};
  };

  /// Completes those parts of the plan that depend on the samples.
  Sorter(Graph& graph, const Request& request, const Survey& survey, Plan& plan, Feed<V>& feed)
      : graph_(graph),
        request_(request),
        survey_(survey),
        plan_(plan),
        team_(plan.team(graph)),
        own_(plan.ranks[team_.rank()]),
        feed_(feed),
        shapes_(feed.cut(own_.chunk_samples, plan.rows_of(team_.rank()))) {
    for (const Site& site : plan.sites) {
      if (site.rank == team_.rank()) groups_.push_back(site.group);
    }
    double bytes = 0;
    for (Index chunk = 0; chunk < std::ssize(shapes_) && !survey.is_batched(); ++chunk) {
      const double more = static_cast<double>(shapes_[chunk].size()) * plan.sample_bytes;
      if (chunk > 0 && bytes + more > static_cast<double>(own_.pass_bytes)) pass_starts_.push_back(chunk), bytes = 0;
      bytes += more;
    }
    const std::vector<std::size_t> counts = team_.all_gather(pass_starts_.size());
    pass_starts_.resize(*std::max_element(counts.begin(), counts.end()) + 1, std::ssize(shapes_));
    tallies_.resize(passes());
    const bool needs_all = feed.begin() || is_projected(plan.geometry);
    if (needs_all && passes() > 1) preview();
  }

  [[nodiscard]] std::size_t passes() const { return pass_starts_.size() - 1; }
  [[nodiscard]] const KernelTable<T>& table() const { return table_; }
  [[nodiscard]] ChunkArgs args_of(const Chunk<V>& chunk) const {
    return {plan_.geometry, chunk.shape.ny, chunk.shape.nx};
  }

  /// Each chunk is sorted as soon as its range of w is known, while later ones are read. W-projection needs the range
  /// of all.
  Pass sort(std::size_t index) {
    const Index first = pass_starts_[index];
    const Index count = pass_starts_[index + 1] - first;
    const bool waits = is_projected(plan_.geometry) && !table_.taps;
    const Index ahead = survey_.is_batched() ? count : own_.chunks_ahead;
    Pass pass{first, std::make_shared<std::vector<std::vector<Slice>>>(count), graph_.latch()};
    for (Index c = 0; c < count; ++c) {
      for (Index next = std::ssize(pass.inputs); next < std::min(count, c + ahead); ++next) {
        pass.chunks.groups.push_back(groups_[(first + next) % groups_.size()]);
        pass.inputs.push_back(feed_.open(first + next, pass.chunks.groups.back()));
      }
      graph_.wait_for(pass.inputs[c].done);
      if (!waits) sort_chunk(pass, c);
    }
    if (waits) make_kernels(tally_of(pass));
    for (Index c = 0; waits && c < count; ++c) sort_chunk(pass, c);
    feed_.weigh(pass.inputs);
    tallies_[index].assign(survey_.polarisations, {});
    for (const Chunk<V>& chunk : pass.inputs) {
      for (std::size_t p = 0; p < tallies_[index].size(); ++p) tallies_[index][p].add(chunk.scan->of(p));
    }
    return pass;
  }

  /// Returns a tile for each chunk, with the values in the chunk's sorted order.
  std::vector<Tile<Complex>> values_of(const Pass& pass, Values which, std::size_t polarisation = 0) {
    const Tile<const std::complex<V>> ones = graph_.tile<std::complex<V>>({0});
    std::vector<Tile<Complex>> values;
    for (std::size_t c = 0; c < pass.inputs.size(); ++c) {
      const Chunk<V>& chunk = pass.inputs[c];
      const auto& own = chunk.polarisations[polarisation];
      ChunkArgs args = args_of(chunk);
      if (which == Values::weights)
        args.geometry.shift = args.geometry.l0 = args.geometry.m0 = 0;  // Nothing turns them.
      values.push_back(graph_.tile_on<Complex>(pass.chunks.groups[c], pass.chunks.positions[c].shape()));
      graph_.submit<ToBuckets<T, V>>(Placement{pass.chunks.groups[c]}, args, chunk.uvw, chunk.per_metre, own.weights,
                                     pass.places[c], which == Values::visibilities ? own.visibilities : ones,
                                     values.back());
    }
    return values;
  }

  Directory directory_of(const Pass& pass) {
    graph_.wait_for(pass.listed);
    Directory directory(plan_.split == Split::rows ? Ranks() : team_, team_.rank(), *pass.buckets);
    for (const Slice& bucket : directory.buckets()) {
      lowest_plane_ = std::min(lowest_plane_, bucket.plane);
      planes_end_ = std::max(planes_end_, bucket.plane + plan_.geometry.support);
    }
    return directory;
  }

  /// Returns the tally of all ranks. Every pass must have been sorted. Collective.
  [[nodiscard]] Tally tally(std::size_t polarisation) const {
    Tally own;
    for (const std::vector<Tally>& each : tallies_) own.add(each[polarisation]);
    return of_all_ranks(own);
  }
  /// Counts the planes from the first that a sample touches to the last. Collective.
  [[nodiscard]] int planes() const {
    std::array all{lowest_plane_, planes_end_};
    for (const auto& [lowest, end] : team_.all_gather(all)) all = {std::min(all[0], lowest), std::max(all[1], end)};
    return std::max(0, all[1] - all[0]);
  }

 private:
  static Tally tally_of(const Pass& pass) {
    Tally tally;
    for (const Chunk<V>& chunk : pass.inputs) tally.add(chunk.scan->tally);
    return tally;
  }

  [[nodiscard]] Tally of_all_ranks(const Tally& own) const {
    Tally all;
    for (const Tally& each : team_.all_gather(own)) all.add(each);
    return all;
  }

  void make_kernels(const Tally& own) {
    table_ = make_table<T>(graph_, request_, survey_, of_all_ranks(own).w_most, plan_);
  }

  /// Reads all the samples, and keeps none.
  void preview() {
    const Index ahead = graph_.own_rank().groups[0].count;
    Tally tally;
    std::deque<std::pair<Tile<char>, std::shared_ptr<SharedTally>>> reading;
    for (Index next = 0; next < std::ssize(shapes_) || !reading.empty();) {
      for (; next < std::ssize(shapes_) && std::ssize(reading) <= ahead; ++next) {
        const Chunk<V> chunk = feed_.open(next, 0);
        reading.emplace_back(chunk.done, chunk.scan);
      }
      graph_.wait_for(reading.front().first);
      tally.add(reading.front().second->tally);
      reading.pop_front();
    }
    feed_.weigh({});
    if (is_projected(plan_.geometry)) make_kernels(tally);
  }

  void sort_chunk(Pass& pass, Index c) {
    const Chunk<V>& chunk = pass.inputs[c];
    const Tally& scan = chunk.scan->tally;
    const int group = pass.chunks.groups[c];
    ChunkArgs args = args_of(chunk);
    const int end = first_planes(args.geometry, scan.w_most);
    if (!std::isfinite(scan.longest)) throw InputError("a row's u or v is too large to be a baseline");
    args.first_plane = std::max(0, first_planes(args.geometry, std::min(scan.w_least, scan.w_most)) - 3);
    args.planes = end - args.first_plane;
    pass.places.push_back(graph_.tile_on<int>(group, {args.samples()}));
    pass.chunks.positions.push_back(graph_.tile_on<Located<T>>(group, {scan.samples}));
    const Tile<int> starts = graph_.tile_on<int>(group, {counters_with_sums(args.buckets())});
    graph_.submit<Sort<T, V>>(Placement{group}, args, chunk.uvw, chunk.per_metre, chunk.weights, pass.places.back(),
                              pass.chunks.positions.back(), starts);
    const auto list = [args, c, buckets = pass.buckets](In<int> start, In<char>) {
      const int tiles = args.geometry.tiles;
      for (int b = 0; b < args.buckets(); ++b) {
        if (start(b + 1) > start(b))
          (*buckets)[c].push_back({b % tiles, args.first_plane + b / tiles, start(b), start(b + 1) - start(b)});
      }
    };
    graph_.io<In<int>, In<char>>("radio_list", {1}, list, starts, pass.listed);
  }

  Graph& graph_;
  const Request& request_;
  const Survey& survey_;
  Plan& plan_;
  Ranks team_;
  const RankPlan& own_;
  Feed<V>& feed_;
  std::vector<Shape> shapes_;
  std::vector<int> groups_;  // Of this rank's sites.
  std::vector<Index> pass_starts_{0};
  std::vector<std::vector<Tally>> tallies_;  // [pass][polarisation]
  KernelTable<T> table_;
  int lowest_plane_ = std::numeric_limits<int>::max();
  int planes_end_ = 0;
};

}  // namespace startile::radio::detail
