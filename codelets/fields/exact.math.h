// Long accumulators, the ladders in front of them, and partials.

/// A ladder for terms under 2^E has rungs that start at 1.5 * 2^(E + 10), and 43 binades below one another. It holds
/// 511 terms. Three rungs take every bit of a term that is at least 2^(E - 76).
enum { RUNG_HEADROOM = 10, RUNG_SPACING = 43, LADDER_TERMS = 511, LADDER_WINDOW = 76 };
/// Outside these, a rung would not be a normal number.
enum { LEAST_E = -940, GREATEST_E = 1010 };

ST_FN double rung_start(int e, int rung) {
  return double_of((long)(e + RUNG_HEADROOM - RUNG_SPACING * rung + 1023) << 52 | 1L << 51);
}

/// An integer times 2^(position - 1074).
typedef struct {
  long integer;
  int position;
} Scaled;

ST_FN Scaled scaled_of(double finite) {
  const long bits = long_of(finite);
  const int exponent = (int)(bits >> 52) & 0x7ff;
  const long magnitude = (bits & ((1L << 52) - 1)) | (exponent > 0 ? 1L << 52 : 0);
  const Scaled scaled = {bits < 0 ? -magnitude : magnitude, exponent > 0 ? exponent - 1 : 0};
  return scaled;
}

/// What has been added to a rung. Within a binade that is the difference of the bits.
ST_FN Scaled gain_of(double rung, double start) {
  const Scaled gain = {long_of(rung) - long_of(start), scaled_of(start).position};
  return gain;
}

/// The 32 bits of its magnitude that belong in limb position / 32 + n, for n up to 2.
ST_FN unsigned piece_of(Scaled x, int n) {
  const unsigned long magnitude = x.integer < 0 ? -x.integer : x.integer;
  const int shift = x.position % 32;
  return (unsigned)(n == 0 ? magnitude << shift : magnitude >> (32 - shift) >> (32 * n - 32));
}

/// Adds `x` to limbs that no other thread uses. The limbs have room for 2^31 additions between carries.
ST_FN void add_scaled(long* limbs, Scaled x) {
  ST_UNROLL for (int n = 0; n < 3; ++n) {
    const long piece = piece_of(x, n);
    limbs[x.position / 32 + n] += x.integer < 0 ? -piece : piece;
  }
}

/// Leaves each limb but the last from 0 to 2^32 - 1, in all of a partial's sums.
ST_FN void carry_limbs(long* partial) {
  for (int first = 0; first < SUMS * (int)LIMBS; first += LIMBS) {
    for (int j = first; j < first + LIMBS - 1; ++j) {
      partial[j + 1] += partial[j] >> 32;
      partial[j] &= 0xffffffffL;
    }
  }
}

ST_FN bool is_finite(double v) { return (high_bits_of(v) & 0x7fffffff) < 0x7ff00000; }

/// The word that counts a value that is not finite, and the one that locates it.
ST_FN int oddity_of(double v) { return v > 0 ? PLUS_INFINITIES : v < 0 ? MINUS_INFINITIES : NANS; }
ST_FN int place_of_oddity(double v) { return oddity_of(v) - NANS + NAN_AT; }
/// The word that counts the infinite terms of SUM_P or SUM_E.
ST_FN int overflows_of(int sum) { return sum == SUM_P ? INFINITE_P : INFINITE_E; }

/// The word of a weighted partial that counts a product which is not finite.
ST_FN int overflows_of_product(int sum, double product) {
  return sum == SUM_V ? oddity_of(product) : overflows_of(sum);
}

/// Keys sort as finite values do, and none is 0. A least value has the key of its negative.
ST_FN unsigned long key_of(double v) {
  const unsigned long bits = long_of(v == 0 ? 0.0 : v);
  return v < 0 ? ~bits : bits | 1UL << 63;
}
ST_FN double value_of_key(unsigned long key) { return double_of((long)(key >> 63 != 0 ? key ^ 1UL << 63 : ~key)); }

ST_FN long greater_word(unsigned long a, unsigned long b) { return (long)(a > b ? a : b); }

