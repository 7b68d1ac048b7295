#include <numeric>
#include <startile/codelets/radio/clean/joined.hpp>
#include <startile/codelets/radio/clean/maths.hpp>
#include <startile/tasks/radio/detail/clean/scale_rounds.hpp>
#include <startile/tasks/radio/detail/clean/spectra.hpp>

namespace startile::radio::detail {

namespace {

static_assert(max_spectral_terms <= MAX_TERMS && max_joined_images + 12 <= MAX_VALUES && max_scales <= 32);

/// Within a round, a component reaches as far as the middle of the PSFs that this many floats hold.
constexpr Index patch_floats = Index{1} << 28;

Shape image_shape(const Field& field) { return {field.nx, field.ny}; }

Box patch_of(const Shape& image, const Joining& joining) {
  const auto side = static_cast<Index>(std::sqrt(static_cast<double>(patch_floats) / joining.stride));
  const Index nx = std::min(image.nx, side);
  const Index ny = std::min(image.ny, side);
  return {image.nx / 2 - nx / 2, image.ny / 2 - ny / 2, nx, ny};
}

Index list_limit(const Shape& image, const Joining& j) {
  return std::min(image.size(),
                  std::clamp<Index>((Index{1} << 22) / (Index{j.polarisations} * j.stride), 1 << 12, 1 << 18));
}

/// Returns the images in which peaks are sought: each linked polarisation's mean over the groups.
Blend means_of(const Basis& basis) {
  Blend blend{.summed = basis.joining.blocks, .part = basis.joining.part};
  for (const int p : basis.linked()) blend.first_planes.push_back(p * basis.planes());
  return blend;
}

Blend every_plane(const Basis& basis) {
  Blend blend{std::vector<int>(CleanMaths::planes_of(basis.joining))};
  std::iota(blend.first_planes.begin(), blend.first_planes.end(), 0);
  return blend;
}

struct Scale {
  double pixels = 0;
  double bias = 1;
  Filter filter = {};
  double gain = 0;  // 0 if components of this scale would make the residual grow.
  bool is_active = true;
  double peak = 0;             // With the bias, when the scale was last active.
  std::vector<int> keys = {};  // Of each area's peak.
  Image candidates = {};
  std::vector<Tile<float>> patch = {};  // Of the PSFs, convolved twice with the kernel.
  Index last_round = 0;
};

class ScaleRounds final : public Rounds {
 public:
  ScaleRounds(const Areas& areas, const ScaleJob& job, std::vector<Image> psfs, Index spare_bytes)
      : areas_(areas),
        graph_(areas.graph()),
        job_(job),
        joining_(job.basis.joining),
        empty_(empty_model(job.images, job.cleaning)),
        patch_(patch_of(areas.shape(), joining_)),
        most_patches_(1 + spare_bytes / (5 * patch_.size() * joining_.stride)),
        longest_list_(list_limit(areas.shape(), joining_)),
        spectra_(areas, job.basis.table,
                 joining_.polarisations * std::max<Index>(job.basis.groups(), std::ssize(empty_.layers))),
        psfs_(spectra_.forward(std::move(psfs))),
        workspace_(graph_.tile<float>(
            {areas.site().is_device
                 ? FindJoined::workspace(longest_list_, Index{joining_.polarisations} * joining_.stride)
                 : 0})) {
    for (const ScaleLayer& layer : empty_.layers) scales_.push_back(scale_of(layer.scale));
  }

  void take(std::vector<Image> residuals) override { residuals_ = spectra_.forward(std::move(residuals)); }

  Peak find_peak(const Mask& mask, const Image& factors) override {
    mask_ = mask;
    factors_ = factors;
    for (Scale& scale : scales_) scale.is_active = scale.gain > 0;
    find_peaks();
    Peak peak{strongest().peak};
    for (const Scale& scale : scales_) peak.plain = std::max(peak.plain, scale.peak / std::max(1.0, scale.bias));
    return peak;
  }

