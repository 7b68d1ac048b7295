#include <startile/tasks/radio/detail/clean/cleaner.hpp>
#include <startile/tasks/radio/detail/margins.hpp>

namespace startile::radio::detail {

namespace {

JoinedImages with_a_fringe(JoinedImages images) {
  if (!(images.fringe > 0 && std::isfinite(images.fringe))) images.fringe = 1;  // No channel has a sample.
  return images;
}

SkyModel weighted_sum(std::span<const SkyModel> planes, const std::vector<double>& factors, SkyModel sum) {
  for (std::size_t plane = 0; plane < factors.size(); ++plane) {
    if (factors[plane] != 0) add_to(sum, planes[plane], factors[plane]);
  }
  return sum;
}

}  // namespace

/// Each rank adds its channels into the PSFs of the groups and into the planes of the Basis.
class Deconvolver::State {
 public:
  State(Graph& graph, const JoinedImages& given, Cleaning settings, CleaningPlace where)
      : images(with_a_fringe(given)),
        cleaning(std::move(settings)),
        place(std::move(where)),
        basis(images, cleaning),
        areas(graph, {images.field.nx, images.field.ny}, place.site),
        empty(empty_model(images, cleaning)),
        psfs(basis.groups()),
        residuals(images.stokes.size() * basis.planes()),
        state{{std::vector(residuals.size(), empty)}} {}

  /// Returns the sums of all ranks on the one that cleans, and starts new sums.
  std::vector<Image> collect(std::vector<Image>& sums) {
    struct Part {
      std::size_t image;
      std::size_t area;
      Box box;
    };
    std::vector<Image> all = std::exchange(sums, std::vector<Image>(sums.size()));
    std::vector<Part> own;
    for (std::size_t k = 0; k < all.size() && !place.team.is_root(); ++k) {
      for (std::size_t a = 0; a < all[k].size(); ++a) {
        if (all[k][a]) own.push_back({k, a, areas.boxes()[a]});
      }
    }
    Graph& graph = areas.graph();
    const std::vector<std::vector<Part>> by_rank = place.team.all_gather(own);
    for (int rank = 1; rank < place.team.size(); ++rank) {
      const Channel links = graph.channel(std::ssize(by_rank[rank]));
      for (Index link = 0; const auto& [image, area, box] : by_rank[rank]) {
        if (rank == place.team.rank()) graph.send(std::exchange(all[image][area], {}), 0, links, link++);
        if (!place.team.is_root()) continue;
        const Tile<float> theirs = graph.tile_on<float>(0, {box.nx, box.ny});
        graph.receive(theirs, rank, links, link++);
        areas.add<float>(all[image], box, theirs, 1);
      }
    }
    if (!place.team.is_root()) return {};
    for (Image& image : all) areas.complete(image);
    return all;
  }

  [[nodiscard]] std::span<const SkyModel> planes_of(Index polarisation) const {
    return std::span(state.found.planes).subspan(polarisation * basis.planes(), basis.planes());
  }

