#!/usr/bin/env bash
# Builds StarPU 1.4 with MPI for one flavour.
#   build-starpu.sh cpu|cuda|hip PREFIX
# The source is $STARPU_TARBALL (a path or URL), else Debian's source package.
set -euo pipefail
flavour=$1
prefix=$2

mkdir -p "$prefix"
exec 9>"$prefix/.lock"
flock 9 || true # some file systems have no locks
[ ! -e "$prefix/.complete" ] || exit 0

work=$(mktemp -d)
log=$prefix/build.log
exec 3>&2 # The trap may run while stderr goes to the log.
trap 'status=$?; rm -rf "$work"; [ $status = 0 ] || { tail -n 30 "$log"; echo "StarPU did not build: see $log"; } >&3' EXIT
: >"$log"

bash "$(dirname "$0")/fetch-source.sh" StarPU 1.4 STARPU_TARBALL "$work/source" forky trixie >>"$log" 2>&1
cd "$work/source"

# CUDA 13 has no cudaDeviceProp::computeMode. The mode that StarPU looks for ended with CUDA 8.
sed -i 's/if (props\[devid\]\.computeMode == \(cuda\|hip\)ComputeModeExclusive)/if (0)/' \
  src/drivers/cuda/driver_cuda.c src/drivers/hip/driver_hip.c
# Start-up time: loading cuBLAS costs over 100 ms, and counting GPUs loads their driver even when all are hidden.
sed -i 's/^#ifdef STARPU_USE_CUDA/#if 0/' src/drivers/cuda/starpu_cublas.c src/drivers/cuda/starpu_cublas_v2.c
sed -i 's/cures = cudaGetDeviceCount(&cnt);/const char *seen = getenv("CUDA_VISIBLE_DEVICES"); cures = seen \&\& !*seen ? cudaErrorNoDevice : cudaGetDeviceCount(\&cnt);/' \
  src/drivers/cuda/driver_cuda.c
# With this, an OpenCL device says when each kernel ended, which its worker may be too busy to notice.
sed -i 's/^\(\squeues\[devid\] = clCreateCommandQueue(.*\), 0, &err/\1, CL_QUEUE_PROFILING_ENABLE, \&err/' src/drivers/opencl/driver_opencl.c
# A program that is moved away from this prefix would warn of a missing folder that it never uses.
sed -i '/_perf_model_add_dir(STARPU_SAMPLING_DIR/d' src/core/perfmodel/perfmodel.c
# StarPU's tables of the links have a row for each of 32 memories, and it looks up a device there by its number. More
# rows would slow every tile, so the devices with high numbers share one.
sed -i 's/return base + devid;/return STARPU_MIN(base + devid, STARPU_MAXNODES - 2);/' src/core/perfmodel/perfmodel_bus.c

# A node of eight MI300X cards, each in eight partitions, shows 64 devices.
case $flavour in
cpu) backend=(--disable-cuda --disable-hip) ;;
cuda) backend=("--with-cuda-dir=$(dirname "$(dirname "$(readlink -f "$(command -v "${CUDACXX:-nvcc}")")")")" --disable-hip --enable-maxcudadev=64) ;;
hip) backend=(--disable-cuda --enable-hip --enable-maxhipdev=64 --disable-hip-memcpy-peer ac_cv_header_hipblas_hipblas_h=no) ;;
*) echo "unknown flavour $flavour: use cpu, cuda or hip" >>"$log"; exit 2 ;;
esac

# STARPU_CHECKED=1 keeps StarPU's assertions, which catch misuse and slow a run, and its debugging information, which
# slows the build.
checks=(--enable-fast --disable-gdb)
[ -z "${STARPU_CHECKED:-}" ] || checks=(--disable-fast --enable-gdb)

echo "Building StarPU ($flavour) in $prefix; this takes a minute or two, once."
{
  ./configure "--prefix=$prefix" "--libdir=$prefix/lib" "${backend[@]}" --enable-opencl --enable-mpi \
    --enable-maxcpus=256 --enable-maxopencldev=64 --enable-maxnumanodes=8 --enable-maxnodes=32 "${checks[@]}" \
    --disable-build-doc --disable-build-examples --disable-build-tests --disable-fortran --disable-starpupy \
    --disable-starpufft --disable-socl --disable-mlr --disable-openmp --disable-parallel-worker \
    --enable-blas-lib=none --disable-static --disable-dependency-tracking \
    ac_cv_lib_cusparse_cusparseCreate=no ac_cv_lib_cusolver_cusolverDnCreate=no ac_cv_lib_cublasLt_cublasLtCreate=no \
    CFLAGS="-O2 -w" LDFLAGS="-Wl,--as-needed ${LDFLAGS:-}"
  # libtool misreads the link line of conda's g++, so leave the standard libraries to the compiler.
  [ -z "${CONDA_PREFIX:-}" ] || sed -i -E 's/ -nostdlib//; s/^((pre|post)dep(s|_objects))=".*"$/\1=""/' libtool
  make -j "$(nproc)"
  make install
} >>"$log" 2>&1
test -e "$prefix/lib/pkgconfig/starpumpi-1.4.pc" || { echo "StarPU found no MPI compiler (mpicc)." >>"$log"; exit 1; }
touch "$prefix/.complete"
