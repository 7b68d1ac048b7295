#include <bit>
#include <numeric>
#include <startile/codelets/radio/cleaning.hpp>
#include <startile/codelets/radio/maths.hpp>
#include <startile/runtime/error.hpp>
#include <startile/tasks/radio/detail/minor_cycle.hpp>

namespace startile::radio::detail {

namespace {

constexpr int octave = 1 << 23;  // Of keys.
constexpr int fine_shift = 15;   // A histogram then spans 8 octaves.
constexpr int most_retreats = 6;

int key_of(float magnitude) { return Maths<float>::magnitude_key(magnitude); }

}  // namespace

void add_cleaning(Survey& survey, const Cleaning& cleaning, const Field& field) {
  constexpr Index usual_cycles = 5;
  survey.images = 2;
  survey.major_cycles = cleaning.nmiter > 0 ? std::min(cleaning.nmiter, usual_cycles) : usual_cycles;
  // The residual and the best one so far, the candidates and the PSF; the mask, and its tiles.
  const Index pixel_bytes = 2 * (survey.is_double ? 8 : 4) + 4 + 4 + 2;
  const Index pixels = field.nx * field.ny;
  survey.root_bytes = pixel_bytes * pixels + 4 * room_for_responses(field) + 64 * std::min(longest_list, pixels);
  survey.held_bytes += 3 * Index{sizeof(Component)} * std::min({cleaning.niter, pixels, Index{1} << 20});
}

template <class V>
MinorCycle<V>::MinorCycle(Graph& graph, const Field& field, const Cleaning& cleaning, const Site& site)
    : graph_(graph),
      field_(field),
      cleaning_(cleaning),
      site_(site),
      psf_(graph.tile_on<float>(site.group, {field.nx, field.ny})),
      responses_(graph.tile_on<float>(site.group, {room_for_responses(field)})),
      binning_{0, 0, key_of(HUGE_VALF), fine_shift},
      is_finding_mask_(cleaning.auto_mask > 0) {}

template <class V>
void MinorCycle<V>::add_psf(const Band& band) {
  graph_.submit<CopyMasked<V>>(Placement{site_.group}, {narrow(band.box.size()), narrow(band.box.y * field_.nx)},
                               band.tile, graph_.tile<char>({0}), psf_);
}

template <class V>
Index MinorCycle<V>::Area::down_to(int level) const {
  return std::accumulate(counts.begin(), counts.begin() + level + 1, Index{0});
}

/// The cores share the candidates band by band, and a device takes them whole.
template <class V>
void MinorCycle<V>::copy_residual(bool is_masked) {
  for (std::size_t b = 0; b < residual_.size(); ++b) {
    const auto& [box, tile] = residual_[b];
    const std::size_t own = site_.is_device ? 0 : b;
    if (own == areas_.size()) {
      const Box rows = site_.is_device ? Box{0, 0, field_.nx, field_.ny} : box;
      areas_.push_back({rows, graph_.tile_on<float>(site_.group, {rows.nx, rows.ny})});
    }
    if (is_masked && b == masks_.size()) {
      masks_.push_back(graph_.copy_of<char>(std::span(*cleaning_.mask).subspan(box.y * box.nx, box.size())));
    }
    graph_.submit<CopyMasked<V>>(Placement{site_.group},
                                 {narrow(box.size()), narrow((box.y - areas_[own].box.y) * box.nx)}, tile,
                                 is_masked ? masks_[b] : graph_.tile<char>({0}), areas_[own].tile);
  }
}

/// CountLevels' results for the whole image.
template <class V>
std::vector<Index> MinorCycle<V>::count(const Binning& binning) {
  std::vector<Tile<int>> tiles;
  for (const Area& area : areas_) {
    tiles.push_back(graph_.tile_on<int>(site_.group, {CountLevels::results}));
    graph_.submit<CountLevels>(Placement{site_.group}, {narrow(area.box.size()), binning}, area.tile, tiles.back());
  }
  const std::vector<int> each = graph_.fetch(tiles);
  std::vector<Index> all(CountLevels::results);
  auto next = each.begin();
  for (Area& area : areas_) {
    area.counts.assign(next, next + CountLevels::results);
    next += CountLevels::results;
    for (int level = 0; level < LEVELS; ++level) all[level] += area.counts[level];
    all[LEVELS] = std::max<Index>(all[LEVELS], area.counts[LEVELS]);
  }
  return all;
}

/// Returns the median of the candidates, or of their distances from `centre`. Each histogram spans one level of the one
/// before.
template <class V>
float MinorCycle<V>::median(float centre, bool is_signed) {
  Binning binning{centre, is_signed ? 1 : 0, std::numeric_limits<int>::max(), 0};
  Index above = -1;
  for (const int shift : {21, 10, 0}) {
    binning.shift = shift;
    const std::vector<Index> counts = count(binning);
    if (above < 0) above = (std::accumulate(counts.begin(), counts.end() - 1, Index{0}) - 1) / 2;
    if (counts[LEVELS] == 0) return 0;
    Index level = 0;
    while (counts[level] <= above) above -= counts[level++];
    binning.top = static_cast<int>(binning.top - (level << shift));
  }
  return std::bit_cast<float>(binning.top >= 0 ? binning.top : binning.top ^ std::numeric_limits<int>::max());
}

/// Returns sigma from the median absolute deviation. Pixels beyond the horizon are 0, and do not count.
template <class V>
double MinorCycle<V>::robust_sigma() {
  return 1.4826 * median(median(0, true), false);
}

/// Leaves a histogram with the peak in its upper half. The last one's range mostly does.
template <class V>
void MinorCycle<V>::find_peak() {
  for (;;) {
    counts_ = count(binning_);
    const auto key = static_cast<int>(counts_[LEVELS]);
    if (key > key_of(1e37F)) {
      throw InputError(last_depth_ == 0
                           ? "the dirty image is not finite, or nearly so, because a visibility or a weight "
                             "is so large that the sums overflow: flag that sample"
                           : "CLEAN has diverged: lower " + parameter("gain") + " or " + parameter("mgain"));
    }
    peak_ = key < key_of(1e-30F) ? 0 : std::bit_cast<float>(key);  // A device may take the least floats for 0.
    if (peak_ == 0 || Maths<float>::level_of(binning_, key) < LEVELS * 5 / 8) return;
    binning_.top = key + octave / 2;
  }
}

template <class V>
int MinorCycle<V>::level_of(float magnitude) const {
  return static_cast<int>(std::min<unsigned>(Maths<float>::level_of(binning_, key_of(magnitude)), LEVELS));
}

template <class V>
void MinorCycle<V>::keep_to(const SkyModel& model) {
  auto mask = std::make_shared<std::vector<char>>(field_.nx * field_.ny);
  for (const ScaleLayer& layer : model.layers)
    for (const Component& component : layer.components) (*mask)[component.pixel] = 1;
  cleaning_.mask = std::move(mask);
  masks_.clear();
  is_finding_mask_ = false;
}

/// One round, on the candidates down to this level. Returns the sources that it found, or none if it ran away.
template <class V>
std::vector<Spot> MinorCycle<V>::search(int last_level, float least, Cleaned& cleaned) {
  const int listed_key = std::max(1, binning_.top - ((last_level + 1) << fine_shift) + 1);
  std::vector<Tile<Spot>> lists;
  Index listed = 0;
  for (const Area& area : areas_) {
    const Index own = std::min(area.down_to(last_level), longest_list - listed);  // A flat image has one crowded level.
    listed += own;
    lists.push_back(graph_.tile_on<Spot>(site_.group, {1 + own}));
    graph_.submit<Shortlist>(Placement{site_.group},
                             {narrow(area.box.size()), narrow(area.box.y * field_.nx), listed_key, key_of(least)},
                             area.tile, lists.back());
  }
  if (const Index room = FindComponents::least_room(listed); room > responses_.size())
    responses_ = graph_.tile_on<float>(site_.group, {room});
  const Tile<Spot> result = graph_.tile_on<Spot>(site_.group, {1 + listed});
  const FindComponents::Args args{
      narrow(listed), narrow(std::min<Index>(cleaning_.niter - cleaned.components, 1 << 30)),
      static_cast<float>(cleaning_.gain), std::max(least, std::bit_cast<float>(listed_key))};
  graph_.submit<FindComponents>(Placement{site_.group}, args, psf_, lists, responses_, result);

  std::vector<Spot> found = graph_.fetch(result);
  cleaned.components += found[0].pixel;
  const bool ran_away = std::exchange(found[0].value, 0) != 0;
  std::erase_if(found, [](const Spot& spot) { return spot.value == 0; });
  std::sort(found.begin(), found.end(), [](const Spot& a, const Spot& b) { return a.pixel < b.pixel; });
  std::vector<Component> more;
  more.reserve(found.size());
  for (const Spot& spot : found) more.push_back({spot.pixel, spot.value});
  add_to(cleaned.model, {{{0, more}}});
  return ran_away ? std::vector<Spot>() : found;
}

/// Returns false if the cleaning stops before the peak is under `least`.
template <class V>
bool MinorCycle<V>::clean_down_to(float least, Cleaned& cleaned) {
  float most = HUGE_VALF;
  for (Index wanted = cleaning_.listed; peak_ >= least && peak_ <= most && peak_ > 0; find_peak()) {
    most = Maths<float>::runaway_peak(most, peak_);
    const int lowest = level_of(least);
    int last = level_of(peak_);
    for (Index listed = counts_[last]; last < std::min(lowest, LEVELS - 1) && listed + counts_[last + 1] <= wanted;)
      listed += counts_[++last];
    const Index before = cleaned.components;
    const std::vector<Spot> found = search(last, least, cleaned);
    if (found.empty() || cleaned.components == cleaning_.niter) return cleaned.components == before;
    if (last == lowest) return true;
    // A broad PSF fills the list with one source, and its rounds are then too short to repay a visit to every pixel.
    if (cleaned.components - before < 64) wanted = std::min(2 * wanted, longest_list);
    const Tile<Spot> sources = graph_.copy_of<Spot>(found);
    for (const Area& area : areas_) {
      graph_.submit<SubtractSources>(Placement{site_.group},
                                     {area.box, narrow(std::ssize(found)), area.down_to(std::min(lowest, LEVELS - 1))},
                                     psf_, sources, area.tile);
    }
  }
  return peak_ <= most;
}

/// Leaves the candidates ready, with their peak, and returns the residual's sigma if that is needed.
template <class V>
double MinorCycle<V>::prepare() {
  const bool needs_sigma = is_finding_mask_ || cleaning_.auto_threshold > 0;
  if (needs_sigma || !cleaning_.mask) copy_residual(false);
  const double sigma = needs_sigma ? robust_sigma() : 0;
  if (cleaning_.mask) copy_residual(true);
  find_peak();
  return sigma;
}

/// The PSF ends at the image's edge. If its sidelobes are strong, a deep cycle can leave a worse residual than it
/// found.
template <class V>
void MinorCycle<V>::retreat(Cleaned& cleaned) {
  residual_ = best_.residual;
  cleaned.model = best_.model;
  cleaned.components = best_.components;
  ++cleaned.retreats;
  cleaning_.mgain = 0.6 * last_depth_;
  reached_limit_ = HUGE_VAL;
}

template <class V>
bool MinorCycle<V>::improve(Cleaned& cleaned) {
  double sigma = prepare();
  // Down here the peak wanders with the rounding of the model and the samples.
  if (cleaned.major_cycles == 0) rounding_ = 16 * std::numeric_limits<V>::epsilon() * peak_;
  if (peak_ > std::max(1.25 * best_.peak, rounding_)) {
    retreat(cleaned);
    sigma = prepare();
  }
  double limit = std::max(cleaning_.threshold, sigma * cleaning_.auto_threshold);
  // Sigma falls as the sidelobes go, and that brings more sources over the line. The mask is done when it has settled.
  const double for_mask = std::max(limit, sigma * cleaning_.auto_mask);
  if (is_finding_mask_ && (peak_ <= for_mask || for_mask >= 0.9 * reached_limit_)) {
    keep_to(cleaned.model);
    copy_residual(true);
    find_peak();
    best_ = {};
  }
  if (is_finding_mask_) limit = for_mask;
  if (peak_ < best_.peak) best_ = {peak_, residual_, cleaned.model, cleaned.components};

  using Ending = Cleaned::Ending;
  cleaned.peak = peak_;
  cleaned.ending = peak_ <= limit                                                     ? Ending::threshold
                   : cleaned.components == cleaning_.niter                            ? Ending::components
                   : cleaned.retreats == most_retreats                                ? Ending::divergence
                   : cleaning_.nmiter > 0 && cleaned.major_cycles == cleaning_.nmiter ? Ending::cycles
                                                                                      : Ending::none;
  if (cleaned.ending != Ending::none) return false;

  const double least = std::max(limit, (1 - cleaning_.mgain) * peak_);
  last_depth_ = 1 - least / peak_;
  const bool is_done = clean_down_to(static_cast<float>(least), cleaned);
  reached_limit_ = is_done && least == limit ? limit : HUGE_VAL;
  // The residual must be that of the model as it is written.
  for (ScaleLayer& layer : cleaned.model.layers)
    for (Component& component : layer.components) component.flux = static_cast<V>(component.flux);
  ++cleaned.major_cycles;
  residual_.clear();
  return true;
}

template class MinorCycle<float>;
template class MinorCycle<double>;

}  // namespace startile::radio::detail
