#include <startile/tasks/radio/detail/clean/deconvolver.hpp>
#include <startile/tasks/radio/detail/clean/painter.hpp>
#include <startile/tasks/radio/detail/imager.hpp>
#include <startile/tasks/radio/detail/sorter.hpp>

namespace startile::radio::detail {

namespace {

/// T is the precision of the grid.
template <class T, class V>
class Imager {
  using Complex = std::complex<T>;
  using Pass = typename Sorter<T, V>::Pass;
  using Values = typename Sorter<T, V>::Values;

 public:
  Imager(Graph& graph, const Request& request, Plan plan, const Survey& survey, const Forecast& forecast, Feed<V>& feed)
      : graph_(graph),
        request_(request),
        plan_(std::move(plan)),
        feed_(feed),
        reserved_(begin(forecast)),
        sorter_(graph, request, survey, plan_, feed) {}

  Outcome image(const std::vector<Product<V>>& products, bool divides_by_weight, bool keeps_samples = false) {
    std::vector<Canvas> canvases(products.size(), Canvas(graph_, plan_));
    const auto values_for = [](const Product<V>& product) {
      return product.is_psf ? Values::ones : Values::visibilities;
    };
    for (std::size_t pass = 0; pass < sorter_.passes(); ++pass) {
      Pass sorted = sorter_.sort(pass);
      // The first image's values are made while the rounds are planned.
      std::vector<Tile<Complex>> values = sorter_.values_of(sorted, values_for(products[0]));
      const Directory directory = sorter_.directory_of(sorted);
      const std::vector<Round> rounds = plan_rounds(plan_, Direction::image, directory.buckets());
      Stacker<T> stacker(graph_, plan_, sorter_.table(), directory, sorted.chunks);
      for (std::size_t p = 0; p < products.size(); ++p) {
        if (p > 0) values = sorter_.values_of(sorted, values_for(products[p]));
        stacker.image(rounds, std::exchange(values, {}), canvases[p]);
      }
      if (keeps_samples && sorter_.passes() == 1) kept_ = for_cycles(sorted, directory);
    }
    Outcome result = outcome();
    const double weight = result.summary.weight_sum;
    scale_ = divides_by_weight && weight != 0 ? 1 / weight : 1;
    for (std::size_t p = 0; p < products.size(); ++p) canvases[p].finish(scale_, products[p].sink);
    return result;
  }

  Outcome predict(const PixelSource<V>& model) {
    Canvas canvas(graph_, plan_);
    for (std::size_t pass = 0; pass < sorter_.passes(); ++pass) {
      canvas.load(0, model);  // Nearly always needed, and it need not wait for the sort.
      Pass sorted = sorter_.sort(pass);
      const Directory directory = sorter_.directory_of(sorted);
      predict_pass(std::move(sorted), directory, plan_rounds(plan_, Direction::predict, directory.buckets()), canvas,
                   model);
    }
    return outcome();
  }

  /// Sorts the samples for `image_again` and `predict_again`, if they fit the memory at once.
  void keep_samples() {
    if (sorter_.passes() == 1) planned_ = planned_pass(0);
  }

  Outcome image_again(const typename SortedSamples<V>::VisibilitySource& visibilities, const PixelSink<V>& sink) {
    Canvas canvas(graph_, plan_);
    for (std::size_t index = 0; index < sorter_.passes(); ++index) {
      const std::shared_ptr<const PlannedPass> own = planned_pass(index);
      Pass pass = own->pass;
      for (Index chunk = pass.first_chunk; Chunk<V> & input : pass.inputs) input.visibilities = visibilities(chunk++);
      Stacker<T>(graph_, plan_, sorter_.table(), own->directory, pass.chunks)
          .image(own->to_image, sorter_.values_of(pass, Values::visibilities), canvas);
    }
    canvas.finish(1, sink);
    return outcome();
  }

