// Which halos are smooth across a box, and the parts of a sum, which are each interpolated on their own.

ST_FN scalar centre_of(int first, int size) { return first + ST_CONSTANT(0.5) * (size - 1); }

// A halo's elliptical radius w is how far away its nearest singularity is, in the complex plane of either axis. Every
// product is fused by name, since two kernels must reach the same verdict.
// The box is centred at (i, j), and `half_side` is that of its longer side, in arcsec.
ST_FN bool is_far_from(ST_GLOBAL const Halo* h, scalar i, scalar j, scalar half_side) {
  const scalar di = i - h->i0;
  const scalar dj = j - h->j0;
  const scalar u = ST_FUSED(h->u_i, di, ST_FUSED(h->u_j, dj, h->u0));
  const scalar v = ST_FUSED(h->v_i, di, ST_FUSED(h->v_j, dj, h->v0));
  const scalar w2 = ST_FUSED(h->uu_weight * u, u, ST_FUSED(h->vv_weight * v, v, h->core2));
  const scalar reach = ST_CONSTANT(FAR_REACH) * half_side;
  return (int)h->shape == SHAPE_SHEET || w2 >= h->vv_weight * reach * reach;
}

ST_FN bool is_far(ST_GLOBAL const Halo* h, const FarTile* tile, int x, int y, int nx, int ny) {
  const scalar width = nx * tile->step_x;
  const scalar height = ny * tile->step_y;
  return tile->order > 0 && is_far_from(h, centre_of(x, nx), centre_of(y, ny), (width > height ? width : height) / 2);
}

ST_FN bool is_wanted(int part, int want) {
  return (want & (part < 2 ? WANT_DEFLECTION : part < 5 ? WANT_HESSIAN : WANT_POTENTIAL)) != 0;
}

ST_FN real* part_of(Lensing* sum, int part) {
  if (part < 2) return part == 0 ? &sum->alpha_x : &sum->alpha_y;
  if (part < 4) return part == 2 ? &sum->kappa : &sum->gamma1;
  return part == 4 ? &sum->gamma2 : &sum->potential;
}
