// The sources of the observed images, and the descent from each observed image to the predicted one.
// docs/lens-fit.md has the formulas. These kernels take a team for each model and batch.

typedef struct {
  double x, y;
} Pair;

typedef struct {
  double xx, xy, yx, yy;
} Matrix;

ST_FN Pair pair_at(const Fit* f, int first_row, int i) {
  const Pair pair = {row_of(f, first_row)[i], row_of(f, first_row + 1)[i]};
  return pair;
}
ST_FN void set_pair(const Fit* f, int first_row, int i, double x, double y) {
  row_of(f, first_row)[i] = x;
  row_of(f, first_row + 1)[i] = y;
}
ST_FN Matrix matrix_at(const Fit* f, int first_row, int i) {
  const Matrix a = {row_of(f, first_row)[i], row_of(f, first_row + 1)[i], row_of(f, first_row + 2)[i],
                    row_of(f, first_row + 3)[i]};
  return a;
}
ST_FN void set_matrix(const Fit* f, int first_row, int i, Matrix a) {
  set_pair(f, first_row, i, a.xx, a.xy);
  set_pair(f, first_row + 2, i, a.yx, a.yy);
}
ST_FN Pair offset_of_image(const Fit* f, int i) {
  const Pair offset = {variant_row(f, 0, OFFSET_X)[i], variant_row(f, 0, OFFSET_Y)[i]};
  return offset;
}
ST_FN int status_of(const Fit* f, int i) { return (int)row_of(f, STATUS)[i]; }
ST_FN double length2(Pair p) { return p.x * p.x + p.y * p.y; }
ST_FN double determinant_of(Matrix a) { return a.xx * a.yy - a.xy * a.yx; }
ST_FN double norm2(Matrix a) { return a.xx * a.xx + a.xy * a.xy + a.yx * a.yx + a.yy * a.yy; }
ST_FN Pair times(Matrix a, Pair p) {
  const Pair product = {a.xx * p.x + a.xy * p.y, a.yx * p.x + a.yy * p.y};
  return product;
}

// Returns (AᵀA + λ)⁻¹Aᵀ, in a form that keeps its digits where A is nearly singular.
ST_FN Matrix damped_inverse(Matrix a, double damping) {
  const double det = determinant_of(a);
  const double scale = 1 / (det * det + damping * (norm2(a) + damping) + 1e-300);
  const Matrix damped = {scale * (det * a.yy + damping * a.xx), scale * (damping * a.yx - det * a.xy),
                         scale * (damping * a.xy - det * a.yx), scale * (det * a.xx + damping * a.yy)};
  return damped;
}

ST_FN bool needs_determinants(const FitMethod* method) {
  return method->weights != WEIGHTS_EQUAL || method->variance != VARIANCE_GIVEN;
}

// Gives each image of a system its source and its variance, in one variant.
ST_FN void set_barycentre(const Fit* f, const FitMethod* method, int v, IndexRange images) {
  ST_GLOBAL const double* d = variant_row(f, v, DETERMINANT);
  double x = 0;
  double y = 0;
  double weights = 0;
  double all_d = 0;
  for (int i = images.first; i < images.end; ++i) {
    const double weight =
        method->weights == WEIGHTS_EQUAL ? 1 : 1 / (method->weights == WEIGHTS_MU ? d[i] : sqrt(d[i]));
    x += weight * variant_row(f, v, BETA_X)[i];
    y += weight * variant_row(f, v, BETA_Y)[i];
    weights += weight;
    all_d += method->variance == VARIANCE_BY_SYSTEM ? d[i] : 0;
  }
  const double share = 1 / weights;
  for (int i = images.first; i < images.end; ++i) {
    variant_row(f, v, SOURCE_X)[i] = x * share;
    variant_row(f, v, SOURCE_Y)[i] = y * share;
    if (v == 0 || method->split > 0) {
      variant_row(f, v, OFFSET_X)[i] = variant_row(f, v, BETA_X)[i] - x * share;
      variant_row(f, v, OFFSET_Y)[i] = variant_row(f, v, BETA_Y)[i] - y * share;
    }
    if (v > 0 && method->variance == VARIANCE_GIVEN) continue;
    const double factor = method->variance == VARIANCE_BY_IMAGE    ? d[i]
                          : method->variance == VARIANCE_BY_SYSTEM ? all_d / (images.end - images.first)
                                                                   : 1;
    variant_row(f, v, VARIANCE)[i] = factor * seen_value(f, SEEN_VARIANCE, i);
  }
}

