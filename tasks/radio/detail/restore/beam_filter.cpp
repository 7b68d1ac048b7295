#include <startile/codelets/filters/filters.hpp>
#include <startile/codelets/prelude/aligned.hpp>
#include <startile/tasks/radio/detail/restore/beam_filter.hpp>

namespace startile::radio::detail {

namespace {

namespace fft = startile::detail::fft;
namespace filters = startile::detail::filters;
using DoubleComplex = std::complex<double>;

/// The beam and its spectrum are cut off where their exponents pass this, at 1.5e-8 of their peaks.
constexpr double last_exponent = 18;

/// Returns a fast length of at least `least`, which is a multiple of the filters' step.
Index fast_length(Index least) { return round_up(fft::good_length(static_cast<double>(least)), filters::width_step); }

}  // namespace

/// One call of `add`. Rows count from the image's first, and an offset is a model's row minus an image's row.
template <class T>
class BeamFilter::Pass {
 public:
  Pass(const BeamFilter& filter, In<T> model, Index model_y, View<T> image)
      : filter_(filter),
        model_(model),
        model_y_(model_y),
        image_(image),
        first_offset_(std::max(-filter.reach_y_, model_y - image.shape.ny + 1)),
        offsets_(std::min(filter.reach_y_ + 1, model_y + model.shape.ny) - first_offset_),
        half_block_(filter.length_ - 2 * filter.reach_x_),
        counts_(model.shape.ny) {}

  void run() {
    for (Index x = 0; x < image_.shape.nx && offsets_ > 0; x += 2 * half_block_) add_block(x);
  }

 private:
  struct Point {
    int x;
    int y;
    double flux;
  };

  void add_block(Index x) {
    const Index reach_x = filter_.reach_x_;
    const Index left = std::max<Index>(0, x - reach_x);
    Box used{left, 0, std::min(model_.shape.nx, x + 2 * half_block_ + reach_x) - left, 0};
    Index points = 0;
    for (Index j = 0; j < model_.shape.ny; ++j) {
      counts_[j] = filters::count_nonzero(std::span(&model_(left, j), used.nx));
      if (counts_[j] == 0) continue;
      if (points == 0) used.y = j;
      used.ny = j + 1 - used.y;
      points += counts_[j];
    }
    const Index first = std::max<Index>(0, model_y_ + used.y - filter_.reach_y_);
    const Index end = std::min(image_.shape.ny, model_y_ + used.y + used.ny + filter_.reach_y_);
    if (points == 0 || first >= end) return;
    if (columns_.empty()) draw_beam();
    const Box changed{x, first, std::min(2 * half_block_, image_.shape.nx - x), end - first};
    // Both costs are rough counts of cycles.
    const Index by_copies = points * std::min(offsets_, changed.ny) * (30 + reach_x / 2);
    const Index by_transforms =
        (used.ny + changed.ny) * filter_.length_ * 12 + changed.ny * std::min(offsets_, used.ny) * filter_.bins_ / 2;
    by_copies < by_transforms&& points <= model_.shape.ny* filter_.bins_ ? add_copies(used, changed, points)
                                                                         : add_transformed(used, changed);
  }

  void draw_beam() {
    const Index reach_x = filter_.reach_x_;
    const View<double> taps = taps_.resized({2 * reach_x + 1, offsets_});
    for (Index t = 0; t < offsets_; ++t) {
      const Index y = -(first_offset_ + t);
      const auto [first, end] = columns_.emplace_back(filter_.form_.columns(y, last_exponent, -reach_x, reach_x + 1));
      for (Index x = first; x < end; ++x)
        taps(reach_x + x, t) = std::exp(-filter_.form_.exponent(static_cast<double>(x), static_cast<double>(y)));
    }
  }

  void add_copies(const Box& used, const Box& changed, Index count) {
    std::vector<Point> points;
    points.reserve(count);
    for (Index j = used.y; j < used.y + used.ny; ++j) {
      for (Index x = used.x, left = counts_[j]; left > 0; ++x) {
        if (model_(x, j) == 0) continue;
        points.push_back({narrow(x - changed.x), narrow(model_y_ + j), model_(x, j)});
        --left;
      }
    }
    std::vector<double> sums(changed.nx);
    auto nearest = points.begin();
    for (Index y = changed.y; y < changed.y + changed.ny; ++y) {
      while (nearest != points.end() && nearest->y - y < first_offset_) ++nearest;
      Index low = changed.nx;
      Index high = 0;
      for (auto point = nearest; point != points.end() && point->y - y < first_offset_ + offsets_; ++point) {
        const Index t = point->y - y - first_offset_;
        const Index first = std::max<Index>(0, point->x + columns_[t].first);
        const Index end = std::min(changed.nx, point->x + columns_[t].second);
        if (first >= end) continue;
        filters::add_scaled(View<double>{&sums[first], {end - first}},
                            taps_.view().part({filter_.reach_x_ + first - point->x, t, end - first, 1}), point->flux);
        low = std::min(low, first);
        high = std::max(high, end);
      }
      if (low >= high) continue;
      filters::add_scaled(image_.part({changed.x + low, y, high - low, 1}), In<double>{&sums[low], {high - low}}, 1);
      std::fill(sums.begin() + low, sums.begin() + high, 0.0);
    }
  }

  [[nodiscard]] Index place_of(Index bin) const {
    return bin < filter_.bins_ / 2 ? bin : bin + filter_.length_ - filter_.bins_;
  }

