// Built with -DWANT, and for points with -DPOINTS. A work item takes ST_WIDTH pixels of a column, or points.

#ifndef POINTS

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

#else

// The last value fills the lanes past the end.
ST_FN real load_points(__global const scalar* plane, int at, int size) {
  Lanes values;
  ST_UNROLL for (int n = 0; n < ST_WIDTH; ++n) values.lane[n] = plane[min(at + n, size - 1)];
  return values.all;
}

__kernel void lens_points(int size, int plain_count, int count, __global const Halo* restrict halos, long halos_offset,
                          __global const scalar* restrict points, long points_offset, __global scalar* restrict maps,
                          long maps_offset) {
  const int at = (int)get_global_id(0) * ST_WIDTH;
  if (at >= size) return;
  points += points_offset;
  maps += maps_offset;
  const Lensing plane = sum_halos(halos + halos_offset, plain_count, count, load_points(points, at, size),
                                  load_points(points + size, at, size), WANT);
  real values[MAP_COUNT];
  ST_UNROLL for (int map = 0; map < MAP_COUNT; ++map) values[map] = load_points(maps + map * size, at, size);
  add_plane(values, &plane, load_points(points + 2 * size, at, size));
  ST_UNROLL for (int map = 0; map < MAP_COUNT; ++map) {
    const Lanes each = {values[map]};
    ST_UNROLL for (int n = 0; n < ST_WIDTH; ++n) {
      if (at + n < size) maps[map * size + at + n] = each.lane[n];
    }
  }
}

#endif
