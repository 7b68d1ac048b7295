// A thread takes LANES rays through all planes: pixels of one column, or rays spread evenly over a list. WANT is a
// constant. Every halo is summed at every ray, whatever the tile's order.

ST_KERNEL lens_trace(FarTile tile, Tracing tracing, int is_single, ST_GLOBAL const Plane* ST_RESTRICT all_planes,
                     ST_GLOBAL const Halo* ST_RESTRICT halos, ST_GLOBAL const scalar* ST_RESTRICT rays,
                     ST_GLOBAL char* ST_RESTRICT maps) {
  const int count = tile.nx * tile.ny;
  const int across = tracing.listed ? (count + LANES - 1) / LANES : tile.nx;
  const int thread = team_x() * TRACE_TEAM + team_thread();
  const int first = thread / across * LANES * across + thread % across;
  if (first >= count) return;

  ST_GLOBAL const Plane* planes = all_planes + tracing.first_plane;
  real x = ST_CONSTANT(0);
  real y = ST_CONSTANT(0);
  real source = tracing.planes > 0 ? planes->source_nearness : ST_CONSTANT(0);
  ST_UNROLL for (int n = 0; n < LANES; ++n) {
    const int at = first + n * across < count ? first + n * across : first;
    set_lane(&x, n, tracing.listed ? rays[at] : tracing.x0 + (tile.x + at % tile.nx) * tile.step_x);
    set_lane(&y, n, tracing.listed ? rays[count + at] : tracing.y0 + (tile.y + at / tile.nx) * tile.step_y);
    if (tracing.listed > 2) set_lane(&source, n, rays[2 * count + at]);
  }

  Trace trace = start_trace();
  ST_KEEP_LOOP for (int k = 0; k < tracing.planes; ++k) {
    const Lensing sum = sum_halos(halos + planes[k].first_halo, planes[k].plain_halos, planes[k].halos, x - trace.lag.x,
                                  y - trace.lag.y, WANT);
    const Plane plane = planes[k];
    cross_plane(&trace, &plane, &sum, source, WANT, tracing.gives_time);
  }

  int start = first;
  ST_UNROLL for (int map = 0; map < MAP_COUNT; ++map) {
    if ((tile.maps >> map & 1) == 0) continue;
    const real values = traced_value(&trace, map);
    ST_UNROLL for (int n = 0; n < LANES; ++n) {
      if (first + n * across < count) store_value(maps, start + n * across, is_single, lane_of(values, n));
    }
    start += count;
  }
}
