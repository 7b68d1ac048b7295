# startile_precompile(TARGET [HEADER...]) precompiles the library headers that nearly every file parses, and any others
# named. All of the target's files must have the same floating-point flags, which rules out the codelets.
function(startile_precompile target)
  target_precompile_headers(${target} PRIVATE
    <algorithm> <array> <chrono> <cmath> <complex> <filesystem> <functional> <map> <memory> <mutex> <numeric> <optional>
    <set> <span> <string> <vector> <fmt/format.h> ${ARGN})
  # In a precompiled header, GCC 12 forgets the pragmas by which its std::string avoids these false warnings.
  target_compile_options(${target} PRIVATE
    "$<$<CXX_COMPILER_ID:GNU>:-Wno-array-bounds;-Wno-stringop-overread;-Wno-stringop-overflow;-Wno-restrict>")
endfunction()