  /// Transforms `line`, and keeps its bins in `spectrum` as `correlate_columns` takes them.
  void transform(DoubleComplex* line, DoubleComplex* spare, double* spectrum) const {
    filter_.forward_(line, spare);
    for (Index bin = 0; bin < filter_.bins_; ++bin) {
      spectrum[bin] = spare[place_of(bin)].real();
      spectrum[filter_.bins_ + bin] = spare[place_of(bin)].imag();
    }
  }

  /// The block's left half is the real part of a line, and its right half is the imaginary part.
  void add_transformed(const Box& used, const Box& changed) {
    const Index length = filter_.length_;
    const Index bins = filter_.bins_;
    const Index reach_x = filter_.reach_x_;
    const startile::detail::Aligned<DoubleComplex> room(2 * length);
    DoubleComplex* line = room.data;
    DoubleComplex* spare = room.data + length;
    if (beam_spectra_.view().size() == 0) {
      const View<double> spectra = beam_spectra_.resized({2 * bins, offsets_});
      for (Index t = 0; t < offsets_; ++t) {
        std::fill_n(line, length, 0);
        for (Index x = columns_[t].first; x < columns_[t].second; ++x)
          line[wrap(x, length)] = taps_.view()(reach_x + x, t) / static_cast<double>(length);
        transform(line, spare, spectra.row(t));
      }
    }

    const View<double> spectra = model_spectra_.resized({2 * bins, used.ny});
    const Index left = changed.x - reach_x;
    for (Index j = 0; j < used.ny; ++j) {
      if (counts_[used.y + j] == 0) {
        std::fill_n(spectra.row(j), 2 * bins, 0.0);
        continue;
      }
      const T* row = model_.row(used.y + j);
      std::fill_n(line, length, 0);
      for (Index x = used.x; x < std::min(used.x + used.nx, left + length); ++x) line[x - left].real(row[x]);
      for (Index x = std::max(used.x, left + half_block_); x < used.x + used.nx; ++x)
        line[x - left - half_block_].imag(row[x]);
      transform(line, spare, spectra.row(j));
    }

    const View<double> sums = image_spectra_.resized({2 * bins, changed.ny});
    filters::correlate_columns(sums, model_spectra_.view(), beam_spectra_.view(),
                               model_y_ + used.y - changed.y - first_offset_);
    for (Index y = 0; y < changed.ny; ++y) {
      std::fill(line + bins / 2, line + length - bins / 2, 0);
      for (Index bin = 0; bin < bins; ++bin) line[place_of(bin)] = {sums(bin, y), sums(bins + bin, y)};
      filter_.backward_(line, spare);
      T* row = &image_(changed.x, changed.y + y);
      for (Index x = 0; x < std::min(half_block_, changed.nx); ++x)
        row[x] = static_cast<T>(row[x] + spare[reach_x + x].real());
      for (Index x = half_block_; x < changed.nx; ++x)
        row[x] = static_cast<T>(row[x] + spare[reach_x + x - half_block_].imag());
    }
  }

  const BeamFilter& filter_;
  In<T> model_;
  Index model_y_;
  View<T> image_;
  Index first_offset_;
  Index offsets_;
  Index half_block_;
  std::vector<Index> counts_;                     ///< The block's pixels that are not 0, in each row of the model.
  filters::Rows taps_;                            ///< The beam, with a row for each offset.
  std::vector<std::pair<Index, Index>> columns_;  ///< Where each row of `taps_` is not 0, from the beam's centre.
  filters::Rows beam_spectra_;
  filters::Rows model_spectra_;
  filters::Rows image_spectra_;
};

BeamFilter::BeamFilter(const Beam& beam, const Shape& image, const Cpu& plans)
    : form_(BeamForm::of(beam)),
      reach_x_(form_.reach_x(last_exponent, image.nx - 1)),
      reach_y_(form_.reach_y(last_exponent, image.ny - 1)),
      length_(fast_length(std::min(ceil_div(image.nx, 2) + 2 * reach_x_, std::max<Index>(512, 8 * reach_x_)))),
      bins_(length_),
      forward_(fft::plan<double>(plans, {.length = length_, .sign = fft::Sign::minus})),
      backward_(fft::plan<double>(plans, {.length = length_, .sign = fft::Sign::plus})) {
  if (reach_x_ == image.nx - 1) return;  // A beam that the image cuts off has all frequencies.
  const double highest = std::sqrt(last_exponent * form_.xx) / std::numbers::pi * static_cast<double>(length_);
  bins_ = std::min(length_, round_up(2 * static_cast<Index>(highest) + 2, filters::width_step));
}

Index BeamFilter::bytes_for(Index model_rows, Index image_rows) const {
  const Index offsets = std::min(2 * reach_y_ + 1, model_rows + image_rows);
  // The model's rows count twice, for the spectra and for the list of points.
  return filters::Rows::bytes_for({2 * bins_, 2 * model_rows + image_rows + offsets}) +
         filters::Rows::bytes_for({2 * reach_x_ + 1, offsets}) + 16 * (offsets + 3 * length_ + model_rows);
}

template <class T>
void BeamFilter::add(In<T> model, Index model_y, View<T> image, Index image_y) const {
  Pass<T>(*this, model, model_y - image_y, image).run();
}

template void BeamFilter::add(In<float>, Index, View<float>, Index) const;
template void BeamFilter::add(In<double>, Index, View<double>, Index) const;

}  // namespace startile::radio::detail
