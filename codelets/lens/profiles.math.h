// The lensing potential of each profile, with its first and second derivatives. docs/lensing.md has the formulas.
// `want` is a set of WANT_ bits, and WANT_POTENTIAL comes with WANT_DEFLECTION. WANT_EXACT keeps the arcs to 1e-12,
// for solving the lens equation and for tracing through several planes.

// On the sky these mean what they say. On a halo's own axes they lack its amplitude, and all but the deflection are
// doubled: kappa is ψuu + ψvv, gamma1 is ψuu − ψvv, gamma2 is 2ψuv, and potential is 2ψ.
typedef struct {
  real alpha_x, alpha_y, kappa, gamma1, gamma2, potential;
} Lensing;

ST_FN Lensing no_lensing() {
  const real zero = ST_CONSTANT(0);
  const Lensing none = {zero, zero, zero, zero, zero, zero};
  return none;
}

ST_FN void add_weighted(Lensing* sum, const Lensing* part, real weight, int want) {
  if (want & WANT_DEFLECTION) {
    sum->alpha_x = sum->alpha_x + weight * part->alpha_x;
    sum->alpha_y = sum->alpha_y + weight * part->alpha_y;
  }
  if (want & WANT_HESSIAN) {
    sum->kappa = sum->kappa + weight * part->kappa;
    sum->gamma1 = sum->gamma1 + weight * part->gamma1;
    sum->gamma2 = sum->gamma2 + weight * part->gamma2;
  }
  if (want & WANT_POTENTIAL) sum->potential = sum->potential + weight * part->potential;
}

// Turns a halo's own values to the sky's axes, and adds them.
ST_FN void add_turned(Lensing* sum, const Halo* h, const Lensing* own, int want) {
  if (want & WANT_DEFLECTION) {
    sum->alpha_x = sum->alpha_x + h->alpha_cos * own->alpha_x - h->alpha_sin * own->alpha_y;
    sum->alpha_y = sum->alpha_y + h->alpha_sin * own->alpha_x + h->alpha_cos * own->alpha_y;
  }
  if (want & WANT_HESSIAN) {
    sum->kappa = sum->kappa + h->half_amplitude * own->kappa;
    sum->gamma1 = sum->gamma1 + h->gamma_cos * own->gamma1 - h->gamma_sin * own->gamma2;
    sum->gamma2 = sum->gamma2 + h->gamma_sin * own->gamma1 + h->gamma_cos * own->gamma2;
  }
  if (want & WANT_POTENTIAL) sum->potential = sum->potential + h->half_amplitude * own->potential;
}

// T(z) = atan(√z)/√z, for either sign of z, from polynomials through Chebyshev nodes with T(0) = 1. The three lengths
// serve ever wider ranges of |z|, and are good to 6e-11 in double and 5e-7 in float.
ST_FN scalar short_range() { return sizeof(scalar) == 8 ? ST_CONSTANT(0.001) : ST_CONSTANT(0.0015); }
ST_FN real short_series(real z) {
  if (sizeof(scalar) == 4) return ST_CONSTANT(1) + z * ST_CONSTANT(-0.33333333);
  return ST_CONSTANT(1) + z * (ST_CONSTANT(-0.33333344047624161) + z * ST_CONSTANT(0.2000000833333766));
}
ST_FN scalar middle_range() { return sizeof(scalar) == 8 ? ST_CONSTANT(0.025) : ST_CONSTANT(0.05); }
ST_FN real middle_series(real z) {
  real p;
  if (sizeof(scalar) == 4) {
    p = ST_CONSTANT(0.2002086) + z * ST_CONSTANT(-0.14302783);
    p = ST_CONSTANT(-0.33333333) + z * p;
  } else {
    p = ST_CONSTANT(-0.14292819815156406) + z * ST_CONSTANT(0.11117123600101421);
    p = ST_CONSTANT(0.19999999060436327) + z * p;
    p = ST_CONSTANT(-0.33333332222967123) + z * p;
  }
  return ST_CONSTANT(1) + z * p;
}
ST_FN scalar long_range() { return ST_CONSTANT(0.25); }
ST_FN real long_series(real z) {
  real p;
  if (sizeof(scalar) == 4) {
    p = ST_CONSTANT(-0.098677519) + z * ST_CONSTANT(0.083788685);
    p = ST_CONSTANT(0.11089241) + z * p;
    p = ST_CONSTANT(-0.1426098) + z * p;
    p = ST_CONSTANT(0.20000172) + z * p;
    p = ST_CONSTANT(-0.33333528) + z * p;
  } else {
    p = ST_CONSTANT(-0.060858895493637705) + z * ST_CONSTANT(0.055197019422442843);
    p = ST_CONSTANT(0.058335236484645643) + z * p;
    p = ST_CONSTANT(-0.066136719865609046) + z * p;
    p = ST_CONSTANT(0.076936617172664464) + z * p;
    p = ST_CONSTANT(-0.09092378384162541) + z * p;
    p = ST_CONSTANT(0.11111095893617286) + z * p;
    p = ST_CONSTANT(-0.14285697774073282) + z * p;
    p = ST_CONSTANT(0.20000000047683504) + z * p;
    p = ST_CONSTANT(-0.333333333850704) + z * p;
  }
  return ST_CONSTANT(1) + z * p;
}

