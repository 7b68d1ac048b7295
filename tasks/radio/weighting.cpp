#include <numeric>
#include <startile/tasks/radio/detail/recorded_feed.hpp>
#include <startile/tasks/radio/detail/weight_cells.hpp>

namespace startile::radio {

void check(const Weighting& weighting) {
  if (!(std::abs(weighting.robust) <= 10)) throw InputError(parameter("robust") + " must be from -10 to 10");
  for (const auto& [name, value] : {std::pair("rank_filter", weighting.rank_filter),
                                    {"taper_gaussian", weighting.taper_gaussian},
                                    {"minuv_l", weighting.minuv_l},
                                    {"taper_tukey", weighting.taper_tukey},
                                    {"taper_inner_tukey", weighting.taper_inner_tukey}}) {
    if (!(value >= 0 && value <= 1e18))
      throw InputError(fmt::format("{} is {}, and must be from 0 to 1e18", parameter(name), value));
  }
  if (!(weighting.maxuv_l > weighting.minuv_l))
    throw InputError(fmt::format("{} must be above {}, and above 0", parameter("maxuv_l"), parameter("minuv_l")));
  if (!(weighting.padding >= 1 && weighting.padding <= 16))
    throw InputError(fmt::format("{} is {}, and must be from 1 to 16", parameter("padding"), weighting.padding));
  if (weighting.taper_tukey > 0 && std::isinf(weighting.maxuv_l))
    throw InputError(
        fmt::format("{} needs {}, at which the taper ends", parameter("taper_tukey"), parameter("maxuv_l")));
  if (weighting.rank_filter > 0 && weighting.weight == Weighting::Scheme::natural) {
    throw InputError(fmt::format("{} needs {} or `briggs`: natural weights have nothing to filter",
                                 parameter("rank_filter"), parameter("weight", "uniform")));
  }
}

template <class V>
Index imaging_weights(Graph& graph, const Field& field, const Weighting& weighting, const Observation& observation,
                      const std::vector<View<V>>& weights) {
  std::shared_ptr<void> reserved;
  graph.ranks().together([&] {
    check(Request{field});
    check(weighting);
    if (weights.size() != observation.size()) throw InputError("each band needs an array for its weights");
    for (std::size_t b = 0; b < weights.size(); ++b)
      detail::check_shape("an array of weights", weights[b], {observation[b].channels, observation[b].window->rows},
                          false);
  });
  Index own_samples = 0;
  for (const View<V>& band : weights) own_samples += band.size();
  const std::vector<Index> samples = graph.ranks().all_gather(own_samples);
  graph.ranks().together([&] {
    reserved =
        graph.reserve(detail::WeightCells::bytes_for(weighting, field, std::reduce(samples.begin(), samples.end())));
  });
  const auto feed = detail::recorded_feed<V>(graph, field, observation, weighting);
  const Index chunks = std::ssize(feed->cut(Index{1} << 16, {0, 1}));
  const Index ahead = 2 * Index{graph.own_rank().groups[0].count};
  // Calls `take` with a few chunks at a time, once they have been read.
  const auto read_all = [&](auto take) {
    for (Index next = 0; next < chunks;) {
      std::vector<detail::Chunk<V>> open;
      while (next < chunks && std::ssize(open) < ahead) open.push_back(feed->open(next++, 0));
      graph.wait();
      take(open);
    }
  };
  Index dropped = 0;
  graph.run([&] {
    if (feed->begin()) read_all([](const auto&) {});
    feed->weigh({});
    auto band = weights.begin();
    Index row = 0;
    read_all([&](std::vector<detail::Chunk<V>>& open) {
      feed->weigh(open);
      for (const detail::Chunk<V>& chunk : open) {
        for (; band->size() == 0 || row == band->shape.ny; row = 0) ++band;
        detail::write_band<V>(graph, store_in(*band), {0, row, chunk.shape.nx, chunk.shape.ny}, chunk.weights);
        row += chunk.shape.ny;
        dropped += chunk.scan->tally.dropped;
      }
    });
  });
  return dropped;
}

template Index imaging_weights(Graph&, const Field&, const Weighting&, const Observation&,
                               const std::vector<View<float>>&);
template Index imaging_weights(Graph&, const Field&, const Weighting&, const Observation&,
                               const std::vector<View<double>>&);

}  // namespace startile::radio
