// One halo as the kernels read it. physics/entry.math.h works out the constants, and docs/lensing.md has the symbols.

// The members that a deflection needs come first, in the order of use, so that GPUs load them in wide words.
typedef struct __attribute__((aligned(16))) Halo {
  // The halo's axes at pixel (i, j): u = u_i·(i − i0) + u_j·(j − j0) + u0, and v likewise. (i0, j0) is the pixel
  // nearest the centre, so nothing cancels there. For PIEMD and dPIE, u carries a factor k; for the rest k is 1.
  scalar i0, j0, u_i, v_i;
  scalar u_j, v_j, u0, v0;
  // The squared elliptical radius is uu_weight·u² + vv_weight·v² + core2. In a sheet they weigh the potential.
  scalar uu_weight, core2;
  scalar w2_gap;  // w² of the outer radius less that of the inner
  scalar s;       // of the inner radius; for NFW, rs
  scalar s_gap;
  scalar inverse_k, e_offset;        // e = (w + q²s)/k
  scalar e_gap_slope, e_gap_offset;  // k²/q² times the gap in e, from the gap in w
  // From the halo's axes to the sky's, times its amplitude.
  scalar alpha_cos, alpha_sin;
  scalar half_amplitude;
  scalar gamma_cos, gamma_sin;
  scalar uv_weight;                      // −2/k
  scalar s_outer, q_s_outer, log_scale;  // log_scale = 1/((1 + q)·s_outer)²
  scalar log_ratio;                      // 2·ln(s_outer/s)
  scalar vv_weight;                      // 1 for PIEMD and dPIE
  scalar inverse_s;                      // NFW only
  scalar centre2;  // within this squared distance, a halo without a core adds nothing; negative if it has one
  scalar shape;
} Halo;
