#include <fmt/format.h>

#include <startile/apps/radio/commands/clean_inputs.hpp>
#include <startile/apps/radio/commands/file_names.hpp>
#include <startile/apps/radio/formats/mask.hpp>
#include <startile/apps/radio/formats/sky_model.hpp>

namespace startile::cli {

namespace {

/// The masks of all output channels, small enough to send to the other ranks.
struct PackedMasks {
  std::vector<std::vector<Index>> edges;  ///< For each distinct mask: where its runs of ones start and end.
  std::vector<Index> of_channel;

  template <class Visit>
  void fields(Visit&& visit) {
    visit(edges, of_channel);
  }
};

PackedMasks packed(formats::CleanMask& mask, Index channels) {
  PackedMasks all;
  std::shared_ptr<const std::vector<char>> last;
  for (Index k = 0; k < channels; ++k) {
    if (const auto pixels = mask.pixels_for(k); std::exchange(last, pixels) != pixels) {
      std::vector<Index>& edges = all.edges.emplace_back();
      for (auto at = pixels->begin(); at != pixels->end() || edges.size() % 2 != 0;) {
        at = std::find(at, pixels->end(), edges.size() % 2 == 0 ? 1 : 0);
        edges.push_back(at - pixels->begin());
      }
    }
    all.of_channel.push_back(std::ssize(all.edges) - 1);
  }
  return all;
}

}  // namespace

decltype(radio::Imaging::mask_for) open_mask(Inputs& inputs, const RadioSettings& settings, const ImageLayout& layout) {
  const Ranks& ranks = inputs.ranks();
  if (settings.mask.empty()) return {};
  if (ranks.is_root()) inputs.add(settings.mask, on_first_rank);
  if (!settings.cleans()) return {};
  const auto open = [&] {
    formats::ImageLabels labels = layout.labels;
    labels.stokes = settings.selection.stokes[0];
    return std::make_shared<formats::CleanMask>(settings.mask, labels, layout.cut.bands());
  };
  if (ranks.size() == 1) return [mask = open()](std::size_t channel) { return mask->pixels_for(channel); };

  const auto masks =
      std::make_shared<const PackedMasks>(ranks.from_root([&] { return packed(*open(), settings.channels_out); }));
  return [masks, size = layout.labels.field.nx * layout.labels.field.ny](std::size_t channel) {
    const std::vector<Index>& edges = masks->edges[masks->of_channel[channel]];
    auto pixels = std::make_shared<std::vector<char>>(size);
    for (std::size_t k = 0; k < edges.size(); k += 2)
      std::fill(pixels->begin() + edges[k], pixels->begin() + edges[k + 1], 1);
    return pixels;
  };
}

std::vector<radio::ImageStore> open_earlier_models(Inputs& inputs, const RadioSettings& settings,
                                                   const ImageLayout& layout, Index interval) {
  if (!settings.continues) return {};
  const Index count = settings.polarizations();
  std::vector<radio::ImageStore> stores(settings.channels_out * count);
  for (Index p = 0; p < count; ++p) {
    const int stokes = settings.selection.stokes[p];
    const ModelNames names = model_names(settings, interval, stokes);
    for (const std::filesystem::path& path : names.paths) inputs.add(path, as_earlier_model);
    const formats::ModelPlanes model(names.paths, {.centre = layout.labels.centre,
                                                   .jansky = settings.model_jansky,
                                                   .stokes = stokes,
                                                   .is_named = names.has_stokes});
    if (!model.lies_on(settings.request.field) || model.size() != settings.channels_out) {
      throw InputError(fmt::format("{} is not one plane with the pixels of this {} and {}, so {} cannot add to it",
                                   model.name(), parameter("size"), parameter("scale"), parameter("continue")));
    }
    if (!model.other_stokes().empty())
      throw InputError(
          fmt::format("{} has other polarisations, which {} would lose", model.name(), parameter("continue")));
    for (Index k = 0; k < settings.channels_out; ++k) {
      model.check_pixels(k);
      stores[k * count + p] = model.store(k);
    }
  }
  return stores;
}

}  // namespace startile::cli
