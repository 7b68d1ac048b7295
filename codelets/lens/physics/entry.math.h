// Works out the constants of a `Halo` in double, whatever its `scalar` is. Its other members must be 0 at first.

// The limits below keep a halo's formulas from overflow and underflow, in floats and in doubles. Each limit changes
// a deflection by far less than that precision's tolerance.
// A smaller core is none, and a point this near a singular centre is at it.
ST_FN double least_radius() { return sizeof(scalar) == 8 ? 1e-30 : 1e-11; }
// A larger cut is none.
ST_FN double greatest_cut() { return sizeof(scalar) == 8 ? 1e18 : 1e10; }
// The axis u carries a factor k, so a round halo must not have a k of 0.
ST_FN double least_k2() { return sizeof(scalar) == 8 ? 1e-16 : 1e-8; }

// What a profile tells `set_axes`.
typedef struct {
  double amplitude, k;
  bool is_singular;
} EntryScale;

ST_FN EntryScale set_isothermal(Halo* entry, double amplitude, double e, double core, double cut, int want) {
  const double q2 = (1 - e) / (1 + e);
  const double q = sqrt(q2);
  const double flatness = 2 * e / (1 + e);
  const double k2 = flatness < least_k2() ? least_k2() : flatness;
  const double k = sqrt(k2);
  const double stretch = 2 / (1 + q);
  const bool is_cut = cut < greatest_cut();
  double inner = is_cut && cut < core ? cut : core;
  double outer = is_cut && cut > core ? cut : core;
  const double apart = 1e-5;
  if (is_cut && outer - inner < apart * cut) {
    const double mean = (inner + outer) / 2;
    inner = mean * (1 - apart);
    outer = mean * (1 + apart);
  }
  const double s = inner < least_radius() ? 0 : stretch * inner;
  const double s_outer = is_cut ? stretch * outer : s;
  // The fast path subtracts the two radii's terms. That is too rough if they are near, or if the halo is flat.
  const bool is_plain = s > 0 && s_outer > 3 * s && q2 > (sizeof(scalar) == 8 ? 0.02 : 0.2);
  entry->shape = !is_cut ? SHAPE_PIEMD : is_plain ? SHAPE_PLAIN_DPIE : SHAPE_DPIE;
  entry->uu_weight = q2 / k2;
  entry->vv_weight = 1;
  entry->uv_weight = -2 / k;
  entry->core2 = q2 * s * s;
  entry->w2_gap = q2 * (s_outer - s) * (s_outer + s);
  entry->s = s;
  entry->e_offset = q2 * s / k;
  entry->s_gap = s_outer - s;
  entry->e_gap_slope = k / q2;
  entry->e_gap_offset = k * (s_outer - s);
  entry->s_outer = s_outer;
  if (want & WANT_POTENTIAL) {
    // Below this radius, a term s·ln(r/s) is nothing, and its argument could overflow.
    const double least_for_log = sizeof(scalar) == 8 ? 1e-20 : 1e-8;
    const double log_radius = (1 + q) * s_outer;
    entry->q_s_outer = q * s_outer;
    entry->log_scale = s_outer > least_for_log ? 1 / (log_radius * log_radius) : 0;
    entry->log_ratio = s > least_for_log ? 2 * log1p((s_outer - s) / s) : 0;
  }
  const EntryScale scale = {amplitude * stretch * q * (is_cut ? cut / (outer - inner) : 1), k, s == 0};
  return scale;
}

// `shape` is SHAPE_DPIE for a PIEMD too, whose cut is infinite. For an NFW halo, `core` is the scale radius.
ST_FN EntryScale set_profile(Halo* entry, int shape, double amplitude, double e, double core, double cut, double kappa,
                             double gamma, int want) {
  if (shape == SHAPE_DPIE) return set_isothermal(entry, amplitude, e, core, cut, want);
  const double stretch = shape == SHAPE_NFW ? e : shape == SHAPE_SIE ? e / 3 : 0;
  entry->shape = shape;
  entry->uu_weight = shape == SHAPE_SHEET ? kappa + gamma : 1 - stretch;
  entry->vv_weight = shape == SHAPE_SHEET ? kappa - gamma : 1 + stretch;
  if (shape == SHAPE_NFW) {
    entry->s = core;
    entry->inverse_s = 1 / core;
  }
  const EntryScale scale = {amplitude, 1, shape != SHAPE_SHEET};
  return scale;
}

// How one axis of a grid lies against a halo's centre. If the coordinates are angles, `pixel` is the centre itself,
// the offset is 0 and the step is 1.
typedef struct {
  double pixel;          // The pixel nearest the centre.
  double offset_arcsec;  // That pixel's offset from the centre.
  double step_arcsec;
} Anchor;

// `c` and `s` are the cosine and sine of the halo's angle.
ST_FN void set_axes(Halo* entry, EntryScale scale, double c, double s, Anchor x, Anchor y) {
  const double k = scale.k;
  const double inverse_k = 1 / k;
  entry->i0 = x.pixel;
  entry->j0 = y.pixel;
  entry->u_i = k * c * x.step_arcsec;
  entry->u_j = k * s * y.step_arcsec;
  entry->u0 = k * (c * x.offset_arcsec + s * y.offset_arcsec);
  entry->v_i = -s * x.step_arcsec;
  entry->v_j = c * y.step_arcsec;
  entry->v0 = c * y.offset_arcsec - s * x.offset_arcsec;
  entry->inverse_k = inverse_k;
  entry->alpha_cos = scale.amplitude * c * inverse_k;
  entry->alpha_sin = scale.amplitude * s * inverse_k;
  entry->half_amplitude = scale.amplitude / 2;
  entry->gamma_cos = scale.amplitude / 2 * (c * c - s * s);
  entry->gamma_sin = scale.amplitude * c * s;
  entry->centre2 = scale.is_singular ? least_radius() * least_radius() : -1;
}
