#include <startile/codelets/filters/filters.hpp>
#include <startile/tasks/radio/detail/restore/sweep.hpp>
#include <startile/tasks/radio/restore.hpp>

namespace startile::radio {

namespace {

using detail::ImageStack;
using detail::SweptImage;

struct Term {
  double factor;
  ImageStore image;
};

/// Returns a store that reads as the sum of each image times its factor. It is empty if no term counts.
ImageStore sum_of(std::vector<Term> terms) {
  std::erase_if(terms, [](const Term& term) { return term.factor == 0 || !term.image.read; });
  if (terms.empty()) return {};
  return {[terms = std::move(terms)](const Box& rows, auto view) {
    const auto read = [&]<class V>(const View<V>& sum) {
      const bool starts_plainly = terms[0].factor == 1;
      if (starts_plainly) terms[0].image.read(rows, sum);
      for (Index y = 0; y < rows.ny && !starts_plainly; ++y) std::fill_n(sum.row(y), rows.nx, V{0});
      const Index step = std::max<Index>(1, (Index{1} << 15) / rows.nx);
      std::vector<V> room;
      for (const Term& term : std::span(terms).subspan(starts_plainly ? 1 : 0)) {
        for (Index y = 0; y < rows.ny; y += step) {
          const Shape part{rows.nx, std::min(step, rows.ny - y)};
          room.resize(part.size());
          term.image.read({0, rows.y + y, part.nx, part.ny}, View<V>{room.data(), part});
          startile::detail::filters::add_scaled(sum.part({0, y, part.nx, part.ny}), In<V>{room.data(), part},
                                                term.factor);
        }
      }
    };
    std::visit(read, view);
  }};
}

double least_fringe(double a, double b) { return a > 0 && b > 0 ? std::min(a, b) : std::max(a, b); }

/// The work of `complete_images`. Channel K stands for the mean of the K channels.
class Completion {
 public:
  Completion(const Field& field, std::span<const Outcome> outcomes, std::span<const ImageSet> sets,
             const Restoring& restoring)
      : field_(field),
        outcomes_(outcomes),
        sets_(sets),
        restoring_(restoring),
        polarizations_(restoring.polarizations),
        channels_(std::ssize(outcomes) / polarizations_),
        shares_(outcomes.size()),
        mean_models_(polarizations_),
        models_(sets.size()),
        beams_(sets.size() / polarizations_) {
    for (Index p = 0; p < polarizations_; ++p) {
      double sum = 0;
      for (Index k = 0; k < channels_; ++k) sum += outcome(k, p).summary.weight_sum;
      for (Index k = 0; k < channels_ && sum != 0; ++k)
        shares_[k * polarizations_ + p] = outcome(k, p).summary.weight_sum / sum;
    }
  }

  std::vector<Beam> run(Graph& graph) {
    graph.run([&] {
      for (Index k = std::ssize(beams_) - 1; k >= 0; --k) {  // The mean takes longest.
        graph.scan("radio_beam", {}, 1, [this, k] {
          beams_[k] = beam_of(k);
          for (Index p = 0; p < polarizations_; ++p) models_[k * polarizations_ + p] = model_of(k, p);
        });
      }
    });
    std::vector<ImageStack> stacks;
    for (Index p = 0; p < polarizations_; ++p) add_restoring(p, stacks);
    for (Index p = 0; p < polarizations_; ++p) add_mean(&ImageSet::dirty, p, stacks);
    add_mean(&ImageSet::psf, 0, stacks);
    const bool is_double = std::ranges::any_of(outcomes_, [](const Outcome& own) { return own.summary.is_double; });
    (is_double ? detail::sweep<double> : detail::sweep<float>)(graph, shape(), stacks);

    std::vector<Beam> beams;
    for (const Beam& beam : beams_) beams.insert(beams.end(), polarizations_, beam);
    return beams;
  }

 private:
  [[nodiscard]] Shape shape() const { return {field_.nx, field_.ny}; }
  [[nodiscard]] bool has_mean() const { return sets_.size() > outcomes_.size(); }
  [[nodiscard]] const ImageSet& set(Index k, Index p) const { return sets_[k * polarizations_ + p]; }
  [[nodiscard]] const Outcome& outcome(Index k, Index p) const { return outcomes_[k * polarizations_ + p]; }

  [[nodiscard]] double share(Index k, Index p) const { return shares_[k * polarizations_ + p]; }
  /// Returns channel j's factor in channel k, for polarisation p.
  [[nodiscard]] double factor_of(Index j, Index k, Index p) const {
    return k == channels_ ? share(j, p) : j == k ? 1 : 0;
  }

  [[nodiscard]] Beam beam_of(Index k) const {
    if (restoring_.beam) return *restoring_.beam;
    std::vector<Term> psfs;
    double width = 0;
    for (Index j = 0; j < channels_; ++j) {
      if (factor_of(j, k, 0) == 0 || share(j, 0) == 0) continue;
      psfs.push_back({factor_of(j, k, 0), set(j, 0).psf});
      width = least_fringe(width, outcome(j, 0).fringe);
    }
    if (psfs.empty()) return {};
    width = std::max(width, restoring_.taper_gaussian / std::min(std::abs(field_.dl), std::abs(field_.dm)));
    const ImageStore psf = sum_of(psfs);
    return (psf.read ? fit_beam(psf, shape(), restoring_.circular_beam, width) : std::nullopt)
        .value_or(Beam{width, width});
  }

