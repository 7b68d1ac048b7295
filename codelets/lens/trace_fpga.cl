// The maps of a tile through several planes, on an FPGA. As in evaluate_fpga.cl, a block of rays stays on the chip
// while the halos stream past it, here one plane after another.

#define BLOCK 64

ST_TASK LENS_TRACED(FarTile tile, Tracing tracing, int want, int is_single, __global const Plane* restrict planes,
                    __global const Halo* restrict halos, __global char* restrict maps) {
  real xs[BLOCK];
  real ys[BLOCK];
  Lensing sums[BLOCK];
  Trace traces[BLOCK];
  const int pixels = tile.nx * tile.ny;
  for (int first = 0; first < pixels; first += BLOCK * ST_WIDTH) {
    ST_PIPELINE for (int slot = 0; slot < BLOCK; ++slot) {
      Lanes x;
      Lanes y;
      ST_UNROLL for (int n = 0; n < ST_WIDTH; ++n) {
        const int pixel = min(first + slot * ST_WIDTH + n, pixels - 1);
        x.lane[n] = tracing.x0 + (tile.x + pixel % tile.nx) * tile.step_x;
        y.lane[n] = tracing.y0 + (tile.y + pixel / tile.nx) * tile.step_y;
      }
      xs[slot] = x.all;
      ys[slot] = y.all;
      sums[slot] = no_lensing();
      traces[slot] = start_trace();
    }

    for (int k = 0; k < tracing.planes; ++k) {
      const Plane plane = planes[tracing.first_plane + k];
      ST_APART(64) for (long step = 0; step < (long)plane.halos * BLOCK; ++step) {
        const int slot = (int)(step % BLOCK);
        const Halo h = halos[plane.first_halo + step / BLOCK];
        real u;
        real v;
        halo_axes(&h, xs[slot] - traces[slot].lag.x, ys[slot] - traces[slot].lag.y, false, &u, &v);
        add_any_halo(sums + slot, &h, u, v, want);
      }
      ST_PIPELINE for (int slot = 0; slot < BLOCK; ++slot) {
        cross_plane(traces + slot, &plane, sums + slot, plane.source_nearness, want, 0);
        sums[slot] = no_lensing();
      }
    }

    const int filled = min(BLOCK * ST_WIDTH, pixels - first);
    int start = first;
    for (int map = 0; map < MAP_COUNT; ++map) {
      if ((tile.maps >> map & 1) == 0) continue;
      ST_PIPELINE for (int at = 0; at < filled; ++at) {
        const Lanes values = {traced_value(traces + at / ST_WIDTH, map)};
        store_value(maps, start + at, is_single, values.lane[at % ST_WIDTH]);
      }
      start += pixels;
    }
  }
}
