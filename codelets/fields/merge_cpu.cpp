#include <startile/codelets/fields/partials.hpp>
#include <startile/codelets/fields/reduce.hpp>

namespace startile::fields::detail {

void merge_partials(const PartialsLayout& partials, Index* result, const PartialsLayout& from, const Index* other) {
  for (int row = 0; row < rows_in(partials); ++row) merge_row(partials, result, from, other, 1, row, 0, 1);
}

void carry_partials(const PartialsLayout& partials, Index* result) {
  for (Index quantity = 0; quantity < partials.quantities; ++quantity) {
    for (Index plane = 0; plane < partials.planes; ++plane)
      carry_limbs(result + quantity * words_of_quantity(partials) + plane * PARTIAL_WORDS);
  }
}

Work Merge::work(const Args& a) {
  Index words = words_in(a.layout);
  for (const PartialsLayout& part : a.parts) words += words_in(part);
  return {static_cast<double>(words), static_cast<double>(a.parts.size())};
}

void Merge::run(Cpu, const Args& a, const Many<In<Index>>& parts, Out<Index> out) {
  std::fill_n(out.data, out.size(), 0);
  for (std::size_t n = 0; n < parts.size(); ++n) merge_partials(a.layout, out.data, a.parts[n], parts[n].data);
}

}  // namespace startile::fields::detail
