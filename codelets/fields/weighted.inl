// Exact weighted sums of a chunk. Include it after sums.inl.

/// Each cell's product of its three factors, followed by zeros to the end of the last pack.
static HWY_NOINLINE void gather_product(const double* table, const Factors& factors, const Run& run, Chunk& chunk) {
  double* HWY_RESTRICT to = chunk + 0;
  auto [x, y, z] = run.first;
  const auto factor = [&](int axis, Index index) {
    return table + factors.of[axis].at + factors.of[axis].step * index;
  };
  for (int left = run.count; left > 0; x = 0) {
    const int count = std::min(left, run.size[0] - x);
    const double row = *factor(1, y);
    const double plane = *factor(2, z);
    const double inner = factors.last == 0 ? row * plane : factors.last == 1 ? plane : row;
    const double outer = factors.last == 0 ? 1 : factors.last == 1 ? row : plane;
    const double* HWY_RESTRICT varying = factor(0, x);
    if (factors.of[0].step == 0) std::fill_n(to, count, *varying * inner * outer);
    for (int n = 0; n < count * factors.of[0].step; ++n) to[n] = varying[n] * inner * outer;
    to += count;
    left -= count;
    if (++y == run.size[1]) {
      y = 0;
      ++z;
    }
  }
  end_with_zeros(chunk, run.count);
}

/// A chunk's weights, and room for their products with its terms.
class Weigher {
 public:
  Chunk weights;

  /// Adds the weights times the terms of `x`, each as a rounded product and its remainder.
  template <Term term>
  HWY_NOINLINE void add_products(Index* partial, int sum, Chunk& x, int count, Lookahead& ahead) {
    for (int at = 0; at < count; at += width) {
      const real w = load(weights + at);
      const real factor = term_of<term>(load(x + at));
      const real product = rounded_product(w, factor);
      store(product, products_ + at);
      store(product_remainder(w, factor, product), remainders_ + at);
      ahead.step();
    }
    end_with_zeros(products_, count);
    end_with_zeros(remainders_, count);
    Extremes found = extremes_of(products_, count, ahead);
    if (!found.are_finite) {
      for (int n = 0; n < count; ++n) {
        if (is_finite(products_.cells[n])) continue;
        if (sum != SUM_L) ++partial[overflows_of_product(sum, products_.cells[n])];
        products_.cells[n] = remainders_.cells[n] = 0;
      }
      found = extremes_of(products_, count, ahead);
    }
    if (found.top() == 0) return;
    const Reach reach = reach_of(found.top(), found.finest);
    add_terms<Term::itself>(partial, sum, products_, count, reach, products_, ahead);
    add_terms<Term::itself>(partial, sum, remainders_, count, {reach.top - 53, reach.unit - 53}, remainders_, ahead);
  }

  ST_INLINE void add_weights(Index* partial, int count, Lookahead& ahead) {
    add_any(partial, SUM_W, weights, count, products_, ahead);
  }

 private:
  Chunk products_;
  Chunk remainders_;
};