// (1 − T(z))/z = Σ (−z)ⁿ/(2n + 3), up to an n of 13 at most. The loop has a fixed length, because NVIDIA's OpenCL is
// otherwise a third slower.
ST_FN real taylor_rest(real z, int last) {
  real sum = ST_CONSTANT(0);
  ST_UNROLL for (int n = 13; n >= 0; --n) {
    const scalar coefficient = ST_CONSTANT(1) / ST_CONSTANT(2 * n + 3);
    if (n == last) sum = coefficient;
    if (n < last) sum = coefficient - z * sum;
  }
  return sum;
}

ST_FN void taylor_arcs(Lensing* own, real tu, real tv, int last) {
  own->alpha_x = tu - tu * (tu * tu) * taylor_rest(tu * tu, last);
  own->alpha_y = tv + tv * (tv * tv) * taylor_rest(-(tv * tv), last);
}

// Sets the deflection to atan(tu) and atanh(tv), if all are small enough for a series. Most pairs are.
ST_FN bool narrow_arcs(Lensing* own, real tu, real tv, int want) {
  const real zu = tu * tu;
  const real zv = tv * tv;
  if (want & WANT_EXACT) {
    if (all_below(zu, zv, ST_CONSTANT(0.005))) {
      taylor_arcs(own, tu, tv, 3);
    } else if (all_below(zu, zv, ST_CONSTANT(0.04))) {
      taylor_arcs(own, tu, tv, 6);
    } else if (all_below(zu, zv, ST_CONSTANT(0.15))) {
      taylor_arcs(own, tu, tv, 12);
    } else {
      return false;
    }
    return true;
  }
  // The potential multiplies this error by the distance, so it starts one length up.
  if (!(want & WANT_POTENTIAL) && all_below(zu, zv, short_range())) {
    own->alpha_x = tu * short_series(zu);
    own->alpha_y = tv * short_series(-zv);
  } else if (all_below(zu, zv, middle_range())) {
    own->alpha_x = tu * middle_series(zu);
    own->alpha_y = tv * middle_series(-zv);
  } else if (all_below(zu, zv, long_range())) {
    own->alpha_x = tu * long_series(zu);
    own->alpha_y = tv * long_series(-zv);
  } else {
    return false;
  }
  return true;
}

// What PIEMD and dPIE share, for the inner radius. With d = w + s and e = (w + q²s)/k, g = d² + u² = k²(e² − v²)/q².
typedef struct {
  real uu, vv_core, w2, w, d, e, g;
} Isothermal;

ST_FN Isothermal isothermal(const Halo* h, real u, real v) {
  Isothermal p;
  p.uu = u * u;
  p.vv_core = v * v + h->core2;
  p.w2 = h->uu_weight * p.uu + p.vv_core;
  p.w = root(p.w2);
  p.d = p.w + h->s;
  p.e = h->inverse_k * p.w + h->e_offset;
  p.g = p.d * p.d + p.uu;
  return p;
}

