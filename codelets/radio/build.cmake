add_host_code(radio ${fused_maths})
set_source_files_properties(radio/w_kernel.cpp PROPERTIES COMPILE_OPTIONS "${fused_maths}")
startile_gpu_sources(startile_codelets HARDWARE_ATOMICS radio/gpu.cu)

# The domain's OpenCL and FPGA programs, each joined from these files in this order.
read_device_code(radio_code radio DeviceCode)
startile_embed(startile_codelets startile::radio::detail opencl_source
  prelude/base.cl prelude/team.cl radio/types.math.h radio/field.math.h radio/clean/types.math.h
  ${radio_code})
startile_embed(startile_codelets startile::radio::detail fpga_source
  prelude/base.cl prelude/opencl.cl prelude/pipeline.cl radio/types.math.h radio/taps.math.h radio/on_chip.cl)
startile_embed(startile_codelets startile::radio::detail fpga_gridding_source radio/gridding_fpga.cl)
startile_embed(startile_codelets startile::radio::detail fpga_projection_source radio/projection_fpga.cl)
