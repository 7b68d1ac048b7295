// A way to run a minor cycle. It works in rounds, each of which lists the strongest pixels, cleans those alone, and
// then subtracts what it found from the whole image.
#pragma once

#include <startile/tasks/radio/clean.hpp>
#include <startile/tasks/radio/detail/clean/areas.hpp>

namespace startile::radio::detail {

/// What the minor cycles have found so far.
struct Found {
  std::vector<SkyModel> planes = {};  ///< For each polarisation, the planes of its Basis.
  Index components = 0;
  Index rounds = 0;

  template <class Visit>
  void fields(Visit&& visit) {
    visit(planes, components, rounds);
  }
};

class Rounds {
 public:
  enum class Stop { at_floor, early, at_negative };

  struct Peak {
    double biased = 0;  ///< Each scale counts with its bias.
    double plain = 0;   ///< No scale counts more than once.
  };

  Rounds() = default;
  Rounds(const Rounds&) = delete;
  Rounds& operator=(const Rounds&) = delete;
  virtual ~Rounds() = default;

  /// Starts a minor cycle with the residuals, which are planes like those of `Found`.
  virtual void take(std::vector<Image> residuals) = 0;
  /// Returns the peak among the pixels that the mask allows, each times its factor if there are factors. A second call
  /// may narrow the mask.
  virtual Peak find_peak(const Mask& mask, const Image& factors) = 0;
  /// Cleans until the peak is down to `floor`.
  virtual Stop clean_down_to(double floor, Found& found) = 0;
  /// Frees the residuals and all that was made from them.
  virtual void release() = 0;
};

}  // namespace startile::radio::detail
