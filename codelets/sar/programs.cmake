# The domain's OpenCL and FPGA programs, each joined from these files in this order.
set(sar_maths sar/types.math.h sar/scalars.math.h sar/pixels.math.h sar/resample.math.h)
startile_embed(startile_codelets startile::sar::detail opencl_source
  prelude/base.cl prelude/team.cl sar/loops.math.h sar/teams.math.h ${sar_maths} sar/resample.kernels.h)
startile_embed(startile_codelets startile::sar::detail fpga_source
  prelude/base.cl sar/fpga_prelude.cl prelude/pipeline.cl ${sar_maths} sar/resample_fpga.cl)
