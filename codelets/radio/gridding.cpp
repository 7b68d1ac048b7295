#include <startile/codelets/radio/gridding.hpp>
#include <startile/codelets/radio/samples.hpp>

namespace startile::radio::detail {

Index assign_bins(const Geometry& g, std::vector<Segment>& segments) {
  Index bins = 0;
  for (std::size_t s = 0; s + 1 < segments.size(); ++s) {
    // Bins are as fine as a footprint's steps, unless most would be empty.
    int bits = is_projected(g) ? 2 : g.support < FOOTPRINT ? 1 : 0;
    const auto bins_of = [&](int side_bits) { return Index{1} << 2 * (g.tile_bits - side_bits); };
    while (bits < g.tile_bits && bins_of(bits + 1) >= segments[s + 1].first - segments[s].first) ++bits;
    segments[s].first_bin = static_cast<int>(bins);
    segments[s].bin_bits = bits;
    bins += bins_of(bits);
  }
  return bins;
}

GridWorkspace::GridWorkspace(const GridArgs& a)
    : sums(round_up(counters_with_sums(a.bins), 16)),
      tickets(sums + (is_projected(a.geometry) ? 0 : ceil_div(a.samples, ANCHOR_STEP)) * FOOTPRINT * FOOTPRINT *
                         FOOTPRINT * 4),
      order(tickets + 2 * a.samples),
      end(order + a.samples) {}

Index GridArgs::workspace() const { return on_device ? GridWorkspace(*this).end : 0; }

}  // namespace startile::radio::detail
