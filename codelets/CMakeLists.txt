add_library(startile_codelets STATIC lens/table.cpp lens/evaluate_cpu.cpp lens/evaluate_opencl.cpp)
startile_gpu_sources(startile_codelets lens/evaluate_gpu.cu mark/mark_gpu.cu)
startile_embed(startile_codelets startile::lens::detail opencl_source
  prelude/opencl.cl lens/names.math.h lens/halo.math.h lens/profiles.math.h lens/thread_sum.math.h lens/evaluate.cl)

# The maths is written with plain operators, and relies on the compiler to fuse them.
set_source_files_properties(lens/evaluate_cpu.cpp PROPERTIES COMPILE_OPTIONS "-O3;-ffp-contract=fast;-fno-math-errno")
# Only the instruction sets that --simd names are built.
target_compile_definitions(startile_codelets PRIVATE
  "HWY_DISABLED_TARGETS=(~(HWY_AVX3|HWY_AVX2|HWY_SSE4|HWY_NEON|HWY_EMU128|HWY_SCALAR))")
target_link_libraries(startile_codelets PUBLIC startile_runtime PRIVATE PkgConfig::highway startile_gpu)