  Outcome predict_again(const PixelSource<V>& model) {
    Canvas canvas(graph_, plan_);
    for (std::size_t index = 0; index < sorter_.passes(); ++index) {
      const std::shared_ptr<const PlannedPass> own = planned_pass(index);
      predict_pass(own->pass, own->directory, own->to_samples, canvas, model);
    }
    return outcome();
  }

  Outcome clean(const Cleaning& cleaning, const ImageSet& images) {
    const Site& home = plan_.home_of(graph_.ranks().rank());
    Deconvolver minor(graph_, {.field = request_.field, .fringe = 2}, cleaning, {graph_.ranks(), home, 0});
    const auto sink = [&](bool is_psf, const ImageStore& store) {
      const auto fill = [&, is_psf, store](const Box& box, const std::function<void(const Tile<V>&)>& make) {
        const Tile<V> band = graph_.tile_on<V>(home.group, {box.nx, box.ny});
        make(band);
        is_psf ? minor.add_psf<V>(0, box, band) : minor.add_residual<V>(0, 0, box, band),
            write_band<V>(graph_, is_psf ? ImageStore() : images.residual, box, band);
        write_band<V>(graph_, store, box, band);
      };
      return PixelSink<V>{fill, true};
    };
    Outcome result = image({{false, sink(false, images.dirty)}, {true, sink(true, images.psf)}}, true, true);
    while (minor.improve()) major_cycle(minor.cleaned(0, 0).model, sink(false, {}));
    result.cleaned = minor.cleaned(0, 0);
    return result;
  }

 private:
  /// All that a major cycle needs of a pass.
  struct Sorted {
    SortedChunks<T> chunks;
    std::vector<Tile<Complex>> values;
    std::vector<Tile<Complex>> weights;
    Directory directory;
    std::vector<Round> to_samples;
    std::vector<Round> to_image;
  };

  /// A pass with its rounds for both directions.
  struct PlannedPass {
    Pass pass;
    Directory directory;
    std::vector<Round> to_samples = {};
    std::vector<Round> to_image = {};
  };

  std::shared_ptr<const PlannedPass> planned_pass(std::size_t index) {
    if (planned_) return planned_;
    const Pass pass = sorter_.sort(index);
    const auto own = std::make_shared<PlannedPass>(PlannedPass{pass, sorter_.directory_of(pass)});
    own->to_samples = plan_rounds(plan_, Direction::predict, own->directory.buckets());
    own->to_image = plan_rounds(plan_, Direction::image, own->directory.buckets());
    return own;
  }

  /// Lets go of each part of the pass as soon as it can.
  void predict_pass(Pass pass, const Directory& directory, const std::vector<Round>& rounds, Canvas& canvas,
                    const PixelSource<V>& model) {
    std::vector<Tile<Complex>> values =
        Stacker<T>(graph_, plan_, sorter_.table(), directory, pass.chunks).predict(rounds, canvas, [&](int site) {
          canvas.load(site, model);
        });
    pass.chunks.positions.clear();
    for (std::size_t c = 0; c < values.size(); ++c) {
      const Chunk<V> chunk = std::move(pass.inputs[c]);
      feed_.fill(pass.first_chunk + static_cast<Index>(c), [&](const Tile<std::complex<V>>& result) {
        graph_.submit<FromBuckets<T, V>>(Placement{pass.chunks.groups[c]}, sorter_.args_of(chunk), chunk.uvw,
                                         chunk.per_metre, chunk.weights, pass.places[c], std::exchange(values[c], {}),
                                         result);
      });
    }
  }

  /// Returns the memory that the job holds outside tiles.
  std::shared_ptr<void> begin(const Forecast& forecast) {
    const RankPlan& own = plan_.ranks[graph_.ranks().rank()];
    graph_.expect(forecast);
    graph_.limit(own.tasks_in_flight, 0);
    if (plan_.split == Split::rows)
      std::erase_if(plan_.sites, [&](const Site& site) { return site.rank != graph_.ranks().rank(); });
    return graph_.reserve(own.reserved_bytes);
  }

