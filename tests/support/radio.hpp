// Random observations, and the radio jobs on them. A device's FFT is compiled for each length, which is slow on PoCL,
// so nearly all grids in the tests have 96 or 64 cells.
#pragma once

#include <cstring>
#include <random>
#include <startile/runtime/error.hpp>
#include <startile/tests/reference/radio.hpp>
#include <startile/tests/support/support.hpp>

namespace startile::radio {

using test::session;
using Complex = std::complex<double>;
inline constexpr double speed_of_light = 299792458;

template <class A, class B>
double relative_error(const std::vector<A>& found, const std::vector<B>& expected) {
  double missed = 0;
  double norm = 0;
  for (std::size_t k = 0; k < expected.size(); ++k) {
    missed += std::norm(Complex(found[k]) - Complex(expected[k]));
    norm += std::norm(Complex(expected[k]));
  }
  return missed == 0 ? 0 : std::sqrt(missed / norm);
}

inline Request request_for(double epsilon, Kernel kernel = Kernel::es) {
  return {.field = {48, 48, -0.006, 0.006}, .epsilon = epsilon, .kernel = kernel, .overrides = {2, true}};
}

/// The same on every rank, each of which gives the library its own part of the rows.
template <class V>
struct Data {
  std::vector<double> frequencies;
  std::vector<double> uvw = {};
  std::vector<std::complex<V>> values = {};
  std::vector<V> weights = {};
  Index memory_bytes = 0;
  Summary summary = {};
  Run run = {};

  /// `reach` is in units of the longest baseline that does not alias.
  static Data random(unsigned seed, const Field& field, Index rows, Index channels, double w_most, double reach = 1) {
    std::mt19937 engine(seed);
    std::uniform_real_distribution<double> any(-1, 1);
    Data data;
    for (Index c = 0; c < channels; ++c) data.frequencies.push_back(speed_of_light * (0.85 + 0.15 * any(engine)));
    for (Index row = 0; row < rows; ++row) {
      const double size = row % 3 == 0 ? 0.05 : 1;
      for (const double most : {0.5 * reach / field.dl, 0.5 * reach / field.dm, w_most})
        data.uvw.push_back(size * most * any(engine));
      for (Index c = 0; c < channels; ++c) {
        const bool is_flagged = any(engine) > 0.8;
        data.weights.push_back(is_flagged ? 0 : 1 + any(engine) / 2);
        data.values.emplace_back(is_flagged ? NAN : any(engine), any(engine));
      }
    }
    return data;
  }

  [[nodiscard]] Index channels() const { return std::ssize(frequencies); }
  [[nodiscard]] Index first_row(int rank) const { return std::ssize(uvw) / 3 * rank / session().ranks().size(); }

  template <class T>
  View<T> own(T* all, Index width) const {
    const int rank = session().ranks().rank();
    return all == nullptr ? View<T>()
                          : View<T>{all + first_row(rank) * width, {width, first_row(rank + 1) - first_row(rank)}};
  }
  [[nodiscard]] Baselines<V> baselines() const {
    return {own(uvw.data(), 3), {frequencies.data(), {channels()}}, own(weights.data(), channels())};
  }

  [[nodiscard]] std::vector<reference::Visibility> samples() const {
    std::vector<reference::Visibility> all;
    for (Index k = 0; k < std::ssize(uvw) / 3 * channels(); ++k) {
      const double* row = &uvw[k / channels() * 3];
      const double scale = frequencies[k % channels()] / speed_of_light;
      const double weight = !std::isfinite(row[0] + row[1] + row[2]) ? 0 : weights.empty() ? 1 : weights[k];
      all.push_back({row[0] * scale, row[1] * scale, row[2] * scale, values.empty() ? 1 : Complex(values[k]), weight});
    }
    return all;
  }

  std::vector<V> image(const Request& request) {
    std::vector<V> dirty(request.field.nx * request.field.ny, NAN);
    Graph graph(session(), {.memory_bytes = memory_bytes});
    summary = radio::image<V>(graph, request, baselines(), own(std::as_const(values).data(), channels()),
                              {dirty.data(), {request.field.nx, request.field.ny}});
    run = graph.finish();
    return session().ranks().from_root([&] { return dirty; });
  }

  std::vector<std::complex<V>> predict(const Request& request, const std::vector<double>& sky) {
    const std::vector<V> model(sky.begin(), sky.end());
    std::vector<std::complex<V>> all(uvw.size() / 3 * channels(), NAN);
    const View<std::complex<V>> mine = own(all.data(), channels());
    Graph graph(session(), {.memory_bytes = memory_bytes});
    summary =
        radio::predict<V>(graph, request, baselines(), {model.data(), {request.field.nx, request.field.ny}}, mine);
    run = graph.finish();
    const auto parts = session().ranks().all_gather(std::vector(mine.data, mine.data + mine.size()));
    all.clear();
    for (const auto& part : parts) all.insert(all.end(), part.begin(), part.end());
    return all;
  }

  /// Runs a job with the memory that its refusal names.
  template <class Job>
  auto with_least_memory(Job job) {
    memory_bytes = 1 << 19;
    try {
      job();
      ADD_FAILURE() << "half a MiB was enough";
    } catch (const InputError& error) {
      memory_bytes = Index{std::stoi(std::strstr(error.what(), "memory=") + 7)} << 20;
    }
    return job();
  }

  void expect_both_ways(const Request& request) {
    EXPECT_LE(relative_error(image(request), reference::dirty_image(request.field, samples())), request.epsilon);
    std::vector<double> sky(request.field.nx * request.field.ny);
    for (std::size_t k = 0; k < sky.size(); k += 1 + sky.size() / 29) sky[k] = static_cast<float>(std::sin(1.0 + k));
    sky.back() = 1;
    EXPECT_LE(relative_error(predict(request, sky), reference::visibilities(request.field, sky, samples())),
              request.epsilon);
  }
};

}  // namespace startile::radio
