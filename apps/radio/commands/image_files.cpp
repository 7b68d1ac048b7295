#include <fmt/format.h>

#include <startile/apps/radio/commands/file_names.hpp>
#include <startile/apps/radio/commands/image_files.hpp>
#include <startile/apps/radio/formats/picture.hpp>
#include <startile/apps/radio/formats/source_list.hpp>

namespace startile::cli {

namespace {

/// Returns the keys in which WSClean records its settings.
formats::FitsHeader cards_of(const RadioSettings& settings, const ImageLayout& layout) {
  const radio::Weighting& weighting = settings.weighting;
  const radio::Cleaning& cleaning = settings.cleaning;
  formats::FitsHeader header;
  const auto count = [&](const char* key, Index value) { header.number(key, static_cast<double>(value)); };
  const auto range = [&](const char* first, const char* last, const std::optional<formats::Range>& own) {
    if (!own || own->end == formats::Range().end) return;
    count(first, own->begin);
    count(last, own->end);
  };
  if (!layout.column.empty()) header.text("WSCDATAC", layout.column);
  const std::array<std::string, 3> schemes{"natural", "uniform", fmt::format("Briggs'({:g})", weighting.robust)};
  header.text("WSCWEIGH", schemes.at(static_cast<std::size_t>(weighting.weight)));
  if (!settings.selection.fields.empty()) count("WSCFIELD", settings.selection.fields[0]);
  range("WSCCHANS", "WSCCHANE", settings.sorted_channels);
  range("WSCTIMES", "WSCTIMEE", settings.selection.time_steps);
  count("WSCNITER", cleaning.niter);
  header.number("WSCTHRES", cleaning.threshold);
  header.number("WSCGAIN", cleaning.gain);
  header.number("WSCMGAIN", cleaning.mgain);
  count("WSCNEGCM", cleaning.no_negative ? 0 : 1);
  count("WSCNEGST", cleaning.stop_negative ? 1 : 0);
  return header;
}

Replaces earlier_source_list() {
  return {"a source list", [](const std::filesystem::path& path) { return formats::starts_like(path, {"Format=*"}); }};
}

}  // namespace

ImageKinds::ImageKinds(const RadioSettings& settings)
    : dirty(settings.keeps_dirty && !settings.makes_only_psf),
      psf(settings.makes_psf || settings.makes_only_psf || settings.cleans() || settings.continues),
      residual(settings.cleans() || (settings.continues && !dirty)),
      model(settings.cleans() || settings.continues),
      restored(model || (settings.is_wsclean && !settings.makes_only_psf)) {}

ImageFiles::ImageFiles(Outputs& outputs, const RadioSettings& settings, const ImageLayout& layout, Index interval)
    : settings_(&settings), centre_(layout.labels.centre) {
  constexpr std::array names{"dirty", "psf", "residual", "model", "image"};
  const ImageKinds kinds(settings);
  const std::array is_wanted{kinds.dirty, kinds.psf, kinds.residual, kinds.model, kinds.restored};
  const Replaces earlier =
      settings.is_wsclean || settings.continues ? formats::earlier_radio_image() : formats::earlier_fits_image();
  formats::ImageLabels labels = layout.labels;
  labels.settings = cards_of(settings, layout);
  if (settings.intervals_out > 1) {
    const formats::RowSelection& rows = settings.selection;
    const Index first =
        interval > 0 ? rows.interval_starts[interval - 1] : rows.time_steps.value_or(formats::Range()).begin;
    labels.settings.integer("TIMESTEP", first, "The first time step of this interval");
  }
  if (layout.start_mjd.contains(interval)) labels.start_mjd = layout.start_mjd.at(interval);
  const std::vector<radio::ChannelGroup>& edges = layout.cut.edges();
  middle_hz_ = (edges.front().low_hz + edges.back().high_hz) / 2;
  const Index channels = settings.channels_out;
  for (Index k = 0; k < (channels > 1 ? channels + 1 : 1); ++k) {
    labels.low_hz = edges[k < channels ? k : 0].low_hz;
    labels.high_hz = edges[std::min(k, channels - 1)].high_hz;
    for (const int stokes : settings.selection.stokes) {
      labels.stokes = stokes;
      Set& set = sets_.emplace_back();
      for (std::size_t kind = dirty; kind <= restored; ++kind) {
        if (!is_wanted.at(kind) || (kind == psf && stokes != settings.selection.stokes[0])) continue;
        labels.is_per_pixel = kind == model;
        const bool was_read = settings.continues && kind == model && k < channels;
        set.at(kind).emplace(outputs, image_name(settings, interval, k, kind == psf ? 0 : stokes, names.at(kind)),
                             labels, settings.request.epsilon < 1e-7, was_read ? Replaces() : earlier);
      }
    }
  }
  if (settings.saves_sources) sources_ = outputs.create(source_list_name(settings, interval), earlier_source_list());
}

std::vector<radio::ImageSet> ImageFiles::stores() const {
  std::vector<radio::ImageSet> all;
  all.reserve(sets_.size());
  for (const Set& set : sets_) {
    const auto store = [&](Kind kind) { return set.at(kind) ? set.at(kind)->store() : radio::ImageStore(); };
    radio::ImageSet& own =
        all.emplace_back(radio::ImageSet{store(dirty), store(psf), store(residual), store(model), store(restored)});
    // Without CLEAN, the dirty image is also the residual, and without a model it is the restored image too.
    if (!settings_->cleans() && !set[dirty]) std::swap(own.dirty, set[residual] ? own.residual : own.restored);
  }
  return all;
}

void ImageFiles::check_finite() const {
  const auto is_finite = [](const std::optional<formats::RadioImage>& file) { return !file || file->is_finite(); };
  if (std::ranges::all_of(sets_, [&](const Set& set) { return std::ranges::all_of(set, is_finite); })) return;
  // The PSF depends on the weights alone, which tells the two causes apart.
  const bool has_finite_psfs = std::ranges::all_of(sets_, [&](const Set& set) { return is_finite(set[psf]); });
  throw InputError(
      fmt::format("the image is not finite, because {} is so large that the sums overflow: flag that sample",
                  has_finite_psfs ? "a visibility times its weight" : "a weight"));
}

formats::ImageFacts ImageFiles::facts_of(std::size_t set, const radio::ImagingResult& result) const {
  const std::size_t count = result.outcomes.size();
  const std::size_t step = settings_->polarizations();
  const bool is_mean = set >= count;
  formats::ImageFacts facts;
  for (std::size_t image = is_mean ? set % step : set; image < (is_mean ? count : set + 1); image += step) {
    const radio::Summary& summary = result.outcomes[image].summary;
    facts.weight += summary.weight_sum;
    facts.samples += summary.samples;
    facts.w_planes = std::max(facts.w_planes, summary.planes);
    if (settings_->cleaning.join_channels) facts.major_cycles = facts.components = 0;  // They all have the same counts.
    facts.major_cycles += result.outcomes[image].cleaned.major_cycles;
    facts.components += result.outcomes[image].cleaned.components;
  }
  return facts;
}

void ImageFiles::finish(const radio::ImagingResult& result, const std::vector<radio::Beam>& beams) const {
  for (std::size_t set = 0; set < sets_.size(); ++set) {
    formats::ImageFacts facts = facts_of(set, result);
    facts.beam = beams[set];
    for (const auto& file : sets_[set]) {
      if (file) file->set_facts(facts);
    }
  }
  if (sources_ == nullptr) return;
  radio::SpectralModel none;  // An interval with no samples has no frequency of its own.
  none.reference_hz = middle_hz_;
  formats::write_source_list(result.spectrum.reference_hz > 0 ? result.spectrum : none, settings_->request.field,
                             centre_, [&](std::string_view text) { sources_->append(text); });
}

formats::drawing::Figure ImageFiles::figure(const std::vector<radio::Beam>& beams) const {
  const std::size_t shown = sets_.size() - settings_->polarizations();
  const Set& set = sets_[shown];
  const auto find = [&](Kind kind) { return set.at(kind) ? &*set.at(kind) : nullptr; };
  if (set[model]) return formats::radio_figure({find(dirty), find(psf), find(restored), find(residual)}, beams[shown]);
  return formats::radio_figure({set[dirty] ? find(dirty) : find(restored), find(psf)}, beams[shown]);
}

}  // namespace startile::cli
