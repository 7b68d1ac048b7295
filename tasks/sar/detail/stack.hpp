// A checked coregistration: the reference's bursts, and each date's counterpart of each.
#pragma once

#include <startile/tasks/sar/detail/lattice.hpp>

namespace startile::sar::detail {

/// The burst of one date that sees the ground of one of the reference's.
struct Counterpart {
  const Orbit* orbit;
  const Burst* burst;
  Input pixels;
  /// Takes pixels of the stack's grid to the burst's valid part, by offsets that count from both bursts' corners.
  Setting setting;

  /// Returns the frame for a date with this shift, which moves the positions and leaves the flattening as it is.
  [[nodiscard]] Frame frame(const Shift& shift) const;
  /// Returns the functions that give the azimuth and the range offset.
  [[nodiscard]] Fields offsets(const Burst& reference) const;
};

/// The phase of a resampled image about one pixel, in radians.
struct LocalPhase {
  double per_line = 0;
  double per_line2 = 0;  ///< The second derivative.
  double per_sample = 0;
};

/// Dates count from 0, which is the reference.
class Stack {
 public:
  explicit Stack(Coregistration given);
  Stack(const Stack&) = delete;
  Stack& operator=(const Stack&) = delete;

  const Coregistration request;
  const Mosaic mosaic;

  [[nodiscard]] Index dates() const { return std::ssize(request.secondaries) + 1; }
  [[nodiscard]] const Acquisition& date(Index n) const {
    return n == 0 ? request.reference : request.secondaries[n - 1];
  }
  /// Returns null if the date has no such burst.
  [[nodiscard]] const Counterpart* counterpart(Index date, Index burst) const {
    return counterparts_[date][burst].get();
  }
  [[nodiscard]] double perpendicular_baseline_m(Index date) const { return baselines_[date]; }
  [[nodiscard]] Lattice lattice(Index burst) const {
    return {request.reference.orbit, mosaic.bursts[burst], request.dem};
  }
  /// Returns roughly the box of the stack's grid in which a date's counterpart of a burst can be resampled.
  [[nodiscard]] Box covered(Index date, Index burst) const;
  /// Returns the phase at the middle of a box of the stack's grid.
  [[nodiscard]] LocalPhase local_phase(Index date, Index burst, const Box& box) const;

 private:
  [[nodiscard]] std::optional<Vector> some_ground(const PlacedBurst& burst, const RadarPlace& pixel) const;
  /// Returns where a date's counterpart of a burst sees a pixel of the stack's grid, if the ground is low.
  [[nodiscard]] std::optional<RadarPlace> rough_place(Index date, Index burst, const RadarPlace& pixel) const;
  [[nodiscard]] const Burst* paired_burst(const Acquisition& other, const PlacedBurst& burst) const;
  [[nodiscard]] bool overlaps(const Counterpart& other, const PlacedBurst& burst) const;
  [[nodiscard]] double checked_baseline(const Acquisition& other) const;
  void check_dem() const;
  void add_date(const Acquisition& other);

  std::vector<std::vector<std::unique_ptr<const Counterpart>>> counterparts_;
  std::vector<double> baselines_;
};

}  // namespace startile::sar::detail
