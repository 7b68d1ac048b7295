#include <startile/codelets/radio/clean/maths.hpp>
#include <startile/codelets/radio/clean/points.hpp>
#include <startile/tasks/radio/detail/clean/point_rounds.hpp>

namespace startile::radio::detail {

namespace {

constexpr Index longest_list = 1 << 17;
constexpr int octave = 1 << 23;  // Of keys.
constexpr int fine_shift = 15;   // A histogram then spans 8 octaves.

int key_of(float magnitude) { return CleanMaths::magnitude_key(magnitude); }

/// Returns the floats in which a round keeps the PSF's values.
Index room_for_responses(const Shape& image) { return std::min<Index>(Index{1} << 22, 16 * image.size()); }

class PointRounds final : public Rounds {
 public:
  PointRounds(const Areas& areas, const Cleaning& cleaning, const Image& psf)
      : areas_(areas),
        graph_(areas.graph()),
        cleaning_(cleaning),
        psf_(psf.size() == 1 ? psf[0] : areas.tile<float>(areas.shape())),
        responses_(areas.tile<float>({room_for_responses(areas.shape())})) {
    for (std::size_t a = 0; a < psf.size() && psf.size() > 1; ++a) {
      const Box& box = areas.boxes()[a];
      graph_.submit<AddPixels<float, float>>(areas.placement(),
                                             {{narrow(box.size()), 0, 1, narrow(box.y * box.nx), 1, 1, 1, 0}, a == 0},
                                             psf[a], graph_.tile<unsigned>({0}), psf_);
    }
  }

  void take(std::vector<Image> residuals) override { candidates_ = std::move(residuals[0]); }

  Peak find_peak(const Mask& mask, const Image&) override {
    if (!mask.empty()) candidates_ = areas_.mapped(candidates_, 1, 1, mask);
    count();
    return {peak_, peak_};
  }

  Stop clean_down_to(double floor, Found& found) override {
    has_cleaned_ = true;
    return clean(static_cast<float>(floor), found) ? Stop::at_floor : Stop::early;
  }

  void release() override { candidates_.clear(); }

 private:
  /// Leaves a histogram with the peak in its upper half. The last one's range mostly does.
  void count() {
    for (Binning binning = histogram_.binning;; binning.top = histogram_.peak_key + octave / 2) {
      histogram_ = areas_.count(candidates_, binning);
      peak_ = checked_peak(histogram_.peak_key, has_cleaned_);
      if (peak_ == 0 || level_of(peak_) < LEVELS * 5 / 8) return;
    }
  }

  [[nodiscard]] int level_of(float magnitude) const {
    return static_cast<int>(std::min<unsigned>(CleanMaths::level_of(histogram_.binning, key_of(magnitude)), LEVELS));
  }

  /// Runs one round, on the candidates down to this level. Returns the sources that it found, or none if it ran away.
  std::vector<Spot> search(int last_level, float least, Found& found) {
    const auto [lists, listed] =
        areas_.list(candidates_, histogram_, last_level, longest_list, std::max(1, key_of(least)));
    if (const Index room = FindComponents::least_room(listed); room > responses_.size())
      responses_ = areas_.tile<float>({room});
    const Tile<Spot> result = areas_.tile<Spot>({1 + listed});
    const FindComponents::Args args{narrow(listed),
                                    narrow(std::min<Index>(cleaning_.niter - found.components, 1 << 30)),
                                    static_cast<float>(cleaning_.gain),
                                    std::max(least, std::bit_cast<float>(lowest_key(histogram_.binning, last_level)))};
    graph_.submit<FindComponents>(areas_.placement(), args, psf_, lists, responses_, result);

    std::vector<Spot> sources = graph_.fetch(result);
    found.components += sources[0].pixel;
    ++found.rounds;
    const bool ran_away = std::exchange(sources[0].value, 0) != 0;
    std::erase_if(sources, [](const Spot& spot) { return spot.value == 0; });
    std::ranges::sort(sources, {}, &Spot::pixel);
    SkyModel more{{ScaleLayer()}};
    for (const Spot& spot : sources) more.layers[0].components.push_back({spot.pixel, spot.value});
    add_to(found.planes[0], more);
    return ran_away ? std::vector<Spot>() : sources;
  }

  /// Returns false if the cleaning stops before the peak is under `least`.
  bool clean(float least, Found& found) {
    float most = HUGE_VALF;
    for (Index wanted = cleaning_.listed; peak_ >= least && peak_ <= most && peak_ > 0; count()) {
      most = CleanMaths::runaway_peak(most, peak_);
      const std::vector<Index>& counts = histogram_.counts;
      const int lowest = level_of(least);
      int last = level_of(peak_);
      for (Index listed = counts[last]; last < std::min(lowest, LEVELS - 1) && listed + counts[last + 1] <= wanted;)
        listed += counts[++last];
      const Index before = found.components;
      const std::vector<Spot> own = search(last, least, found);
      if (own.empty() || found.components == cleaning_.niter) return found.components == before;
      if (last == lowest) return true;
      // A broad PSF fills the list with one source, and its rounds are then too short to repay a visit to every pixel.
      if (found.components - before < 64) wanted = std::min(2 * wanted, longest_list);
      const Tile<Spot> sources = graph_.copy_of<Spot>(own);
      for (std::size_t a = 0; a < candidates_.size(); ++a) {
        graph_.submit<SubtractSources>(
            areas_.placement(),
            {areas_.boxes()[a], narrow(std::ssize(own)), histogram_.down_to(a, std::min(lowest, LEVELS - 1))}, psf_,
            sources, candidates_[a]);
      }
    }
    return peak_ <= most;
  }

  const Areas& areas_;
  Graph& graph_;
  const Cleaning& cleaning_;
  Tile<float> psf_;
  Tile<float> responses_;
  Image candidates_;
  Histogram histogram_{{0, 0, key_of(HUGE_VALF), fine_shift}};  // Of the candidates as they are.
  float peak_ = 0;
  bool has_cleaned_ = false;
};

}  // namespace

/// The image counted here is the PSF's copy in one tile. The masked copy of the residual needs no more, because the
/// PSF's own image has been freed by then.
Index point_rounds_bytes(const Shape& image) {
  return 4 * (image.size() + room_for_responses(image)) + 64 * std::min(longest_list, image.size());
}

std::unique_ptr<Rounds> point_rounds(const Areas& areas, const Cleaning& cleaning, const Image& psf) {
  return std::make_unique<PointRounds>(areas, cleaning, psf);
}

}  // namespace startile::radio::detail