// The library's arcs. A flat halo takes tv close to 1, so atanh(tv) = ½·ln(1 + 2|v|·(e + |v|)·factor) comes from g,
// in which nothing cancels. For one radius, factor is k²/(q²g).
ST_FN void wide_arcs(Lensing* own, real tu, real v, real e, real factor) {
  const real size = magnitude(v);
  const real arc = ST_CONSTANT(0.5) * log_one_plus((size + size) * (e + size) * factor);
  own->alpha_x = arctan(tu);
  own->alpha_y = if_less(v, ST_CONSTANT(0), -arc, arc);
}

ST_FN real distance2(const Halo* h, real u, real v) {
  const real along = h->inverse_k * u;
  return along * along + v * v;
}

// ln(g/((1 + q)s)²) for the outer radius, exact even when that radius is far larger than the field.
ST_FN real outer_log(const Halo* h, real u, real v, real w_outer) {
  const real flat2 = h->uu_weight * u * u + v * v;
  const real r2 = distance2(h, u, v);
  return log_one_plus(((h->s_outer + h->s_outer) * flat2 * inverse(w_outer + h->q_s_outer) + r2) * h->log_scale);
}

// 2(u·Iu + v·Iv)
ST_FN real arc_potential(const Halo* h, const Lensing* own, real u, real v) {
  return -h->uv_weight * (h->inverse_k * u * own->alpha_x + v * own->alpha_y);
}

ST_FN void set_hessian(Lensing* own, const Halo* h, real trace, real uu, real uv_factor) {
  own->kappa = trace;
  own->gamma1 = ST_CONSTANT(2) * uu - trace;
  own->gamma2 = h->uv_weight * uv_factor;
}

ST_FN Lensing piemd(const Halo* h, real u, real v, int want) {
  Lensing own = no_lensing();
  const Isothermal p = isothermal(h, u, v);
  if (want & WANT_DEFLECTION) {
    const real tu = u * inverse(p.d);
    if (!narrow_arcs(&own, tu, v * inverse(p.e), want)) wide_arcs(&own, tu, v, p.e, inverse(h->uu_weight * p.g));
  }
  if (want & WANT_HESSIAN) {
    const real scale = inverse(p.w * p.g);
    set_hessian(&own, h, p.g * scale, (p.vv_core + h->s * p.w) * scale, u * v * scale);
  }
  if (want & WANT_POTENTIAL) own.potential = arc_potential(h, &own, u, v) - h->s * outer_log(h, u, v, p.w);
  return own;
}

// The inner radius's PIEMD less the outer's. The two arcs of each axis merge into one. A `plain` halo may take
// differences as they come; for the rest, such as one whose radii nearly meet, each gap is formed without subtracting.
ST_FN Lensing dpie(const Halo* h, real u, real v, int want, bool plain) {
  Lensing own = no_lensing();
  const Isothermal p = isothermal(h, u, v);
  const real w_outer = root(p.w2 + h->w2_gap);
  const real w_gap = plain && !(want & WANT_POTENTIAL) ? w_outer - p.w : h->w2_gap * inverse(w_outer + p.w);
  const real d_gap = w_gap + h->s_gap;
  const real u_divisor = p.d * d_gap + p.g;
  const real d_outer = p.d + d_gap;
  const real g_gap = d_gap * (p.d + d_outer);

  if (want & WANT_DEFLECTION) {
    const real e_gap = h->e_gap_slope * w_gap + h->e_gap_offset;
    real u_scale = u_divisor;
    real v_scale = p.e * e_gap + p.g;
    invert_both(&u_scale, &v_scale);
    const real tu = u * d_gap * u_scale;
    if (!narrow_arcs(&own, tu, v * e_gap * v_scale, want)) {
      wide_arcs(&own, tu, v, p.e, e_gap * inverse(p.e + h->uu_weight * e_gap + magnitude(v)) * inverse(p.g));
    }
  }
  if (want & WANT_HESSIAN) {
    const real g_outer = d_outer * d_outer + p.uu;
    real scale = p.w * p.g;
    real outer_scale = w_outer * g_outer;
    invert_both(&scale, &outer_scale);
    const real top = p.vv_core + h->s * p.w;
    if (plain) {
      const real outer_top = p.vv_core + h->w2_gap + h->s_outer * w_outer;
      set_hessian(&own, h, p.g * scale - g_outer * outer_scale, top * scale - outer_top * outer_scale,
                  u * v * (scale - outer_scale));
    } else {
      const real scale_gap = scale * ((w_gap * g_outer + p.w * g_gap) * outer_scale);
      const real top_gap = h->w2_gap + h->s_gap * w_outer + h->s * w_gap;
      set_hessian(&own, h, (p.g * scale) * (w_gap * (g_outer * outer_scale)), top * scale_gap - top_gap * outer_scale,
                  u * v * scale_gap);
    }
  }
  if (want & WANT_POTENTIAL) {
    own.potential = arc_potential(h, &own, u, v) + h->s_gap * outer_log(h, u, v, w_outer);
    if (h->log_ratio > 0) own.potential = own.potential + h->s * (log_one_plus(g_gap * inverse(p.g)) - h->log_ratio);
  }
  return own;
}

