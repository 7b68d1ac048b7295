// What `image` is asked to do, from its arguments and its inputs' headers.
#pragma once

#include <startile/apps/radio/commands/options.hpp>
#include <startile/apps/radio/formats/mask.hpp>

namespace startile::cli {

/// Where `--update-model` writes. Only rank 0 holds the sets.
struct ModelColumns {
  std::function<void()> commit;
  std::vector<ChannelRun> runs;
};

struct ImageJob {
  radio::Request request;
  radio::detail::Weighting weighting;
  radio::detail::Cleaning cleaning;  ///< Without the mask, which may differ from run to run.
  formats::ImageLabels labels = {};
  std::vector<ChannelRun> runs = {};
  std::optional<formats::CleanMask> mask = {};  ///< On rank 0.
  ModelColumns columns = {};                    ///< It has no runs unless they are to be written.

  [[nodiscard]] bool cleans() const { return cleaning.most_components > 0; }
};

/// Collective.
ImageJob read_image_job(Invocation& invocation);

}  // namespace startile::cli
