// A small recording of a polarised sky, and the jobs on it.
#pragma once

#include <atomic>
#include <startile/tasks/radio/imaging.hpp>
#include <startile/tests/support/radio.hpp>

namespace startile::radio {

using Pixels = std::vector<double>;

/// Linear feeds, with flags and weights that differ between the correlations. It counts what is read and written.
class CountingWindow final : public SpectralWindow {
 public:
  /// Its baselines do not alias in the field up to 1.2 wavelengths in a metre.
  CountingWindow(unsigned seed, const Field& field, Index row_count, const std::vector<double>& per_metre) {
    std::mt19937 engine(seed);
    std::uniform_real_distribution<double> any(-1, 1);
    rows = row_count;
    for (const double each : per_metre) frequencies_hz.push_back(each * speed_of_light);
    widths_hz.assign(per_metre.size(), 1e6);
    correlations = {9, 10, 11, 12};
    for (Index row = 0; row < rows; ++row) {
      for (const double most : {0.4 / field.dl, 0.4 / field.dm, 40.0}) uvw.push_back(most * any(engine));
    }
    for (Index k = 0; k < 4 * rows * channel_count(); ++k) {
      data.emplace_back(any(engine), any(engine));
      weights.push_back(static_cast<float>(1 + any(engine) / 2));
      flags.push_back(any(engine) > 0.8 ? 1 : 0);
    }
    // A flag on a parallel hand flags the cross hands too, so no cell of the weights holds only cross hands.
    for (std::size_t k = 0; k < flags.size(); k += 4)
      flags[k + 1] = static_cast<char>(flags[k + 1] | flags[k] | flags[k + 3]);
  }

  void read_uvw(Index first_row, Index count, double* to) override { std::copy_n(&uvw[3 * first_row], 3 * count, to); }
  void read(const Box& box, const RawRows& raw) override {
    samples_read += box.size();
    rows_read += box.ny;
    read_uvw(box.y, box.ny, raw.uvw);
    std::fill_n(raw.unused, box.ny, false);
    for (Index y = 0; y < box.ny; ++y) {
      const Index from = at(box.x, box.y + y);
      std::copy_n(&data[from], 4 * box.nx, static_cast<std::complex<float>*>(raw.data) + 4 * y * box.nx);
      std::copy_n(&weights[from], 4 * box.nx, static_cast<float*>(raw.weights) + 4 * y * box.nx);
      std::copy_n(&flags[from], 4 * box.nx, raw.flags + 4 * y * box.nx);
    }
  }
  void write(const Box& box, const StokesRows& values) override {
    rows_written += box.ny;
    for (Index k = 0; k < box.size(); ++k) {
      std::array<Complex, 4> stokes = {};
      for (std::size_t s = 0; s < 4; ++s) stokes[s] = values[s].size() > 0 ? Complex(values[s].data[k]) : 0;
      set(box.x + k % box.nx, box.y + k / box.nx, stokes);
    }
  }

  /// Returns the place of a sample's first correlation.
  [[nodiscard]] Index at(Index channel, Index row) const { return 4 * (row * channel_count() + channel); }
  void set(Index channel, Index row, const std::array<Complex, 4>& stokes) {
    const auto& [i, q, u, v] = stokes;
    Index next = at(channel, row);
    for (const Complex value : {i + q, u + Complex(0, 1) * v, u - Complex(0, 1) * v, i - q})
      data[next++] = std::complex<float>(value);
  }
  /// `stokes` is 1 to 4.
  [[nodiscard]] reference::Visibility sample(Index channel, Index row, int stokes) const {
    const Index a = at(channel, row) + (stokes <= 2 ? 0 : 1);
    const Index b = at(channel, row) + (stokes <= 2 ? 3 : 2);
    const Complex mixed = (Complex(data[a]) + (stokes % 2 == 1 ? 1.0 : -1.0) * Complex(data[b])) / 2.0;
    const double scale = frequencies_hz[channel] / speed_of_light;
    return {uvw[3 * row] * scale, uvw[3 * row + 1] * scale, uvw[3 * row + 2] * scale,
            stokes == 4 ? mixed / Complex(0, 1) : mixed,
            flags[a] != 0 || flags[b] != 0 ? 0 : std::min(weights[a], weights[b])};
  }