  Stop clean_down_to(double floor, Found& found) override {
    has_cleaned_ = true;
    return clean(floor, found);
  }

  void release() override {
    residuals_.clear();
    factors_.clear();
    for (Scale& scale : scales_) scale.candidates.clear();
  }

 private:
  struct Round {
    int ending;
    int steps;
    int sources;
    Tile<Spot> result;
  };

  /// Returns the middle of the joined PSF, after this many convolutions with a kernel.
  [[nodiscard]] double response_of(const Filter& filter, int convolutions) const {
    const Shape& image = areas_.shape();
    const std::array<Spot, 2> middle{{{}, {narrow(image.ny / 2 * image.nx + image.nx / 2), 0}}};
    const std::vector<float> parts = graph_.fetch(
        spectra_.sample(psfs_, {{0}, job_.basis.groups(), convolutions}, filter, {{graph_.copy_of<Spot>(middle)}, 1}));
    return std::reduce(parts.begin(), parts.end(), 0.0);
  }

  [[nodiscard]] Scale scale_of(double pixels) const {
    Scale scale{pixels, 1, spectra_.filter(empty_.shape, pixels), job_.cleaning.gain};
    if (pixels == 0) return scale;
    scale.bias = std::pow(job_.cleaning.multiscale->scale_bias, -std::log2(pixels / (2 * job_.images.fringe)));
    scale.gain /= response_of(scale.filter, 1);
    // An array without short baselines does not see the largest scales.
    const double taken = scale.gain * response_of(scale.filter, 2);
    if (!(scale.gain > 0 && taken > 0 && taken < 2)) scale.gain = 0;
    return scale;
  }

  Scale& strongest() {
    return *std::ranges::max_element(scales_, {}, [](const Scale& scale) { return scale.is_active ? scale.peak : -1; });
  }

  /// Makes the candidates of the active scales.
  void find_peaks() {
    const Shape& image = areas_.shape();
    std::vector<Scale*> active;
    std::vector<const Filter*> filters;
    std::vector<Allowed> allowed;
    for (Scale& scale : scales_) {
      if (!scale.is_active) continue;
      const auto border = static_cast<int>(std::ceil(scale.pixels / 2));
      active.push_back(&scale);
      filters.push_back(&scale.filter);
      allowed.push_back(
          {border, border, narrow(image.nx) - border, narrow(image.ny) - border, 1U << (&scale - scales_.data())});
      for (std::size_t a = scale.candidates.size(); a < areas_.boxes().size(); ++a)
        scale.candidates.push_back(areas_.tile<float>({image.nx, areas_.boxes()[a].ny}));
    }
    if (active.empty()) return;
    auto [halves, args] =
        spectra_.invert_columns(residuals_, means_of(job_.basis), filters, {0, 0, image.nx, image.ny});
    args.joining = joining_;
    args.allowed = allowed;
    std::vector<Tile<int>> peaks;
    for (std::size_t a = 0; a < areas_.boxes().size(); ++a) {
      std::vector<Tile<float>> results;
      results.reserve(active.size());
      for (const Scale* scale : active) results.push_back(scale->candidates[a]);
      args.box = areas_.boxes()[a];
      peaks.push_back(
          spectra_.invert_rows(args, halves, areas_.part_of(factors_, a), areas_.part_of(mask_, a), results));
    }
    const std::vector<int> keys = graph_.fetch(peaks);
    for (std::size_t s = 0; s < active.size(); ++s) {
      Scale& scale = *active[s];
      scale.keys.clear();
      for (std::size_t at = s; at < keys.size(); at += active.size()) scale.keys.push_back(keys[at]);
      scale.peak = scale.bias * checked_peak(std::ranges::max(scale.keys), has_cleaned_);
    }
  }

