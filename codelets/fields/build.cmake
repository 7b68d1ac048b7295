# Reductions must give the same bits everywhere, so each fused operation is written out, and the compiler adds none.
add_host_code(fields -O3 -ffp-contract=off)
startile_gpu_sources(startile_codelets EXACT fields/gpu.cu)

# The domain's OpenCL and FPGA programs, each joined from these files in this order.
set(fields_maths fields/types.math.h fields/scalars.math.h fields/differences.math.h fields/cells.math.h
  fields/exact.math.h fields/operands.math.h)
read_device_code(fields_code fields DeviceCode)
list(REMOVE_ITEM fields_code fields/weighted.kernels.h)
startile_embed(startile_codelets startile::fields::detail opencl_source
  prelude/base.cl prelude/team.cl fields/types.math.h ${fields_code})
startile_embed(startile_codelets startile::fields::detail weighted_opencl_source
  prelude/base.cl prelude/team.cl ${fields_maths} fields/patches.kernels.h fields/ladders.kernels.h
  fields/weighted.kernels.h)
startile_embed(startile_codelets startile::fields::detail fpga_source
  prelude/base.cl fields/fpga_prelude.cl prelude/pipeline.cl ${fields_maths} fields/reduce_fpga.cl)
