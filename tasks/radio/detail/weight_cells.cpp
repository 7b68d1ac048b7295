#include <atomic>
#include <numbers>
#include <startile/tasks/radio/detail/weight_cells.hpp>

namespace startile::radio::detail {

namespace {

constexpr Index cells_per_task = 1 << 16;

/// WSClean pads the image by a fifth.
Index padded_side(Index pixels) { return round_up(ceil_div(6 * pixels, 5), 4); }

struct AddCells {
  static constexpr auto name = "radio_add_weights";
  static constexpr int version = 1;
  using Args = Index;
  using Signature = void(Args, InOut<double>, In<double>);
  static Work work(Args count) { return {static_cast<double>(count)}; }
  static void run(Cpu, Args count, InOut<double> sum, In<double> term) {
    for (Index k = 0; k < count; ++k) sum(k) += term(k);
  }
};

}  // namespace

WeightCells::WeightCells(const Weighting& weighting, const Field& field)
    : weighting_(weighting),
      width_(padded_side(field.nx)),
      height_(padded_side(field.ny) / 2),
      cells_per_u_(static_cast<double>(width_) * std::abs(field.dl)),
      cells_per_v_(static_cast<double>(2 * height_) * std::abs(field.dm)),
      cells_(width_ * height_) {}

Index WeightCells::bytes_for(const Weighting& weighting, const Field& field) {
  const Index copies = !weighting.needs_cells() ? 0 : weighting.rank_filter > 0 ? 2 : 1;
  return copies * 4 * padded_side(field.nx) * padded_side(field.ny);
}

Index WeightCells::cell_of(const double* uvw, double per_metre) const {
  const double scale = uvw[1] < 0 ? -per_metre : per_metre;
  const auto x = static_cast<Index>(uvw[0] * scale * cells_per_u_ + 0.5 * static_cast<double>(width_));
  const auto y = static_cast<Index>(uvw[1] * scale * cells_per_v_);
  return std::min(y, height_ - 1) * width_ + std::min(x, width_ - 1);
}

template <class V>
void WeightCells::add(In<double> uvw, In<double> per_metre, In<V> weights) {
  Index cell = 0;
  double sum = 0;
  const auto move_to = [&](Index next) {
    if (sum != 0) std::atomic_ref(cells_[cell]).fetch_add(std::exchange(sum, 0), std::memory_order_relaxed);
    cell = next;
  };
  for (Index row = 0; row < weights.shape.ny; ++row) {
    for (Index c = 0; c < weights.shape.nx; ++c) {
      if (weights(c, row) == 0) continue;
      if (const Index own = cell_of(uvw.row(row), per_metre(c)); own != cell) move_to(own);
      sum += weights(c, row);
    }
  }
  move_to(0);
}

template <class V>
double WeightCells::apply(In<double> uvw, In<double> per_metre, View<V> weights) const {
  double sum = 0;
  for (Index row = 0; row < weights.shape.ny; ++row) {
    for (Index c = 0; c < weights.shape.nx; ++c) {
      V& weight = weights(c, row);
      if (weight != 0) sum += weight = static_cast<V>(weight * cells_[cell_of(uvw.row(row), per_metre(c))]);
    }
  }
  return sum;
}

double WeightCells::briggs_scale() const {
  double sum = 0;
  double squares = 0;
  for (const double density : cells_) {
    sum += density;
    squares += density * density;
  }
  return squares > 0 ? std::pow(5 * std::pow(10, -weighting_.robust), 2) * sum / squares : 0;
}

double WeightCells::capped(Index x, Index y) const {
  constexpr Index reach = 8;
  double sum = 0;
  double count = 0;
  for (Index j = std::max<Index>(0, y - reach); j < std::min(height_, y + reach); ++j) {
    for (Index i = std::max<Index>(0, x - reach); i < std::min(width_, x + reach); ++i) {
      sum += cells_[j * width_ + i];
      count += cells_[j * width_ + i] != 0 ? 1 : 0;
    }
  }
  return std::min(cells_[y * width_ + x], weighting_.rank_filter * sum / count);
}

/// Returns the taper at the cell's low corner.
double WeightCells::taper(Index x, Index y) const {
  const double u = (static_cast<double>(x) - 0.5 * static_cast<double>(width_)) / cells_per_u_;
  const double v = static_cast<double>(y) / cells_per_v_;
  const double squared = u * u + v * v;
  if (squared < weighting_.minuv_l * weighting_.minuv_l || squared > weighting_.maxuv_l * weighting_.maxuv_l) return 0;
  const double width = std::numbers::pi * weighting_.taper_gaussian;
  return std::exp(-width * width * squared / (4 * std::numbers::ln2));
}

template <class Visit>
void WeightCells::for_each_used_cell(Graph& graph, Visit visit) {
  const Tile<char> done = graph.latch();
  graph.run([&] {
    for (Index first = 0; first < std::ssize(cells_); first += cells_per_task) {
      const auto body = [this, first, &visit](In<char>) {
        for (Index cell = first; cell < std::min(first + cells_per_task, std::ssize(cells_)); ++cell) {
          if (cells_[cell] != 0) visit(cell);
        }
      };
      graph.io<In<char>>("radio_weight_cells", {}, body, done);
    }
  });
}

void WeightCells::finish(Graph& graph) {
  graph.wait();
  for (Index first = 0; first < std::ssize(cells_) && graph.ranks().size() > 1; first += cells_per_task) {
    const Index count = std::min(cells_per_task, std::ssize(cells_) - first);
    graph.all_reduce<AddCells>(count, graph.borrow(View<double>{&cells_[first], {count}}));
  }
  graph.wait();

  using Scheme = Weighting::Scheme;
  const double scale = weighting_.weight == Scheme::briggs ? briggs_scale() : 0;
  for_each_used_cell(graph, [&](Index cell) {
    cells_[cell] = 1 / (weighting_.weight == Scheme::uniform ? cells_[cell] : 1 + cells_[cell] * scale);
  });
  std::vector<double> filtered(weighting_.rank_filter > 0 ? cells_.size() : 0);
  for_each_used_cell(graph, [&](Index cell) {
    const double shape = taper(cell % width_, cell / width_);
    if (filtered.empty()) {
      cells_[cell] *= shape;
    } else {
      filtered[cell] = shape * capped(cell % width_, cell / width_);
    }
  });
  if (!filtered.empty()) cells_.swap(filtered);
}

template void WeightCells::add(In<double>, In<double>, In<float>);
template void WeightCells::add(In<double>, In<double>, In<double>);
template double WeightCells::apply(In<double>, In<double>, View<float>) const;
template double WeightCells::apply(In<double>, In<double>, View<double>) const;

}  // namespace startile::radio::detail
