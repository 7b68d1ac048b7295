// The bands of several output channels, joined where they are neighbours in a window, so that one call reads or writes
// them all.
#pragma once

#include <startile/tasks/radio/observation.hpp>

namespace startile::radio::detail {

/// Neighbouring channels of one window.
struct Stretch {
  /// The channels of one output channel.
  struct Member {
    std::size_t channel = 0;  ///< A place among the groups that were given.
    Band band;
  };

  Band whole;
  std::vector<Member> members;

  /// Returns the columns that a member has in this many rows of the whole.
  [[nodiscard]] Box box_of(const Member& member, Index rows) const {
    return {member.band.first_channel - whole.first_channel, 0, member.band.channels, rows};
  }
};

/// The bands of one output channel are never joined with each other, and keep their order.
inline std::vector<std::shared_ptr<const Stretch>> stretches_of(std::span<const ChannelGroup> channels) {
  std::vector<std::shared_ptr<Stretch>> stretches;
  for (std::size_t k = 0; k < channels.size(); ++k) {
    for (const Band& band : channels[k].observation) {
      if (band.channels == 0) continue;
      const auto adjoins = [&](const std::shared_ptr<Stretch>& stretch) {
        const Band& whole = stretch->whole;
        return whole.window == band.window && stretch->members.back().channel != k &&
               (whole.first_channel + whole.channels == band.first_channel ||
                band.first_channel + band.channels == whole.first_channel);
      };
      auto own = std::ranges::find_if(stretches, adjoins);
      if (own == stretches.end())
        own = stretches.insert(own, std::make_shared<Stretch>(Stretch{{band.window, band.first_channel}, {}}));
      Stretch& stretch = **own;
      stretch.whole.first_channel = std::min(stretch.whole.first_channel, band.first_channel);
      stretch.whole.channels += band.channels;
      stretch.members.push_back({k, band});
    }
  }
  return {stretches.begin(), stretches.end()};
}

}  // namespace startile::radio::detail
