add_library(startile_codelets STATIC fft/fftw.cpp fft/vkfft_opencl.cpp)
if(flavour STREQUAL hip AND NOT STARTILE_HIP_ON_CUDA)
  target_sources(startile_codelets PRIVATE fft/vkfft_hip.cpp)
else()
  startile_gpu_sources(startile_codelets fft/cufft.cu)
endif()
startile_gpu_sources(startile_codelets mark/mark_gpu.cu)

# Most maths is written with plain operators, and relies on the compiler to fuse them.
set(fused_maths -O3 -ffp-contract=fast -fno-math-errno -fno-trapping-math)

# Adds every .cpp file of a domain's folder. The remaining arguments are the compiler's options for its *_cpu.cpp files.
function(add_host_code domain)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${domain}/*.cpp)
  target_sources(startile_codelets PRIVATE ${sources})
  list(FILTER sources INCLUDE REGEX "_cpu\\.cpp$")
  # Highway includes such a file once for each instruction set, so it must be a translation unit of its own.
  set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS "${ARGN}" SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()

# Sets `result` to the device code that a file includes, in its order there. A further argument is a regular expression,
# and only the part of the file that matches it counts.
function(read_included_code result file)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} text)
  if(ARGC GREATER 2)
    string(REGEX MATCH "${ARGV2}" text "${text}")
  endif()
  string(REGEX MATCHALL "codelets/[a-z0-9_/]+\\.(math|kernels)\\.h" files "${text}")
  list(TRANSFORM files REPLACE "^codelets/" "")
  if(NOT files)
    message(FATAL_ERROR "${file} includes no device code where it should: ${ARGN}")
  endif()
  set(${result} ${files} PARENT_SCOPE)
endfunction()

# Sets `result` to the files that a struct of a domain's list.hpp includes.
function(read_device_code result domain struct)
  read_included_code(files ${domain}/list.hpp "struct ${struct} {[^}]*}")
  set(${result} ${files} PARENT_SCOPE)
endfunction()

file(GLOB domain_builds CONFIGURE_DEPENDS */build.cmake)
foreach(domain_build IN LISTS domain_builds)
  include(${domain_build})
endforeach()

# VkFFT is one very large header that only writes text. Each file includes it for another back end.
set_source_files_properties(fft/vkfft_hip.cpp fft/vkfft_opencl.cpp PROPERTIES
  COMPILE_OPTIONS -O0 SKIP_UNITY_BUILD_INCLUSION ON)
# Only the instruction sets that --simd names are built.
target_compile_definitions(startile_codelets PRIVATE
  "HWY_DISABLED_TARGETS=(~(HWY_AVX3|HWY_AVX2|HWY_SSE4|HWY_NEON|HWY_EMU128|HWY_SCALAR))")
target_include_directories(startile_codelets SYSTEM PRIVATE ${STARTILE_VKFFT})
target_link_libraries(startile_codelets
  PUBLIC startile_runtime PRIVATE PkgConfig::highway PkgConfig::fftw OpenCL::OpenCL startile_gpu)

if(STARTILE_SANITIZE) # These checks would put every vector of a kernel in memory, and take an hour to compile.
  target_compile_options(startile_codelets PRIVATE
    -fno-sanitize=null,alignment,object-size,pointer-overflow,vptr -fno-sanitize-address-use-after-scope -fno-var-tracking)
endif()
