// A thread takes one pixel of a piece, in one map.

ST_KERNEL lens_keep(MomentLayout layout, int sample, ST_GLOBAL double* work) {
  const int pixel = team_x() * FAR_TEAM + team_thread();
  if (pixel < layout.stride) keep_sample(&layout, team_y(), sample, work + pixel);
}

// The piece has rows of `nx`, and starts at `corner` in a tile of `tile_size` pixels with rows of `tile_nx`.
ST_KERNEL lens_summarise(MomentLayout layout, int nx, int corner, int tile_nx, int tile_size, int is_single,
                         ST_GLOBAL double* work, ST_GLOBAL char* maps) {
  const int pixel = team_x() * FAR_TEAM + team_thread();
  if (pixel >= layout.stride) return;
  const int first = summary_plane(&layout, team_y());
  for (int plane = first; plane < summary_plane(&layout, team_y() + 1); ++plane) {
    const double value = summary(&layout, team_y(), plane - first, work + pixel);
    store_value(maps, plane * tile_size + corner + pixel / nx * tile_nx + pixel % nx, is_single, value);
  }
}
