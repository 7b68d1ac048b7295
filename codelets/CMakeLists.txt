set(vectorised lens/evaluate_cpu.cpp lens/far_cpu.cpp lens/posterior_cpu.cpp
  radio/cleaning_cpu.cpp radio/gridding_cpu.cpp radio/planes_cpu.cpp
  radio/projection_cpu.cpp radio/samples_cpu.cpp radio/w_kernel.cpp sar/interfere_cpu.cpp sar/resample_cpu.cpp)
add_library(startile_codelets STATIC ${vectorised}
  fft/fftw.cpp fft/vkfft_opencl.cpp lens/table.cpp lens/fpga.cpp lens/opencl.cpp lens/far.cpp
  radio/fpga.cpp radio/gridding.cpp radio/opencl.cpp radio/projection_table.cpp radio/spreading.cpp sar/fpga.cpp sar/opencl.cpp
  sar/pieces.cpp fields/bricks.cpp fields/fpga.cpp fields/merge_cpu.cpp fields/opencl.cpp fields/recipe.cpp
  fields/reduce_cpu.cpp fields/list.cpp lens/list.cpp radio/list.cpp sar/list.cpp)
if(flavour STREQUAL hip AND NOT STARTILE_HIP_ON_CUDA)
  target_sources(startile_codelets PRIVATE fft/vkfft_hip.cpp)
else()
  startile_gpu_sources(startile_codelets fft/cufft.cu)
endif()
startile_gpu_sources(startile_codelets lens/evaluate_gpu.cu lens/far_gpu.cu mark/mark_gpu.cu sar/gpu.cu)
startile_gpu_sources(startile_codelets HARDWARE_ATOMICS radio/gpu.cu)
startile_gpu_sources(startile_codelets EXACT fields/gpu.cu)
include(lens/programs.cmake)
include(radio/programs.cmake)
include(sar/programs.cmake)
include(fields/programs.cmake)

# The maths is written with plain operators, and relies on the compiler to fuse them.
set_source_files_properties(${vectorised} PROPERTIES
  COMPILE_OPTIONS "-O3;-ffp-contract=fast;-fno-math-errno;-fno-trapping-math")
# Reductions must give the same bits everywhere, so there each fused operation is written out.
set_source_files_properties(fields/reduce_cpu.cpp fields/merge_cpu.cpp PROPERTIES COMPILE_OPTIONS "-O3;-ffp-contract=off")
# VkFFT is one very large header that only writes text.
set_source_files_properties(fft/vkfft_hip.cpp fft/vkfft_opencl.cpp PROPERTIES COMPILE_OPTIONS -O0)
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
