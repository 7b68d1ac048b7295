// The formulas for one pixel or one cell of a spectrum, in the minor cycle of joined images and of scales.

// Where the matrices begin in a polarisation's part of a Joining's table.
ST_FN int groups_by_terms(Joining j) { return j.stride; }
ST_FN int terms_by_groups(Joining j) { return j.stride + j.groups * j.terms; }
ST_FN int groups_by_groups(Joining j) { return j.stride + 2 * j.groups * j.terms; }

// The planes of all polarisations.
ST_FN int planes_of(Joining j) { return j.polarisations * j.blocks * j.terms; }

ST_FN bool links_several(Joining j) { return (j.linked & (j.linked - 1)) != 0; }

// A pixel's strength is `strength_of` the sum of `linked_term` over its linked polarisations.
ST_FN float linked_term(Joining j, float value) { return links_several(j) ? value * value : value; }

ST_FN float strength_of(Joining j, float sum) {
  return links_several(j) ? (float)sqrt(j.square_scale * sum) : sum < 0 ? (j.is_positive ? 0 : -sum) : sum;
}

// Why a round stops at a pixel of this strength and sum, or -1 if it goes on. `most` is from `runaway_peak`.
ST_FN int ending_of(Search s, int steps, int sources, float strength, float sum, float most) {
  if (!(strength <= most)) return RAN_AWAY;
  if (strength <= s.least || steps == s.most_steps) return REACHED_LEVEL;
  if (s.stops_at_negative && sum < 0) return MET_NEGATIVE;
  return sources == s.most_sources ? FILLED_RESULT : -1;
}

// Where pixel `at` of `pixels` lies in a padded line of this length.
ST_FN int in_padded(int at, int pixels, int length) { return wrapped(at - pixels / 2, length); }

// exp(2 pi i · column · x / width), for a pixel x of the image.
ST_FN Pair column_phasor(Padding p, int column, int x) {
  const int from_middle = x - p.nx / 2;
  return phasor((double)(column * from_middle) / p.width);
}

// A real image's spectrum holds only half of its columns, so most of them count twice.
ST_FN bool is_own_mirror(Padding p, int column) { return column == 0 || 2 * column == p.width; }

// Two real rows are transformed as one complex line. These give the line's cell, and the one opposite to it.
ST_FN Pair paired(Pair lower, Pair upper) {
  const Pair cell = {lower.re - upper.im, lower.im + upper.re};
  return cell;
}
ST_FN Pair paired_opposite(Pair lower, Pair upper) {
  const Pair cell = {lower.re + upper.im, upper.re - lower.im};
  return cell;
}

// A pixel's term in AddPixels. A pixel of 0 gives 0, whatever the power.
ST_FN float added_term(Addition a, float value) {
  const float raised = a.power == 1 ? value : a.power == 2 ? value * value : value > 0 ? (float)pow(value, a.power) : 0;
  return a.factor * raised;
}
ST_FN float after_addition(Addition a, float before, float term) {
  return !a.keeps_larger ? before + term : term > before ? term : before;
}

// The pixel that a sliding window takes for `at`, which may lie outside a line of this length.
ST_FN int slid_to(Sliding s, int at, int length) {
  return !s.takes_minimum ? wrapped(at, length) : at < 0 ? 0 : at >= length ? length - 1 : at;
}
