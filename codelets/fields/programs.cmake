# The domain's OpenCL and FPGA programs, each joined from these files in this order.
set(fields_maths fields/types.math.h fields/scalars.math.h fields/differences.math.h fields/cells.math.h
  fields/exact.math.h fields/operands.math.h)
set(fields_teams prelude/base.cl prelude/team.cl ${fields_maths} fields/patches.kernels.h fields/ladders.kernels.h)
startile_embed(startile_codelets startile::fields::detail opencl_source
  ${fields_teams} fields/stencils.math.h fields/reduce.kernels.h fields/survey.kernels.h)
startile_embed(startile_codelets startile::fields::detail weighted_opencl_source ${fields_teams} fields/weighted.kernels.h)
startile_embed(startile_codelets startile::fields::detail fpga_source
  prelude/base.cl fields/fpga_prelude.cl prelude/pipeline.cl ${fields_maths} fields/reduce_fpga.cl)
