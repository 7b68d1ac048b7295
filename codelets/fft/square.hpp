// Small two-dimensional transforms on the host, for code that runs outside a codelet.
#pragma once

#include <startile/codelets/fft/fft.hpp>

namespace startile::detail::fft {

/// Transforms `side` rows of `side` values in place. Any thread may call it, and the plans last as long as the process.
void transform_square(int side, Sign sign, std::vector<std::complex<float>>& values);

}  // namespace startile::detail::fft
