// Hamiltonian Monte Carlo with a dense metric, whose trajectories bounce off the priors' bounds. A team takes one
// chain.
//
// The force is only close to the gradient beside a fold. The chain is exact all the same, since a leapfrog with any
// force that depends on the position alone can be reversed and keeps volumes.

enum { CHAIN_START_ENERGY, CHAIN_HAS_DIVERGED, CHAIN_MOST_BOUNCES = 100 };

// Returns the energy of the images whose redshift is parameter p, which is infinite if one of them is lost.
ST_FN double redshift_energy(const Fit* f, const FitMethod* method, int p) {
  double energy = 0;
  for (int s = 0; s < f->shape->systems; ++s) {
    const FitSystem system = ST_TABLE(f, FitSystem, systems)[s];
    if (system.z.parameter != p) continue;
    for (int i = system.images.first; i < system.images.end; ++i)
      energy += is_lost(f, method, i) ? INFINITY : row_of(f, ENERGY)[i];
  }
  return energy;
}

// Makes parameter p's present coordinate the chain's. For a redshift, the row KEPT_FORCE keeps its images' energy.
ST_FN void keep_coordinate(const Fit* f, const FitMethod* method, int p) {
  sampler_row(f, KEPT_POSITION)[p] = sampler_row(f, POSITION)[p];
  if (parameter_of(f, p).redshift >= 0) sampler_row(f, KEPT_FORCE)[p] = redshift_energy(f, method, p);
}

// Moves POSITION with the velocity in MOTION for this long. Returns false if it bounces too often.
ST_FN bool drift(const Fit* f, ST_GLOBAL const double* metric, double duration) {
  const int count = f->shape->parameters;
  ST_GLOBAL const FitParameter* parameters = ST_TABLE(f, FitParameter, parameters);
  ST_GLOBAL double* x = sampler_row(f, POSITION);
  ST_GLOBAL double* velocity = sampler_row(f, MOTION);
  double left = duration;
  for (int bounces = 0; bounces < CHAIN_MOST_BOUNCES; ++bounces) {
    double time = left;
    int wall = -1;
    for (int p = 0; p < count; ++p) {
      const double room = (velocity[p] > 0 ? parameters[p].most : parameters[p].least) - x[p];
      if (fabs(room) >= time * fabs(velocity[p])) continue;
      time = fabs(room / velocity[p]);
      wall = p;
    }
    for (int p = 0; p < count; ++p)
      x[p] = fmin(fmax(x[p] + time * velocity[p], parameters[p].least), parameters[p].most);
    if (wall < 0) return true;
    left -= time;
    const double impulse = 2 * velocity[wall] / metric[wall * count + wall];
    sampler_row(f, MOMENTUM)[wall] -= impulse;
    for (int p = 0; p < count; ++p) velocity[p] -= impulse * metric[wall * count + p];
  }
  return false;
}

// Judges a trajectory by the Metropolis rule. Returns its probability of acceptance if no image were lost, since a lost
// image says nothing about the size of the steps.
ST_FN double land(const Fit* f, const FitMethod* method, const Standing* standing, ST_GLOBAL const double* chances) {
  ST_GLOBAL const double* notes = sampler_row(f, NOTES);
  if (notes[CHAIN_HAS_DIVERGED] != 0) return 0;
  double kinetic = 0;
  for (int p = 0; p < f->shape->parameters; ++p) kinetic += sampler_row(f, MOMENTUM)[p] * sampler_row(f, MOTION)[p] / 2;
  const double rise =
      standing->energy + standing->prior - notes[CHAIN_START_ENERGY] + kinetic - chances[CHANCE_KINETIC];
  for (int p = 0; rise < chances[CHANCE_RISE] && standing->lost == 0 && p < f->shape->parameters; ++p)
    keep_coordinate(f, method, p);
  return is_number(rise) ? exp(-fmax(rise, 0.0)) : 0;
}

