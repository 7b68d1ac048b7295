#include <list>
#include <startile/tasks/radio/detail/wide/major_cycles.hpp>
#include <startile/tasks/radio/detail/wide/models.hpp>

namespace startile::radio::detail {

namespace {

std::shared_ptr<const std::vector<char>> union_of(const std::shared_ptr<const std::vector<char>>& a,
                                                  const std::shared_ptr<const std::vector<char>>& b) {
  if (!a || !b) return nullptr;
  if (a == b) return a;
  auto both = std::make_shared<std::vector<char>>(*a);
  std::ranges::transform(*both, *b, both->begin(), [](char x, char y) { return static_cast<char>(x | y); });
  return both;
}

/// V is the precision of the data and the images.
template <class V>
class MajorCycles {
 public:
  MajorCycles(Graph& graph, const WideSurvey& survey, const WidePlan& plan, const FeedSource<V>& feeds,
              const Imaging& imaging, std::span<const ImageSet> sets)
      : graph_(graph),
        survey_(survey),
        plan_(plan),
        own_(plan.own(graph)),
        feeds_(feeds),
        imaging_(imaging),
        sets_(sets),
        shape_{survey.request.field.nx, survey.request.field.ny},
        polarisations_(narrow(std::ssize(survey.stokes))),
        reserved_(begin_job(graph, forecast_of(plan, survey, graph.ranks().rank()), own_.demands(graph))),
        painter_(graph, shape_),
        batches_(own_.batches()),
        channels_(survey.channels.size()) {
    result_.outcomes.resize(survey.channels.size() * survey.stokes.size());
  }

  ImagingResult run() {
    if (survey_.joins_channels()) {
      clean_joined();
      return std::move(result_);
    }
    for (const Range& batch : batches_) {
      open(batch);
      for (int k = batch.begin; k < batch.end;) {
        const Range turn = turn_from(k, batch);
        survey_.cleans() ? clean_alone(turn) : image_only(turn);
        for (; k < turn.end; ++k) close(k);
      }
    }
    share_outcomes();
    share_totals();
    return std::move(result_);
  }

 private:
  struct OpenChannel {
    std::unique_ptr<Feed<V>> feed;
    std::unique_ptr<ChannelImager<V>> imager;  ///< Made when it is first needed.
  };

  /// Some rows of the last residual of an image, where they were made.
  struct HeldBand {
    std::size_t image;
    Box box;
    Tile<const V> tile;
  };

  /// Images that are cleaned together.
  struct Set {
    Range channels;
    Range polarisations;
    Ranks team;
    JoinedImages images = {};
    std::unique_ptr<Deconvolver> deconvolver = {};
    std::vector<SkyModel> earlier = {};  ///< For the source list: the earlier model of Stokes I in each channel.
    std::vector<HeldBand> residuals = {};
    CycleReport report = {};
  };

  [[nodiscard]] std::size_t image_of(int channel, int polarisation) const {
    return static_cast<std::size_t>(channel) * polarisations_ + polarisation;
  }
  [[nodiscard]] const Site& home_of(int channel) const {
    const Plan& plan = own_.crew_of(channel).plan;
    return plan.home_of(plan.own_rank(graph_));
  }

  /// Returns the channels from `first` that different crews can take side by side.
  [[nodiscard]] Range turn_from(int first, Range batch) const {
    std::vector<bool> is_busy(own_.crews.size());
    int end = first;
    for (; end < batch.end && !is_busy[own_.crew_index(end)]; ++end) is_busy[own_.crew_index(end)] = true;
    return {first, end};
  }

  void open(Range batch) {
    for (int k = batch.begin; std::unique_ptr<Feed<V>> & feed : feeds_(batch)) channels_[k++].feed = std::move(feed);
  }

  void close(int k) {
    channels_[k].imager.reset();
    channels_[k].feed.reset();
  }

  ChannelImager<V>& imager_of(int k) {
    OpenChannel& channel = channels_[k];
    if (channel.imager) return *channel.imager;
    std::vector<ModelLoader> earlier;
    for (int p = 0; p < polarisations_ && survey_.channels[k].has_earlier_models; ++p)
      earlier.push_back(loader_of<V>(graph_, painter_, imaging_.earlier_model_for(k, p), nullptr));
    const Crew& crew = own_.crew_of(k);
    channel.imager = channel_imager<V>(graph_, survey_.request, crew.survey, crew.plan, *channel.feed, earlier);
    return *channel.imager;
  }

  /// Calls `visit` with each of this rank's channels of a set. Joined channels that do not fit at once are read again.
  template <class Visit>
  void for_own_channels(Range channels, Visit visit) {
    if (!survey_.joins_channels() || batches_.size() == 1) {
      for (int k = std::max(channels.begin, own_.channels.begin); k < std::min(channels.end, own_.channels.end); ++k)
        visit(k);
      return;
    }
    for (const Range& batch : batches_) {
      open(batch);
      for (int k = batch.begin; k < batch.end; ++k) {
        visit(k);
        close(k);
      }
    }
  }