  std::vector<double> uvw;
  std::vector<std::complex<float>> data;
  std::vector<float> weights;
  std::vector<char> flags;
  std::atomic<Index> samples_read = 0;
  std::atomic<Index> rows_read = 0;
  std::atomic<Index> rows_written = 0;
};

/// Two windows, of which the second descends in frequency, in four output channels. The second of those has a part of
/// each window.
struct Recording {
  Request request = request_for(1e-5);
  std::vector<std::shared_ptr<CountingWindow>> windows;
  std::vector<ChannelGroup> channels;
  GraphOptions options = {};
  bool has_files = true;  ///< Whether the stores say that every rank may write them.

  // Of the last job. The images are the same on every rank, and 0 where none was written.
  ImagingResult result = {};
  std::vector<Pixels> dirty = {};
  std::vector<Pixels> psf = {};
  std::vector<Pixels> residual = {};

  /// Each of the eight frequencies is cut into `fineness` channels.
  explicit Recording(Index rows = 60, int fineness = 1, const Field& field = request_for(1e-5).field) {
    request.field = field;
    std::vector<double> low;
    std::vector<double> high;
    for (int c = 0; c < 8 * fineness; ++c) (c < 3 * fineness ? low : high).push_back(0.8 + 0.05 * c / fineness);
    std::ranges::reverse(high);
    windows = {std::make_shared<CountingWindow>(1, field, rows, low),
               std::make_shared<CountingWindow>(2, field, rows, high)};
    channels = group_channels({{windows[0], 0, std::ssize(low)}, {windows[1], 0, std::ssize(high)}}, 4);
  }

  [[nodiscard]] Shape shape() const { return {request.field.nx, request.field.ny}; }

  /// Calls `visit(window, channel, row)` for each sample of an output channel.
  template <class Visit>
  void for_each_sample(std::size_t k, Visit visit) const {
    for (const Band& band : channels[k].observation) {
      auto& window = dynamic_cast<CountingWindow&>(*band.window);
      for (Index n = 0; n < window.rows * band.channels; ++n)
        visit(window, band.first_channel + n % band.channels, n / band.channels);
    }
  }
  [[nodiscard]] std::vector<reference::Visibility> samples(std::size_t k, int stokes) const {
    std::vector<reference::Visibility> all;
    for_each_sample(k, [&](auto& window, Index c, Index row) { all.push_back(window.sample(c, row, stokes)); });
    return all;
  }
  /// Returns a sky's visibilities at every sample of an output channel, by direct sums.
  [[nodiscard]] std::vector<Complex> visibilities(std::size_t k, const Pixels& sky) const {
    std::vector<reference::Visibility> all = samples(k, 1);
    for (reference::Visibility& sample : all) sample.weight = 1;
    return reference::visibilities(request.field, sky, all);
  }

  /// Returns two sources, whose fluxes are linear in frequency and differ between the Stokes parameters.
  [[nodiscard]] Pixels sky(std::size_t k, int stokes) const {
    Pixels pixels(shape().size());
    const double scale = channels[k].centre_hz() / speed_of_light;
    pixels[12 * shape().nx + 20] = (stokes == 3 ? -2.0 : 2.0) / stokes * scale;
    pixels[25 * shape().nx + 9] = (2 - scale) / (stokes * stokes);
    return pixels;
  }
  /// Replaces the noise that the windows start with by the visibilities of `sky`.
  void observe_sky() const {
    for (std::size_t k = 0; k < channels.size(); ++k) {
      std::array<std::vector<Complex>, 4> all;
      for (int stokes = 1; stokes <= 4; ++stokes) all[stokes - 1] = visibilities(k, sky(k, stokes));
      for_each_sample(k, [&, n = 0](auto& window, Index c, Index row) mutable {
        window.set(c, row, {all[0][n], all[1][n], all[2][n], all[3][n]});
        ++n;
      });
    }
  }