/// Offers a candidate for the word MIN_KEY or MAX_KEY; `at` is its cell's inverted index. Here and in the next
/// function, `extremes` points to a partial's word MIN_KEY.
ST_FN void offer_extreme(long* extremes, int word, unsigned long key, long at) {
  const unsigned long held = extremes[word - MIN_KEY];
  long* place = extremes + (word - MIN_KEY) + (MIN_AT - MIN_KEY);
  if (key >= held) *place = key > held ? at : greater_word(*place, at);
  extremes[word - MIN_KEY] = greater_word(held, key);
}

ST_FN void merge_extremes(long* extremes, const long* others) {
  ST_UNROLL for (int word = MIN_KEY; word < PARTIAL_WORDS; ++word) {
    const int n = word - MIN_KEY;
    if (word <= MAX_KEY) offer_extreme(extremes, word, others[n], others[n + MIN_AT - MIN_KEY]);
    if (word == LEAST_POSITIVE_KEY || word >= NAN_AT) extremes[n] = greater_word(extremes[n], others[n]);
  }
}

/// Returns the histogram count that a value other than NaN belongs to. A guess by scaling is nearly always right for
/// even bins, and the edges decide.
ST_FN int count_of(double v, ST_GLOBAL const double* edges, int bins, double bins_per_unit) {
  if (v < edges[0]) return 0;
  if (v >= edges[bins]) return v == edges[bins] ? bins : bins + 1;
  const double scaled = (v - edges[0]) * bins_per_unit;
  int bin = scaled < bins ? (int)scaled : bins - 1;
  if (edges[bin] <= v && v < edges[bin + 1]) return bin + 1;
  bin = 0;
  for (int left = bins; left > 1; left -= left / 2) bin += edges[bin + left / 2] <= v ? left / 2 : 0;
  return bin + 1;
}

ST_FN int operands_of(int kind) { return kind == FIELD ? 1 : kind == VECTOR ? 3 : 4; }

ST_FN long words_of_quantity(PartialsLayout partials) {
  return (long)partials.planes * PARTIAL_WORDS + partials.counts;
}

/// Merges `other` into a result, which is taken as empty unless it `keeps`. Row q * (planes + 1) + n is quantity q's
/// plane n, or after its last plane its counts. This does the row's words from `first` on, in steps of `stride`.
ST_FN void merge_row(PartialsLayout partials, ST_GLOBAL long* result, PartialsLayout from, ST_GLOBAL const long* other,
                     int keeps, int row, int first, int stride) {
  const int quantity = row / (partials.planes + 1);
  const int plane = row % (partials.planes + 1);
  const bool is_counts = plane == partials.planes;
  const int theirs = is_counts ? from.planes : plane + partials.first_plane - from.first_plane;
  const bool has = quantity < from.quantities && (is_counts || (theirs >= 0 && theirs < from.planes));
  if (!has && keeps != 0) return;
  ST_GLOBAL long* words = result + quantity * words_of_quantity(partials) + (long)plane * PARTIAL_WORDS;
  const long at = quantity * words_of_quantity(from) + (long)theirs * PARTIAL_WORDS;
  for (int n = first; n < (is_counts ? partials.counts : ADDED_WORDS); n += stride)
    words[n] = (keeps != 0 ? words[n] : 0) + (has ? other[at + n] : 0);
  if (is_counts || first != 0) return;
  long own[PARTIAL_WORDS - MIN_KEY];
  long others[PARTIAL_WORDS - MIN_KEY];
  ST_UNROLL for (int n = 0; n < PARTIAL_WORDS - MIN_KEY; ++n) {
    own[n] = keeps != 0 ? words[MIN_KEY + n] : 0;
    others[n] = has ? other[at + MIN_KEY + n] : 0;
  }
  merge_extremes(own, others);
  ST_UNROLL for (int n = 0; n < PARTIAL_WORDS - MIN_KEY; ++n) words[MIN_KEY + n] = own[n];
}

/// `first` and `second` are the operand's steps along the summand's two axes. Mixed derivatives use the diagonals.
ST_FN Arms arms_of(Summand summand, long first, long second) {
  const bool is_mixed = summand.axes[0] != summand.axes[1];
  const Arms arms = {is_mixed ? first + second : first, is_mixed ? second - first : 0};
  return arms;
}

ST_FN long offset_in(Layout layout, int x, int y, int z) {
  return layout.at + x * layout.step[0] + y * layout.step[1] + z * layout.step[2];
}
