#include <fmt/format.h>

#include <set>
#include <startile/runtime/error.hpp>
#include <startile/tasks/radio/detail/feed.hpp>
#include <startile/tasks/radio/detail/stokes.hpp>

namespace startile::radio {

namespace {

/// A spectral window over arrays in memory, whose Stokes parameters serve as the window's correlations.
template <class V>
class ArrayWindow final : public SpectralWindow {
 public:
  explicit ArrayWindow(const StokesArrays<V>& arrays) : arrays_(arrays) {
    rows = arrays.uvw_metres.size() / 3;
    frequencies_hz.assign(arrays.frequencies_hz.data, arrays.frequencies_hz.data + arrays.frequencies_hz.size());
    widths_hz.assign(arrays.widths_hz.data, arrays.widths_hz.data + arrays.widths_hz.size());
    widths_hz.resize(frequencies_hz.size());
    for (const auto& polarisation : arrays.polarisations) correlations.push_back(polarisation.stokes);
    is_double = sizeof(V) == 8;
  }

  void read_uvw(Index first_row, Index count, double* uvw) override {
    for (Index row = 0; row < count; ++row) std::copy_n(arrays_.uvw_metres.row(first_row + row), 3, uvw + 3 * row);
  }

  void read(const Box& box, const RawRows& raw) override {
    read_uvw(box.y, box.ny, raw.uvw);
    std::fill_n(raw.unused, box.ny, false);
    std::fill_n(raw.flags, box.size() * correlation_count(), false);
    for (Index p = 0; p < correlation_count(); ++p) {
      const auto& own = arrays_.polarisations[p];
      if (own.visibilities.size() == 0) throw InputError("a band that is imaged needs an array of visibilities");
      interleave(own.visibilities, box, static_cast<std::complex<V>*>(raw.data) + p);
      interleave(own.weights, box, static_cast<V*>(raw.weights) + p);
    }
  }

  void write(const Box& box, const StokesRows& model) override {
    for (const auto& own : arrays_.polarisations) {
      if (own.predicted.size() == 0) throw InputError("a band that is predicted needs an array for the result");
      const In<std::complex<float>>& values = model.at(own.stokes - 1);
      for (Index y = 0; y < box.ny; ++y) {
        std::complex<V>* row = own.predicted.part(box).row(y);
        values.size() > 0 ? std::copy_n(values.data + y * box.nx, box.nx, row) : std::fill_n(row, box.nx, V{0});
      }
    }
  }

 private:
  /// Copies a box of one polarisation to its places among the correlations. An empty array gives ones.
  template <class T>
  void interleave(const In<T>& array, const Box& box, T* target) const {
    const Index step = correlation_count();
    for (Index y = 0; y < box.ny; ++y, target += box.nx * step) {
      const T* row = array.size() > 0 ? array.part(box).row(y) : nullptr;
      for (Index x = 0; x < box.nx; ++x) target[x * step] = row != nullptr ? row[x] : T{1};
    }
  }

  StokesArrays<V> arrays_;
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
  return band_of<V>({baselines.uvw_metres, baselines.frequencies_hz, {}, {{1, visibilities, baselines.weights}}});
}

template <class V>
Band band_of(const StokesArrays<V>& arrays) {
  std::set<int> seen;
  for (const auto& own : arrays.polarisations) {
    const Baselines<V> baselines{arrays.uvw_metres, arrays.frequencies_hz, own.weights};
    detail::check_baselines(baselines);
    const Shape shape = detail::shape_of(baselines);
    detail::check_shape("the array of visibilities", own.visibilities, shape, own.predicted.size() > 0);
    detail::check_shape("the array of predicted visibilities", own.predicted, shape, true);
    detail::check_shape("the array of widths", arrays.widths_hz, {shape.nx, 1}, true);
    if (own.stokes >= 1 && own.stokes <= 4) seen.insert(own.stokes);
  }
  if (seen.empty() || seen.size() != arrays.polarisations.size())
    throw InputError("the arrays must have one to four distinct Stokes parameters, numbered from 1 to 4");
  return {std::make_shared<ArrayWindow<V>>(arrays), 0, arrays.frequencies_hz.size()};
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
template Band band_of(const StokesArrays<float>&);
template Band band_of(const StokesArrays<double>&);
template void read_stokes(const Band&, Index, View<double>, View<std::complex<float>>, View<float>);
template void read_stokes(const Band&, Index, View<double>, View<std::complex<double>>, View<double>);

}  // namespace startile::radio