// A round potential P, stretched. `slope` is P′/r, and `bend` is P″ − P′/r.
ST_FN Lensing stretched(const Halo* h, real u, real v, real inverse_r, real potential, real slope, real bend) {
  const real ru = h->uu_weight * u * inverse_r;
  const real rv = h->vv_weight * v * inverse_r;
  const real uu = bend * ru * ru + h->uu_weight * slope;
  const real vv = bend * rv * rv + h->vv_weight * slope;
  const Lensing own = {h->uu_weight * u * slope,        h->vv_weight * v * slope, uu + vv, uu - vv,
                       ST_CONSTANT(2) * bend * ru * rv, potential + potential};
  return own;
}

ST_FN real stretched_radius(const Halo* h, real u, real v) { return root(h->uu_weight * u * u + h->vv_weight * v * v); }

ST_FN Lensing sie(const Halo* h, real u, real v) {
  const real r = stretched_radius(h, u, v);
  const real inverse_r = inverse(r);
  return stretched(h, u, v, inverse_r, r, inverse_r, -inverse_r);
}

// With t = r/rs, δ = t² − 1 and F = T(δ): g = ln(t/2) + F, and f = (1 − F)/δ. These cancel near t = 1 and near t = 0,
// so there are three forms. All are computed, and the lanes choose.
ST_FN Lensing nfw(const Halo* h, real u, real v) {
  const real one = ST_CONSTANT(1);
  const real near = ST_CONSTANT(0.1);
  const real r = stretched_radius(h, u, v);
  const real t = r * h->inverse_s;
  const real t2 = t * t;
  const real delta = t2 - one;
  const real size = magnitude(delta);
  const real zero = ST_CONSTANT(0);
  const real side = if_less(size, near, zero, delta);  // negative for the inner form, and 0 for the series
  const real log_half_t = logarithm(ST_CONSTANT(0.5) * t);

  const real series = taylor_rest(if_less(size, near, delta, near), sizeof(scalar) == 8 ? 13 : 7);
  const real rho = root(if_less(size, near, near, size));
  const real inverse_rho = inverse(rho);
  const real inner_t2 = if_less(side, zero, t2, near) * inverse(one + rho);
  const real m = log_one_plus(ST_CONSTANT(-0.5) * inner_t2);

  const real big_f =
      if_less(size, near, one - delta * series, if_less(side, zero, m - log_half_t, arctan(rho)) * inverse_rho);
  const real f =
      if_less(size, near, series, (one - big_f) * inverse_rho * if_less(side, zero, -inverse_rho, inverse_rho));
  const real g = if_less(side, zero, (m - log_half_t * inner_t2) * inverse_rho, log_half_t + big_f);
  const real p =
      if_less(side, zero, m * (log_half_t + log_half_t - m), log_half_t * log_half_t + delta * big_f * big_f);

  const real slope = g * inverse(t2) * h->inverse_s;
  return stretched(h, u, v, inverse(r), ST_CONSTANT(0.5) * h->s * p, slope, f * h->inverse_s - slope - slope);
}