  /// Returns the image of some samples by direct sums, divided by the sum of their weights.
  [[nodiscard]] Pixels image_of_samples(const std::vector<reference::Visibility>& all) const {
    double weight = 0;
    for (const reference::Visibility& sample : all) weight += sample.weight;
    Pixels image = reference::dirty_image(request.field, all);
    for (double& pixel : image) pixel /= weight > 0 ? weight : 1;
    return image;
  }
  /// Returns the image of what an output channel's samples leave over a model, which may be empty.
  [[nodiscard]] Pixels image_less(std::size_t k, int stokes, const Pixels& model = {}) const {
    std::vector<reference::Visibility> all = samples(k, stokes);
    const std::vector<Complex> predicted = model.empty() ? std::vector<Complex>(all.size()) : visibilities(k, model);
    for (std::size_t n = 0; n < all.size(); ++n) all[n].value -= predicted[n];
    return image_of_samples(all);
  }
  [[nodiscard]] Pixels drawn(const SkyModel& model) const {
    Pixels pixels(shape().size());
    image_of(model, shape()).read({0, 0, shape().nx, shape().ny}, View<double>{pixels.data(), shape()});
    return pixels;
  }

  /// Returns a count that each rank of the last job kept, summed over the windows and the ranks.
  [[nodiscard]] Index total(std::atomic<Index> CountingWindow::*count) const {
    Index sum = 0;
    for (const Index each : team().all_gather(Index{*windows[0].*count + *windows[1].*count})) sum += each;
    return sum;
  }
  [[nodiscard]] Index sample_count() const {
    return windows[0]->rows * (windows[0]->channel_count() + windows[1]->channel_count());
  }
  [[nodiscard]] Ranks team() const { return options.alone ? Ranks() : session().ranks(); }

  void image(Imaging imaging) {
    for (const auto& window : windows) window->samples_read = window->rows_read = 0;
    const std::size_t count = channels.size() * std::max<std::size_t>(1, imaging.stokes.size());
    for (auto* kind : {&dirty, &psf, &residual}) kind->assign(count, Pixels(shape().size()));
    imaging.open_images = [&] {
      const auto store = [&](Pixels& pixels) {
        ImageStore own = store_in(View<double>{pixels.data(), shape()});
        own.is_file = has_files;
        return own;
      };
      std::vector<ImageSet> sets;
      sets.reserve(count);
      for (std::size_t n = 0; n < count; ++n) sets.push_back({store(dirty[n]), store(psf[n]), store(residual[n])});
      return sets;
    };
    Graph graph(session(), options);
    result = ObservationImageJob(request, channels, std::move(imaging)).run(graph);
    graph.finish();
    for (auto* kind : {&dirty, &psf, &residual}) {
      const std::vector<std::vector<Pixels>> all = team().all_gather(*kind);
      *kind = all[0];
      for (std::size_t rank = 1; rank < all.size() && has_files; ++rank) {
        for (std::size_t n = 0; n < count; ++n)
          std::ranges::transform((*kind)[n], all[rank][n], (*kind)[n].begin(), std::plus());
      }
    }
  }

  /// Returns the memory that a job's refusal names.
  template <class Job>
  Index least_memory(Job job) {
    options.memory_bytes = 1 << 19;
    try {
      job();
    } catch (const InputError& error) {
      return Index{std::stoi(std::strstr(error.what(), "memory=") + 7)} << 20;
    }
    ADD_FAILURE() << "half a MiB was enough";
    return 0;
  }
};

inline double largest_difference(const Pixels& a, const Pixels& b) {
  double most = 0;
  for (std::size_t k = 0; k < a.size(); ++k) {
    const double difference = std::abs(a[k] - (b.empty() ? 0 : b[k]));
    if (!(difference <= most)) most = std::isnan(difference) ? HUGE_VAL : difference;
  }
  return most;
}

}  // namespace startile::radio