  /// Gives a scale its patch, in place of the one that has been unused for longest if there is no room.
  void make_patch(Scale& scale) {
    const auto has_patch = [](const Scale& each) { return !each.patch.empty(); };
    if (has_patch(scale)) return;
    if (std::ranges::count_if(scales_, has_patch) >= most_patches_) {
      std::ranges::min_element(scales_, {}, [&](const Scale& each) {
        return std::pair(!has_patch(each), each.last_round);
      })->patch.clear();
    }
    const Tile<unsigned> no_mask = graph_.tile<unsigned>({0});
    for (int group = 0; group < job_.basis.groups(); ++group) {
      auto [halves, args] = spectra_.invert_columns(psfs_, {{group}, 1, 2}, {&scale.filter}, patch_);
      args.allowed = {{}};
      args.is_plain = true;
      std::size_t band = 0;
      for (const Box& area : areas_.boxes()) {
        const Index first = std::max(area.y, patch_.y);
        args.box = {patch_.x, first, patch_.nx, std::min(area.y + area.ny, patch_.y + patch_.ny) - first};
        if (args.box.ny <= 0) continue;
        const Tile<float> psf = areas_.tile<float>({args.box.size()});
        static_cast<void>(spectra_.invert_rows(args, halves, graph_.tile<float>({0}), no_mask, {psf}));
        if (group == 0) scale.patch.push_back(areas_.tile<float>({patch_.nx * joining_.stride, args.box.ny}));
        graph_.submit<AddPixels<float, float>>(
            areas_.placement(), {{narrow(psf.size()), 0, 1, group, joining_.stride, 1, 1, 0}, group == 0}, psf, no_mask,
            scale.patch[band++]);
      }
    }
  }

  /// Lists a scale's candidates that reach `least`. If those are so many that each step would cost more than it saves
  /// in rounds, it raises `least`.
  Listed list(const Scale& scale, float& least) const {
    const int lowest = std::max(1, CleanMaths::magnitude_key(least));
    Image reaching = scale.candidates;
    for (std::size_t a = 0; a < reaching.size(); ++a) {
      if (scale.keys[a] < lowest) reaching[a] = {};
    }
    // Level `last` ends exactly at `least`. The histogram goes on below that.
    const auto range = static_cast<unsigned>(std::max(0, std::ranges::max(scale.keys) - lowest));
    const int shift = static_cast<int>(std::bit_width(range / LEVELS));
    int last = static_cast<int>(range >> shift);
    const Histogram histogram = areas_.count(reaching, {0, 0, lowest + ((last + 1) << shift) - 1, shift});
    const double side = std::sqrt(static_cast<double>(areas_.shape().size()));
    const double wanted = static_cast<double>(job_.cleaning.listed) * std::max(1.0, side / 2048) *
                          (1 + scale.pixels / job_.images.fringe);
    const auto count = static_cast<double>(std::reduce(histogram.counts.begin(), histogram.counts.begin() + last + 1));
    if (count > std::min(4 * wanted, static_cast<double>(longest_list_))) {
      const Index most = std::min(static_cast<Index>(wanted), longest_list_);
      last = 0;
      for (Index listed = histogram.counts[0]; listed + histogram.counts[last + 1] <= most;)
        listed += histogram.counts[++last];
      least = std::bit_cast<float>(lowest_key(histogram.binning, last) - 1);
    }
    return areas_.list(scale.candidates, histogram, last, longest_list_, 0);
  }