  void record_outcomes(int k) {
    for (int p = 0; const Outcome& outcome : imager_of(k).outcomes()) {
      Outcome& own = result_.outcomes[image_of(k, p++)] = outcome;
      own.summary.passes = std::max(own.summary.passes, std::ssize(batches_));
    }
  }

  /// Gives every rank the outcomes of the other ranks' channels.
  void share_outcomes() {
    if (!plan_.deals_to_ranks()) return;
    const auto start_of = [&](int channel) { return result_.outcomes.begin() + Index{channel} * polarisations_; };
    const std::vector<Outcome> own(start_of(own_.channels.begin), start_of(own_.channels.end));
    for (int rank = 0; std::vector<Outcome> & each : graph_.ranks().all_gather(own))
      std::ranges::move(each, start_of(plan_.assignments[rank++].channels.begin));
  }

  void share_totals() {
    if (!plan_.deals_to_ranks()) return;
    for (Index* total : {&result_.major_cycles, &result_.rounds, &result_.components}) {
      for (const Index each : graph_.ranks().all_gather(std::exchange(*total, 0))) *total += each;
    }
  }

  [[nodiscard]] ImageStore dirty_store(int k, int p) const {
    return imaging_.makes_dirty ? sets_[image_of(k, p)].dirty : ImageStore();
  }
  [[nodiscard]] ImageStore psf_store(int k, int p) const {
    return imaging_.makes_psf && p == 0 ? sets_[image_of(k, 0)].psf : ImageStore();
  }

  /// Returns a sink that makes each band on `group`, writes it to `store`, and then gives it to `take`.
  template <class Take>
  PixelSink<V> sink_for(ImageStore store, int group, bool is_on_root, Take take) {
    const auto fill = [this, store = std::move(store), group, take](const Box& box,
                                                                    const std::function<void(const Tile<V>&)>& make) {
      const Tile<V> band = graph_.tile_on<V>(group, {box.nx, box.ny});
      make(band);
      take(box, Tile<const V>(band));
      write_band<V>(graph_, store, box, band);
    };
    return {fill, is_on_root};
  }

  void image_only(Range turn) {
    const auto sink = [this](const ImageStore& store) {
      return sink_for(store, 0, !store.is_file, [](const Box&, const Tile<const V>&) {});
    };
    for (int k = turn.begin; k < turn.end; ++k) {
      std::vector<Product<V>> products;
      for (int p = 0; p < polarisations_ && imaging_.makes_dirty; ++p)
        products.push_back({sink(dirty_store(k, p)), false, static_cast<std::size_t>(p)});
      if (imaging_.makes_psf) products.push_back({sink(psf_store(k, 0)), true});
      imager_of(k).image(products, true);
      record_outcomes(k);
    }
  }

  void clean_alone(Range turn) {
    for (int k = turn.begin; k < turn.end; ++k) imager_of(k).keep_samples();
    for (int k = turn.begin; k < turn.end; ++k) record_outcomes(k);
    for (int p = 0; p < polarisations_; p += survey_.joined_polarisations()) {
      std::list<Set> sets;
      for (int k = turn.begin; k < turn.end; ++k)
        sets.push_back({{k, k + 1}, {p, p + survey_.joined_polarisations()}, own_.crew_of(k).plan.team(graph_)});
      clean(sets);
    }
  }

  void clean_joined() {
    const Range all{0, survey_.channel_count()};
    if (batches_.size() == 1) {
      open(batches_[0]);
      if (own_.holding.keeps_joined || !own_.is_gathered())
        for_own_channels(all, [&](int k) { imager_of(k).keep_samples(); });
    }
    for_own_channels(all, [&](int k) { record_outcomes(k); });
    share_outcomes();
    for (int p = 0; p < polarisations_; p += survey_.joined_polarisations()) {
      std::list<Set> sets;
      sets.push_back({all, {p, p + survey_.joined_polarisations()}, graph_.ranks()});
      clean(sets);
    }
  }

  /// The sets take turns, so that one's major cycle runs during another's minor cycle.
  void clean(std::list<Set>& sets) {
    for (Set& set : sets) {
      begin(set);
      for_own_channels(set.channels, [&](int k) { image_first(set, k); });
    }
    while (!sets.empty()) {
      for (auto set = sets.begin(); set != sets.end();) set = advance(*set) ? std::next(set) : sets.erase(set);
    }
  }

