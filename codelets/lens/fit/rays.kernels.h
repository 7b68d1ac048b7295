// A batch's rays through the planes of a model and of its variants. The rows RAY_X and RAY_Y hold the rays.

ST_CONSTEXPR int WANT_BOTH = WANT_DEFLECTION | WANT_HESSIAN;

// Kept apart, so that the loop over the plain dPIEs has the registers to itself.
ST_NOT_INLINED Lensing other_halo(ST_GLOBAL const Halo* halo, real x, real y, int want) {
  const Halo h = *halo;
  Lensing sum = no_lensing();
  real u;
  real v;
  halo_axes(&h, x, y, true, &u, &v);
  add_any_halo(&sum, &h, u, v, want);
  return sum;
}

ST_FN Lensing sum_wanted(ST_GLOBAL const Halo* halos, IndexRange range, real x, real y, int want) {
  Lensing sum = no_lensing();
  bool has_others = false;
  for (int k = range.first; k < range.end; ++k) {
    const Halo h = halos[k];
    has_others = has_others || (int)h.shape != SHAPE_PLAIN_DPIE;
    if ((int)h.shape != SHAPE_PLAIN_DPIE) continue;
    real u;
    real v;
    halo_axes(&h, x, y, true, &u, &v);
    add_plain_dpie(&sum, &h, u, v, want);
  }
  for (int k = range.first; has_others && k < range.end; ++k) {
    if ((int)halos[k].shape == SHAPE_PLAIN_DPIE) continue;
    const Lensing other = other_halo(halos + k, x, y, want);
    add_weighted(&sum, &other, ST_CONSTANT(1), want);
  }
  return sum;
}

// A fit spends most of its time here.
ST_NOT_INLINED Lensing sum_segment(ST_GLOBAL const Halo* halos, IndexRange range, real x, real y, int want) {
  return (want & WANT_HESSIAN) ? sum_wanted(halos, range, x, y, WANT_BOTH)
                               : sum_wanted(halos, range, x, y, WANT_DEFLECTION);
}

// The rows from `offset` hold sums over halos, in sets of LENSING_ROWS rows. The next two functions write and read
// set `n`, for the rays that start at `i`.
ST_FN void store_lensing(const Fit* f, int offset, int n, int i, const Lensing* sum, int want) {
  store_lanes(sum->alpha_x, row_at(f, offset, n * LENSING_ROWS) + i);
  store_lanes(sum->alpha_y, row_at(f, offset, n * LENSING_ROWS + 1) + i);
  if (!(want & WANT_HESSIAN)) return;
  store_lanes(sum->kappa, row_at(f, offset, n * LENSING_ROWS + 2) + i);
  store_lanes(sum->gamma1, row_at(f, offset, n * LENSING_ROWS + 3) + i);
  store_lanes(sum->gamma2, row_at(f, offset, n * LENSING_ROWS + 4) + i);
}
ST_FN Lensing load_lensing(const Fit* f, int offset, int n, int i, int want) {
  Lensing sum = no_lensing();
  sum.alpha_x = load_lanes(row_at(f, offset, n * LENSING_ROWS) + i);
  sum.alpha_y = load_lanes(row_at(f, offset, n * LENSING_ROWS + 1) + i);
  if (!(want & WANT_HESSIAN)) return sum;
  sum.kappa = load_lanes(row_at(f, offset, n * LENSING_ROWS + 2) + i);
  sum.gamma1 = load_lanes(row_at(f, offset, n * LENSING_ROWS + 3) + i);
  sum.gamma2 = load_lanes(row_at(f, offset, n * LENSING_ROWS + 4) + i);
  return sum;
}

ST_FN void add_parts(const Fit* f, Lensing* sum, IndexRange segments, int i, double weight, int want) {
  for (int s = segments.first; s < segments.end; ++s) {
    const Lensing part = load_lensing(f, f->at.parts, s, i, want);
    add_weighted(sum, &part, weight, want);
  }
}

// Returns the factor less 1 by which a variant that moves a velocity multiplies the amplitudes.
ST_FN double amplitude_change(const Fit* f, int parameter) {
  const double ratio = parameter_of(f, parameter).step / values_of(f)[parameter];
  return ratio * (2 + ratio);
}