  /// Cleans the listed pixels of a scale down to `least`.
  Round search(Scale& scale, const Listed& listed, float least, Found& found) {
    if (listed.count == 0) return {REACHED_LEVEL, 0, 0, {}};
    make_patch(scale);
    scale.last_round = ++found.rounds;
    const Index planes = CleanMaths::planes_of(joining_);
    const Index most_sources = std::min(listed.count + 1, std::clamp<Index>((1 << 18) / planes, 256, 8192));
    const Search search{narrow(areas_.shape().nx),
                        narrow(patch_.nx),
                        narrow(patch_.ny),
                        narrow(listed.count),
                        narrow(std::min<Index>(job_.cleaning.niter - found.components, 1 << 30)),
                        narrow(most_sources),
                        job_.cleaning.stop_negative ? 1 : 0,
                        static_cast<float>(scale.gain),
                        least};
    const Tile<Spot> tile = areas_.tile<Spot>({RESULT_HEADER + most_sources * planes});
    graph_.submit<FindJoined>(areas_.placement(), {joining_, search}, spectra_.table(), scale.patch, listed.lists,
                              spectra_.sample(residuals_, every_plane(job_.basis), scale.filter, listed), tile,
                              workspace_);
    const std::vector<Spot> result = graph_.fetch(tile);
    const Round round{static_cast<int>(result[0].value), result[0].pixel, result[1].pixel, tile};
    found.components += round.steps;
    std::vector<const Spot*> sources(round.sources);
    for (Index k = 0; k < round.sources; ++k) sources[k] = &result[RESULT_HEADER + k * planes];
    std::ranges::sort(sources, {}, &Spot::pixel);
    for (Index plane = 0; plane < planes; ++plane) {
      SkyModel more{{{scale.pixels}}, empty_.shape};
      for (const Spot* source : sources) more.layers[0].components.push_back({source->pixel, source[plane].value});
      add_to(found.planes[plane], more);
    }
    return round;
  }

  Stop clean(double floor, Found& found) {
    const std::optional<Multiscale>& multiscale = job_.cleaning.multiscale;
    Index rounds_at_floor = multiscale ? std::max<Index>(8, std::ssize(scales_) * 3 / 2) : 1;
    for (float most = HUGE_VALF;; find_peaks()) {
      Scale& scale = strongest();
      if (scale.peak <= floor) return Stop::at_floor;
      const auto highest = static_cast<float>(std::ranges::max_element(scales_, {}, &Scale::peak)->peak);
      if (highest > most) return Stop::early;
      // Where a mask cuts a source, one scale's components can double another's peak in a cycle that converges.
      most = CleanMaths::runaway_peak(most, scales_.size() > 1 ? 2 * highest : highest);

      const double level = std::max(multiscale ? (1 - multiscale->gain) * scale.peak : 0, floor);
      const auto wanted = static_cast<float>(level / scale.bias);
      float least = wanted;
      const Listed listed = list(scale, least);
      const Round round = search(scale, listed, least, found);
      if (round.ending == MET_NEGATIVE && (round.steps == 0 || !multiscale)) return Stop::at_negative;
      if (round.ending == RAN_AWAY || found.components == job_.cleaning.niter) return Stop::early;
      const bool was_at_floor = level == floor && least <= wanted && round.ending != FILLED_RESULT;
      if (round.steps == 0 || (was_at_floor && --rounds_at_floor == 0)) return Stop::at_floor;

      spectra_.subtract(residuals_, psfs_, joining_, scale.filter, round.result, round.sources);
      for (Scale& other : scales_)
        other.is_active = &other == &scale || other.peak > (1 - job_.cleaning.gain) * scale.peak;
    }
  }

