// What goes into and comes out of a model's workspace. These kernels take a team for each model.

// Gives each model the values in its row of `rows`.
ST_KERNEL fit_take_values(FitShape shape, ST_GLOBAL const double* rows, ST_GLOBAL const char* tables,
                          ST_GLOBAL double* work) {
  const Fit f = fit_of(&shape, tables, work);
  ST_SHARE(p, 0, shape.parameters) values_of(&f)[p] = rows[(long)team_x() * shape.parameters + p];
}

// Writes a FitScore for each model, followed by its gradient if it has one. `with_images` is 0 or 1.
ST_KERNEL fit_give_scores(FitShape shape, FitMethod method, int with_images, ST_GLOBAL const char* tables,
                          ST_GLOBAL double* work, ST_GLOBAL double* scores, ST_GLOBAL ImageScore* images) {
  const Fit f = fit_of(&shape, tables, work);
  sum_images(&f, &method);
  const int count = SCORE_DOUBLES + (method.slopes == SLOPES_NONE ? 0 : shape.parameters);
  ST_SHARE(n, 0, count) {
    scores[(long)team_x() * count + n] =
        n < SCORE_DOUBLES ? f.work[f.at.score + n] : gradient_of(&f)[n - SCORE_DOUBLES];
  }
  ST_SHARE(i, 0, with_images * shape.images) {
    const Pair offset = offset_of_image(&f, i);
    const ImageScore image = {row_of(&f, CHI2)[i],
                              method.in_image_plane ? row_of(&f, AT_X)[i] - seen_value(&f, SEEN_X, i) : NAN,
                              method.in_image_plane ? row_of(&f, AT_Y)[i] - seen_value(&f, SEEN_Y, i) : NAN,
                              offset.x,
                              offset.y,
                              is_lost(&f, &method, i) ? IMAGE_LOST : status_of(&f, i),
                              (int)row_of(&f, SHARES_WITH)[i]};
    images[(long)team_x() * shape.images + i] = image;
  }
}

// The rest of this file serves both samplers.

ST_FN void move_to(const Fit* f, int p, double x) {
  const FitParameter parameter = parameter_of(f, p);
  sampler_row(f, POSITION)[p] = x;
  values_of(f)[p] = value_at(&parameter, x);
}

// Moves each model to the coordinates in its record.
ST_KERNEL fit_take_records(FitShape shape, ST_GLOBAL const double* records, ST_GLOBAL const char* tables,
                           ST_GLOBAL double* work) {
  const Fit f = fit_of(&shape, tables, work);
  ST_SHARE(p, 0, shape.parameters) move_to(&f, p, records[(long)team_x() * record_doubles(&shape) + p]);
}

// Sets the energy of a parameter's prior, and the derivative of the whole energy by its coordinate. `prior_weight` is 1
// for the posterior, and 0 for the likelihood.
ST_FN void set_force(const Fit* f, int p, double prior_weight) {
  const FitParameter parameter = parameter_of(f, p);
  const double x = sampler_row(f, POSITION)[p];
  const double by_value = gradient_of(f)[p] + prior_weight * prior_sigmas(&parameter, x) * parameter.inverse_sigma;
  sampler_row(f, FORCE)[p] = by_value * value_slope(&parameter, x) - prior_weight * slope_growth(&parameter, x);
  sampler_row(f, PRIOR_ENERGY)[p] = prior_energy(&parameter, x);
}

// What is known of the model at POSITION, in the order of a record.
typedef struct {
  double chi2, energy, prior, lost;
} Standing;

// A core that is not below its cut counts as a lost image does.
ST_FN Standing standing_of(const Fit* f) {
  const FitScore score = *score_of(f);
  Standing standing = {score.chi2, score.energy, 0, score.lost};
  for (int p = 0; p < f->shape->parameters; ++p) {
    const int below = parameter_of(f, p).below;
    standing.prior += sampler_row(f, PRIOR_ENERGY)[p];
    standing.lost += below >= 0 && values_of(f)[p] >= values_of(f)[below] ? 1 : 0;
  }
  return standing;
}

ST_FN void write_record(const Fit* f, const Standing* standing, ST_GLOBAL double* record) {
  const int count = f->shape->parameters;
  for (int p = 0; p < count; ++p) record[p] = sampler_row(f, POSITION)[p];
  record[count + RECORD_CHI2] = standing->chi2;
  record[count + RECORD_ENERGY] = standing->energy;
  record[count + RECORD_PRIOR] = standing->prior;
  record[count + RECORD_LOST] = standing->lost;
}
