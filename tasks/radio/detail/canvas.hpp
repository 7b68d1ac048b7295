// The image as the sites hold it: bands of rows, in double, before the correction.
#pragma once

#include <functional>
#include <startile/codelets/radio/planes.hpp>
#include <startile/tasks/radio/detail/exchange.hpp>

namespace startile::radio::detail {

/// Where finished bands go: `fill(box, make)` calls `make` with a tile for them, and takes it from there.
template <class V>
struct PixelSink {
  std::function<void(const Box&, const std::function<void(const Tile<V>&)>&)> fill;
  bool is_on_root = false;  ///< If false, `fill` runs on whichever rank holds the band.
};

/// Returns some rows of a model, for tasks on a group of workers.
template <class V>
using PixelSource = std::function<Tile<const V>(const Box& rows, int group)>;

/// All ranks make the same calls in the same order.
class Canvas {
 public:
  struct Band {
    Box box;
    Tile<double> tile = {};  ///< On its site's rank, once something is there.
  };

  Canvas(Graph& graph, const Plan& plan) : graph_(graph), plan_(plan), bands_(plan.sites.size()) {}

  /// A site holds no bands until it is asked for them.
  std::vector<Band>& bands_of(int site) {
    const Site& owner = plan_.sites[site];
    if (bands_[site].empty()) {
      for (Index done = 0; done < owner.lines; done += owner.band_lines) {
        bands_[site].push_back(
            {{0, owner.first_line + done, plan_.geometry.nx, std::min<Index>(owner.band_lines, owner.lines - done)}});
      }
    }
    return bands_[site];
  }

  /// Gives a band its tile. True if that is new.
  bool start(int site, Band& band) {
    if (band.tile) return false;
    band.tile = graph_.tile_on<double>(plan_.sites[site].group, {band.box.nx, band.box.ny});
    return true;
  }

  /// Gives a site its corrected part of a model, unless it has it.
  template <class V>
  void load(int site, const PixelSource<V>& model) {
    for (Band& band : bands_of(site)) {
      if (!is_here(site) || !start(site, band)) continue;
      const int group = plan_.sites[site].group;
      graph_.submit<Correct<V, double>>(Placement{group}, correction(band, 1), model(band.box, group), band.tile);
    }
  }

  /// Adds up the sites' images, corrects the sum, and hands it over.
  template <class V>
  void finish(double scale, const PixelSink<V>& sink) {
    const auto sites = static_cast<int>(bands_.size());
    for (int site = 1; site < sites && plan_.split != Split::strips; ++site) {
      for (Band& band : std::exchange(bands_[site], {})) add_to_first(site, band);
    }
    if (plan_.split == Split::rows && !add_ranks()) return;
    for (int site = 0; site < (plan_.split == Split::strips ? sites : 1); ++site) {
      for (Band& band : bands_of(site)) hand_over(site, band, scale, sink);
    }
  }

 private:
  [[nodiscard]] bool is_here(int site) const { return plan_.sites[site].rank == plan_.own_rank(graph_); }

  [[nodiscard]] CorrectArgs correction(const Band& band, double scale) const {
    return {plan_.geometry, plan_.correction, static_cast<int>(band.box.y), static_cast<int>(band.box.ny), scale};
  }

  void add_to_first(int site, Band& band) {
    const Channel link = plan_.links(graph_, 1);
    if (is_here(site) && !is_here(0)) graph_.send(band.tile, plan_.sites[0].rank, link, 0);
    const Tile<double> held = std::exchange(band.tile, {});
    if (!is_here(0)) return;
    const Tile<double> theirs = is_here(site) ? held : graph_.tile_on<double>(0, {band.box.nx, band.box.ny});
    if (!is_here(site)) graph_.receive(theirs, plan_.sites[site].rank, link, 0);
    for (Band& own : bands_of(0)) {
      const Index first = std::max(own.box.y, band.box.y);
      const Index lines = std::min(own.box.y + own.box.ny, band.box.y + band.box.ny) - first;
      if (lines <= 0) continue;
      Routing<double, double> routing;
      routing.add(0, theirs, (first - band.box.y) * band.box.nx, (first - own.box.y) * band.box.nx,
                  lines * band.box.nx);
      const bool is_new = start(0, own);
      routing.submit(graph_, plan_.sites[0].group, own.tile, true, is_new);
    }
  }

  /// Adds the ranks' images in a tree, a band at a time. True on the rank that then has the sum.
  bool add_ranks() {
    const int me = plan_.own_rank(graph_);
    const int ranks = narrow(std::ssize(plan_.ranks));
    const int group = plan_.sites[0].group;
    for (Band& band : bands_of(0)) {
      const Channel links = ranks > 1 ? graph_.channel(ranks) : Channel();
      if (start(0, band)) Routing<double, double>().submit(graph_, group, band.tile, false, true);
      const auto take = [&](int from) {
        const Tile<double> theirs = graph_.tile_on<double>(0, band.tile.shape());
        graph_.receive(theirs, from, links, from);
        Routing<double, double> routing;
        routing.add(0, theirs, 0, 0, theirs.size());
        routing.submit(graph_, group, band.tile, true);
      };
      startile::detail::merge_up(me, ranks, take,
                                 [&](int to) { graph_.send(std::exchange(band.tile, {}), to, links, me); });
    }
    return me == 0;
  }

  template <class V>
  void hand_over(int site, Band& band, double scale, const PixelSink<V>& sink) {
    const Site& owner = plan_.sites[site];
    const Channel link = plan_.links(graph_, 1);
    const bool travels = sink.is_on_root && owner.rank != 0;
    if (!is_here(site)) {
      if (!travels || plan_.own_rank(graph_) != 0) return;
      return sink.fill(band.box, [&](const Tile<V>& pixels) { graph_.receive(pixels, owner.rank, link, 0); });
    }
    if (start(site, band)) Routing<double, double>().submit(graph_, owner.group, band.tile, false, true);
    const auto make = [&](const Tile<V>& pixels) {
      graph_.submit<Correct<double, V>>(Placement{owner.group, 1}, correction(band, scale),
                                        std::exchange(band.tile, {}), pixels);
    };
    if (!travels) return sink.fill(band.box, make);
    const Tile<V> pixels = graph_.tile_on<V>(0, band.tile.shape());
    make(pixels);
    graph_.send(pixels, 0, link, 0);
  }

  Graph& graph_;
  const Plan& plan_;
  std::vector<std::vector<Band>> bands_;
};

}  // namespace startile::radio::detail
