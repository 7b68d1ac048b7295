// Each image's residuals and their derivatives, and a model's sums of them.

// Two predicted images nearer than this many arcsec are one.
ST_CONSTEXPR double shared_within = 0.01;

ST_FN int image_shared_with(const Fit* f, int i) {
  const IndexRange images = system_of_image(f, i).images;
  for (int other = images.first; other < images.end; ++other) {
    const Pair gap = {row_of(f, AT_X)[other] - row_of(f, AT_X)[i], row_of(f, AT_Y)[other] - row_of(f, AT_Y)[i]};
    if (other != i && length2(gap) < shared_within * shared_within) return other;
  }
  return -1;
}

// A typical fold parts two images by s arcsec if their source lies this many arcsec times s² inside it.
ST_CONSTEXPR double fold_depth = 0.003;

ST_FN void add_split(const Fit* f, double split, int i) {
  const int other = (int)row_of(f, SHARES_WITH)[i];
  set_pair(f, SPLIT_X, i, 0, 0);
  if (other < 0) return;
  const Pair gap = {seen_value(f, SEEN_X, other) - seen_value(f, SEEN_X, i),
                    seen_value(f, SEEN_Y, other) - seen_value(f, SEEN_Y, i)};
  const double scale = split / (fold_depth * fmin(length2(gap), 25.0) + 1e-4);
  const Pair offset = offset_of_image(f, i);
  const double length = sqrt(length2(offset)) + 1e-300;
  row_of(f, RESIDUAL_PULL)[i] += scale * length;
  set_pair(f, SPLIT_X, i, scale * offset.x / length, scale * offset.y / length);
}

// Sets the residuals of a predicted image, and their derivatives by the ray's miss.
ST_FN void set_image_residuals(const Fit* f, const FitMethod* method, int i, double weight) {
  const Pair at = pair_at(f, AT_X, i);
  set_pair(f, RESIDUAL_X, i, weight * (at.x - seen_value(f, SEEN_X, i)), weight * (at.y - seen_value(f, SEEN_Y, i)));
  row_of(f, SHARES_WITH)[i] = image_shared_with(f, i);

  const Pair miss = pair_at(f, MISS_X, i);
  const double d = row_of(f, SEEN_D)[i] + 1e-6;
  const double length = sqrt(length2(miss));
  const bool is_pulled = length > method->pull_from * d;
  const double pull = is_pulled ? weight * method->pull / d : 0;
  const double along = is_pulled ? pull / length : 0;
  row_of(f, RESIDUAL_PULL)[i] = pull * (length - method->pull_from * d);
  set_pair(f, PULL_X, i, along * miss.x, along * miss.y);
  if (method->split > 0) add_split(f, method->split, i);
  if (method->slopes == SLOPES_NONE) return;

  // At a fold, the image follows only the part of the miss that the lens does not squeeze to nothing.
  const double softening = status_of(f, i) == IMAGE_FOUND ? method->softening : fmax(method->softening, 0.3);
  const Matrix a = matrix_at(f, END_XX, i);
  const double least_stretch = softening * softening * row_of(f, SEEN_STRETCH)[i];
  const double stretch = determinant_of(a) * determinant_of(a) / norm2(a);
  const Matrix gain = damped_inverse(a, fmax(least_stretch - stretch, 0.0));
  const Matrix weighted = {weight * gain.xx, weight * gain.xy, weight * gain.yx, weight * gain.yy};
  set_matrix(f, GAIN_XX, i, weighted);
}

ST_FN void set_source_residuals(const Fit* f, int i, double weight) {
  const Matrix gain = {weight, 0, 0, weight};
  const Pair offset = offset_of_image(f, i);
  set_pair(f, RESIDUAL_X, i, -weight * offset.x, -weight * offset.y);
  set_matrix(f, GAIN_XX, i, gain);
  set_pair(f, PULL_X, i, 0, 0);
  row_of(f, RESIDUAL_PULL)[i] = 0;
  row_of(f, SHARES_WITH)[i] = -1;
  row_of(f, STATUS)[i] = IMAGE_FOUND;
}

ST_FN void set_residuals(const Fit* f, const FitMethod* method, int i) {
  const double variance = variant_row(f, 0, VARIANCE)[i];
  if (method->in_image_plane) {
    set_image_residuals(f, method, i, 1 / sqrt(variance));
  } else {
    set_source_residuals(f, i, 1 / sqrt(variance));
  }
  const double chi2 = length2(pair_at(f, RESIDUAL_X, i));
  const double pull = row_of(f, RESIDUAL_PULL)[i];
  set_pair(f, CHI2, i, chi2, (chi2 + pull * pull) / 2 + log(2 * half_turn * variance));
}

ST_FN real change_of(const Fit* f, int v, int row, int i) {
  return load_lanes(variant_row(f, v, row) + i) - load_lanes(variant_row(f, 0, row) + i);
}
ST_FN real dot_rows(const Fit* f, int first_row, int i, real x, real y) {
  return load_lanes(row_of(f, first_row) + i) * x + load_lanes(row_of(f, first_row + 1) + i) * y;
}

