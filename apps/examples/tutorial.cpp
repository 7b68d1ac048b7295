// Renders a star field in tiles, on every worker and rank.
//   startile_tutorial [DEVICES]
#include "tutorial.hpp"

#include <cstdio>
#include <numeric>
#include <random>
#include <startile/runtime/error.hpp>
#include <startile/runtime/graph.hpp>

using namespace startile;

void Render::run(Cpu, const Args& a, In<Star> stars, Out<float> sky) {
  for (Index y = 0; y < a.pixels.ny; ++y) {
    for (Index x = 0; x < a.pixels.nx; ++x) {
      float sum = 0;
      BRIGHTNESS(a.pixels.x + x, a.pixels.y + y, stars.data, a.stars, sum)
      sky(x, y) = sum;
    }
  }
}

#define QUOTED(...) #__VA_ARGS__
#define AS_TEXT(...) QUOTED(__VA_ARGS__)

// A ClView arrives as a pointer and an offset. On a device, a tile is dense.
constexpr auto opencl_source = R"(
typedef struct { float x, y, flux; } Star;
__kernel void render(long x0, long y0, long nx, int count, __global Star* stars, long first,
                     __global float* sky, long at) {
  const long x = get_global_id(0), y = get_global_id(1);
  float sum = 0;
  )" AS_TEXT(BRIGHTNESS(x0 + x, y0 + y, stars + first, count, sum)) R"(
  if (x < nx) sky[at + y * nx + x] = sum;
})";

void Render::run(OpenCl cl, const Args& a, ClView<Star> stars, ClView<float> sky) {
  cl.launch({name, opencl_source, ""}, "render", {{a.pixels.nx, a.pixels.ny}, {64, 1}}, a.pixels.x, a.pixels.y,
            a.pixels.nx, a.stars, stars, sky);
}

int main(int argc, char** argv) try {
  constexpr Index side = 500;
  std::vector<Star> stars(400);
  std::mt19937 random(1);
  for (Star& star : stars) star = {static_cast<float>(random() % side), static_cast<float>(random() % side), 1};
  std::vector<float> pixels(side * side);
  const View<float> sky{pixels.data(), {side, side}};

  Session session({.devices = argc > 1 ? argv[1] : "auto"});
  for (int round = 0; round < 3; ++round) {
    Graph graph(session);
    const int count = narrow(std::ssize(stars));
    // From the cost of one pixel, it cuts tiles to suit each rank and each kind of worker.
    const Tiling tiling = graph.tiling(
        "render", {.nx = side, .ny = side, .compute = load_of<Render>({{0, 0, 1, 1}, count}), .bytes_per_cell = 4});
    const Tile<Star> table = graph.copy_of<Star>(stars);
    tiling.for_each(graph.ranks().rank(), [&](const Box& box) {
      graph.submit<Render>({box, count}, table, graph.overwrite(sky.part(box)));
    });
    graph.gather(tiling, sky);
    const Run run = graph.finish();
    if (!graph.ranks().is_root()) continue;
    std::printf("flux %.1f in %.4f s, predicted %.4f s\n", std::reduce(pixels.begin(), pixels.end(), 0.0),
                run.seconds.compute, run.seconds.predicted);
  }
} catch (const Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return error.exit_code();
}
