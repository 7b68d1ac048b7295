// Built with -DWANT. A work item takes ST_WIDTH pixels of a column.

__kernel void lens_grid(int x0, int y0, int nx, int ny, uint wanted_maps, int plain_count, int count,
                        __global const Halo* restrict halos, long halos_offset, __global scalar* restrict maps,
                        long maps_offset) {
  const int x = (int)get_global_id(0) % nx;
  const int y = (int)get_global_id(0) / nx * ST_WIDTH;
  if (y >= ny) return;

  Lanes j;
  ST_UNROLL for (int n = 0; n < ST_WIDTH; ++n) j.lane[n] = (scalar)(y0 + y + n);
  const Lensing sum = sum_halos(halos + halos_offset, plain_count, count, (scalar)(x0 + x), j.all, WANT);

  __global scalar* plane = maps + maps_offset + y * nx + x;
  ST_UNROLL for (int map = 0; map < MAP_COUNT; ++map) {
    if ((wanted_maps >> map & 1) == 0) continue;
    const Lanes values = {map_value(&sum, map)};
    ST_UNROLL for (int n = 0; n < ST_WIDTH; ++n) {
      if (y + n < ny) plane[n * nx] = values.lane[n];
    }
    plane += nx * ny;
  }
}
