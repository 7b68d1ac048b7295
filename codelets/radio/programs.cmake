# The domain's OpenCL and FPGA programs, each joined from these files in this order.
startile_embed(startile_codelets startile::radio::detail opencl_source
  prelude/base.cl prelude/team.cl radio/types.math.h radio/field.math.h radio/taps.math.h radio/geometry.math.h radio/cleaning.math.h
  radio/samples.kernels.h radio/gridding.kernels.h radio/projection.kernels.h radio/planes.kernels.h
  radio/cleaning.kernels.h)
startile_embed(startile_codelets startile::radio::detail fpga_source
  prelude/base.cl prelude/opencl.cl prelude/pipeline.cl radio/types.math.h radio/taps.math.h radio/on_chip.cl)
startile_embed(startile_codelets startile::radio::detail fpga_gridding_source radio/gridding_fpga.cl)
startile_embed(startile_codelets startile::radio::detail fpga_projection_source radio/projection_fpga.cl)