ST_KERNEL fit_sources(FitShape shape, FitMethod method, ST_GLOBAL const char* tables, ST_GLOBAL double* work) {
  const Fit f = fit_of(&shape, tables, work);
  const Batch batch = batch_of(&f);
  const int variants = variants_for(&f, &method);
  ST_SHARE(i, batch.images.first, batch.images.end)
  set_ray(&f, i, i, seen_value(&f, SEEN_X, i), seen_value(&f, SEEN_Y, i));
  trace_images(&f, batch.images, variants, needs_determinants(&method) ? WANT_BOTH : WANT_DEFLECTION);
  const int systems = batch.systems.end - batch.systems.first;
  ST_SHARE(n, 0, variants * systems) {
    set_barycentre(&f, &method, n / systems,
                   ST_TABLE(&f, FitSystem, systems)[batch.systems.first + n % systems].images);
  }
  ST_SHARE(i, batch.images.first, batch.images.end) {
    const Matrix a = matrix_at(&f, END_XX, i);
    const double d = fabs(determinant_of(a));
    set_pair(&f, SEEN_D, i, d, d * d / norm2(a));
  }
}

enum { IMAGE_DESCENDING = IMAGE_LOST + 1 };

// A ray may miss its source by this many arcsec times d, where there is no exact image.
ST_CONSTEXPR double fold_tolerance = 0.1;

// Judges a ray that was tried for image i, and then sets the image's next trial or its final status.
ST_FN void descend(const Fit* f, int ray, int i, int trials) {
  const Pair end = pair_at(f, END_X, ray);
  const Pair tried = {variant_row(f, 0, SOURCE_X)[i] - end.x, variant_row(f, 0, SOURCE_Y)[i] - end.y};
  double damping = trials == 0 ? 0 : row_of(f, DAMPING)[i];
  if (trials == 0 || length2(tried) < length2(pair_at(f, MISS_X, i))) {
    set_pair(f, AT_X, i, row_of(f, RAY_X)[ray], row_of(f, RAY_Y)[ray]);
    set_pair(f, MISS_X, i, tried.x, tried.y);
    set_matrix(f, AT_XX, i, matrix_at(f, END_XX, ray));
    damping /= 4;
  } else {
    damping = fmax(4 * damping, 1e-4);
  }
  row_of(f, DAMPING)[i] = damping;

  const Pair at = pair_at(f, AT_X, i);
  const Pair miss = pair_at(f, MISS_X, i);
  const Matrix a = matrix_at(f, AT_XX, i);
  const Pair newton = times(damped_inverse(a, 0), miss);
  // Newton's method squares the error, so a step this short needs no trial.
  if (length2(newton) < 1e-3 * 1e-3 && determinant_of(a) != 0) {
    set_pair(f, AT_X, i, at.x + newton.x, at.y + newton.y);
    set_pair(f, MISS_X, i, 0, 0);
    row_of(f, STATUS)[i] = IMAGE_FOUND;
    return;
  }
  const Pair step = damping == 0 ? newton : times(damped_inverse(a, damping), miss);
  const double length = sqrt(length2(step));
  if (length >= 1e-6 && trials < FIT_MOST_TRIALS) {
    const double share = length > 1 ? 1 / length : 1;
    set_pair(f, TRY_X, i, at.x + share * step.x, at.y + share * step.y);
    row_of(f, STATUS)[i] = IMAGE_DESCENDING;
  } else {
    row_of(f, STATUS)[i] = sqrt(length2(miss)) < fold_tolerance * row_of(f, SEEN_D)[i] ? IMAGE_AT_FOLD : IMAGE_LOST;
  }
}

// Packs the trials of the images that are still descending into the first rays, and returns the end of those.
ST_FN int pack_trials(const Fit* f, IndexRange images) {
  int end = images.first;
  for (int i = images.first; i < images.end; ++i) {
    if (status_of(f, i) == IMAGE_DESCENDING) set_ray(f, end++, i, row_of(f, TRY_X)[i], row_of(f, TRY_Y)[i]);
  }
  return end;
}

// Follows `fit_sources`, for a likelihood in the image plane.
ST_KERNEL fit_images(FitShape shape, ST_GLOBAL const char* tables, ST_GLOBAL double* work) {
  ST_SHARED int end_of_rays;
  const Fit f = fit_of(&shape, tables, work);
  const IndexRange images = batch_of(&f).images;
  IndexRange rays = images;
  for (int trials = 0; rays.end > rays.first; ++trials) {
    ST_SHARE(ray, rays.first, rays.end) descend(&f, ray, (int)row_of(&f, RAY_IMAGE)[ray], trials);
    team_sync();
    if (team_thread() == 0) end_of_rays = pack_trials(&f, images);
    team_sync();
    rays.end = end_of_rays;
    sum_planes(&f, rays, 0);
    ST_SHARE(n, 0, packs_in(rays)) store_ends(&f, rays.first + n * LANES, rays.end);
    team_sync();
  }
}