// Sums plane k afresh, for a variant whose rays cross it at the places x and y.
ST_FN Lensing moved_sum(const Fit* f, int k, Change change, real x, real y, int want) {
  const IndexRange own = ST_TABLE(f, FitPlane, planes)[k].own;
  const int own_count = own.end - own.first;
  Lensing sum = no_lensing();
  for (int n = 0; n < own_count + change.by.end - change.by.first; ++n) {
    const int s = n < own_count ? own.first + n : change.by.first + n - own_count;
    if (s >= change.replaced.first && s < change.replaced.end) continue;
    const Lensing part = sum_segment(halos_of(f), ST_TABLE(f, IndexRange, segments)[s], x, y, want);
    add_weighted(&sum, &part, ST_CONSTANT(1), want);
  }
  return sum;
}

// Returns a variant's sum over plane k at the rays from `i`, which `trace` has brought there.
ST_FN Lensing variant_sum(const Fit* f, int v, int k, int i, const Trace* trace, int want) {
  const Variant variant = ST_TABLE(f, Variant, variants)[v];
  const Change change = ST_TABLE(f, Change, changes)[v * f->shape->planes + k];
  if (k >= variant.moved_plane) {
    return moved_sum(f, k, change, load_lanes(row_of(f, RAY_X) + i) - trace->lag.x,
                     load_lanes(row_of(f, RAY_Y) + i) - trace->lag.y, want);
  }
  Lensing sum = load_lensing(f, f->at.sums, k, i, want);
  if (change.replaced.first == change.replaced.end) return sum;
  const bool scales = change.by.first == change.by.end;
  add_parts(f, &sum, change.replaced, i, scales ? amplitude_change(f, variant.parameter) : -1, want);
  add_parts(f, &sum, change.by, i, 1, want);
  return sum;
}

// Returns the nearnesses of the sources of a variant's rays from `i`, of which the last is before `end`.
ST_FN real sources_of(const Fit* f, int v, int i, int end) {
  ST_GLOBAL const double* nearness = row_at(f, f->at.nearness, ST_TABLE(f, Variant, variants)[v].sources);
  double lanes[LANES];
  for (int n = 0; n < LANES; ++n) lanes[n] = nearness[(int)row_of(f, RAY_IMAGE)[i + n < end ? i + n : i]];
  return load_own_lanes(lanes);
}

// Takes a variant's rays from `i` through the first `planes` planes, whose sums `sum_planes` has stored.
ST_FN Trace trace_variant(const Fit* f, int v, int i, int end, int planes, int want) {
  const int universe = ST_TABLE(f, Variant, variants)[v].universe;
  Trace trace = start_trace();
  if (planes == 0) return trace;
  const real source = sources_of(f, v, i, end);
  for (int k = 0; k < planes; ++k) {
    const int next = f->shape->is_traced && k + 1 < f->shape->planes ? k + 1 : k;
    Plane plane = ST_ZEROS;
    plane.distance = plane_of(f, universe, k)[PLANE_DISTANCE];
    plane.nearness = plane_of(f, universe, k)[PLANE_NEARNESS];
    plane.next_nearness = plane_of(f, universe, next)[PLANE_NEARNESS];
    const Lensing sum = variant_sum(f, v, k, i, &trace, want);
    cross_plane(&trace, &plane, &sum, source, want, 0);
  }
  return trace;
}

ST_FN void set_ray(const Fit* f, int ray, int image, double x, double y) {
  row_of(f, RAY_X)[ray] = x;
  row_of(f, RAY_Y)[ray] = y;
  row_of(f, RAY_IMAGE)[ray] = image;
}

// The lanes of a pack choose one series together, so what an earlier model left in the idle lanes must not stay there.
ST_FN void fill_last_pack(const Fit* f, IndexRange rays) {
  const int last = rays.end - 1;
  for (int ray = rays.end; ray < rays.first + packs_in(rays) * LANES; ++ray)
    set_ray(f, ray, (int)row_of(f, RAY_IMAGE)[last], row_of(f, RAY_X)[last], row_of(f, RAY_Y)[last]);
}

