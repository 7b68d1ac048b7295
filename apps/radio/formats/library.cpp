#include <startile/apps/radio/formats/recording.hpp>

[[gnu::visibility("default")]] const startile::formats::RadioFiles* startile_radio_files() {
  using namespace startile::formats;
  static const RadioFiles files{open_measurement_sets, open_uvfits, open_fits_image};
  return &files;
}
