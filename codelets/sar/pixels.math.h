// Single pixels as they are stored, and their sums over a look. It needs float_of and bits_of.

typedef struct {
  float re;
  float im;
} Pixel;

ST_FN float from_float16(unsigned bits) {
  const int size = (int)(bits & 0x7fffU);
  const int normal = (size << 13) + ((size >= 0x7c00 ? 224 : 112) << 23);
  const int positive = size < 0x400 ? bits_of((float)size * 0x1p-24F) : normal;
  return float_of(positive | (int)((bits & 0x8000U) << 16));
}

// `words` starts a row, or a dense tile.
ST_FN Pixel pixel_at(int type, ST_GLOBAL const unsigned* words, long at) {
  if (type == COMPLEX64) {
    const Pixel whole = {float_of((int)words[2 * at]), float_of((int)words[2 * at + 1])};
    return whole;
  }
  const unsigned both = words[at];
  const Pixel integers = {(float)((int)(both << 16) >> 16), (float)((int)both >> 16)};
  const Pixel halves = {from_float16(both), from_float16(both >> 16)};
  return type == COMPLEX_INT16 ? integers : halves;
}

ST_FN double offset_at(int type, ST_GLOBAL const unsigned* words, long at) {
  return type == ABSENT    ? 0.0
         : type == FLOAT32 ? (double)float_of((int)words[at])
                           : ((ST_GLOBAL const double*)words)[at];
}

ST_FN bool is_nan(float value) { return (bits_of(value) & 0x7fffffff) > 0x7f800000; }

// One part of an output pixel.
ST_FN float stored_part(float value, bool is_computed, int fill_bits) {
  return float_of(!is_computed ? fill_bits : is_nan(value) ? SPOILT : bits_of(value));
}

// In double, since products of two amplitudes can leave float's range.
typedef struct {
  double re;
  double im;
  double first_power;
  double second_power;
} Look;

ST_FN Pixel zero_if(bool is_fill, Pixel p) {
  const Pixel kept = {is_fill ? 0.0F : p.re, is_fill ? 0.0F : p.im};
  return kept;
}

// Adds first * conj(second).
ST_FN Look add_to_look(Look sum, Pixel first, Pixel second, int any_nan_is_fill) {
  const bool second_is_nan = is_nan(second.re + second.im);
  const Pixel a = zero_if(is_nan(first.re + first.im), first);
  const Pixel b = zero_if(any_nan_is_fill != 0 ? second_is_nan : bits_of(second.re) == NAN_FILL, second);
  const Look more = {sum.re + ((double)a.re * b.re + (double)a.im * b.im),
                     sum.im + ((double)a.im * b.re - (double)a.re * b.im),
                     sum.first_power + ((double)a.re * a.re + (double)a.im * a.im),
                     sum.second_power + ((double)b.re * b.re + (double)b.im * b.im)};
  return more;
}

ST_FN Pixel look_mean(Look sum, Pairing p) {
  const double share = 1.0 / ((double)p.lines * p.samples);
  const Pixel mean = {(float)(sum.re * share), (float)(sum.im * share)};
  return mean;
}

ST_FN float look_coherence(Look sum) {
  const double powers = sum.first_power * sum.second_power;
  return powers == 0 ? 0.0F : (float)sqrt((sum.re * sum.re + sum.im * sum.im) / powers);
}
