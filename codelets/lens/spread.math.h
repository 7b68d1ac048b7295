// Running moments and percentiles, in the workspace that `MomentLayout` describes.

ST_FN long kept_at(const MomentLayout* layout, int plane) {
  return (layout->planes + 2L * plane + (plane > layout->mu_plane ? layout->samples - 2 : 0)) * layout->stride;
}

ST_FN int summary_plane(const MomentLayout* layout, int plane) {
  return 2 * plane + (plane > layout->mu_plane ? 1 : 0);
}

// Welford's update. `work` points to the pixel.
ST_FN void keep_sample(const MomentLayout* layout, int plane, int sample, ST_GLOBAL double* work) {
  const double value = work[(long)plane * layout->stride];
  ST_GLOBAL double* kept = work + kept_at(layout, plane);
  if (plane == layout->mu_plane) {
    kept[(long)sample * layout->stride] = value < 0 ? -value : value;
  } else if (sample == 0) {
    kept[0] = value;
    kept[layout->stride] = 0;
  } else {
    const double step = value - kept[0];
    kept[0] += step * (1.0 / (sample + 1));
    kept[layout->stride] += step * (value - kept[0]);
  }
}

// The 16th, 50th or 84th, between the two nearest ranks as in NumPy. Hoare's selection reorders the values.
ST_FN double percentile(ST_GLOBAL double* values, long stride, int count, int which) {
  const double place = (0.16 + 0.34 * which) * (count - 1);
  const int rank = (int)place;
  for (int low = 0, high = count - 1; low < high;) {
    const double pivot = values[rank * stride];
    int left = low;
    int right = high;
    while (left <= right) {
      while (values[left * stride] < pivot) ++left;
      while (pivot < values[right * stride]) --right;
      if (left > right) break;
      const double moved = values[left * stride];
      values[left++ * stride] = values[right * stride];
      values[right-- * stride] = moved;
    }
    if (right < rank) low = left;
    if (rank < left) high = right;
  }
  const double below = values[rank * stride];
  double above = values[(count - 1) * stride];
  for (int n = rank + 1; n < count; ++n) above = values[n * stride] < above ? values[n * stride] : above;
  return below + (place - rank) * (above - below);
}

// A map's summaries are its mean and standard deviation, or three percentiles.
ST_FN double summary(const MomentLayout* layout, int plane, int which, ST_GLOBAL double* work) {
  ST_GLOBAL double* kept = work + kept_at(layout, plane);
  if (plane == layout->mu_plane) return percentile(kept, layout->stride, layout->samples, which);
  return which == 0 ? kept[0] : sqrt(kept[layout->stride] / layout->samples);
}