// Stores each segment's and each plane's sums at these rays. The variants' segments get the derivatives in
// `for_variants`, which may be none. The whole team must call it.
ST_FN void sum_planes(const Fit* f, IndexRange rays, int for_variants) {
  const int packs = packs_in(rays);
  fill_last_pack(f, rays);
  for (int k = 0; k < f->shape->planes; ++k) {
    const FitPlane plane = ST_TABLE(f, FitPlane, planes)[k];
    const int segments = (for_variants ? plane.end_of_variants : plane.own.end) - plane.own.first;
    team_sync();
    ST_SHARE(n, 0, segments * packs) {
      const int s = plane.own.first + n / packs;
      const int i = rays.first + n % packs * LANES;
      const int want = s < plane.own.end ? WANT_BOTH : for_variants;
      const Bend lag = trace_variant(f, 0, i, rays.end, k, WANT_DEFLECTION).lag;
      const Lensing part =
          sum_segment(halos_of(f), ST_TABLE(f, IndexRange, segments)[s], load_lanes(row_of(f, RAY_X) + i) - lag.x,
                      load_lanes(row_of(f, RAY_Y) + i) - lag.y, want);
      store_lensing(f, f->at.parts, s, i, &part, want);
    }
    team_sync();
    ST_SHARE(n, 0, packs) {
      Lensing sum = no_lensing();
      add_parts(f, &sum, plane.own, rays.first + n * LANES, 1, WANT_BOTH);
      store_lensing(f, f->at.sums, k, rays.first + n * LANES, &sum, WANT_BOTH);
    }
  }
  team_sync();
}

// Stores where the model's own rays from `i` end, and their Jacobians.
ST_FN void store_ends(const Fit* f, int i, int end) {
  const Bend alpha = trace_variant(f, 0, i, end, f->shape->planes, WANT_BOTH).alpha;
  store_lanes(load_lanes(row_of(f, RAY_X) + i) - alpha.x, row_of(f, END_X) + i);
  store_lanes(load_lanes(row_of(f, RAY_Y) + i) - alpha.y, row_of(f, END_Y) + i);
  store_lanes(ST_CONSTANT(1) - alpha.xx, row_of(f, END_XX) + i);
  store_lanes(-alpha.xy, row_of(f, END_XY) + i);
  store_lanes(-alpha.yx, row_of(f, END_YX) + i);
  store_lanes(ST_CONSTANT(1) - alpha.yy, row_of(f, END_YY) + i);
}

// Stores where a variant's rays from `i` end. With the Hessian, it also stores |det A| there.
ST_FN void store_variant_ends(const Fit* f, int v, int i, int end, int want) {
  const Bend alpha = trace_variant(f, v, i, end, f->shape->planes, want).alpha;
  store_lanes(load_lanes(row_of(f, RAY_X) + i) - alpha.x, variant_row(f, v, BETA_X) + i);
  store_lanes(load_lanes(row_of(f, RAY_Y) + i) - alpha.y, variant_row(f, v, BETA_Y) + i);
  if (!(want & WANT_HESSIAN)) return;
  const real det = (ST_CONSTANT(1) - alpha.xx) * (ST_CONSTANT(1) - alpha.yy) - alpha.xy * alpha.yx;
  store_lanes(magnitude(det) + ST_CONSTANT(1e-30), variant_row(f, v, DETERMINANT) + i);
}

// Traces a ray for each of these images, through the model and its first `variants` variants. The whole team must call
// it.
ST_FN void trace_images(const Fit* f, IndexRange images, int variants, int want) {
  const int packs = packs_in(images);
  sum_planes(f, images, variants > 1 ? want : 0);
  ST_SHARE(n, 0, (variants + 1) * packs) {
    const int v = n / packs;
    const int i = images.first + n % packs * LANES;
    if (v == variants) {
      store_ends(f, i, images.end);
    } else if (want & WANT_HESSIAN) {
      store_variant_ends(f, v, i, images.end, WANT_BOTH);
    } else {
      store_variant_ends(f, v, i, images.end, WANT_DEFLECTION);
    }
  }
  team_sync();
}
