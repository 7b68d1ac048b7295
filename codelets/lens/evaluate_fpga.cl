// The maps of a tile, on an FPGA. A block of pixels stays on the chip while the halos stream past it. An iteration
// takes one halo at ST_WIDTH pixels, and the same pixels come round only after a whole block, so no sum waits for its
// adder.

#define BLOCK 64

ST_TASK LENS_MAPS(int x0, int y0, int nx, int ny, uint wanted_maps, int want, int count,
                  __global const Halo* restrict halos, __global scalar* restrict maps) {
  real columns[BLOCK];
  real rows[BLOCK];
  Lensing groups[BLOCK];
  Lensing totals[BLOCK];
  const int pixels = nx * ny;
  for (int first = 0; first < pixels; first += BLOCK * ST_WIDTH) {
    ST_PIPELINE for (int slot = 0; slot < BLOCK; ++slot) {
      Lanes i;
      Lanes j;
      ST_UNROLL for (int n = 0; n < ST_WIDTH; ++n) {
        const int pixel = min(first + slot * ST_WIDTH + n, pixels - 1);
        i.lane[n] = (scalar)(x0 + pixel % nx);
        j.lane[n] = (scalar)(y0 + pixel / nx);
      }
      columns[slot] = i.all;
      rows[slot] = j.all;
      totals[slot] = no_lensing();
    }

    ST_APART(64) for (long step = 0; step < (long)count * BLOCK; ++step) {
      const int k = (int)(step / BLOCK);
      const int slot = (int)(step % BLOCK);
      const Halo h = halos[k];
      real u;
      real v;
      halo_axes(&h, columns[slot], rows[slot], false, &u, &v);
      Lensing group = k % halos_per_group() == 0 ? no_lensing() : groups[slot];
      add_any_halo(&group, &h, u, v, want);
      groups[slot] = group;
      if ((k + 1) % halos_per_group() == 0 || k + 1 == count) add_weighted(totals + slot, &group, ST_CONSTANT(1), want);
    }

    const int filled = min(BLOCK * ST_WIDTH, pixels - first);
    __global scalar* plane = maps + first;
    for (int map = 0; map < MAP_COUNT; ++map) {
      if ((wanted_maps >> map & 1) == 0) continue;
      ST_PIPELINE for (int at = 0; at < filled; ++at) {
        const Lanes values = {map_value(totals + at / ST_WIDTH, map)};
        plane[at] = values.lane[at % ST_WIDTH];
      }
      plane += pixels;
    }
  }
}