// Stores by how much variant v changes the residuals and the energies of the images from `i`.
ST_FN void set_slopes(const Fit* f, const FitMethod* method, int v, int i) {
  const real miss_x = change_of(f, v, SOURCE_X, i) - change_of(f, v, BETA_X, i);
  const real miss_y = change_of(f, v, SOURCE_Y, i) - change_of(f, v, BETA_Y, i);
  real x = dot_rows(f, GAIN_XX, i, miss_x, miss_y);
  real y = dot_rows(f, GAIN_YX, i, miss_x, miss_y);
  real pull = dot_rows(f, PULL_X, i, miss_x, miss_y);
  if (method->split > 0)
    pull = pull + dot_rows(f, SPLIT_X, i, change_of(f, v, OFFSET_X, i), change_of(f, v, OFFSET_Y, i));
  real energy = load_lanes(row_of(f, RESIDUAL_PULL) + i) * pull;
  if (method->variance != VARIANCE_GIVEN) {
    const real growth = change_of(f, v, VARIANCE, i) * inverse(load_lanes(variant_row(f, 0, VARIANCE) + i));
    x = x - ST_CONSTANT(0.5) * growth * load_lanes(row_of(f, RESIDUAL_X) + i);
    y = y - ST_CONSTANT(0.5) * growth * load_lanes(row_of(f, RESIDUAL_Y) + i);
    energy = energy + growth;
  }
  store_lanes(energy + dot_rows(f, RESIDUAL_X, i, x, y), variant_row(f, v, SLOPE_ENERGY) + i);
  if (method->slopes != SLOPES_JACOBIAN) return;
  store_lanes(x, variant_row(f, v, SLOPE_X) + i);
  store_lanes(y, variant_row(f, v, SLOPE_Y) + i);
  store_lanes(pull, variant_row(f, v, SLOPE_PULL) + i);
}

// Takes a team for each model and batch. A predicted image moves by A⁻¹ times the change of its ray's miss, so its
// derivatives need only one more pass over the halos, and none through the descent.
ST_KERNEL fit_residuals(FitShape shape, FitMethod method, ST_GLOBAL const char* tables, ST_GLOBAL double* work) {
  const Fit f = fit_of(&shape, tables, work);
  const IndexRange images = batch_of(&f).images;
  const int variants = variants_for(&f, &method);
  IndexRange predicted = images;
  if (!method.in_image_plane || method.slopes == SLOPES_NONE) predicted.end = predicted.first;
  ST_SHARE(i, predicted.first, predicted.end) set_ray(&f, i, i, row_of(&f, AT_X)[i], row_of(&f, AT_Y)[i]);
  trace_images(&f, predicted, variants, WANT_DEFLECTION);
  ST_SHARE(i, images.first, images.end) set_residuals(&f, &method, i);
  team_sync();
  const int packs = packs_in(images);
  ST_SHARE(n, packs, variants * packs) set_slopes(&f, &method, n / packs, images.first + n % packs * LANES);
}

// Whether parameter p acts on image i through its variant.
ST_FN bool acts_on(const Fit* f, int p, const FitParameter* parameter, int i) {
  return parameter->redshift < 0 || system_of_image(f, i).z.parameter == p;
}

ST_FN bool is_lost(const Fit* f, const FitMethod* method, int i) {
  return status_of(f, i) == IMAGE_LOST || (method->is_distinct && row_of(f, SHARES_WITH)[i] >= 0) ||
         !is_number(row_of(f, ENERGY)[i]);
}

ST_FN void set_score(const Fit* f, const FitMethod* method) {
  FitScore score = {0, 0, 0, 0};
  for (int i = 0; i < f->shape->images; ++i) {
    score.chi2 += row_of(f, CHI2)[i];
    score.energy += row_of(f, ENERGY)[i];
    score.lost += is_lost(f, method, i) ? 1 : 0;
    score.shared += row_of(f, SHARES_WITH)[i] >= 0 ? 1 : 0;
  }
  *score_of(f) = score;
}

ST_FN void set_gradient(const Fit* f, int p) {
  const FitParameter parameter = parameter_of(f, p);
  ST_GLOBAL const double* changes = variant_row(f, parameter.variant, SLOPE_ENERGY);
  double sum = 0;
  for (int i = 0; i < f->shape->images; ++i) sum += acts_on(f, p, &parameter, i) ? changes[i] : 0;
  gradient_of(f)[p] = sum / parameter.step;
}

// Sums the score and the gradient of the team's model. The whole team must call it.
ST_FN void sum_images(const Fit* f, const FitMethod* method) {
  if (team_thread() == THREADS - 1) set_score(f, method);
  ST_SHARE(p, 0, method->slopes == SLOPES_NONE ? 0 : f->shape->parameters) set_gradient(f, p);
  team_sync();
}