// ψ = ln r. Away from its centre a point mass has shear, and no convergence.
ST_FN Lensing point_mass(const Halo* h, real u, real v) {
  const real r = stretched_radius(h, u, v);
  const real inverse_r = inverse(r);
  const real slope = inverse_r * inverse_r;
  Lensing own = stretched(h, u, v, inverse_r, logarithm(r), slope, -(slope + slope));
  own.kappa = ST_CONSTANT(0);
  return own;
}

ST_FN Lensing sheet(const Halo* h, real u, real v) {
  const Lensing own = {h->uu_weight * u,
                       h->vv_weight * v,
                       h->uu_weight + h->vv_weight,
                       h->uu_weight - h->vv_weight,
                       ST_CONSTANT(0),
                       h->uu_weight * u * u + h->vv_weight * v * v};
  return own;
}

// A halo's axes at pixel (i, j). The term that is the same for all lanes comes first, so that it is computed once:
// a CPU's lanes lie along a row, and a GPU thread's down a column.
ST_FN void halo_axes(const Halo* h, real i, real j, bool along_row, real* u, real* v) {
  const real di = i - h->i0;
  const real dj = j - h->j0;
  *u = along_row ? h->u_i * di + (h->u_j * dj + h->u0) : h->u_j * dj + (h->u_i * di + h->u0);
  *v = along_row ? h->v_i * di + (h->v_j * dj + h->v0) : h->v_j * dj + (h->v_i * di + h->v0);
}

ST_FN void add_plain_dpie(Lensing* sum, const Halo* h, real u, real v, int want) {
  const Lensing own = dpie(h, u, v, want, true);
  add_turned(sum, h, &own, want);
}

ST_FN void add_any_halo(Lensing* sum, const Halo* h, real u, real v_given, int want) {
  // A lane at a singular centre is moved aside, and its result is dropped.
  const real counts = if_less(h->centre2, distance2(h, u, v_given), ST_CONSTANT(1), ST_CONSTANT(0));
  const real v = v_given + (ST_CONSTANT(1) - counts);
  const int shape = (int)h->shape;
  Lensing own;
  if (shape <= SHAPE_DPIE) {
    own = dpie(h, u, v, want, false);
  } else if (shape == SHAPE_PIEMD) {
    own = piemd(h, u, v, want);
  } else if (shape == SHAPE_SIE) {
    own = sie(h, u, v);
  } else if (shape == SHAPE_NFW) {
    own = nfw(h, u, v);
  } else if (shape == SHAPE_POINT) {
    own = point_mass(h, u, v);
  } else {
    own = sheet(h, u, v);
  }
  Lensing kept = no_lensing();
  add_weighted(&kept, &own, counts, want);
  add_turned(sum, h, &kept, want);
}

// In float, one running sum over thousands of halos loses too much. They are added in groups of this many.
ST_FN int halos_per_group() { return sizeof(scalar) == 8 ? 1 << 30 : 32; }

ST_FN real determinant(const Lensing* sum) {
  const real rest = ST_CONSTANT(1) - sum->kappa;
  return rest * rest - sum->gamma1 * sum->gamma1 - sum->gamma2 * sum->gamma2;
}

// mu = 1/det, signed and capped at 1e30.
ST_FN real magnification(real det) {
  const real size = magnitude(det);
  const real cap = ST_CONSTANT(1e30);
  const real mu =
      if_less(size, ST_CONSTANT(1e-30), cap, inverse(if_less(size, ST_CONSTANT(1e36), size, ST_CONSTANT(1e36))));
  return if_less(det, ST_CONSTANT(0), -mu, mu);
}

ST_FN real map_value(const Lensing* sum, int map) {
  if (map == MAP_ALPHA_X) return sum->alpha_x;
  if (map == MAP_ALPHA_Y) return sum->alpha_y;
  if (map == MAP_KAPPA) return sum->kappa;
  if (map == MAP_GAMMA1) return sum->gamma1;
  if (map == MAP_GAMMA2) return sum->gamma2;
  if (map == MAP_MU) return magnification(determinant(sum));
  return map == MAP_ROTATION ? (real)ST_CONSTANT(0) : sum->potential;  // Only several planes turn an image.
}