  JoinedImages images;
  Cleaning cleaning;
  CleaningPlace place;
  Basis basis;
  Areas areas;
  SkyModel empty;
  SkyModel earlier;
  double epsilon = std::numeric_limits<float>::epsilon();
  std::vector<Image> psfs;  // None, once they have been collected.
  std::vector<Image> residuals;
  std::optional<Cleaner> cleaner;
  CleanState state;
};

Index deconvolver_bytes(const JoinedImages& images, const Cleaning& cleaning, const startile::detail::Site& site,
                        bool cleans) {
  const JoinedImages own = with_a_fringe(images);
  const Basis basis(own, cleaning);
  const Index pixels = images.field.nx * images.field.ny;
  const Index planes = std::ssize(images.stokes) * basis.planes();
  const Index in_tiles = cleans ? Cleaner::bytes({own, cleaning, basis}, site) : 4 * pixels * (basis.groups() + planes);
  // The model, the best one so far, and a copy that is being changed or sent.
  const Index in_lists = 3 * planes * Index{sizeof(Component)} * std::min({cleaning.niter, pixels, Index{1} << 20});
  return static_cast<Index>((site.is_device ? 1 : margin::rounding) * static_cast<double>(in_tiles)) + in_lists;
}

Index deconvolver_spare_bytes(const JoinedImages& images, const Cleaning& cleaning) {
  if (!cleaning.multiscale) return 0;
  const JoinedImages own = with_a_fringe(images);
  // Each scale keeps its convolved PSFs. `deconvolver_bytes` has one scale's too, which allows for a finer fringe.
  const Index floats =
      std::ssize(empty_model(own, cleaning).layers) * Basis(own, cleaning).joining.stride * own.field.nx * own.field.ny;
  return static_cast<Index>(margin::rounding * sizeof(float) * static_cast<double>(floats));
}

std::vector<Load> deconvolver_loads(const JoinedImages& images, const Cleaning& cleaning, Index cycles) {
  const JoinedImages own = with_a_fringe(images);
  const Basis basis(own, cleaning);
  // The plain minor cycle takes a small part of the time of its major cycles.
  if (Cleaner::is_plain({own, cleaning, basis}) || cycles == 0) return {};
  constexpr Index usual_components = 20000;
  std::vector<Load> loads =
      scale_rounds_loads({own, cleaning, basis}, std::min(cleaning.niter, usual_components) / cycles);
  for (Load& load : loads) load = load.times(static_cast<double>(cycles));
  return loads;
}

Deconvolver::Deconvolver(Graph& graph, const JoinedImages& images, const Cleaning& cleaning, const CleaningPlace& place)
    : state_(std::make_unique<State>(graph, images, cleaning, place)) {}

Deconvolver::~Deconvolver() = default;

void Deconvolver::allow(const SkyModel& earlier) { add_to(state_->earlier, earlier); }

template <class V>
void Deconvolver::add_psf(Index channel, const Box& rows, const Tile<const V>& band) {
  State& own = *state_;
  if (const double share = own.basis.in_group[channel]; share != 0)
    own.areas.add(own.psfs.at(own.basis.group_of[channel]), rows, band, share);
}

template <class V>
void Deconvolver::add_residual(Index channel, Index polarisation, const Box& rows, const Tile<const V>& band) {
  State& own = *state_;
  own.epsilon = std::numeric_limits<V>::epsilon();
  for (Index plane = 0; plane < own.basis.planes(); ++plane) {
    if (const double factor = own.basis.polarisations[polarisation].to_planes[channel][plane]; factor != 0)
      own.areas.add(own.residuals[polarisation * own.basis.planes() + plane], rows, band, factor);
  }
}

template void Deconvolver::add_psf(Index, const Box&, const Tile<const float>&);
template void Deconvolver::add_psf(Index, const Box&, const Tile<const double>&);
template void Deconvolver::add_residual(Index, Index, const Box&, const Tile<const float>&);
template void Deconvolver::add_residual(Index, Index, const Box&, const Tile<const double>&);

bool Deconvolver::improve() {
  State& own = *state_;
  std::vector<Image> psfs = own.psfs.empty() ? std::vector<Image>() : own.collect(own.psfs);
  own.psfs.clear();
  std::vector<Image> residuals = own.collect(own.residuals);
  own.state = own.place.team.from_root([&] {
    if (!own.cleaner) {
      own.cleaner.emplace(own.areas, ScaleJob{own.images, own.cleaning, own.basis}, std::move(psfs),
                          std::move(own.earlier), own.place.spare_bytes, own.epsilon);
    }
    own.cleaner->improve(std::move(residuals), own.state);
    return std::move(own.state);
  });
  if (own.state.counts.ending == Cleaned::Ending::none) return true;
  own.cleaner.reset();
  return false;
}

Cleaned Deconvolver::cleaned(Index channel, Index polarisation) const {
  const State& own = *state_;
  Cleaned result = own.state.counts;
  result.model =
      weighted_sum(own.planes_of(polarisation), own.basis.polarisations[polarisation].to_models[channel], own.empty);
  result.components = own.state.found.components;
  result.rounds = own.state.found.rounds;
  return result;
}

SpectralModel Deconvolver::spectrum(Index polarisation) const {
  const State& own = *state_;
  const std::span<const SkyModel> planes = own.planes_of(polarisation);
  SkyModel zeros = own.empty;  // Every term gets every component.
  add_to(zeros, planes[0], 0);
  SpectralModel spectrum{own.basis.reference_hz};
  for (const std::vector<double>& factors : own.basis.polarisations[polarisation].to_polynomial)
    spectrum.terms.push_back(weighted_sum(planes, factors, zeros));
  return spectrum;
}

}  // namespace startile::radio::detail
