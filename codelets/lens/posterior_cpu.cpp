#include <memory>
#include <startile/codelets/lens/posterior.hpp>
#include <startile/codelets/prelude/plain.hpp>

namespace startile::lens::detail {

namespace {

using std::sqrt;
#include <startile/codelets/lens/spread.math.h>

template <class T>
void summarise(const MomentLayout& layout, double* work, const View<T>& maps) {
  for (int plane = 0; plane < layout.planes; ++plane) {
    const int first = summary_plane(&layout, plane);
    const int count = summary_plane(&layout, plane + 1) - first;
    for (Index y = 0; y < maps.shape.ny; ++y) {
      for (Index x = 0; x < maps.shape.nx; ++x) {
        for (int which = 0; which < count; ++which)
          maps(x, y, first + which) = static_cast<T>(summary(&layout, plane, which, work + y * maps.shape.nx + x));
      }
    }
  }
}

}  // namespace

std::array<double, 3> percentiles(std::span<double> values) {
  std::array<double, 3> all{};
  for (int which = 0; which < 3; ++which) all[which] = percentile(values.data(), 1, narrow(std::ssize(values)), which);
  return all;
}

template <class T>
void EvaluatePosterior<T>::run(Cpu, const Args& a, In<Plane> planes, In<Entry<double>> halos, In<double> basis,
                               Scratch<double>, Scratch<double>, Out<T> maps) {
  std::unique_ptr<double[]> work;
  a.for_each_piece(a.cpu_values, [&](const FarTile& piece) {
    const int pixels = piece.nx * piece.ny;
    // A pixel's samples must not all fall in one set of the cache.
    const MomentLayout layout = a.moment_layout(pixels + 8);
    if (!work) work = std::make_unique_for_overwrite<double[]>(kept_at(&layout, layout.planes));  // It is the largest.
    const View<double> values{work.get(), {piece.nx, piece.ny, layout.planes}, piece.nx, layout.stride};
    for (int sample = 0; sample < a.samples; ++sample) {
      const TraceArgs one = a.of_sample(piece, sample);
      one.tracing.planes > 0 ? trace_on_cpu<double>(one, planes.data, halos.data, {}, values)
                             : far_on_cpu<double>(one.tile, halos.data, basis.data, values);
      for (int plane = 0; plane < layout.planes; ++plane) {
        for (int pixel = 0; pixel < pixels; ++pixel) keep_sample(&layout, plane, sample, &work[pixel]);
      }
    }
    summarise(layout, work.get(), maps.part({piece.x - a.tile.x, piece.y - a.tile.y, piece.nx, piece.ny}));
  });
}
template void EvaluatePosterior<float>::run(Cpu, const Args&, In<Plane>, In<Entry<double>>, In<double>, Scratch<double>,
                                            Scratch<double>, Out<float>);
template void EvaluatePosterior<double>::run(Cpu, const Args&, In<Plane>, In<Entry<double>>, In<double>,
                                             Scratch<double>, Scratch<double>, Out<double>);

}  // namespace startile::lens::detail
