// The Levenberg-Marquardt method within bounds, which takes a start to a peak. A team takes one start.

enum { SEARCH_MERIT, SEARCH_PROMISE, SEARCH_DAMPING, SEARCH_GROWTH, SEARCH_CALM, SEARCH_IS_KEPT, SEARCH_IS_DONE };
enum { SEARCH_PASSES = 3, SEARCH_CALM_STEPS = 4 };

// JᵀJ at the kept position, with the curvature of the Gaussian priors.
ST_FN ST_GLOBAL double* curvature_row(const Fit* f, int p) { return sampler_row(f, SAMPLER_ROWS + p); }
// The right-hand side follows a row's coefficients.
ST_FN ST_GLOBAL double* equation_row(const Fit* f, int p) { return curvature_row(f, f->shape->parameters + p); }
ST_FN ST_GLOBAL double* jacobian_row(const Fit* f, int p, int residual) {
  return equation_row(f, f->shape->parameters) + (3L * p + residual) * f->shape->stride;
}

// Keeps the position that was tried if it is better, and adapts the damping by the rule of Nielsen (1999).
ST_FN void judge_trial(const Fit* f, const SearchStep* step, ST_GLOBAL double* record) {
  ST_GLOBAL double* notes = sampler_row(f, NOTES);
  const bool is_first = step->iteration == 0;
  notes[SEARCH_IS_KEPT] = 0;
  if (!is_first && notes[SEARCH_IS_DONE] != 0) return;
  const Standing standing = standing_of(f);
  const double merit = standing.energy + (step->is_polish ? 0 : standing.prior) + step->lost_penalty * standing.lost;
  const double gain = is_first ? 0 : notes[SEARCH_MERIT] - merit;
  if (is_first || gain > 0) {
    const double fit = is_first || notes[SEARCH_PROMISE] <= 0 ? 0 : 2 * gain / notes[SEARCH_PROMISE] - 1;
    notes[SEARCH_DAMPING] =
        is_first ? step->damping : fmax(1e-3, notes[SEARCH_DAMPING] * fmax(0.2, 1 - fit * fit * fit));
    notes[SEARCH_CALM] = !is_first && gain < step->tolerance ? notes[SEARCH_CALM] + 1 : 0;
    notes[SEARCH_GROWTH] = 2;
    notes[SEARCH_MERIT] = merit;
    notes[SEARCH_IS_KEPT] = 1;
    write_record(f, &standing, record);
  } else {
    notes[SEARCH_DAMPING] *= notes[SEARCH_GROWTH];
    notes[SEARCH_GROWTH] *= 2;
  }
  const bool is_stuck = notes[SEARCH_DAMPING] > 1e9 || !is_number(notes[SEARCH_MERIT]);
  notes[SEARCH_IS_DONE] = is_stuck || (int)notes[SEARCH_CALM] >= SEARCH_CALM_STEPS ? 1 : 0;
  record[f->shape->parameters + RECORD_EFFORT] = step->iteration + 1;
}

ST_FN void keep_jacobian(const Fit* f, int p, int residual) {
  const FitParameter parameter = parameter_of(f, p);
  const double scale = value_slope(&parameter, sampler_row(f, POSITION)[p]) / parameter.step;
  ST_GLOBAL const double* changes = variant_row(f, parameter.variant, SLOPE_X + residual);
  ST_GLOBAL double* row = jacobian_row(f, p, residual);
  for (int i = 0; i < f->shape->stride; ++i)
    row[i] = i < f->shape->images && acts_on(f, p, &parameter, i) ? scale * changes[i] : 0;
}

ST_FN void keep_curvature(const Fit* f, const SearchStep* step, int p, int q) {
  const real zero = ST_CONSTANT(0);
  real sums[3] = {zero, zero, zero};
  for (int i = 0; i < f->shape->images; i += LANES) {
    ST_UNROLL for (int r = 0; r < 3; ++r) sums[r] =
        sums[r] + load_lanes(jacobian_row(f, p, r) + i) * load_lanes(jacobian_row(f, q, r) + i);
  }
  double sum = sum_of_lanes(sums[0] + sums[1] + sums[2]);
  if (p == q && !step->is_polish) {
    const FitParameter parameter = parameter_of(f, p);
    const double slope = parameter.inverse_sigma * value_slope(&parameter, sampler_row(f, POSITION)[p]);
    sum += slope * slope;
  }
  curvature_row(f, p)[q] = sum;
  curvature_row(f, q)[p] = sum;
}

// Returns x within its parameter's bounds.
ST_FN double bounded(const Fit* f, const SearchStep* step, int p, double x) {
  const FitParameter parameter = parameter_of(f, p);
  const double least = step->is_polish ? parameter.near_least : parameter.least;
  const double most = step->is_polish ? parameter.near_most : parameter.most;
  return x < least ? least : x > most ? most : x;
}

// The row MOMENTUM is 1 for a parameter that a bound holds, whose step in the row MOTION is then given.
ST_FN void set_equation(const Fit* f, int p) {
  const int count = f->shape->parameters;
  ST_GLOBAL const double* is_held = sampler_row(f, MOMENTUM);
  ST_GLOBAL double* row = equation_row(f, p);
  const double width = parameter_of(f, p).width;
  const double is_free = 1 - is_held[p];
  for (int q = 0; q < count; ++q) row[q] = is_free * curvature_row(f, p)[q];
  row[p] += is_held[p] != 0 ? 1 : sampler_row(f, NOTES)[SEARCH_DAMPING] / (width * width);
  row[count] = is_held[p] != 0 ? sampler_row(f, MOTION)[p] : -sampler_row(f, KEPT_FORCE)[p];
}