  [[nodiscard]] JoinedImages images_of(const Set& set) const {
    JoinedImages images{survey_.request.field};
    images.channels.clear();
    images.stokes.assign(survey_.stokes.begin() + set.polarisations.begin,
                         survey_.stokes.begin() + set.polarisations.end);
    double finest = HUGE_VAL;
    for (int k = set.channels.begin; k < set.channels.end; ++k) {
      const Outcome& first = result_.outcomes[image_of(k, 0)];
      const Outcome& own = result_.outcomes[image_of(k, set.polarisations.begin)];
      // A channel with no PSF cannot be cleaned.
      images.channels.push_back({survey_.hz[k], first.summary.weight_sum != 0 ? own.summary.weight_sum : 0});
      for (int p = 0; p < std::ssize(images.stokes); ++p) {
        if (result_.outcomes[image_of(k, set.polarisations.begin + p)].summary.weight_sum == 0)
          images.channels.back().missing |= 1U << p;
      }
      if (first.fringe > 0) finest = std::min(finest, first.fringe);
    }
    images.fringe = finest < HUGE_VAL ? finest : survey_.likely_images().fringe;
    return images;
  }

  [[nodiscard]] std::shared_ptr<const std::vector<char>> mask_of(Range channels) const {
    std::shared_ptr<const std::vector<char>> all;
    for (int k = channels.begin; k < channels.end; ++k) {
      const std::shared_ptr<const std::vector<char>> own = imaging_.mask_for(k);
      check(Cleaning{.niter = 1, .mask = own}, survey_.request.field);
      all = k == channels.begin ? own : union_of(all, own);
    }
    return all;
  }

  /// Returns the place of Stokes I in a set whose model becomes the job's spectrum.
  [[nodiscard]] std::optional<int> listed_polarisation(const Set& set) const {
    const auto place = std::ranges::find(set.images.stokes, 1);
    if (place == set.images.stokes.end() || set.images.channels.size() < survey_.channels.size()) return {};
    if (imaging_.earlier_model_for && survey_.cleaning.multiscale) return {};
    return narrow(place - set.images.stokes.begin());
  }

  /// Makes the set's Deconvolver.
  void begin(Set& set) {
    set.images = images_of(set);
    Cleaning cleaning = survey_.cleaning;
    cleaning.join_channels = survey_.joins_channels();
    if (!cleaning.join_channels) cleaning.deconvolution_channels = cleaning.fit_spectral_pol = 0;
    if (imaging_.mask_for)
      set.team.together([&] { cleaning.mask = set.team.is_root() ? mask_of(set.channels) : nullptr; });
    const Plan& fastest = own_.crews[0].plan;
    const Site& site = cleaning.join_channels ? fastest.home_of(fastest.own_rank(graph_)) : home_of(set.channels.begin);
    set.deconvolver = std::make_unique<Deconvolver>(graph_, set.images, cleaning,
                                                    CleaningPlace{set.team, site, own_.holding.for_minor_cycle});
    set.report.channel = cleaning.join_channels ? -1 : set.channels.begin;
    set.report.polarisation = set.images.stokes.size() > 1 ? -1 : set.polarisations.begin;
    if (imaging_.earlier_model_for && !cleaning.multiscale) set.team.together([&] { take_earlier_pixels(set); });
  }

  void take_earlier_pixels(Set& set) {
    for (int p = set.polarisations.begin; p < set.polarisations.end && set.team.is_root(); ++p) {
      const bool is_listed = listed_polarisation(set) == p - set.polarisations.begin;
      if (!is_listed && survey_.cleaning.auto_mask == 0) continue;
      for (int k = set.channels.begin; k < set.channels.end; ++k) {
        const ImageStore store = imaging_.earlier_model_for(k, p);
        SkyModel model = store.read ? components_of(graph_, store, shape_) : SkyModel();
        if (survey_.cleaning.auto_mask > 0) set.deconvolver->allow(model);
        if (is_listed) set.earlier.push_back(std::move(model));
      }
    }
  }

  [[nodiscard]] bool holds_residuals() const { return !survey_.joins_channels() || own_.holding.holds_residuals; }

  /// Returns the product that gives the Deconvolver a residual, which also goes to `store`.
  Product<V> residual_of(Set& set, int k, int p, const ImageStore& store, ModelLoader model) {
    const auto take = [this, &set, k, p](const Box& box, const Tile<const V>& band) {
      set.deconvolver->template add_residual<V>(k - set.channels.begin, p - set.polarisations.begin, box, band);
      const ImageStore& residual = sets_[image_of(k, p)].residual;
      if (!holds_residuals()) return write_band<V>(graph_, residual, box, band);
      if (residual.write) set.residuals.push_back({image_of(k, p), box, band});
    };
    return {sink_for(store, home_of(k).group, true, take), false, static_cast<std::size_t>(p), std::move(model)};
  }

