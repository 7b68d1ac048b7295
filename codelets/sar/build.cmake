add_host_code(sar ${fused_maths})
startile_gpu_sources(startile_codelets sar/gpu.cu)

# The domain's OpenCL and FPGA programs, each joined from these files in this order.
read_device_code(sar_code sar DeviceCode)
startile_embed(startile_codelets startile::sar::detail opencl_source
  prelude/base.cl prelude/team.cl sar/teams.math.h sar/types.math.h ${sar_code})
startile_embed(startile_codelets startile::sar::detail fpga_source
  prelude/base.cl sar/fpga_prelude.cl prelude/pipeline.cl sar/types.math.h sar/scalars.math.h sar/pixels.math.h
  sar/resample.math.h sar/resample_fpga.cl)
