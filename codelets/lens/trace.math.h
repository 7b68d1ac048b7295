// Rays through several lens planes. docs/lensing.md has the formulas. Since the distance ratios factor, a ray needs
// only its place and its slope, however many planes lie behind it.

// An angle, and its derivatives by the position on the sky: xy is ∂x/∂θy.
typedef struct {
  real x, y, xx, xy, yx, yy;
} Bend;

typedef struct {
  Bend lag;    // The position on the sky less that in the next plane.
  Bend slope;  // The deflections so far, each times its plane's distance.
  Bend alpha;  // The deflections so far, each times its distance ratio for the source.
  real potential;
} Trace;

ST_FN Trace start_trace() {
  const real zero = ST_CONSTANT(0);
  const Bend none = {zero, zero, zero, zero, zero, zero};
  const Trace trace = {none, none, none, zero};
  return trace;
}

ST_FN void add_bend(Bend* sum, const Bend* part, real weight, int want) {
  sum->x = sum->x + weight * part->x;
  sum->y = sum->y + weight * part->y;
  if (!(want & WANT_HESSIAN)) return;
  sum->xx = sum->xx + weight * part->xx;
  sum->xy = sum->xy + weight * part->xy;
  sum->yx = sum->yx + weight * part->yx;
  sum->yy = sum->yy + weight * part->yy;
}

// A plane's deflection, and its Hessian times the ray's Jacobian, which is 1 less the lag's derivatives.
ST_FN Bend bend_of(const Lensing* sum, const Bend* lag) {
  const real xx = sum->kappa + sum->gamma1;
  const real yy = sum->kappa - sum->gamma1;
  const real xy = sum->gamma2;
  const Bend bend = {sum->alpha_x,
                     sum->alpha_y,
                     xx - xx * lag->xx - xy * lag->yx,
                     xy - xx * lag->xy - xy * lag->yy,
                     xy - xy * lag->xx - yy * lag->yx,
                     yy - xy * lag->xy - yy * lag->yy};
  return bend;
}

// Bends the rays by `sum`, the plane's halos at the rays' places, and takes each to the next plane or to its source.
ST_FN void cross_plane(Trace* trace, const Plane* plane, const Lensing* sum, real source, int want, int gives_time) {
  const real zero = ST_CONSTANT(0);
  const real behind = if_less(source, plane->nearness, plane->nearness - source, zero);
  const real ratio = if_less(source, ST_CONSTANT(-1e300), ST_CONSTANT(1), plane->distance * behind);
  const real to_next = plane->nearness - plane->next_nearness;
  const real drift = if_less(behind, to_next, behind, to_next);
  const Bend bend = bend_of(sum, &trace->lag);
  add_bend(&trace->alpha, &bend, ratio, want);
  add_bend(&trace->slope, &bend, plane->distance, want);
  add_bend(&trace->lag, &trace->slope, drift, want);
  if (!(want & WANT_POTENTIAL)) return;
  const real slope2 = trace->slope.x * trace->slope.x + trace->slope.y * trace->slope.y;
  const real term = gives_time ? ST_CONSTANT(0.5) * drift * slope2 - plane->distance * sum->potential
                               : plane->potential_weight * ratio * sum->potential;
  trace->potential = trace->potential + if_less(zero, ratio, term, zero);
}

ST_FN real traced_value(const Trace* trace, int map) {
  const Bend* alpha = &trace->alpha;
  const real half_of = ST_CONSTANT(0.5);
  const Lensing sum = {alpha->x,
                       alpha->y,
                       half_of * (alpha->xx + alpha->yy),
                       half_of * (alpha->xx - alpha->yy),
                       half_of * (alpha->xy + alpha->yx),
                       trace->potential};
  const real rotation = half_of * (alpha->yx - alpha->xy);
  if (map == MAP_ROTATION) return rotation;
  return map == MAP_MU ? magnification(determinant(&sum) + rotation * rotation) : map_value(&sum, map);
}