  const Areas& areas_;
  Graph& graph_;
  ScaleJob job_;
  const Joining& joining_;
  SkyModel empty_;
  Box patch_;
  Index most_patches_;
  Index longest_list_;
  Spectra spectra_;
  Spectrum psfs_;
  Tile<float> workspace_;
  std::vector<Scale> scales_;
  Spectrum residuals_;
  Mask mask_;
  Image factors_;
  bool has_cleaned_ = false;
};

}  // namespace

SkyModel empty_model(const JoinedImages& images, const Cleaning& cleaning) {
  if (!cleaning.multiscale) return {{ScaleLayer()}};
  const Multiscale& settings = *cleaning.multiscale;
  SkyModel model{{}, settings.shape};
  for (const double scale : settings.scales) add_to(model, {{{scale}}, settings.shape});
  if (!model.layers.empty()) return model;
  const Index most = settings.max_scales > 0 ? std::min(settings.max_scales, max_scales) : max_scales;
  const double widest = static_cast<double>(std::min(images.field.nx, images.field.ny)) / 2;
  for (double scale = 0; scale < widest && std::ssize(model.layers) < most;) {
    model.layers.push_back({scale});
    scale = scale > 0 ? 2 * scale : 4 * images.fringe;
  }
  return model;
}

Index scale_rounds_bytes(const ScaleJob& job, const startile::detail::Site& site) {
  const Shape image = image_shape(job.images.field);
  const Padding p = padding_of(image);
  const Joining& j = job.basis.joining;
  const SkyModel model = empty_model(job.images, job.cleaning);
  const Index planes = CleanMaths::planes_of(j);
  const Index spectrum = 2 * Index{p.width / 2 + 1} * p.height;
  const Index listed = list_limit(image, j);
  Index filters = 0;
  Index searching = patch_of(image, j).size() + listed * (j.polarisations * j.stride + 16 + planes * site.workers);
  for (const ScaleLayer& layer : model.layers) {
    const Index columns = passband_of(p, model.shape, layer.scale).columns;
    // A scale has its kernel's spectrum, and the quadrant of its kernel from which the job draws models.
    const double side = std::min(6 * gaussian_sigma(layer.scale), static_cast<double>(image.nx) / 2) + 2;
    filters += layer.scale > 0 ? columns * p.height + static_cast<Index>(side * side) : 0;
    searching += image.size() + 2 * columns * image.ny * std::ssize(job.basis.linked());
  }
  const Index first = (job.basis.groups() + planes) * image.size();
  const Index later =
      patch_of(image, j).size() * j.stride + planes * spectrum + std::max(planes * image.size(), searching);
  return 4 * (job.basis.groups() * spectrum + filters + std::max(first, later)) +
         Spectra::workspace_bytes(image, site.is_device);
}

std::vector<Load> scale_rounds_loads(const ScaleJob& job, Index components) {
  const Shape image = image_shape(job.images.field);
  const Padding p = padding_of(image);
  const Joining& j = job.basis.joining;
  const SkyModel model = empty_model(job.images, job.cleaning);
  // The scales take turns, and two or three of them are active at a time.
  const double rounds = job.cleaning.multiscale ? 20 : 2;
  const auto scales = static_cast<double>(model.layers.size());
  const int listed = narrow(std::min<Index>(image.size(), 1000));
  const fft::Lines columns{p.height};
  const ColumnBand all{0, p.width / 2 + 1};
  std::vector<Load> loads(4);
  for (const ScaleLayer& layer : model.layers) {
    const Passband passband = passband_of(p, model.shape, layer.scale);
    const Blend means = means_of(job.basis);
    const double searches = 1 + rounds * std::min(1.0, 2.5 / scales);
    const InvertRows::Args rows{p,    {p.width},         j, {}, {passband}, {}, narrow(means.images()), 0,
                                p.ny, {0, 0, p.nx, p.ny}};
    const std::array own{
        load_of<InvertColumns>({p, columns, all, means, {passband}, 0, p.ny}).times(searches),
        load_of<InvertRows>(rows).times(searches),
        load_of<SampleSpectra>({p, columns, all, every_plane(job.basis), passband, listed}).times(rounds / scales),
        load_of<SubtractComponents>({p, columns, all, j, passband, listed / 8}).times(rounds / scales)};
    for (std::size_t k = 0; k < own.size(); ++k)
      &layer == model.layers.data() ? void(loads[k] = own[k]) : loads[k].add(own[k]);
  }
  loads.push_back(load_of<FindJoined>({j, {0, 0, 0, listed, 1, 0, 0, 0, 0}}).times(static_cast<double>(components)));
  loads.back().most_workers = 1;
  return loads;
}

std::unique_ptr<Rounds> scale_rounds(const Areas& areas, const ScaleJob& job, std::vector<Image> psfs,
                                     Index spare_bytes) {
  return std::make_unique<ScaleRounds>(areas, job, std::move(psfs), spare_bytes);
}

}  // namespace startile::radio::detail