  std::shared_ptr<const Sorted> for_cycles(const Pass& pass, const Directory& directory) {
    return std::make_shared<Sorted>(Sorted{pass.chunks, sorter_.values_of(pass, Values::visibilities),
                                           sorter_.values_of(pass, Values::weights), directory,
                                           plan_rounds(plan_, Direction::predict, directory.buckets()),
                                           plan_rounds(plan_, Direction::image, directory.buckets())});
  }

  /// Samples that do not fit the memory at once are read and sorted again.
  std::shared_ptr<const Sorted> for_cycles(std::size_t index) {
    if (kept_) return kept_;
    const Pass pass = sorter_.sort(index);
    return for_cycles(pass, sorter_.directory_of(pass));
  }

  /// Images what the samples leave over the model.
  void major_cycle(const SkyModel& model, const PixelSink<V>& sink) {
    Canvas sky(graph_, plan_);
    Canvas residual(graph_, plan_);
    const auto load = [&](int site) {
      sky.load<double>(site, [&](const Box& rows) {
        return Painter(graph_, {request_.field.nx, request_.field.ny}).rows_of(model, rows, plan_.sites[site].group);
      });
    };
    for (std::size_t pass = 0; pass < sorter_.passes(); ++pass) {
      const std::shared_ptr<const Sorted> sorted = for_cycles(pass);
      Stacker<T> stacker(graph_, plan_, sorter_.table(), sorted->directory, sorted->chunks);
      const std::vector<Tile<Complex>> left = stacker.predict(sorted->to_samples, sky, load);
      for (std::size_t c = 0; c < left.size(); ++c) {
        graph_.submit<SubtractModel<T>>(Placement{sorted->chunks.groups[c]}, left[c].size(), sorted->values[c],
                                        sorted->weights[c], left[c]);
      }
      stacker.image(sorted->to_image, left, residual);
    }
    residual.finish(scale_, sink);
  }

  [[nodiscard]] Outcome outcome() const {
    const Tally all = sorter_.tally();
    const Geometry& g = plan_.geometry;
    return {{.support = is_projected(g) ? 2 * g.reach + 1 : g.support,
             .oversampling = plan_.oversampling,
             .grid_nx = g.rows,
             .grid_ny = g.columns,
             .planes = is_projected(g) ? g.kernels : sorter_.planes(),
             .is_double = plan_.is_double,
             .split = plan_.split,
             .passes = static_cast<Index>(sorter_.passes()),
             .samples = all.samples,
             .dropped_samples = all.dropped,
             .weight_sum = all.weight},
            all.longest > 0
                ? 1 / (std::sqrt(all.longest) * std::min(std::abs(request_.field.dl), std::abs(request_.field.dm)))
                : 0};
  }

  Graph& graph_;
  const Request& request_;
  Plan plan_;
  Feed<V>& feed_;
  std::shared_ptr<void> reserved_;
  Sorter<T, V> sorter_;
  double scale_ = 1;  // Of the images.
  std::shared_ptr<const Sorted> kept_;
  std::shared_ptr<const PlannedPass> planned_;
};

template <class T, class V>
class RepeatingImager final : public SortedSamples<V> {
 public:
  RepeatingImager(Graph& graph, const Request& request, const Plan& plan, const Survey& survey, Feed<V>& feed)
      : graph_(graph),
        request_(request),
        survey_(survey),
        steps_(forecast_of_steps(plan, request, survey)),
        imager_(graph, request_, plan, survey_, steps_.sorting, feed) {
    imager_.keep_samples();
  }

  Summary image(const typename SortedSamples<V>::VisibilitySource& visibilities, const PixelSink<V>& sink) override {
    graph_.expect(steps_.image);
    return imager_.image_again(visibilities, sink).summary;
  }
  Summary predict(const PixelSource<V>& model) override {
    graph_.expect(steps_.predict);
    return imager_.predict_again(model).summary;
  }