// The part of a leap that one thread does. `draws` holds the chain's records, one for each trajectory.
ST_FN void steer(const Fit* f, const FitMethod* method, const Leap* leap, ST_GLOBAL const double* metric,
                 ST_GLOBAL const double* chances, ST_GLOBAL double* draws) {
  const int size = record_doubles(f->shape);
  ST_GLOBAL double* notes = sampler_row(f, NOTES);
  const Standing standing = standing_of(f);
  const double energy = standing.energy + standing.prior;
  if (leap->stage == LEAP_LAUNCH || leap->stage == LEAP_FINISH) {
    if (leap->trajectory > 0) write_record(f, &standing, draws + (long)(leap->trajectory - 1) * size);
    notes[CHAIN_START_ENERGY] = energy;
    notes[CHAIN_HAS_DIVERGED] = 0;
  }
  if (!(fabs(energy - notes[CHAIN_START_ENERGY]) < 1000)) notes[CHAIN_HAS_DIVERGED] = 1;
  if (leap->stage == LEAP_LAND) {
    draws[(long)leap->trajectory * size + f->shape->parameters + RECORD_EFFORT] = land(f, method, &standing, chances);
  } else if (leap->stage != LEAP_FINISH && notes[CHAIN_HAS_DIVERGED] == 0 && !drift(f, metric, chances[CHANCE_STEP])) {
    notes[CHAIN_HAS_DIVERGED] = 1;
  }
}

// Judges the last jump of a redshift, and returns the coordinate to evaluate next. A proposal is a draw of the prior,
// so the likelihood alone decides.
ST_FN double jump_redshift(const Fit* f, const FitMethod* method, const Leap* leap, ST_GLOBAL const double* chances,
                           int p) {
  const int redshift = parameter_of(f, p).redshift;
  if (redshift < 0) return sampler_row(f, KEPT_POSITION)[p];
  ST_GLOBAL const double* own = chances + (CHANCE_MOMENTUM + f->shape->parameters + 2 * redshift * leap->jumps);
  if (leap->stage == LEAP_JUMP &&
      redshift_energy(f, method, p) - sampler_row(f, KEPT_FORCE)[p] < own[2 * leap->jump - 1])
    keep_coordinate(f, method, p);
  return leap->jump < leap->jumps ? own[2L * leap->jump] : sampler_row(f, KEPT_POSITION)[p];
}

// Follows an evaluation, and moves the model to the place of the next. `metric` is the inverse of the mass matrix.
// `all_chances` and `all_draws` have a row for each chain and trajectory.
ST_KERNEL fit_leap(FitShape shape, FitMethod method, Leap leap, ST_GLOBAL const char* tables,
                   ST_GLOBAL const double* metric, ST_GLOBAL const double* all_chances, ST_GLOBAL double* work,
                   ST_GLOBAL double* all_draws) {
  const Fit f = fit_of(&shape, tables, work);
  const int count = shape.parameters;
  const long first_row = (long)team_x() * leap.trajectories;
  const int chance_row = leap.stage == LEAP_FINISH ? 0 : leap.trajectory;
  ST_GLOBAL const double* chances = all_chances + (first_row + chance_row) * chance_doubles(&shape, leap.jumps);
  ST_GLOBAL double* momentum = sampler_row(&f, MOMENTUM);
  const int moving = leap.stage == LEAP_JUMP ? 0 : count;
  sum_images(&f, &method);
  ST_SHARE(p, 0, moving) {
    set_force(&f, p, 1);
    if (leap.stage == LEAP_LAUNCH) keep_coordinate(&f, &method, p);
    const double before = leap.stage == LEAP_ON || leap.stage == LEAP_LAND ? momentum[p] : chances[CHANCE_MOMENTUM + p];
    momentum[p] = before - (leap.stage == LEAP_ON ? 1 : 0.5) * chances[CHANCE_STEP] * sampler_row(&f, FORCE)[p];
  }
  team_sync();
  ST_SHARE(p, 0, moving) {
    double velocity = 0;
    for (int q = 0; q < count; ++q) velocity += metric[q * count + p] * momentum[q];
    sampler_row(&f, MOTION)[p] = velocity;
  }
  team_sync();
  if (team_thread() == 0 && moving > 0)
    steer(&f, &method, &leap, metric, chances, all_draws + first_row * record_doubles(&shape));
  team_sync();
  // A trajectory that has diverged waits at its start for the other chains.
  ST_SHARE(p, 0, count) {
    const int row = sampler_row(&f, NOTES)[CHAIN_HAS_DIVERGED] != 0 ? KEPT_POSITION : POSITION;
    const bool has_landed = leap.stage == LEAP_LAND || leap.stage == LEAP_JUMP;
    move_to(&f, p, has_landed ? jump_redshift(&f, &method, &leap, chances, p) : sampler_row(&f, row)[p]);
  }
}
