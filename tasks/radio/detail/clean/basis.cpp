#include <numeric>
#include <startile/tasks/radio/detail/clean/basis.hpp>

namespace startile::radio::detail {

namespace {

using Matrix = Basis::Matrix;

struct Group {
  double share = 0;   // Of the weight of all groups.
  double offset = 0;  // f/f₀ − 1.
};

double value_of(const std::vector<double>& coefficients, double x) {
  return std::accumulate(coefficients.rbegin(), coefficients.rend(), 0.0,
                         [x](double sum, double coefficient) { return sum * x + coefficient; });
}

/// Returns the coefficients of the first orthonormal polynomials, by Stieltjes's method. Those beyond the number of
/// groups that have a share are 0.
Matrix orthonormal_polynomials(const std::vector<Group>& groups, Index count) {
  const auto product = [&](const std::vector<double>& a, const std::vector<double>& b) {
    double sum = 0;
    for (const auto& [share, offset] : groups) sum += share * value_of(a, offset) * value_of(b, offset);
    return sum;
  };
  Matrix all;
  const Index usable = std::ranges::count_if(groups, [](const Group& group) { return group.share != 0; });
  while (std::ssize(all) < std::min(count, usable)) {
    std::vector<double> next(count);
    all.empty() ? std::fill_n(next.begin(), 1, 1) : std::copy_n(all.back().begin(), count - 1, next.begin() + 1);
    for (int pass = 0; pass < 2; ++pass) {  // The second removes what rounding left.
      for (const std::vector<double>& earlier : all) {
        const double overlap = product(next, earlier);
        for (Index k = 0; k < count; ++k) next[k] -= overlap * earlier[k];
      }
    }
    const double norm = std::sqrt(product(next, next));
    for (double& coefficient : next) coefficient /= norm;
    all.push_back(std::move(next));
  }
  all.resize(count, std::vector<double>(count));
  return all;
}

/// Fills in the channels' groups and the reference frequency, and returns the number of groups. If no channel has
/// weight, there is one group of zeros.
int number_groups(const JoinedImages& images, const Cleaning& cleaning, Basis& basis) {
  const Index channels = std::ssize(images.channels);
  const Index wanted =
      std::min(channels, cleaning.deconvolution_channels > 0 ? cleaning.deconvolution_channels : channels);
  int count = 0;
  double total = 0;
  double moment = 0;
  for (Index k = 0, last = -1; k < channels; ++k) {
    const JoinedImages::Channel& channel = images.channels[k];
    if (channel.weight != 0 && std::exchange(last, k * wanted / channels) != k * wanted / channels) ++count;
    basis.group_of.push_back(std::max(0, count - 1));
    total += channel.weight;
    moment += channel.weight * channel.hz;
  }
  basis.reference_hz = total != 0 ? moment / total : images.channels[0].hz;
  return std::max(1, count);
}

/// The channels and the groups, as far as they have samples in some polarisations.
struct Weighted {
  std::vector<Group> groups;
  std::vector<double> in_group;  // Each channel's share of its group's weight.
  std::vector<double> offsets;   // Of each channel.
};

/// A channel is left out if it misses any polarisation whose bit is in `needed`.
Weighted weighted_for(const JoinedImages& images, const Basis& basis, unsigned needed) {
  Weighted own{std::vector<Group>(basis.groups()), {}, {}};
  double total = 0;
  for (std::size_t k = 0; k < images.channels.size(); ++k) {
    const JoinedImages::Channel& channel = images.channels[k];
    own.in_group.push_back((channel.missing & needed) != 0 ? 0 : channel.weight);
    own.offsets.push_back(basis.groups() > 1 && basis.reference_hz > 0 ? channel.hz / basis.reference_hz - 1 : 0);
    own.groups[basis.group_of[k]].share += own.in_group[k];
    total += own.in_group[k];
  }
  for (std::size_t k = 0; k < images.channels.size(); ++k) {
    Group& group = own.groups[basis.group_of[k]];
    if (own.in_group[k] != 0) own.in_group[k] /= group.share;
    group.offset += own.in_group[k] * own.offsets[k];
  }
  for (Group& group : own.groups) group.share = total != 0 ? group.share / total : 0;
  return own;
}

void link_polarisations(const std::vector<int>& stokes, const Cleaning& cleaning, Joining& joining) {
  const std::vector<int>& linked =
      cleaning.link_polarizations.empty() || stokes.size() == 1 ? stokes : cleaning.link_polarizations;
  joining.polarisations = narrow(std::ssize(stokes));
  for (std::size_t p = 0; p < stokes.size(); ++p)
    joining.linked |= std::ranges::count(linked, stokes[p]) > 0 ? 1 << p : 0;
  const bool has_intensity = std::ranges::count(linked, 1) > 0;
  joining.square_scale =
      has_intensity ? 1 : 1 / static_cast<float>(std::popcount(static_cast<unsigned>(joining.linked)));
  joining.is_positive = cleaning.no_negative ? 1 : 0;
}

/// `values` is [term][group], for a block.
std::vector<float> table_of(const Joining& j, const std::vector<Group>& groups, const Matrix& values) {
  std::vector<float> table(j.stride);
  for (std::size_t d = 0; d < groups.size(); ++d) table[d] = static_cast<float>(groups[d].share);
  const auto weighted = [&](int i, int d) { return (j.groups > 1 ? groups[d].share : 1) * values[i][d]; };
  const auto append = [&](int rows, int columns, auto element) {
    for (int k = 0; k < rows * columns; ++k) table.push_back(static_cast<float>(element(k / columns, k % columns)));
  };
  append(j.groups, j.terms, [&](int d, int i) { return values[i][d]; });
  append(j.terms, j.groups, weighted);
  append(j.groups, j.groups, [&](int d, int e) {
    double sum = 0;
    for (int i = 0; i < j.terms; ++i) sum += values[i][d] * weighted(i, e);
    return sum;
  });
  return table;
}

/// Adds one polarisation's matrices to the basis, and its part to the table. The polynomial has `terms` terms.
void add_polarisation(const Weighted& own, int terms, Basis& basis) {
  const int planes = basis.planes();
  const bool is_fitted = basis.joining.groups > 1;
  const Matrix polynomials = orthonormal_polynomials(own.groups, terms);
  const Matrix by_channel(own.in_group.size(), std::vector<double>(planes));
  auto& [to_planes, to_models, to_polynomial] = basis.polarisations.emplace_back(
      Basis::Polarisation{by_channel, by_channel, Matrix(terms, std::vector<double>(planes))});
  Matrix values(terms);
  for (int i = 0; i < terms; ++i) {
    for (const Group& group : own.groups) values[i].push_back(value_of(polynomials[i], group.offset));
    for (int plane = 0; plane < planes; ++plane) {
      const double factor = !is_fitted ? own.groups[plane].share * values[i][plane] : plane == i ? 1 : 0;
      for (int power = 0; power < terms; ++power) to_polynomial[power][plane] += factor * polynomials[i][power];
    }
  }
  std::ranges::copy(table_of(basis.joining, own.groups, is_fitted ? values : Matrix{{1}}),
                    std::back_inserter(basis.table));

  for (std::size_t k = 0; k < own.in_group.size(); ++k) {
    const int d = basis.group_of[k];
    for (int plane = 0; plane < planes; ++plane) {
      to_planes[k][plane] = own.in_group[k] * (is_fitted ? own.groups[d].share * values[plane][d] : plane == d ? 1 : 0);
      if (terms == 0) to_models[k][plane] = plane == d && own.in_group[k] != 0 ? 1 : 0;
      for (int power = 0; power < terms; ++power)
        to_models[k][plane] += std::pow(own.offsets[k], power) * to_polynomial[power][plane];
    }
  }
}

}  // namespace

Basis::Basis(const JoinedImages& images, const Cleaning& cleaning) {
  const int count = number_groups(images, cleaning, *this);
  const int terms = narrow(std::min<Index>(images.channels.size() == 1 ? 1 : cleaning.fit_spectral_pol, count));
  const bool is_fitted = terms > 0 && terms < count;
  joining.blocks = is_fitted ? 1 : count;
  joining.terms = is_fitted ? terms : 1;
  joining.groups = is_fitted ? count : 1;
  joining.stride = count == 1 ? 1 : narrow(round_up(count, 4));
  link_polarisations(images.stokes, cleaning, joining);
  in_group = weighted_for(images, *this, 0).in_group;
  for (int p = 0; p < joining.polarisations; ++p) add_polarisation(weighted_for(images, *this, 1U << p), terms, *this);
  joining.part = narrow(std::ssize(table) / joining.polarisations);
}

std::vector<int> Basis::linked() const {
  std::vector<int> all;
  for (int p = 0; p < joining.polarisations; ++p) {
    if ((joining.linked >> p & 1) != 0) all.push_back(p);
  }
  return all;
}

}  // namespace startile::radio::detail