 private:
  Graph& graph_;
  Request request_;
  Survey survey_;
  StepForecasts steps_;
  Imager<T, V> imager_;
};

template <class V, class Body>
Outcome with_imager(Graph& graph, const Request& request, const Survey& survey, Feed<V>& feed, Body body) {
  const Plan plan = graph.plan([&](const Machine& machine) { return plan_job(machine, request, survey); });
  const Forecast forecast = forecast_of(plan, request, survey);
  if constexpr (sizeof(V) == 4) {
    if (!plan.is_double) return body(Imager<float, V>(graph, request, plan, survey, forecast, feed));
  }
  return body(Imager<double, V>(graph, request, plan, survey, forecast, feed));
}

}  // namespace

void add_cleaning(Survey& survey, const Cleaning& cleaning, const Field& field) {
  constexpr Index usual_cycles = 5;
  survey.images = 2;
  survey.major_cycles = cleaning.nmiter > 0 ? std::min(cleaning.nmiter, usual_cycles) : usual_cycles;
  survey.root_bytes = deconvolver_bytes({field}, cleaning, {}, true);
}

template <class V>
Outcome make_images(Graph& graph, const Request& request, const Survey& survey, Feed<V>& feed,
                    const std::vector<Product<V>>& products, bool divides_by_weight) {
  return with_imager(graph, request, survey, feed,
                     [&](auto&& imager) { return imager.image(products, divides_by_weight); });
}

template <class V>
Outcome make_clean_image(Graph& graph, const Request& request, const Survey& survey, Feed<V>& feed,
                         const Cleaning& cleaning, const ImageSet& images) {
  return with_imager(graph, request, survey, feed, [&](auto&& imager) { return imager.clean(cleaning, images); });
}

template <class V>
Outcome make_visibilities(Graph& graph, const Request& request, const Survey& survey, Feed<V>& feed,
                          const PixelSource<V>& model) {
  return with_imager(graph, request, survey, feed, [&](auto&& imager) { return imager.predict(model); });
}

template <class V>
std::unique_ptr<SortedSamples<V>> sort_samples(Graph& graph, const Request& request, const Survey& survey,
                                               Feed<V>& feed) {
  // A major cycle needs the same memory, and goes both ways too.
  Survey both_ways = survey;
  both_ways.major_cycles = 4;
  const Plan plan = graph.plan([&](const Machine& machine) { return plan_job(machine, request, both_ways); });
  if constexpr (sizeof(V) == 4) {
    if (!plan.is_double) return std::make_unique<RepeatingImager<float, V>>(graph, request, plan, survey, feed);
  }
  return std::make_unique<RepeatingImager<double, V>>(graph, request, plan, survey, feed);
}

template std::unique_ptr<SortedSamples<float>> sort_samples(Graph&, const Request&, const Survey&, Feed<float>&);
template std::unique_ptr<SortedSamples<double>> sort_samples(Graph&, const Request&, const Survey&, Feed<double>&);
template Outcome make_images(Graph&, const Request&, const Survey&, Feed<float>&, const std::vector<Product<float>>&,
                             bool);
template Outcome make_images(Graph&, const Request&, const Survey&, Feed<double>&, const std::vector<Product<double>>&,
                             bool);
template Outcome make_clean_image(Graph&, const Request&, const Survey&, Feed<float>&, const Cleaning&,
                                  const ImageSet&);
template Outcome make_clean_image(Graph&, const Request&, const Survey&, Feed<double>&, const Cleaning&,
                                  const ImageSet&);
template Outcome make_visibilities(Graph&, const Request&, const Survey&, Feed<float>&, const PixelSource<float>&);
template Outcome make_visibilities(Graph&, const Request&, const Survey&, Feed<double>&, const PixelSource<double>&);

}  // namespace startile::radio::detail
