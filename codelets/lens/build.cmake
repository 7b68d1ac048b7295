add_host_code(lens ${fused_maths})
startile_gpu_sources(startile_codelets lens/evaluate_gpu.cu lens/far_gpu.cu lens/trace_gpu.cu lens/fit/gpu.cu)

# The domain's OpenCL and FPGA programs, each joined from these files in this order.
set(lens_types prelude/base.cl prelude/opencl.cl prelude/team.cl lens/types.math.h lens/halo.math.h lens/boxes.math.h)
read_device_code(far_code lens FarCode)
startile_embed(startile_codelets startile::lens::detail far_source ${lens_types} lens/moment_layout.math.h ${far_code})
read_device_code(trace_code lens TraceCode)
startile_embed(startile_codelets startile::lens::detail trace_source ${lens_types} lens/planes.math.h ${trace_code})
read_included_code(fit_code lens/fit/kernels.inl)
startile_embed(startile_codelets startile::lens::detail fit_source ${lens_types} lens/planes.math.h
  lens/physics/universe.math.h lens/fit/types.math.h lens/fit/lanes.math.h ${fit_code})

set(lens_maths lens/types.math.h lens/halo.math.h lens/profiles.math.h)
startile_embed(startile_codelets startile::lens::detail opencl_source
  prelude/base.cl prelude/opencl.cl ${lens_maths} lens/thread_sum.math.h lens/evaluate.cl)
startile_embed(startile_codelets startile::lens::detail fpga_source
  prelude/base.cl prelude/opencl.cl prelude/pipeline.cl ${lens_maths} lens/evaluate_fpga.cl)
startile_embed(startile_codelets startile::lens::detail fpga_tracing_source
  prelude/base.cl prelude/opencl.cl prelude/pipeline.cl ${lens_maths} lens/boxes.math.h lens/planes.math.h
  lens/stores.math.h lens/trace.math.h lens/trace_fpga.cl)
