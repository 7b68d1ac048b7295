#include <fmt/format.h>

#include <startile/runtime/error.hpp>
#include <startile/tasks/radio/detail/feed.hpp>
#include <startile/tasks/radio/detail/stokes.hpp>

namespace startile::radio {

namespace {

template <class V>
class ArrayWindow final : public SpectralWindow {
 public:
  ArrayWindow(const Baselines<V>& baselines, In<std::complex<V>> visibilities)
      : baselines_(baselines), visibilities_(visibilities) {
    rows = baselines.uvw_metres.size() / 3;
    frequencies_hz.assign(baselines.frequencies_hz.data,
                          baselines.frequencies_hz.data + baselines.frequencies_hz.size());
    widths_hz.resize(frequencies_hz.size());
    correlations = {1};
    is_double = sizeof(V) == 8;
  }

  void read_uvw(Index first_row, Index count, double* uvw) override {
    for (Index row = 0; row < count; ++row) std::copy_n(baselines_.uvw_metres.row(first_row + row), 3, uvw + 3 * row);
  }
  void read(const Box& box, const RawRows& raw) override {
    read_uvw(box.y, box.ny, raw.uvw);
    std::fill_n(raw.unused, box.ny, false);
    std::fill_n(raw.flags, box.size(), false);
    for (Index y = 0; y < box.ny; ++y) {
      std::copy_n(visibilities_.part(box).row(y), box.nx, static_cast<std::complex<V>*>(raw.data) + y * box.nx);
      V* weights = static_cast<V*>(raw.weights) + y * box.nx;
      baselines_.weights.size() > 0 ? std::copy_n(baselines_.weights.part(box).row(y), box.nx, weights)
                                    : std::fill_n(weights, box.nx, 1);
    }
  }

 private:
  Baselines<V> baselines_;
  In<std::complex<V>> visibilities_;
};

void check_channels(const Observation& observation) {
  if (std::ranges::none_of(observation, [](const Band& band) { return band.channels > 0; }))
    throw InputError("there are no usable samples: the selection leaves no row or no channel");
}

}  // namespace

std::optional<StokesRecipe> stokes_recipe(const std::vector<int>& correlations, int stokes) {
  using Mix = StokesRecipe::Mix;
  enum { rr = 5, rl, lr, ll, xx, xy, yx, yy };
  constexpr std::array<StokesRecipe, 4> linear{
      {{xx, yy, Mix::sum}, {xx, yy, Mix::difference}, {xy, yx, Mix::sum}, {xy, yx, Mix::difference_over_i}}};
  constexpr std::array<StokesRecipe, 4> circular{
      {{rr, ll, Mix::sum}, {rl, lr, Mix::sum}, {rl, lr, Mix::difference_over_i}, {rr, ll, Mix::difference}}};
  const auto place = [&](int type) {
    return static_cast<int>(std::find(correlations.begin(), correlations.end(), type) - correlations.begin());
  };
  for (const StokesRecipe& types : {StokesRecipe{stokes, stokes}, linear.at(stokes - 1), circular.at(stokes - 1)}) {
    const StokesRecipe found{place(types.first), place(types.second), types.mix};
    if (std::max(found.first, found.second) < std::ssize(correlations)) return found;
  }
  return {};
}

template <class V>
Band band_of(const Baselines<V>& baselines, In<std::complex<V>> visibilities) {
  detail::check_baselines(baselines);
  detail::check_shape("the array of visibilities", visibilities, detail::shape_of(baselines), false);
  return {std::make_shared<ArrayWindow<V>>(baselines, visibilities), 0, baselines.frequencies_hz.size()};
}

template <class V>
void read_stokes(const Band& band, Index first_row, View<double> uvw_metres, View<std::complex<V>> visibilities,
                 View<V> weights) {
  const Box box{band.first_channel, first_row, band.channels, uvw_metres.shape.ny};
  const Shape shape{box.nx, box.ny};
  detail::check_shape("uvw", uvw_metres, {3, box.ny}, false);
  detail::check_shape("the array of visibilities", visibilities, shape, false);
  detail::check_shape("the array of weights", weights, shape, false);
  if (first_row < 0 || first_row + box.ny > band.window->rows)
    throw InputError(fmt::format("the window has only {} rows", band.window->rows));
  if (box.size() == 0) return;
  const detail::RawLayout layout(*band.window, shape);
  std::vector<std::byte> block(layout.bytes());
  band.window->read(box, layout.in(block.data()));
  const std::vector<double> per_metre = detail::per_metre_of(band);
  const Field no_pixels;  // No baseline aliases in it.
  const RawRows raw = layout.in(block.data());
  for (Index row = 0; row < box.ny; ++row) std::copy_n(raw.uvw + 3 * row, 3, uvw_metres.row(row));
  detail::form_stokes<V>(band, no_pixels, box, raw, {per_metre.data(), {box.nx}}, visibilities, weights);
}

std::vector<double> distinct_frequencies(const Observation& observation) {
  check_channels(observation);
  std::vector<double> sorted;
  for (const Band& band : observation) {
    std::copy_n(band.window->frequencies_hz.begin() + band.first_channel, band.channels, std::back_inserter(sorted));
  }
  std::ranges::sort(sorted);
  sorted.erase(std::ranges::unique(sorted).begin(), sorted.end());
  return sorted;
}

std::vector<ChannelGroup> group_channels(const Observation& observation, Index count,
                                         const std::function<Index(double hz)>& group_of) {
  check_channels(observation);
  std::vector<ChannelGroup> groups(count);
  for (const Band& band : observation) {
    ChannelGroup* last = nullptr;
    for (Index c = band.first_channel; c < band.first_channel + band.channels; ++c) {
      const double hz = band.window->frequencies_hz[c];
      ChannelGroup& group = groups.at(group_of(hz));
      if (std::exchange(last, &group) != &group) group.observation.push_back({band.window, c, 0, band.recipe});
      ++group.observation.back().channels;
      const double width = std::abs(band.window->widths_hz[c]);
      group.low_hz = std::min(group.low_hz, hz - (std::isfinite(width) ? width / 2 : 0));
      group.high_hz = std::max(group.high_hz, hz + (std::isfinite(width) ? width / 2 : 0));
    }
  }
  return groups;
}

std::vector<ChannelGroup> group_channels(const Observation& observation, Index channels_out) {
  const std::vector<double> sorted = distinct_frequencies(observation);
  const Index total = std::ssize(sorted);
  if (channels_out < 1 || channels_out > total) {
    throw InputError(fmt::format("{} is {}, and must be from 1 to {}, the number of distinct frequencies",
                                 parameter("channels_out"), channels_out, total));
  }
  return group_channels(observation, channels_out, [&](double hz) {
    const Index place = std::ranges::lower_bound(sorted, hz) - sorted.begin();
    return ((place + 1) * channels_out - 1) / total;  // Group k starts at place k · total / channels_out.
  });
}

template Band band_of(const Baselines<float>&, In<std::complex<float>>);
template Band band_of(const Baselines<double>&, In<std::complex<double>>);
template void read_stokes(const Band&, Index, View<double>, View<std::complex<float>>, View<float>);
template void read_stokes(const Band&, Index, View<double>, View<std::complex<double>>, View<double>);

}  // namespace startile::radio
