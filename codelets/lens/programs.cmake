# The domain's OpenCL and FPGA programs, each joined from these files in this order.
set(lens_maths lens/types.math.h lens/halo.math.h lens/profiles.math.h)
startile_embed(startile_codelets startile::lens::detail opencl_source
  prelude/base.cl prelude/opencl.cl ${lens_maths} lens/thread_sum.math.h lens/evaluate.cl)
startile_embed(startile_codelets startile::lens::detail far_source
  prelude/base.cl prelude/opencl.cl prelude/team.cl ${lens_maths} lens/thread_sum.math.h lens/boxes.math.h
  lens/stores.math.h lens/far.math.h lens/far.kernels.h lens/moment_layout.math.h lens/spread.math.h lens/posterior.kernels.h)
startile_embed(startile_codelets startile::lens::detail fpga_source
  prelude/base.cl prelude/opencl.cl prelude/pipeline.cl ${lens_maths} lens/evaluate_fpga.cl)
set(lens_tracing lens/boxes.math.h lens/planes.math.h lens/stores.math.h lens/trace.math.h)
startile_embed(startile_codelets startile::lens::detail trace_source
  prelude/base.cl prelude/opencl.cl prelude/team.cl ${lens_maths} lens/thread_sum.math.h ${lens_tracing}
  lens/trace.kernels.h)
startile_embed(startile_codelets startile::lens::detail fpga_tracing_source
  prelude/base.cl prelude/opencl.cl prelude/pipeline.cl ${lens_maths} ${lens_tracing} lens/trace_fpga.cl)

target_sources(startile_codelets PRIVATE lens/trace_cpu.cpp)
list(APPEND vectorised lens/trace_cpu.cpp)
startile_gpu_sources(startile_codelets lens/trace_gpu.cu)