  ImageStore model_of(Index k, Index p) {
    if (!set(k, p).model.write && !set(k, p).restored.write) return {};
    for (Index j = 0; j < channels_ && k == channels_; ++j) {
      if (share(j, p) != 0) add_to(mean_models_[p], outcome(j, p).cleaned.model, share(j, p));
    }
    const SkyModel& components = k == channels_ ? mean_models_[p] : outcome(k, p).cleaned.model;
    std::vector<Term> terms;
    if (components.size() > 0) terms.push_back({1, image_of(components, shape())});
    for (Index j = 0; j < channels_ && !restoring_.earlier_models.empty(); ++j) {
      if (factor_of(j, k, p) != 0)
        terms.push_back({factor_of(j, k, p), restoring_.earlier_models[j * polarizations_ + p]});
    }
    return sum_of(terms);
  }

  void add_restoring(Index p, std::vector<ImageStack>& stacks) const {
    const auto swept = [&](Index k) {
      const ImageSet& own = set(k, p);
      return SweptImage{.residual = own.residual,
                        .model = models_[k * polarizations_ + p],
                        .beam = beams_[k],
                        .model_copy = own.model,
                        .restored = own.restored};
    };
    ImageStack stack;
    if (has_mean()) stack.mean = swept(channels_);
    for (Index k = 0; k < channels_; ++k) {
      SweptImage& image = stack.images.emplace_back(swept(k));
      if (!image.residual.read) image.residual = set(k, p).dirty;
      image.share = share(k, p);
      if (share(k, p) == 0) image.beam = {};
    }
    keep_if_it_writes(std::move(stack), stacks);
  }

  void add_mean(ImageStore ImageSet::*kind, Index p, std::vector<ImageStack>& stacks) const {
    if (!has_mean()) return;
    ImageStack stack{.mean = {set(channels_, p).*kind}};
    for (Index k = 0; k < channels_; ++k) stack.images.push_back({set(k, p).*kind, share(k, p)});
    keep_if_it_writes(std::move(stack), stacks);
  }

  static void keep_if_it_writes(ImageStack stack, std::vector<ImageStack>& stacks) {
    const bool needs_mean = stack.mean.residual.write || stack.mean.restored.write;
    bool writes = needs_mean || stack.mean.model_copy.write;
    for (const SweptImage& image : stack.images) {
      if ((needs_mean || image.restored.write) && !image.residual.read)
        throw InputError("a mean or a restored image is asked for, but an image that it is made from cannot be read");
      writes = writes || image.model_copy.write || image.restored.write;
    }
    if (writes) stacks.push_back(std::move(stack));
  }

  Field field_;
  std::span<const Outcome> outcomes_;
  std::span<const ImageSet> sets_;
  const Restoring& restoring_;
  Index polarizations_;
  Index channels_;
  std::vector<double> shares_;         ///< Of each outcome in its polarisation's mean.
  std::vector<SkyModel> mean_models_;  ///< For each polarisation.
  std::vector<ImageStore> models_;     ///< For each set.
  std::vector<Beam> beams_;            ///< For each channel.
};

}  // namespace

void restore(Graph& graph, const Shape& shape, const SkyModel& model, const Beam& beam, const ImageStore& residual,
             const ImageStore& restored) {
  restore(graph, shape, model.size() > 0 ? image_of(model, shape) : ImageStore(), beam, residual, restored);
}

void restore(Graph& graph, const Shape& shape, const ImageStore& model, const Beam& beam, const ImageStore& residual,
             const ImageStore& restored) {
  if (model.read) check(beam);
  detail::sweep<double>(
      graph, shape,
      {ImageStack{{SweptImage{.residual = residual, .model = model, .beam = beam, .restored = restored}}}});
}

Summary combined(std::span<const Outcome> channels) {
  Summary all = channels.back().summary;
  for (const Outcome& each : channels.first(channels.size() - 1)) {
    all.samples += each.summary.samples;
    all.dropped_samples += each.summary.dropped_samples;
    all.weight_sum += each.summary.weight_sum;
    all.planes = std::max(all.planes, each.summary.planes);
  }
  return all;
}

std::vector<Beam> complete_images(Graph& graph, const Field& field, std::span<const Outcome> outcomes,
                                  std::span<const ImageSet> sets, const Restoring& restoring) {
  const Index images = std::ssize(outcomes);
  if (restoring.polarizations < 1 || images == 0 || images % restoring.polarizations != 0 ||
      (std::ssize(sets) != images && std::ssize(sets) != images + restoring.polarizations) ||
      (!restoring.earlier_models.empty() && std::ssize(restoring.earlier_models) != images))
    throw InputError("each channel needs an outcome, a set of images and any earlier model for each polarisation");
  if (restoring.beam) check(*restoring.beam);
  return Completion(field, outcomes, sets, restoring).run(graph);
}

}  // namespace startile::radio
