find_package(GTest REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS reference/*.cpp runtime/*.cpp tasks/*.cpp ../apps/sar/baseline/*.cpp)
add_executable(startile_tests support/main.cpp ${sources})
startile_gpu_sources(startile_tests runtime/fault_gpu.cu)
target_compile_options(startile_tests PRIVATE -O1 -ffp-contract=off)
startile_precompile(startile_tests <gtest/gtest.h> <startile/runtime/graph.hpp>)
target_link_libraries(startile_tests PRIVATE startile_internal GTest::gtest PkgConfig::highway)
set_source_files_properties(support/main.cpp PROPERTIES
  COMPILE_DEFINITIONS STARTILE_DEFAULT_DATA="${PROJECT_SOURCE_DIR}/../shared/data")

# Preloaded into the program by the tests of faults.
add_library(startile_faults MODULE support/faults.cpp)
set_target_properties(startile_faults PROPERTIES COMPILE_OPTIONS "" LINK_OPTIONS "")
target_link_libraries(startile_faults PRIVATE ${CMAKE_DL_LIBS})

# Preloaded by the tests of the choice of GPUs.
add_library(startile_opencl_disguise MODULE support/opencl_disguise.cpp)
target_compile_definitions(startile_opencl_disguise PRIVATE CL_TARGET_OPENCL_VERSION=120)
target_link_libraries(startile_opencl_disguise PRIVATE OpenCL::OpenCL ${CMAKE_DL_LIBS})
if(flavour STREQUAL cuda)
  add_library(startile_cudart_stand_in MODULE support/cudart_stand_in.cpp)
  target_include_directories(startile_cudart_stand_in SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
endif()

# Preloaded to log the OpenCL calls, and to make PoCL report the wavefronts of an AMD card.
add_library(startile_opencl_spy MODULE support/opencl_spy.cpp)
set_target_properties(startile_opencl_spy PROPERTIES COMPILE_OPTIONS "" LINK_OPTIONS "")
target_link_libraries(startile_opencl_spy PRIVATE ${CMAKE_DL_LIBS} OpenCL::OpenCL)

set(environment
  XDG_CACHE_HOME=${PROJECT_BINARY_DIR}/test-cache
  OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
  PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe)
if(STARTILE_SANITIZE) # The libraries under us leak as they start. tests/soak.py looks for growth.
  list(APPEND environment STARTILE_SANITIZED=1 UBSAN_OPTIONS=print_stacktrace=1:exitcode=99
    ASAN_OPTIONS=detect_leaks=0:verify_asan_link_order=0:allocator_may_return_null=1:exitcode=99)
endif()
function(startile_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "" "ENVIRONMENT")
  add_test(NAME ${name} COMMAND ${test_UNPARSED_ARGUMENTS})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment};${test_ENVIRONMENT}" TIMEOUT 900)
endfunction()

set(on_devices env STARPU_WATCHDOG_TIMEOUT=120000000 STARPU_WATCHDOG_CRASH=1
  $<TARGET_FILE:startile_tests> --gtest_brief=1 --gtest_filter=*OnDevices.*)
startile_test(units startile_tests --gtest_brief=1 --gtest_filter=-*OnDevices.*:GpuFault.*:GpuGuest.*)
if(flavour STREQUAL cuda)
  startile_test(gpu-guest env LD_PRELOAD=$<TARGET_FILE:startile_cudart_stand_in> STAND_IN_GPUS=ok,ok
    $<TARGET_FILE:startile_tests> --gtest_brief=1 --gtest_filter=GpuGuest.* --devices cuda:0)
endif()
startile_test(cpu ${on_devices})
startile_test(cpu-one-thread ${on_devices} --threads 1 --simd scalar)
if(CMAKE_SYSTEM_PROCESSOR MATCHES x86_64)
  startile_test(cpu-sse4 ${on_devices} --simd sse4 --sched eager)
  startile_test(cpu-avx2 ${on_devices} --simd avx2 --sched dmda)
endif()
startile_test(opencl ${on_devices} --devices opencl)
startile_test(opencl-two-devices ${on_devices} --devices opencl ENVIRONMENT "POCL_DEVICES=pthread pthread")
startile_test(opencl-wavefronts-of-64 env LD_PRELOAD=$<TARGET_FILE:startile_opencl_spy> OPENCL_WAVEFRONT=64
  ${on_devices} --gtest_filter=RadioOnDevices.*:ProjectionOnDevices.* --devices opencl)
startile_test(cpu-and-opencl ${on_devices} --devices cpu,opencl)
startile_test(fpga ${on_devices} --devices fpga:0)
startile_test(two-ranks ${MPIEXEC_EXECUTABLE} -n 2 ${on_devices})
startile_test(three-ranks-mixed ${MPIEXEC_EXECUTABLE}
  -n 1 ${on_devices} : -n 1 ${on_devices} --devices opencl : -n 1 ${on_devices} --devices cpu,opencl --threads 2 --sched dmdas)
# PoCL takes minutes to compile the kernels, and keeps them. So one suite does that, beside those that need no OpenCL.
set_tests_properties(opencl PROPERTIES COST 1000)
set_tests_properties(opencl-two-devices cpu-and-opencl three-ranks-mixed PROPERTIES DEPENDS opencl)

include(CheckLanguage)
check_language(Fortran)
if(CMAKE_Fortran_COMPILER)
  enable_language(Fortran)
  add_executable(startile_fortran_test ../apps/c/startile_fields.f90 apps/in_situ.f90)
  set_target_properties(startile_fortran_test PROPERTIES COMPILE_OPTIONS "")
  target_link_libraries(startile_fortran_test PRIVATE startile_fields)
  startile_test(fortran startile_fortran_test)
endif()

set(pytest ${STARTILE_PYTHON} -m pytest -q -rs -p no:cacheprovider)
set(pytest_environment ENVIRONMENT STARTILE=$<TARGET_FILE:startile> PYTHONDONTWRITEBYTECODE=1)
set(of_program ${CMAKE_CURRENT_SOURCE_DIR} --ignore ${CMAKE_CURRENT_SOURCE_DIR}/python)
startile_test(program ${pytest} -n 2 --dist loadfile -m "not alone" ${of_program} ${pytest_environment})
set_tests_properties(program PROPERTIES TIMEOUT 3600 PROCESSORS 2)
startile_test(program-alone ${pytest} -m alone ${of_program} ${pytest_environment})
set_tests_properties(program-alone PROPERTIES RUN_SERIAL ON)
if(NOT STARTILE_SANITIZE)
  startile_test(python ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/python ${pytest_environment})
endif()