// Solves the equations by Gauss-Jordan elimination. Those of the free parameters are positive definite, so no pivoting
// is needed. The whole team must call it.
ST_FN void solve_step(const Fit* f, int count) {
  ST_SHARE(p, 0, count) set_equation(f, p);
  for (int k = 0; k < count; ++k) {
    team_sync();
    ST_GLOBAL const double* pivot = equation_row(f, k);
    ST_SHARE(p, 0, count) {
      if (p == k) continue;
      ST_GLOBAL double* row = equation_row(f, p);
      const double factor = row[k] / pivot[k];
      for (int q = k + 1; q <= count; ++q) row[q] -= factor * pivot[q];
    }
  }
  team_sync();
}

// Takes a parameter's step from the solved equations, and holds the parameter if the step would pass a bound.
ST_FN void limit_step(const Fit* f, const SearchStep* step, int p) {
  const double from = sampler_row(f, KEPT_POSITION)[p];
  const double wanted = from + equation_row(f, p)[f->shape->parameters] / equation_row(f, p)[p];
  const double allowed = bounded(f, step, p, is_number(wanted) ? wanted : from);
  if (allowed != wanted) sampler_row(f, MOMENTUM)[p] = 1;
  sampler_row(f, MOTION)[p] = allowed - from;
}

// Moves a parameter by its step, but keeps a core under its cut. Returns its part of the step's predicted gain.
ST_FN double take_step(const Fit* f, const SearchStep* step, int p) {
  const FitParameter parameter = parameter_of(f, p);
  ST_GLOBAL const double* from = sampler_row(f, KEPT_POSITION);
  ST_GLOBAL const double* motion = sampler_row(f, MOTION);
  double x = from[p] + motion[p];
  if (parameter.below >= 0) {
    const FitParameter cut = parameter_of(f, parameter.below);
    const double most = 0.999 * value_at(&cut, from[parameter.below] + motion[parameter.below]);
    if (value_at(&parameter, x) > most) x = coordinate_at(&parameter, most);
  }
  move_to(f, p, bounded(f, step, p, x));
  double bend = 0;
  for (int q = 0; q < f->shape->parameters; ++q) bend += curvature_row(f, p)[q] * motion[q];
  return -motion[p] * (sampler_row(f, KEPT_FORCE)[p] + bend / 2);
}

// Follows an evaluation with the Jacobian. It keeps the best position so far in the start's record, and moves the model
// to the next trial.
ST_KERNEL fit_search(FitShape shape, FitMethod method, SearchStep step, ST_GLOBAL const char* tables,
                     ST_GLOBAL double* work, ST_GLOBAL double* records) {
  const Fit f = fit_of(&shape, tables, work);
  const int count = shape.parameters;
  ST_GLOBAL double* notes = sampler_row(&f, NOTES);
  sum_images(&f, &method);
  ST_SHARE(p, 0, count) set_force(&f, p, step.is_polish ? 0 : 1);
  team_sync();
  if (team_thread() == 0) judge_trial(&f, &step, records + (long)team_x() * record_doubles(&shape));
  team_sync();

  const int kept = notes[SEARCH_IS_KEPT] != 0 ? count : 0;
  ST_SHARE(n, 0, 3 * kept) keep_jacobian(&f, n / 3, n % 3);
  ST_SHARE(p, 0, kept) {
    sampler_row(&f, KEPT_POSITION)[p] = sampler_row(&f, POSITION)[p];
    sampler_row(&f, KEPT_FORCE)[p] = sampler_row(&f, FORCE)[p];
  }
  team_sync();
  ST_SHARE(n, 0, kept * count) {
    if (n % count <= n / count) keep_curvature(&f, &step, n / count, n % count);
  }
  // A parameter starts as held if it lies on a bound, and the force points outwards.
  ST_SHARE(p, 0, count) {
    const double from = sampler_row(&f, KEPT_POSITION)[p];
    const double downhill = (sampler_row(&f, KEPT_FORCE)[p] > 0 ? -1 : 1) * parameter_of(&f, p).width;
    sampler_row(&f, MOMENTUM)[p] = bounded(&f, &step, p, from + downhill) == from ? 1 : 0;
    sampler_row(&f, MOTION)[p] = 0;
  }
  for (int pass = 0; pass < SEARCH_PASSES; ++pass) {
    team_sync();
    solve_step(&f, count);
    ST_SHARE(p, 0, count) limit_step(&f, &step, p);
  }
  team_sync();
  ST_SHARE(p, 0, count) sampler_row(&f, FORCE)[p] = take_step(&f, &step, p);
  team_sync();
  if (team_thread() == 0) {
    notes[SEARCH_PROMISE] = 0;
    for (int p = 0; p < count; ++p) notes[SEARCH_PROMISE] += sampler_row(&f, FORCE)[p];
  }
}

// Writes each start's curvature, as a square matrix.
ST_KERNEL fit_give_curvatures(FitShape shape, ST_GLOBAL const char* tables, ST_GLOBAL double* work,
                              ST_GLOBAL double* curvatures) {
  const Fit f = fit_of(&shape, tables, work);
  const int count = shape.parameters;
  ST_SHARE(n, 0, count * count)
  curvatures[(long)team_x() * count * count + n] = curvature_row(&f, n / count)[n % count];
}