  /// Makes a channel's dirty images and its PSF.
  void image_first(Set& set, int k) {
    std::vector<Product<V>> products;
    for (int p = set.polarisations.begin; p < set.polarisations.end; ++p)
      products.push_back(residual_of(set, k, p, dirty_store(k, p), {}));
    const auto take = [&set, k](const Box& box, const Tile<const V>& band) {
      set.deconvolver->template add_psf<V>(k - set.channels.begin, box, band);
    };
    products.push_back({sink_for(psf_store(k, set.polarisations.begin), home_of(k).group, true, take), true});
    imager_of(k).image(products, true);
  }

  /// Images what a channel's samples leave over its models.
  void image_residuals(Set& set, int k) {
    std::list<SkyModel> models;
    std::vector<Product<V>> products;
    for (int p = set.polarisations.begin; p < set.polarisations.end; ++p) {
      models.push_back(set.deconvolver->cleaned(k - set.channels.begin, p - set.polarisations.begin).model);
      products.push_back(residual_of(set, k, p, {}, loader_of<V>(graph_, painter_, {}, &models.back())));
    }
    imager_of(k).image(products, true);
  }

  /// Runs a minor cycle and submits a major cycle. If CLEAN is over, it ends the set and returns false.
  bool advance(Set& set) {
    const bool goes_on = set.deconvolver->improve();
    const bool reports = imaging_.on_cycle && set.team.is_root();
    if (reports && set.report.cycle > 0) {
      set.report.peak = set.deconvolver->cleaned(0, 0).peak;
      imaging_.on_cycle(set.report);
    }
    if (!goes_on) {
      end(set);
      return false;
    }
    set.residuals.clear();
    if (!holds_residuals()) graph_.wait();  // The last residuals must not be written after the next.
    for_own_channels(set.channels, [&](int k) { image_residuals(set, k); });
    if (reports) count_model(set);
    return true;
  }

  /// Puts in the report what the major cycle that was just submitted subtracts.
  static void count_model(Set& set) {
    double flux = 0;
    double weight = 0;
    for (Index k = 0; const JoinedImages::Channel& channel : set.images.channels) {
      const Cleaned cleaned = set.deconvolver->cleaned(k++, 0);
      flux += channel.weight * cleaned.model.flux();
      weight += channel.weight;
      set.report.components = cleaned.components;
      set.report.cycle = cleaned.major_cycles;
    }
    set.report.flux = weight != 0 ? flux / weight : 0;
  }

  void end(Set& set) {
    for (const HeldBand& band : std::exchange(set.residuals, {}))
      write_band<V>(graph_, sets_[band.image].residual, band.box, band.tile);
    for (int k = set.channels.begin; k < set.channels.end; ++k) {
      for (int p = set.polarisations.begin; p < set.polarisations.end; ++p) {
        result_.outcomes[image_of(k, p)].cleaned =
            set.deconvolver->cleaned(k - set.channels.begin, p - set.polarisations.begin);
      }
    }
    const Cleaned& first = result_.outcomes[image_of(set.channels.begin, set.polarisations.begin)].cleaned;
    result_.major_cycles += first.major_cycles;
    result_.rounds += first.rounds;
    result_.components += first.components;
    if (const std::optional<int> listed = listed_polarisation(set)) {
      result_.spectrum = set.team.from_root([&] {
        SpectralModel spectrum = set.deconvolver->spectrum(*listed);
        if (!set.earlier.empty()) add_fit(spectrum, set.images, set.earlier);
        return spectrum;
      });
    }
  }

  Graph& graph_;
  const WideSurvey& survey_;
  const WidePlan& plan_;
  const Assignment& own_;
  const FeedSource<V>& feeds_;
  const Imaging& imaging_;
  std::span<const ImageSet> sets_;
  Shape shape_;
  int polarisations_;
  std::shared_ptr<void> reserved_;
  Painter painter_;
  std::vector<Range> batches_;
  std::vector<OpenChannel> channels_;  // Only those of this rank's present batch have a feed.
  ImagingResult result_;
};

}  // namespace

template <class V>
ImagingResult run_imaging(Graph& graph, const WideSurvey& survey, const WidePlan& plan, const FeedSource<V>& feeds,
                          const Imaging& imaging, std::span<const ImageSet> sets) {
  return MajorCycles<V>(graph, survey, plan, feeds, imaging, sets).run();
}

template ImagingResult run_imaging(Graph&, const WideSurvey&, const WidePlan&, const FeedSource<float>&, const Imaging&,
                                   std::span<const ImageSet>);
template ImagingResult run_imaging(Graph&, const WideSurvey&, const WidePlan&, const FeedSource<double>&,
                                   const Imaging&, std::span<const ImageSet>);

}  // namespace startile::radio::detail
