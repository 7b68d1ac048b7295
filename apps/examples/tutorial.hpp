// A codelet of your own: the sky's brightness at each pixel, from stars that are blurred by a Moffat profile.
#pragma once

#include <startile/runtime/cost.hpp>
#include <startile/runtime/worker.hpp>

// The formula is written once: C++, CUDA and HIP expand it, and OpenCL gets it as text.
#define BRIGHTNESS(column, row, stars, count, sum)                           \
  for (int n = 0; n < (count); ++n) {                                        \
    const float across = (column) - (stars)[n].x, up = (row) - (stars)[n].y; \
    const float spread = 1 + (across * across + up * up) / 9;                \
    (sum) += (stars)[n].flux / (spread * spread);                            \
  }

struct Star {
  float x, y, flux;
};

struct Render {
  static constexpr auto name = "render_stars";  // With the version, it names the performance model.
  static constexpr int version = 1;
  struct Args {
    startile::Box pixels;
    int stars;
  };
  using Signature = void(Args, startile::In<Star>, startile::Out<float>);
  // What the time grows with. The runtime learns each device's price for it.
  static startile::Work work(const Args& a) { return {static_cast<double>(a.pixels.size() * a.stars)}; }

  static void run(startile::Cpu, const Args&, startile::In<Star>, startile::Out<float>);
  static void run(startile::Gpu, const Args&, startile::In<Star>, startile::Out<float>);
  static void run(startile::OpenCl, const Args&, startile::ClView<Star>, startile::ClView<float>);
};
