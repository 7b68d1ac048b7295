// Exact sums of a chunk. Its extremes settle the ladder beforehand, so the loops have no tests. Include it after
// vectors.inl.

struct Extremes {
  double least;
  double most;
  double finest;  ///< The least magnitude that is not 0; infinite if all are.
  bool are_finite;

  [[nodiscard]] ST_INLINE double top() const { return std::max(-least, most); }
};

ST_FN double least_of(const real& a) {
  Lane<double> all = a.lane[0];
  ST_UNROLL for (int n = 1; n < vectors; ++n) all = hn::Min(all, a.lane[n]);
  return hn::GetLane(hn::MinOfLanes(tag, all));
}

static HWY_NOINLINE Extremes extremes_of(Chunk& x, int count, Lookahead& ahead) {
  real least = HUGE_VAL;
  real most = -HUGE_VAL;
  real finest = HUGE_VAL;
  real probe = 0.0;  // Zero times anything but a finite number is NaN.
  for (int at = 0; at < count; at += width) {
    const real v = load(x + at);
    least = lesser(least, v);
    most = greater(most, v);
    finest = lesser(finest, magnitude(v));
    ST_UNROLL for (int n = 0; n < vectors; ++n) probe.lane[n] = hn::MulAdd(v.lane[n], hn::Zero(tag), probe.lane[n]);
    ahead.step();
  }
  if (least_of(finest) == 0) {
    finest = HUGE_VAL;
    for (int at = 0; at < count; at += width) {
      const real size = magnitude(load(x + at));
      finest = lesser(finest, if_less(0.0, size, size, HUGE_VAL));
    }
  }
  ST_UNROLL for (int n = 1; n < vectors; ++n) probe.lane[0] = probe.lane[0] + probe.lane[n];
  return {least_of(least), -least_of(-most), least_of(finest), hn::AllTrue(tag, probe.lane[0] == hn::Zero(tag))};
}

/// Terms are under 2^top, and are multiples of 2^unit.
struct Reach {
  int top;
  int unit;
};

ST_FN int binade_of(double x) { return (high_bits_of(x) >> 20) - 1023; }
ST_FN Reach reach_of(double top, double finest, int digits = 53) {
  return {binade_of(top) + 1, binade_of(finest) + 1 - digits};
}

enum class Term { itself, square, remainder };

template <Term term>
ST_FN real term_of(const real& v) {
  if constexpr (term == Term::itself) return v;
  return term == Term::square ? rounded_product(v, v) : square_remainder(v, rounded_product(v, v));
}

/// Adds a chunk's terms to the limbs. With `keeps_rest`, `rest` receives what the last rung has no room for.
template <Term term, int rungs, bool keeps_rest = false>
static HWY_NOINLINE void add_by_ladder(Index* limbs, Chunk& x, int count, int e, Chunk& rest, Lookahead& ahead) {
  std::array<real, rungs> ladder;
  ST_UNROLL for (int n = 0; n < rungs; ++n) ladder[n] = rung_start(e, n);
  for (int at = 0; at < count; at += width) {
    real left = term_of<term>(load(x + at));
    ST_UNROLL for (int n = 0; n < rungs; ++n) left = climb(&ladder[n], left);
    if constexpr (keeps_rest) store(left, rest + at);
    ahead.step();
  }
  ST_UNROLL for (int n = 0; n < rungs; ++n) {
    const auto start = hn::BitCast(integer_tag, splat(rung_start(e, n)));
    auto gain = hn::Zero(integer_tag);
    ST_UNROLL for (const Lane<double>& rung : ladder[n].lane) gain = gain + (hn::BitCast(integer_tag, rung) - start);
    add_scaled(limbs, {hn::GetLane(hn::SumOfLanes(integer_tag, gain)), scaled_of(rung_start(e, n)).position});
  }
}

static void add_any(Index* partial, int sum, Chunk& x, int count, Chunk& rest, Lookahead& ahead);

/// The last pack must be filled up with zeros. `rest` is overwritten, and may be `x`.
template <Term term>
ST_FN void add_terms(Index* partial, int sum, Chunk& x, int count, Reach reach, Chunk& rest, Lookahead& ahead) {
  Index* limbs = partial + Index{sum} * LIMBS;
  if (reach.top < LEAST_E || reach.top > GREATEST_E) {
    for (int at = 0; at < count; at += width) store(term_of<term>(load(x + at)), rest + at);
    for (int n = 0; n < count; ++n) {
      if (is_finite(rest.cells[n])) add_scaled(limbs, scaled_of(rest.cells[n]));
      if (!is_finite(rest.cells[n]) && sum != SUM_L) ++partial[overflows_of(sum)];
    }
    return;
  }
  const int bits = reach.top - reach.unit;
  if (bits < RUNG_SPACING) return add_by_ladder<term, 1>(limbs, x, count, reach.top, rest, ahead);
  if (bits < 2 * RUNG_SPACING) return add_by_ladder<term, 2>(limbs, x, count, reach.top, rest, ahead);
  if (bits < 3 * RUNG_SPACING) return add_by_ladder<term, 3>(limbs, x, count, reach.top, rest, ahead);
  add_by_ladder<term, 3, true>(limbs, x, count, reach.top, rest, ahead);
  add_any(partial, sum, rest, count, rest, ahead);
}

/// Adds a chunk of terms whose magnitudes are not known beforehand.
static void add_any(Index* partial, int sum, Chunk& x, int count, Chunk& rest, Lookahead& ahead) {
  const Extremes found = extremes_of(x, count, ahead);
  if (found.are_finite && found.top() == 0) return;
  const Reach reach = found.are_finite ? reach_of(found.top(), found.finest) : Reach{GREATEST_E + 1, 0};
  add_terms<Term::itself>(partial, sum, x, count, reach, rest, ahead);
}
