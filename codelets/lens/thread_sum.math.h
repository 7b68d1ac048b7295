// All halos at the few pixels of one GPU thread or OpenCL work item. The plain dPIEs come first in the table.

ST_FN void add_halos(Lensing* sum, ST_GLOBAL const Halo* halos, int begin, int end, real i, real j, int want,
                     bool plain) {
  for (int k = begin; k < end; ++k) {
    const Halo h = halos[k];
    real u;
    real v;
    halo_axes(&h, i, j, false, &u, &v);
    if (plain) {
      add_plain_dpie(sum, &h, u, v, want);
    } else {
      add_any_halo(sum, &h, u, v, want);
    }
  }
}

ST_FN void add_groups(Lensing* sum, ST_GLOBAL const Halo* halos, int begin, int end, real i, real j, int want,
                      bool plain) {
  if (sizeof(scalar) == 8) {
    add_halos(sum, halos, begin, end, i, j, want, plain);
    return;
  }
  for (int first = begin; first < end; first += halos_per_group()) {
    Lensing group = no_lensing();
    add_halos(&group, halos, first, end - first < halos_per_group() ? end : first + halos_per_group(), i, j, want,
              plain);
    add_weighted(sum, &group, ST_CONSTANT(1), want);
  }
}

ST_FN Lensing sum_halos(ST_GLOBAL const Halo* halos, int plain_count, int count, real i, real j, int want) {
  Lensing sum = no_lensing();
  add_groups(&sum, halos, 0, plain_count, i, j, want, true);
  add_groups(&sum, halos, plain_count, count, i, j, want, false);
  return sum;
}
